"""`tandem.jit`: JAX traces and lowers, and tandem runs."""

from __future__ import annotations

import functools
import operator
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from tandem import _native
from tandem._arrays import DeviceArray, dtype_of, numpy_reader, tensor_writer, to_numpy, to_tensor
from tandem._jax import private
from tandem._staging import Compiled, HostFunction, Invocation, Staged

_JAX_OPTIONS = (
    "static_argnums",
    "static_argnames",
    "donate_argnums",
    "donate_argnames",
    "in_shardings",
    "out_shardings",
)

# By id, the tensor whose memory a result array shows, so that donating the array can reuse that memory.
_backing: dict[int, _native.Tensor] = {}


def _is_key(dtype: Any) -> bool:
    return bool(jax.numpy.issubdtype(dtype, jax.dtypes.prng_key))


def _host_function(callback: private.Callback) -> HostFunction:
    function, readers = callback.function, list[Callable[[_native.Tensor], Any]]()
    writer = functools.cache(lambda dtype: tensor_writer(dtype, jax.dtypes.canonicalize_dtype(dtype)))

    def reader(like: _native.Tensor) -> Callable[[_native.Tensor], Any]:
        read = numpy_reader(like)
        if not callback.takes_jax_arrays:
            return read
        make = private.array_maker(like.shape, dtype_of(like.element))
        return lambda tensor: make(read(tensor))

    # Every microsecond counts here, so all that depends only on types is worked out at the first call.
    def call(operands: list[_native.Tensor]) -> list[_native.Tensor]:
        if not readers:
            readers[:] = [*map(reader, operands)]
        results = []
        for result in function(*map(operator.call, readers, operands)) or ():
            array = np.asarray(result)
            results.append(writer(array.dtype)(array))
        return results

    return call


def _argument(value: Any, aval: Any) -> _native.Tensor:
    if isinstance(value, DeviceArray):
        return to_tensor(value)
    if _is_key(aval.dtype):
        return to_tensor(jax.random.key_data(value))
    if aval.dtype == jax.dtypes.float0:
        return to_tensor(np.zeros(aval.shape, bool))
    return to_tensor(value, aval.dtype)


def _result_maker(aval: Any) -> Callable[[_native.Tensor], Any]:
    if _is_key(aval.dtype):
        return lambda tensor: private.wrap_key(jax.numpy.asarray(to_numpy(tensor)), aval)
    if aval.dtype == jax.dtypes.float0:
        return lambda _: np.zeros(aval.shape, aval.dtype)
    make = private.array_maker(aval.shape, aval.dtype, aval.weak_type)

    def result(tensor: _native.Tensor) -> Any:
        if tensor.is_remote:
            return DeviceArray(tensor)
        array = make(to_numpy(tensor))
        _backing[id(array)] = tensor
        weakref.finalize(array, _backing.pop, id(array), None)
        return array

    return result


class _Specialised:
    """The function for one set of shapes and static arguments."""

    def __init__(self, traced: jax.stages.Traced, leaves: Sequence[Any], owner: Jitted) -> None:
        closed, lowering = traced.jaxpr, private.lower(traced, leaves)
        functions = {f"cb{index}": _host_function(callback) for index, callback in enumerate(lowering.callbacks)}
        self.compiled = Compiled(f"{traced.fun_name}.mlir", lowering.text, functions, owner)
        count = len(closed.consts)
        self.constants = [
            _argument(closed.consts[at], jax.typeof(closed.consts[at])) for at in lowering.kept if at < count
        ]
        self.kept = [(at - count, closed.in_avals[at - count]) for at in lowering.kept if at >= count]
        self.donated = [at for at, info in enumerate(jax.tree.leaves(traced.args_info)) if info.donated]
        self.result_makers = [_result_maker(aval) for aval in closed.out_avals]
        self.out_tree = traced.out_tree

    def finish(self, mutable: set[int], results: list[_native.Tensor]) -> Any:
        # An argument that is returned as it is must not change when the caller writes to their NumPy array.
        if mutable:
            results = [
                to_tensor(to_numpy(tensor).copy()) if not tensor.is_remote and tensor.address in mutable else tensor
                for tensor in results
            ]
        return self.out_tree.unflatten(make(tensor) for make, tensor in zip(self.result_makers, results, strict=True))

    def invocation(self, leaves: Sequence[Any]) -> Invocation:
        own = {at: _argument(leaves[at], aval) for at, aval in self.kept}
        mutable = {tensor.address for at, tensor in own.items() if isinstance(leaves[at], np.ndarray)}
        finish = functools.partial(self.finish, mutable)

        def donate() -> list[_native.Tensor]:
            # Loading comes first, so that a program which is refused costs the caller no array.
            executable = self.compiled.executable
            # Closed-over arrays go to a server once, however often the function is called.
            self.constants = [executable.keep(constant) for constant in self.constants]
            for at in self.donated:
                if isinstance(leaves[at], jax.Array) and not leaves[at].is_deleted():
                    if at in own and (backing := _backing.pop(id(leaves[at]), None)):
                        own[at] = backing.donated()
                    leaves[at].delete()
            return [*self.constants, *own.values()]

        return Invocation(self.compiled, [*self.constants, *own.values()], finish, donate)


class Jitted(Staged):
    def __init__(self, f: Callable[..., Any], options: Mapping[str, Any]) -> None:
        for_jax = {name: value for name, value in options.items() if name in _JAX_OPTIONS}
        functools.update_wrapper(self, f, updated=())
        super().__init__({name: value for name, value in options.items() if name not in for_jax})  # type: ignore[arg-type]
        self._jitted = jax.jit(f, **for_jax)
        with private.blaming_the_version():
            self._static_numbers, self._static_names = private.static_arguments(f, for_jax)
        # JAX gives the same jaxpr for as long as it would not trace again, which makes its cache ours.
        self._cache: weakref.WeakKeyDictionary[Any, _Specialised] = weakref.WeakKeyDictionary()

    def __get__(self, instance: object, _: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        positional = [arg for at, arg in enumerate(args) if not {at, at - len(args)} & {*self._static_numbers}]
        return jax.tree.leaves(
            (positional, {name: arg for name, arg in kwargs.items() if name not in self._static_names})
        )

    def _stage(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        leaves = self._leaves(args, kwargs)
        if any(isinstance(leaf, DeviceArray) for leaf in leaves):
            args, kwargs = jax.tree.map(_described, (args, kwargs))
        traced = self._jitted.trace(*args, **kwargs)
        if traced.jaxpr not in self._cache:
            with private.blaming_the_version():
                self._cache[traced.jaxpr] = _Specialised(traced, [_described(leaf) for leaf in leaves], self)
        return self._cache[traced.jaxpr].invocation(leaves)

    def _run(self, invocation: Invocation, recording: Path | None = None) -> Any:
        invocation.commit()
        private.release_deleted()
        with private.callback_context():
            return super()._run(invocation, recording)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Under `jax.grad` or another `jit`, the function is part of that larger program.
        if private.is_traced(self._leaves(args, kwargs)):
            return self._jitted(*args, **kwargs)
        return super().__call__(*args, **kwargs)


def _described(leaf: Any) -> Any:
    return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) if isinstance(leaf, DeviceArray) else leaf
