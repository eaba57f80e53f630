"""Programs given as MLIR text, run on NumPy arrays."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any, cast

from tandem import _native, _saved, _tflite
from tandem._arrays import DeviceArray, to_numpy, to_tensor, unshared
from tandem._options import LoadOptions, Options, portable
from tandem._staging import Compiled, HostFunction, Invocation, Staged

Files = list[tuple[str, bytes]]


class Loaded(Staged):
    def __init__(self, program: str | bytes | bytearray | os.PathLike[str] | Files, options: LoadOptions) -> None:
        self._options = cast(LoadOptions, portable(options))
        rest = self._options.copy()
        part = (rest.pop("entry", None), _names(rest.pop("feeds", ())), _names(rest.pop("fetches", ())))
        super().__init__(cast(Options, rest))
        if isinstance(program, str) and "{" in program:
            program = program.encode()
        if isinstance(program, bytes | bytearray):
            program = [("program.mlir", bytes(program))]
        functions: dict[str, HostFunction] = {}
        self._model: Path | None = None
        if isinstance(program, list):
            read = _native.Program.from_files(program, part)
        elif converted := _saved.convert(program, part):
            text, functions = converted
            read, self._model = _native.Program(os.fspath(program), text), Path(program).resolve()
        else:
            read = _native.Program.open(Path(program), part)
        self._compiled = Compiled("program.mlir", read, functions, self)
        facts = read.tflite_signature()
        self._signature = _tflite.Signature(read, facts, self) if facts else None
        self._variables: dict[str, Any] = {}

    @property
    def variables(self) -> dict[str, Any]:
        """The arrays that a TFLite model keeps from one call to the next, by name. Each call updates this dictionary.

        Clear it to start afresh, or give it to another signature of the model so that the two share it.
        """
        return self._signature.fill(self._variables) if self._signature else {}

    @variables.setter
    def variables(self, variables: dict[str, Any]) -> None:
        if not self._signature:
            raise AttributeError("only a TFLite model keeps variables; other programs take them as arguments")
        self._variables = self._signature.fill(variables)

    def __reduce__(self) -> tuple[type[Loaded], tuple[Files | Path, LoadOptions], dict[str, Any]]:
        """The text goes into the pickle, since the other process may not have the file. A model's path does."""
        arguments = (self._model or self._compiled.program.files(), self._options)
        return type(self), arguments, {"_variables": self._variables}

    def _stage(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        named = {name: as_argument(value) for name, value in kwargs.items()}
        arguments = self._compiled.executable.bind([as_argument(value) for value in args], named)
        if self._signature:
            return self._signature.stage(self._compiled, arguments, self._variables, _results)
        return Invocation(self._compiled, arguments, functools.partial(_results, arguments))


def _names(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def as_argument(value: object) -> Any:
    """Python's own numbers go as text, so that each takes the type of its parameter."""
    return repr(value) if type(value) in (bool, int, float) else to_tensor(value)


def _results(arguments: list[_native.Tensor], results: list[_native.Tensor]) -> list[Any]:
    return [DeviceArray(tensor) if tensor.is_remote else to_numpy(tensor) for tensor in unshared(results, arguments)]
