"""`tandem.jit`: JAX traces and lowers, and tandem runs."""

from __future__ import annotations

import functools
import types
import weakref
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any

import jax

from tandem._jax import arrays, lowering, private, stages
from tandem._jax.call import Call, Packed, Specialised
from tandem._jax.packed import packed
from tandem._reports import Explanation, Split
from tandem._staging import Invocation, Staged

_JAX_OPTIONS = (
    "static_argnums",
    "static_argnames",
    "donate_argnums",
    "donate_argnames",
    "in_shardings",
    "out_shardings",
    "keep_unused",
    "device",
    "inline",
)
# The most kinds of call that one function remembers, as JAX's own caches are bounded.
_REMEMBERED = 4096


class _Cache:
    def __init__(self) -> None:
        self.calls: dict[Hashable, Call] = {}
        # How to tell a call that is like the latest packed one, and how to make it.
        self.latest: tuple[private.Matcher, Packed] | None = None
        self.programs: weakref.WeakValueDictionary[Hashable, Specialised] = weakref.WeakValueDictionary()
        private.clear_with_jax(self)

    def remember(self, key: Hashable, call: Call) -> None:
        if len(self.calls) >= _REMEMBERED:
            self.calls.pop(next(iter(self.calls)), None)
        self.calls[key] = call

    def cache_clear(self) -> None:
        self.latest = None
        self.calls.clear()
        self.programs.clear()


class Jitted(Staged):
    """What `tandem.jit` gives: it has the methods of `jax.jit`'s result, and those of `Staged`."""

    def __init__(self, f: Callable[..., Any], options: Mapping[str, Any]) -> None:
        own = dict(options)
        for_jax = {name: own.pop(name) for name in _JAX_OPTIONS if name in own}
        stages.refuse_compiler_options(own.pop("compiler_options", None))
        functools.update_wrapper(self, f, updated=())
        super().__init__(own)  # type: ignore[arg-type]
        self._f = f
        self._jitted: Any = jax.jit(f, **for_jax)
        self._platform = "cpu" if own.get("backend") == "cpu" else "tpu"
        with private.blaming_the_version():
            self._parse = private.argument_parser(self._jitted)
            self._cache = _Cache()

    def __get__(self, instance: object, _: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # A small call takes as long as the code that it touches, so a repeated one skips all that it can.
        if self._cache.latest:
            leaves_if_alike, run = self._cache.latest
            if (leaves := leaves_if_alike(args, kwargs)) is not None and (outcome := run(leaves)):
                results, self.traffic = outcome
                return results
        if private.is_left_to_jax():
            return self._jitted(*args, **kwargs)
        call, leaves = self._find(args, kwargs)
        call.specialised.load()
        if not call.has_run:
            call.has_run, call.packed = True, packed(call.specialised, leaves)
        if call.packed and not private.checks_results():
            self._cache.latest = private.matcher(self._jitted, args, kwargs), call.packed
        results = self._call(call, leaves)
        if private.checks_results():
            private.check_results(call.specialised.name, results, self._f, args, kwargs)
        return results

    def trace(self, /, *args: Any, **kwargs: Any) -> stages.Traced:
        """As `jax.jit(f).trace`."""
        return stages.Traced(self._trace(args, kwargs), self)

    def lower(self, /, *args: Any, **kwargs: Any) -> stages.Lowered:
        """As `jax.jit(f).lower`. What it compiles to runs through tandem."""
        traced = self._trace(args, kwargs)
        return stages.Lowered(traced, self._specialise(traced), self)

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        """The types of the results."""
        return self._trace(args, kwargs).out_info

    def clear_cache(self) -> None:
        """Forgets every trace and every compiled program."""
        self._cache.cache_clear()
        self._jitted.clear_cache()

    def split(self, /, *args: Any, **kwargs: Any) -> Split:
        """Splits the function for such arrays or `jax.ShapeDtypeStruct`s, and proves that the halves cannot hang."""
        return Split(self._runtime.split(self._specialise(self._trace(args, kwargs)).compiled.program))

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """Says why each host op is there and what it costs. Given a `jax.ShapeDtypeStruct`, it needs no values."""
        if not any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in self._parse(args, kwargs)[1]):
            return super().explain(*args, **kwargs)
        program = self._specialise(self._trace(args, kwargs)).compiled.program
        return self._runtime.explain(program, None, {})

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> jax.stages.Traced:
        if any(map(arrays.is_remote, self._parse(args, kwargs)[1])):
            args, kwargs = jax.tree.map(arrays.described, (args, kwargs))
        traced: jax.stages.Traced = self._jitted.trace(*args, **kwargs)
        return traced

    def _specialise(self, traced: jax.stages.Traced, platform: str | None = None) -> Specialised:
        with private.blaming_the_version():
            lowered = lowering.lower(traced, platform or self._platform)
        specialised = self._cache.programs.get(lowered.identity)
        if specialised is None:
            specialised = self._cache.programs[lowered.identity] = Specialised(traced, lowered, self)
        return specialised

    def _find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Call, list[Any]]:
        context, leaves = self._parse(args, kwargs)
        key = context, self._leaf_types(leaves)
        call = self._cache.calls.get(key)
        if call is None:
            private.require_tracing(self._jitted)
            call = Call(self._specialise(self._trace(args, kwargs)), leaves)
            self._cache.remember(key, call)
        return call, leaves

    def _leaf_types(self, leaves: list[Any]) -> Hashable:
        return private.leaf_types(leaves)

    def _stage(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        call, leaves = self._find(args, kwargs)
        return call.invocation(leaves)

    def _load(self, specialised: Specialised) -> None:
        specialised.load()

    def _call(self, call: Call, leaves: list[Any]) -> Any:
        return self._run(call.invocation(leaves))

    def _run(self, invocation: Invocation, recording: Path | None = None) -> Any:
        invocation.commit()
        if not invocation.compiled.functions:
            return super()._run(invocation, recording)
        with private.callback_context():
            return super()._run(invocation, recording)
