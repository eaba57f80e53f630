"""A stiff system through Diffrax, whose progress meter prints from inside the loop."""

import diffrax
import jax.numpy as jnp


def robertson(t, y, _):
    made, lost = 0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return jnp.stack([-made, made - lost, lost])


solution = diffrax.diffeqsolve(
    diffrax.ODETerm(robertson),
    diffrax.Kvaerno5(),
    t0=0,
    t1=100,
    dt0=2e-4,
    y0=jnp.array([1.0, 0, 0]),
    stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-8),
    progress_meter=diffrax.TextProgressMeter(minimum_increase=0.25),
)
print("y:", *solution.ys[0].tolist())
