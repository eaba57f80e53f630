"""JAX imports every module of this folder when it starts. Unless `JAX_PLATFORMS` names tandem, this one does nothing."""

import jax


def initialize() -> None:
    if "tandem" in (jax.config.jax_platforms or "").split(","):  # type: ignore[attr-defined]
        from tandem._jax.plugin import register

        register()
