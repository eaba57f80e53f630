"""One lowered program, and the way from a call's leaves to its arguments and from its results back."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax

from tandem._jax import arrays, placements, private
from tandem._jax.callbacks import host_function
from tandem._jax.lowering import Lowering
from tandem._native import Tensor
from tandem._reports import Traffic
from tandem._staging import Compiled, Invocation, Staged

# Gives the results and the traffic, or `None` if an argument's bytes cannot be read in this way.
Packed = Callable[[list[Any]], tuple[Any, Traffic] | None]


class Specialised:
    """The function for one set of shapes, shardings and static arguments."""

    def __init__(self, traced: jax.stages.Traced, lowering: Lowering, owner: Staged) -> None:
        self.lowering = lowering
        self.name, self.out_tree = f"jit({traced.fun_name})", traced.out_tree
        text = lowering.lowered.as_text(debug_info=True)
        functions = {f"cb{index}": host_function(callback) for index, callback in enumerate(lowering.callbacks)}
        self.compiled = Compiled(f"{traced.fun_name}.mlir", text, functions, owner)
        with private.blaming_the_version():
            self.placements = placements.of_results(lowering, self.compiled.program)

        # A constant becomes a tensor now, and so keeps this value. A `Ref` is read at each call.
        self.closed_over = list(lowering.closed_over)
        self._unsent: list[int] = []
        for parameter in lowering.parameters:
            at = parameter.source
            if at < len(self.closed_over) and not isinstance(value := self.closed_over[at], jax.Ref):
                self.closed_over[at] = arrays.writer(value, parameter.aval, copy=arrays.is_mutable(value))(value)
                self._unsent.append(at)
        self._readers: list[arrays.Reader] = []
        self._refs = [result.ref for result in lowering.results if result.ref is not None]

    def load(self) -> None:
        """Compiles. Closed-over arrays go to a server now, and only once."""
        executable = self.compiled.executable
        for at in self._unsent:
            self.closed_over[at] = executable.keep(self.closed_over[at])
        self._unsent = []

    def finish(self, sources: Sequence[Any], borrowed: set[int], tensors: list[Tensor]) -> Any:
        """`borrowed` has the addresses of the caller's NumPy arrays, which a result must not show."""
        if borrowed:
            tensors = [_unshared(tensor, borrowed) for tensor in tensors]
        if not self._readers:
            each = zip(tensors, self.lowering.results, self.placements, strict=True)
            self._readers = [arrays.reader(*result, self.lowering.device) for result in each]
        results = [*map(operator.call, self._readers, tensors)]
        # The new values of `Ref`s come last.
        for at in reversed(self._refs):
            private.write_ref(sources[at], results.pop())
        return self.out_tree.unflatten(results)


def _unshared(tensor: Tensor, borrowed: set[int]) -> Tensor:
    return tensor.copy() if not tensor.is_remote and tensor.address in borrowed else tensor


class Call:
    """Calls a program with leaves of certain types: NumPy's array and JAX's share a program, but not a `Call`."""

    def __init__(self, specialised: Specialised, leaves: Sequence[Any]) -> None:
        self.specialised = specialised
        self.has_run = False
        self.packed: Packed | None = None
        self._sources = [parameter.source for parameter in specialised.lowering.parameters]
        self._writers: list[arrays.Writer] = []
        # Positions among the arguments.
        self._borrowed: list[int] = []
        self._donated: list[int] = []

        sources = [*specialised.closed_over, *leaves]
        for at, parameter in enumerate(specialised.lowering.parameters):
            value = sources[parameter.source]
            if isinstance(value, Tensor):
                self._writers.append(lambda tensor: tensor)
                continue
            if isinstance(value, jax.ShapeDtypeStruct):
                raise TypeError(f"{value} has no values to run on; only `lower`, `explain` and the like take one")
            # A small array is copied anyway. A callback could keep a large one, or write to it during the run.
            is_shared = arrays.is_mutable(value) and arrays.is_large(parameter.aval)
            copy = is_shared and bool(specialised.compiled.functions)
            self._writers.append(arrays.writer(value, parameter.aval, copy=copy))
            if is_shared and not copy:
                self._borrowed.append(at)
            # The search for a NaN calls the function again, with the same arguments.
            if parameter.is_donated and isinstance(value, jax.Array) and not private.checks_results():
                self._donated.append(at)

    def invocation(self, leaves: list[Any]) -> Invocation:
        specialised = self.specialised
        sources = specialised.closed_over + leaves
        arguments = [*map(operator.call, self._writers, map(sources.__getitem__, self._sources))]
        borrowed = {arguments[at].address for at in self._borrowed}
        finish = functools.partial(specialised.finish, sources, borrowed)
        donate = functools.partial(self._donate, sources, arguments) if self._donated else None
        return Invocation(specialised.compiled, arguments, finish, donate)

    def _donate(self, sources: Sequence[Any], arguments: list[Tensor]) -> list[Tensor]:
        # Loading comes first, so that a program which is refused costs the caller no array.
        self.specialised.load()
        for at in self._donated:
            if not (array := sources[self._sources[at]]).is_deleted():
                arguments[at] = arrays.donated(array, arguments[at])
        private.release_deleted()
        return arguments
