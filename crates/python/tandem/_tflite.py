"""What a TFLite model has beyond other programs: results with names, and variables that outlast a call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tandem import _native
from tandem._arrays import to_numpy, to_tensor
from tandem._staging import Compiled, Invocation, Staged


class Results(list[Any]):
    """A list of arrays, which the signature's names index too."""

    def __init__(self, arrays: Iterable[Any], names: Sequence[str]) -> None:
        super().__init__(arrays)
        self.names = list(names)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str) and index not in self.names:
            raise KeyError(f"the model has no result {index!r}; it has {self.names}")
        return super().__getitem__(self.names.index(index) if isinstance(index, str) else index)


class Signature:
    """Turns a call of a signature into one that also takes and returns the model's variables."""

    def __init__(self, program: _native.Program, facts: tuple[list[str], list[str], str, str], owner: Staged) -> None:
        self._program, self._owner = program, owner
        self._result_names, self._variable_names, self._initial_entry, self._stateful_entry = facts

    def _compile(self, entry: str) -> Compiled:
        program = _native.Program.from_files(self._program.files(), (entry, [], []))
        return Compiled("program.mlir", program, {}, self._owner)

    @functools.cached_property
    def _stateful(self) -> Compiled:
        return self._compile(self._stateful_entry)

    @functools.cached_property
    def _initial(self) -> dict[str, Any]:
        initial = self._compile(self._initial_entry)
        values, _ = initial.executable.run([], initial.functions, None)
        return dict(zip(self._variable_names, map(to_numpy, values), strict=True))

    def fill(self, variables: dict[str, Any]) -> dict[str, Any]:
        """Gives each variable that is missing its first value."""
        if unknown := variables.keys() - set(self._variable_names):
            raise ValueError(f"the model has no variables {sorted(unknown)}; it has {self._variable_names}")
        variables.update({name: self._initial[name].copy() for name in self._variable_names if name not in variables})
        return variables

    def stage(
        self,
        compiled: Compiled,
        arguments: list[_native.Tensor],
        variables: dict[str, Any],
        as_arrays: Callable[[list[_native.Tensor], list[_native.Tensor]], list[Any]],
    ) -> Invocation:
        self.fill(variables)
        arguments = arguments + [to_tensor(variables[name]) for name in self._variable_names]

        def finish(results: list[_native.Tensor]) -> Results:
            arrays, count = as_arrays(arguments, results), len(self._result_names)
            variables.update(zip(self._variable_names, arrays[count:], strict=True))
            return Results(arrays[:count], self._result_names)

        return Invocation(self._stateful if self._variable_names else compiled, arguments, finish)
