"""All that the `tandem` crate exports, followed into the private crates that define it, from rustdoc's JSON."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

Json = Any
# Where an item is defined: its crate, its modules and its name.
Key = tuple[str, ...]

STANDARD = ("std", "core", "alloc")
# Traits that stable Rust cannot name.
UNSTABLE = ("Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone")


def _document(root: Path) -> dict[str, Json]:
    environment = {**os.environ, "RUSTDOC": str(Path(__file__).resolve().with_name("rustdoc-json"))}
    # The whole workspace, so that the features and so the dependencies are those that clippy has checked.
    subprocess.run(["cargo", "doc", "--quiet", "--workspace", "--no-deps"], cwd=root, env=environment, check=True)
    metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=root))
    names = [package["name"].replace("-", "_") for package in metadata["packages"]]
    paths = [Path(metadata["target_directory"], "doc", f"{name}.json") for name in names]
    return {path.stem: json.loads(path.read_text()) for path in paths if path.exists()}


def _variant(value: Json) -> tuple[str, Json]:
    """Rust's enums are a name, or an object with one key."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def _is_exhaustive(item: Json) -> bool:
    return "non_exhaustive" not in item["attrs"]


class Crate:
    """`facts` covers every type that a public signature leads to, and `unexported` has those that users cannot name."""

    def __init__(self, root: Path) -> None:
        self.facts: set[str] = set()
        documents = _document(root)
        definitions = {
            tuple(entry["path"]): (document, document["index"][number])
            for document in documents.values()
            for number, entry in document["paths"].items()
            if entry["crate_id"] == 0 and number in document["index"] and entry["kind"] != "module"
        }
        self._document = documents["tandem"]
        exported = self._exports()
        self._named = set(exported)
        done: set[Key] = set()
        while pending := self._named - done:
            done |= pending
            for key in pending:
                if key[0] in documents:
                    self._document, item = definitions[key]
                    self._describe(key[-1], item)
        self.unexported = {"::".join(key) for key in self._named - exported if key[0] not in STANDARD}

    def _item(self, number: int) -> Json:
        return self._document["index"][str(number)]

    def _key(self, number: int) -> Key:
        return tuple(self._document["paths"][str(number)]["path"])

    def _exports(self) -> set[Key]:
        exported = set()
        for item in map(self._item, self._item(self._document["root"])["inner"]["module"]["items"]):
            use = item["inner"].get("use")
            name, key = (use["name"], self._key(use["id"])) if use else (item["name"], self._key(item["id"]))
            self.facts.add(f"tandem::{name} is {key[-1]}")
            exported.add(key)
        return exported

    def _describe(self, name: str, item: Json) -> None:
        kind, inner = _variant(item["inner"])
        match kind:
            case "function":
                self.facts.add(self._function(name, inner))
            case "constant" | "assoc_const":
                self.facts.add(f"const {name}: {self._type(inner['type'])}")
            case "assoc_type":
                self.facts.add(f"type {name} = {self._type(inner['type']) if inner['type'] else '?'}")
            case "type_alias":
                # Users can name the whole, so a library's type inside it need not be exported.
                before = set(self._named)
                self.facts.add(f"type {name}{self._generics(inner['generics'])} = {self._type(inner['type'])}")
                self._named = before | {key for key in self._named if key[0].startswith("tandem")}
            case "struct":
                self.facts.add(f"struct {name}{self._generics(inner['generics'])}")
                self._fields(name, item, inner["kind"])
                self._impls(name, inner["impls"])
            case "enum":
                variants = [self._item(number) for number in inner["variants"]]
                for variant in variants:
                    self.facts.add(f"{name}::{variant['name']}")
                    self._fields(f"{name}::{variant['name']}", variant, variant["inner"]["variant"]["kind"])
                if _is_exhaustive(item):
                    self.facts.add(f"enum {name} has only {', '.join(sorted(each['name'] for each in variants))}")
                self._impls(name, inner["impls"])
            case "trait":
                self.facts.add(f"trait {name}: {self._bounds(inner['bounds'])}")
                for member in map(self._item, inner["items"]):
                    self._describe(f"{name}::{member['name']}", member)
                for each in map(self._item, inner["implementations"]):
                    before = set(self._named)
                    self.facts.add(f"{self._type(each['inner']['impl']['for'])}: {name}")
                    self._named = before
            case _:
                raise NotImplementedError(f"{name} is a {kind}")

    def _fields(self, name: str, item: Json, layout: Json) -> None:
        kind, inner = _variant(layout)
        if inner is None:
            return
        numbers = inner if kind == "tuple" else inner["fields"]
        fields = [self._item(number) for number in numbers if number is not None]
        self.facts |= {f"{name}.{field['name']}: {self._type(field['inner']['struct_field'])}" for field in fields}
        has_private = None in numbers if kind == "tuple" else inner["has_stripped_fields"]
        if _is_exhaustive(item) and not has_private:
            self.facts.add(f"{name} has only {', '.join(sorted(field['name'] for field in fields))}")

    def _impls(self, name: str, numbers: list[int]) -> None:
        for block in (self._item(number)["inner"]["impl"] for number in numbers):
            trait = block["trait"]
            if block["blanket_impl"] or block["is_negative"] or (trait and self._key(trait["id"])[-1] in UNSTABLE):
                continue
            if trait:
                self.facts.add(f"{self._type(block['for']).split('<')[0]}: {self._path(trait)}")
            for member in map(self._item, block["items"]):
                if not trait or "assoc_type" in member["inner"]:
                    self._describe(f"{name}::{member['name']}", member)

    def _function(self, name: str, function: Json) -> str:
        signature = function["sig"]
        inputs = [("self: " if label == "self" else "") + self._type(ty) for label, ty in signature["inputs"]]
        output = f" -> {self._type(signature['output'])}" if signature["output"] else ""
        qualifiers = "".join(f"{word} " for word in ("const", "unsafe", "async") if function["header"][f"is_{word}"])
        return f"{qualifiers}fn {name}{self._generics(function['generics'])}({', '.join(inputs)}){output}"

    def _generics(self, generics: Json) -> str:
        parts = []
        for parameter in generics["params"]:
            ty = parameter["kind"].get("type", {})
            if not ty.get("is_synthetic"):
                parts.append(parameter["name"] + (f": {self._bounds(ty['bounds'])}" if ty.get("bounds") else ""))
        for predicate in (each["bound_predicate"] for each in generics["where_predicates"]):
            parts.append(f"{self._type(predicate['type'])}: {self._bounds(predicate['bounds'])}")
        return f"<{', '.join(parts)}>" if parts else ""

    def _bounds(self, bounds: list[Json]) -> str:
        pairs = map(_variant, bounds)
        return " + ".join(self._path(inner["trait"]) if kind == "trait_bound" else str(inner) for kind, inner in pairs)

    def _path(self, path: Json) -> str:
        key = self._key(path["id"])
        self._named.add(key)
        kind, inner = _variant(path["args"] or "none")
        if kind == "parenthesized":
            output = f" -> {self._type(inner['output'])}" if inner["output"] else ""
            return f"{key[-1]}({', '.join(map(self._type, inner['inputs']))}){output}"
        if kind != "angle_bracketed":
            return key[-1]
        parts = [self._type(each["type"]) if "type" in each else str(_variant(each)[1]) for each in inner["args"]]
        for each in inner["constraints"]:
            parts.append(f"{each['name']} = {self._type(each['binding']['equality']['type'])}")
        return f"{key[-1]}<{', '.join(parts)}>" if parts else key[-1]

    def _type(self, ty: Json) -> str:
        kind, inner = _variant(ty)
        match kind:
            case "resolved_path":
                return self._path(inner)
            case "generic" | "primitive":
                return str(inner)
            case "tuple":
                return f"({', '.join(map(self._type, inner))})"
            case "slice":
                return f"[{self._type(inner)}]"
            case "array":
                return f"[{self._type(inner['type'])}; {inner['len']}]"
            case "borrowed_ref":
                lifetime = f"{inner['lifetime']} " if inner["lifetime"] else ""
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self._type(inner['type'])}"
            case "impl_trait":
                return f"impl {self._bounds(inner)}"
            case "dyn_trait":
                return "dyn " + " + ".join(self._path(each["trait"]) for each in inner["traits"])
        raise NotImplementedError(f"a type of the kind {kind}")
