"""Trains a Flax NNX model with its batch and its weights sharded over all devices. It never names tandem.

pip install flax optax
JAX_PLATFORMS=tandem python examples/flax_training.py
"""

from __future__ import annotations

import jax
import numpy as np
import optax
from flax import nnx
from jax import Array
from jax.sharding import AxisType, PartitionSpec

FEATURES, HIDDEN, CLASSES, BATCH, STEPS = 32, 256, 10, 128, 60


def classifier(rngs: nnx.Rngs) -> nnx.Sequential:
    """The hidden layer is divided between the devices along the mesh's axis "model"."""
    initial = nnx.initializers.lecun_normal()
    return nnx.Sequential(
        nnx.Linear(FEATURES, HIDDEN, kernel_init=nnx.with_partitioning(initial, (None, "model")), rngs=rngs),
        nnx.LayerNorm(HIDDEN, rngs=rngs),
        nnx.gelu,
        nnx.Dropout(0.1, rngs=rngs),
        nnx.Linear(HIDDEN, CLASSES, kernel_init=nnx.with_partitioning(initial, ("model", None)), rngs=rngs),
    )


@nnx.jit(donate_argnames=("model", "optimizer"))
def step(model: nnx.Sequential, optimizer: nnx.Optimizer[nnx.Sequential], inputs: Array, labels: Array) -> Array:
    def loss_of(model: nnx.Sequential) -> Array:
        losses: Array = optax.softmax_cross_entropy_with_integer_labels(model(inputs), labels)
        return losses.mean()

    outcome: tuple[Array, nnx.State[str, Array]] = nnx.value_and_grad(loss_of)(model)
    loss, gradients = outcome
    optimizer.update(model, gradients)
    return loss


def main() -> None:
    count = jax.device_count()
    shape = (count // 2, 2) if count % 2 == 0 else (count, 1)
    jax.set_mesh(jax.make_mesh(shape, ("batch", "model"), (AxisType.Auto, AxisType.Auto)))
    model = classifier(nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adamw(1e-2), wrt=nnx.Param)

    random = np.random.default_rng(0)
    teacher = random.normal(size=(FEATURES, CLASSES))
    for number in range(1, STEPS + 1):
        inputs = random.normal(size=(BATCH, FEATURES)).astype(np.float32)
        batch = jax.device_put((inputs, (inputs @ teacher).argmax(axis=1)), PartitionSpec("batch"))
        loss = step(model, optimizer, *batch)
        if number == 1 or number % 20 == 0:
            print(f"step {number}: loss {loss:.4f}")


if __name__ == "__main__":
    main()
