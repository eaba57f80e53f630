"""Keras's `model.fit` on its JAX backend, with the batch divided between the devices."""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

keras.utils.set_random_seed(0)
keras.distribution.set_distribution(keras.distribution.DataParallel())
random = np.random.default_rng(0)
images = random.normal(size=(256, 12, 12, 1)).astype("float32")
labels = (images[:, :6].sum(axis=(1, 2, 3)) > 0).astype("int32")
model = keras.Sequential(
    [
        keras.Input((12, 12, 1)),
        keras.layers.Conv2D(8, 3, activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.MaxPooling2D(),
        keras.layers.Flatten(),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(2),
    ]
)
model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
history = model.fit(images, labels, batch_size=32, epochs=3, verbose=0)
print(*history.history["loss"], model.evaluate(images, labels, verbose=0)[0])
