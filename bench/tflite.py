"""MobileNetV2 with random weights through tandem's CPU backend, beside TFLite's interpreter in the same process.

python bench/tflite.py [FOLDER]    # needs TensorFlow; keeps the converted models in FOLDER
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tandem

SHAPE = (1, 224, 224, 3)
ROUNDS, CALLS = 7, 10
Kernels = tf.lite.experimental.OpResolverType


def image(seed: int, batch: int = 1) -> Any:
    return np.random.RandomState(seed).standard_normal((batch, *SHAPE[1:])).astype(np.float32)


def convert(numbers: str) -> bytes:
    keras.utils.set_random_seed(0)
    network = keras.applications.MobileNetV2(SHAPE[1:], weights=None, classifier_activation=None)
    # Without statistics that suit the weights, the signal dies out.
    for layer in network.layers:
        layer.momentum = 0.0
    network(image(0, 4), training=True)
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    if numbers != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if numbers == "int8":
        converter.representative_dataset = lambda: ([image(seed)] for seed in range(4))
    model: bytes = converter.convert()
    return model


def interpreter(model: bytes, kernels: Any) -> Callable[[Any], Any]:
    oracle = tf.lite.Interpreter(model_content=model, num_threads=os.cpu_count(), experimental_op_resolver_type=kernels)
    oracle.allocate_tensors()
    (argument,), (result,) = oracle.get_input_details(), oracle.get_output_details()

    def run(x: Any) -> Any:
        oracle.set_tensor(argument["index"], x)
        oracle.invoke()
        return oracle.get_tensor(result["index"])

    return run


def milliseconds(run: Callable[[Any], Any], x: Any) -> float:
    # The other runtime's workers spin for a while after its last call.
    time.sleep(0.1)
    start = time.perf_counter()
    for _ in range(CALLS):
        run(x)
    return (time.perf_counter() - start) / CALLS * 1e3


def compare(numbers: str, model: bytes) -> None:
    x, start = image(77), time.perf_counter()
    ours = tandem.load(model, backend="cpu")
    (logits,) = ours(x)
    first = time.perf_counter() - start
    peers = [interpreter(model, kernels) for kernels in (Kernels.AUTO, Kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES)]
    rounds = [[milliseconds(ours, x), *(milliseconds(peer, x) for peer in peers)] for _ in range(ROUNDS)]
    own, default, plain = map(statistics.median, zip(*rounds, strict=True))
    reference = interpreter(model, Kernels.BUILTIN_REF)(x)
    gaps = [np.abs(each - reference).mean() / reference.std() for each in (logits, peers[0](x))]
    print(f"{numbers:6} {own:5.1f} ms, and {first:.2f} s from the file to the first result")
    print(
        f"       {default / own:.2f} times as fast as XNNPACK, and {plain / own:.2f} times the interpreter without it"
    )
    print(f"       from the reference kernels, as a share of the logits' spread: {gaps[0]:.1e}; XNNPACK {gaps[1]:.1e}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for numbers in "f32", "hybrid", "int8":
            path = Path(sys.argv[1] if sys.argv[1:] else scratch, f"mobilenet_{numbers}.tflite")
            if not path.exists():
                path.write_bytes(convert(numbers))
            compare(numbers, path.read_bytes())


if __name__ == "__main__":
    main()
