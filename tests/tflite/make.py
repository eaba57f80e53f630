"""Writes the models beside this file, with inputs and the interpreter's answers. Needs TensorFlow and tandem."""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from lite import Builder, convert, interpreter, invoke, normal, samples
from test_tflite_built import lstm, stablehlo
from test_tflite_calls import Learner, Vocabulary, from_saved

L = keras.layers
FOLDER = Path(__file__).parent / "models"


def save(name, model, inputs=None):
    """Without inputs, the model is only there to be damaged."""
    (FOLDER / f"{name}.tflite").write_bytes(model)
    if inputs:
        results = invoke(interpreter(model), inputs)
        np.savez(FOLDER / f"{name}.inputs.npz", **{f"arg{at}": each for at, each in enumerate(inputs)})
        np.savez(FOLDER / f"{name}.results.npz", **{f"result{at}": each for at, each in enumerate(results)})


def network():
    biased = {"bias_initializer": "random_normal"}
    image = keras.Input((8, 8, 3))
    x = L.Conv2D(4, 3, 2, "same", activation="relu6", **biased)(image)
    x = x + L.DepthwiseConv2D(3, padding="same", **biased)(x)
    x = L.AveragePooling2D(2)(L.Conv2DTranspose(4, 2, 2, **biased)(L.ZeroPadding2D()(x)))
    x = L.Concatenate()([L.GlobalAveragePooling2D()(x), L.Flatten()(L.MaxPooling2D()(x))])
    return keras.Model(image, L.Dense(26, **biased)(x))


def undone(scale):
    """A loop, and a branch in it, around integer layers. Their state is in floats, as the converter has it."""
    graph, steps = Builder(), {"dtype": "int8", "scale": 0.05, "zero": 3}

    def apply(builtin, inputs, shape=(2, 8), **form):
        result = graph.tensor(shape, **form)
        graph.op(builtin, inputs, [result])
        return result

    def state():
        return graph.input([], "int32"), graph.input([2, 8])

    first = [graph.constant(np.int32(0)), apply("DEQUANTIZE", [graph.input([2, 8], **steps)])]
    last = [graph.tensor([], "int32"), graph.tensor([2, 8])]
    graph.op("WHILE", first, last, "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    graph.graph.outputs = [apply("QUANTIZE", last[1:], **steps | {"scale": scale})]
    graph.start_subgraph()
    graph.graph.outputs = [apply("LESS", [state()[0], graph.constant(np.int32([4]))], [1], dtype="bool")]
    graph.start_subgraph()
    (count, x), chosen = state(), graph.tensor([2, 8])
    is_early = apply("LESS", [count, graph.constant(np.int32([2]))], [1], dtype="bool")
    graph.op("IF", [is_early, x], [chosen], "If", thenSubgraphIndex=3, elseSubgraphIndex=4)
    graph.graph.outputs = [apply("ADD", [count, graph.constant(np.int32(1))], [], dtype="int32"), chosen]
    for builtin in "ADD", "MUL":
        graph.start_subgraph()
        integers = apply("QUANTIZE", [graph.input([2, 8])], **steps | {"scale": scale})
        graph.graph.outputs = [apply("DEQUANTIZE", [apply(builtin, [integers] * 2, **steps)])]
    return graph.finish()


def main():
    keras.utils.set_random_seed(0)
    layers, images, steps = network(), [(None, 8, 8, 3)], [(2, 3, 4)]
    for numbers in "f32", "f16", "hybrid", "int8":
        save(f"layers_{numbers}", convert(layers.call, images, numbers), samples(images, 77))
    recurrent, attention = L.GRU(4, return_sequences=True), L.MultiHeadAttention(2, 2)
    attention(*[recurrent(normal(0, 2, 3, 4))] * 2)
    save("sequence", convert(lambda x: attention(recurrent(x), x), steps), samples(steps, 1))
    fused, x = lstm(extras=True)
    save("fused_lstm", fused, [x])
    integers = [np.arange(-8, 8, dtype=np.int8).reshape(2, 8)]
    save("undone", undone(0.05), integers)
    save("rescaled", undone(0.07), integers)
    pruned = np.repeat(normal(0, 16, 4) > 0.8, 4, 1) * normal(1, 16, 16)
    sparse = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    save("pruned", convert(lambda x: x @ pruned.T, [(2, 16)], optimizations=sparse), samples([(2, 16)], 2))
    save("stablehlo", stablehlo())
    save("flex", convert(recurrent.call, [(None, 3, 4)], flex=True, _experimental_lower_tensor_list_ops=False))
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        save("variables", from_saved(Learner(), first, "train"))
        save("tables", from_saved(Vocabulary(), second, "translate"))


if __name__ == "__main__":
    main()
