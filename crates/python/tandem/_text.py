"""Programs given as MLIR text, run on NumPy arrays."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from tandem._arrays import DeviceArray, to_numpy, to_tensor
from tandem._staging import Compiled, Invocation, Options, Staged


class Loaded(Staged):
    def __init__(self, program: str | bytes | bytearray | os.PathLike[str], options: Options) -> None:
        super().__init__(options)
        source: str | bytes | Path
        if isinstance(program, bytes | bytearray):
            source = bytes(program)
        else:
            source = program if isinstance(program, str) and "{" in program else Path(program)
        self._compiled = Compiled("program.mlir", source, {}, self)

    def _stage(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        named = {name: _argument(value) for name, value in kwargs.items()}
        arguments = self._compiled.executable.bind([_argument(value) for value in args], named)
        return Invocation(self._compiled, arguments, lambda results: [_result(tensor) for tensor in results])


def _argument(value: object) -> Any:
    """Python's own numbers go as text, so that each takes the type of its parameter."""
    return repr(value) if type(value) in (bool, int, float) else to_tensor(value)


def _result(tensor: Any) -> Any:
    return DeviceArray(tensor) if tensor.is_remote else to_numpy(tensor)
