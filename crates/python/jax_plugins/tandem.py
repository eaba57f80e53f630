"""JAX imports this module when it starts. It does nothing unless `JAX_PLATFORMS` names tandem."""

import jax


def initialize() -> None:
    if "tandem" in (jax.config.jax_platforms or "").split(","):  # type: ignore[attr-defined]
        from tandem._jax.plugin import register

        register()
