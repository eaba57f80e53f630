"""Gives JAX the plugin, as its platform `tpu`."""

from __future__ import annotations

from jax._src import xla_bridge

from tandem import _native
from tandem._jax import tpu_rules


def register() -> None:
    # JAX only logs what goes wrong here. So the name `tandem` comes last: it must never lead to a real TPU's library.
    # Under the name `tpu`, the plugin replaces JAX's own way to load that library.
    xla_bridge.register_plugin("tpu", library_path=_native.__file__)
    # JAX would warn, at each start, of any plugin that is not its own.
    xla_bridge._backend_factories["tpu"].experimental = False
    tpu_rules.install()
    _native.watch_the_plugin()
    # Callbacks make their arrays on the CPU.
    xla_bridge._alias_to_platforms["tandem"] = ["tpu", "cpu"]
