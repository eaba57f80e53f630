"""Trains a Keras model in one device loop with its loss printed from the host, and compares with TensorFlow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tandem


def trainer() -> tuple[Callable[[Any, Any], Any], keras.Model]:
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(32, activation="relu"), keras.layers.BatchNormalization(), keras.layers.Dense(3)]
    model, optimizer = keras.Sequential([keras.Input((8,)), *layers]), keras.optimizers.Adam(0.01)
    optimizer.build(model.trainable_variables)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def train(x: Any, labels: Any) -> Any:
        loss = tf.constant(0.0)
        for step in tf.range(50):
            with tf.GradientTape() as tape:
                loss = cross_entropy(labels, model(x, training=True))
            optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
            if step % 10 == 0:
                tandem.on_host(tf.print)("step", step, "loss", loss)
        return loss

    return train, model


def main() -> None:
    x = np.random.default_rng(0).normal(size=(64, 8)).astype(np.float32)
    labels = x[:, :3].argmax(axis=1).astype(np.int32)

    train, model = trainer()
    ours = tandem.function(train, backend="cpu")
    loss = ours(x, labels)
    print(ours.traffic)

    train, reference = trainer()
    np.testing.assert_allclose(loss, tf.function(train)(x, labels), rtol=1e-3)
    np.testing.assert_allclose(model(x), reference(x), rtol=1e-3, atol=1e-3)
    print("the loss and the trained model are TensorFlow's")


if __name__ == "__main__":
    main()
