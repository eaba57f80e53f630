"""Trains a text classifier with `model.fit` on four simulated chips, and compares with TensorFlow on four CPUs."""

from __future__ import annotations

import argparse
import tempfile
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tandem

REPLICAS = 4
BATCH = 32
OPINIONS = [["dull", "awful", "slow", "clumsy", "flat"], ["great", "moving", "funny", "sharp", "warm"]]
FILLERS = ["the", "film", "was", "plot", "and", "cast", "rather", "very", "a", "story"]


def reviews(count: int) -> tuple[list[str], list[int]]:
    """Each has one word that gives its label away."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, count).tolist()
    words = [[*random.choice(FILLERS, random.integers(2, 7)), random.choice(OPINIONS[label])] for label in labels]
    return [" ".join(random.permutation(each)).capitalize() + "!" for each in words], labels


def train(strategy: Any, logs: str) -> list[float]:
    keras.utils.set_random_seed(0)
    texts, labels = reviews(16 * BATCH)
    data = tf.data.Dataset.from_tensor_slices((texts, labels)).shuffle(256, seed=0).batch(BATCH, drop_remainder=True)

    vectorize = keras.layers.TextVectorization(output_sequence_length=8)
    vectorize.adapt(texts)
    if isinstance(strategy, tandem.Strategy):
        # A chip has no strings, so tandem moves this layer to the host, inside each step.
        first_layers, steps = [keras.Input((), dtype="string"), vectorize], 4
    else:
        # Under `MirroredStrategy`, Keras can neither pass strings to a model nor take several steps in one call.
        first_layers, steps = [keras.Input((8,), dtype="int64")], 1
        data = data.map(lambda text, label: (vectorize(text), label))
    penalty = keras.regularizers.L2(1e-5)
    with strategy.scope():
        model = keras.Sequential(
            [
                *first_layers,
                # The penalty makes the gradient dense, as TPUs do anyway. Adam takes other steps for a sparse one.
                keras.layers.Embedding(vectorize.vocabulary_size(), 16, embeddings_regularizer=penalty),
                keras.layers.Dropout(0.2),
                keras.layers.GlobalAveragePooling1D(),
                keras.layers.Dense(1, activation="sigmoid"),
            ]
        )
        model.compile(
            keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"], steps_per_execution=steps
        )
    history = model.fit(data, epochs=4, shuffle=False, verbose=2, callbacks=[keras.callbacks.TensorBoard(logs)])
    return list(history.history["loss"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", help="where the summaries go, for `tensorboard --logdir`")
    logs = parser.parse_args().logs
    cpus = [tf.config.LogicalDeviceConfiguration()] * REPLICAS
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], cpus)

    with tempfile.TemporaryDirectory() as scratch:
        on_chips = train(tandem.Strategy(REPLICAS), f"{logs or scratch}/chips")
        in_full_precision = train(tandem.Strategy(REPLICAS, backend="cpu"), f"{logs or scratch}/full_precision")
        mirrored = tf.distribute.MirroredStrategy([f"CPU:{at}" for at in range(REPLICAS)])
        expected = train(mirrored, f"{logs or scratch}/tensorflow")
    print(f"last loss: {on_chips[-1]:.6f} on chips, {in_full_precision[-1]:.6f} in full precision")
    np.testing.assert_allclose(in_full_precision, expected, rtol=1e-4)
    # A chip multiplies matrices in bfloat16.
    np.testing.assert_allclose(on_chips, expected, rtol=1e-2)
    print(f"TensorFlow's own is {expected[-1]:.6f}")


if __name__ == "__main__":
    main()
