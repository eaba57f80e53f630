"""The messages, enums and calls of the gRPC protocol."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2  # type: ignore[import-untyped, unused-ignore]


def facts(root: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        output, protos = Path(folder, "descriptors"), root / "proto"
        files = [path.relative_to(protos) for path in protos.glob("tandem/v1/*.proto")]
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--descriptor_set_out={output}"]
        subprocess.run([*protoc, *files], cwd=protos, check=True)
        descriptors = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes())
    for file in descriptors.file:
        # Generated code is imported by the name of its file.
        scope = f"{file.name} {file.package}"
        yield from _types(scope, file.message_type, file.enum_type)
        for service in file.service:
            for call in service.method:
                request = "stream " * call.client_streaming + call.input_type
                response = "stream " * call.server_streaming + call.output_type
                yield f"{scope}.{service.name}.{call.name}({request}) returns ({response})"


def _types(scope: str, messages: Any, enums: Any) -> Iterator[str]:
    for enum in enums:
        yield from (f"{scope}.{enum.name}.{value.name} = {value.number}" for value in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        yield name
        for field in message.field:
            kind = field.type_name or field.Type.Name(field.type).removeprefix("TYPE_").lower()
            repeated = "repeated " * (field.label == field.LABEL_REPEATED)
            choice = f" in {message.oneof_decl[field.oneof_index].name}" if field.HasField("oneof_index") else ""
            yield f"{name}.{field.name} = {field.number}: {repeated}{kind}{choice}"
        yield from _types(name, message.nested_type, message.enum_type)
