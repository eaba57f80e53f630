"""Keras's layers, losses, metrics and optimizers, with their gradients, beside `tf.function`."""

import inspect

import numpy as np
import pytest

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
from oracle import assert_same, ours  # noqa: E402

# A value for each argument without a default, by its name.
ARGUMENTS = {
    **dict.fromkeys(["units", "filters", "kernel_size", "pool_size", "n", "num_heads", "key_dim", "head_dim"], 2),
    **dict.fromkeys(["height", "width", "num_bins", "num_classes", "output_dim", "output_size", "k", "size"], 2),
    **dict.fromkeys(["num_query_heads", "num_key_value_heads", "groups"], 1),
    **dict.fromkeys(["rate", "factor", "stddev", "scale", "height_factor", "width_factor"], 0.3),
    **dict.fromkeys(["precision", "recall", "sensitivity", "specificity"], 0.5),
    **{
        "bins": 4,
        "input_dim": 4,
        "num_tokens": 4,
        "activation": "gelu",
        "axes": 1,
        "dims": (2, 1),
        "target_shape": (-1,),
    },
    **{"equation": "ab,bc->ac", "output_shape": 2, "target_class_ids": [0], "bin_boundaries": [0.5]},
}
OWN = {
    "RandomPosterization": {"factor": 4},
    "MelSpectrogram": {"fft_length": 64, "num_mel_bins": 8, "power_to_db": False},
}
# These have defaults that make no layer, a huge graph or nothing to compute.
ALSO = {"bins", "groups", "num_tokens", "bin_boundaries"}
# Base classes, wrappers, and those that take a function, a vocabulary or boxes.
ELSEWHERE = {
    *("Layer", "InputLayer", "Wrapper", "Lambda", "Pipeline", "RNN", "StackedRNNCells", "Bidirectional"),
    *("TimeDistributed", "SpectralNormalization", "TFSMLayer", "FlaxLayer", "JaxLayer", "TorchModuleWrapper"),
    *("GRUCell", "LSTMCell", "SimpleRNNCell", "MaxNumBoundingBoxes", "StringLookup", "IntegerLookup"),
    *("TextVectorization", "Loss", "Metric", "MeanMetricWrapper", "Optimizer", "LossScaleOptimizer"),
    *("InputSpec", "MultiOptimizer", "OptimizerMap"),
    "STFTSpectrogram",  # It needs SciPy.
    # These only apply other layers, in a graph that takes minutes to trace.
    *("AugMix", "RandAugment"),
}


def classes(module):
    found = {each.__name__: each for each in vars(module).values() if inspect.isclass(each)}
    return pytest.mark.parametrize("kind", [found[name] for name in sorted(found.keys() - ELSEWHERE)])


def make(kind):
    keras.utils.set_random_seed(0)
    parameters = inspect.signature(kind.__init__).parameters.values()
    wanted = [each.name for each in parameters if each.default is each.empty or each.name in ALSO]
    return kind(**{name: ARGUMENTS[name] for name in wanted if name in ARGUMENTS} | OWN.get(kind.__name__, {}))


def uniform(*shape):
    return tf.constant(np.random.default_rng(shape).uniform(0.1, 0.9, shape), tf.float32)


def first_that_suits(attempt, candidates):
    for candidate in candidates:
        try:
            attempt(*candidate)
            return candidate
        except Exception as error:
            last = error
    raise last


def with_gradients(f, inputs, variables):
    with tf.GradientTape() as tape:
        floats = [each for each in tf.nest.flatten(inputs) if each.dtype.is_floating]
        tape.watch(floats)
        outputs = tf.nest.flatten(f(*inputs))
        total = sum((tf.reduce_sum(tf.sin(each)) for each in outputs if each.dtype.is_floating), tf.constant(0.0))
    try:
        gradients = tape.gradient(total, floats + [each.value for each in variables])
    except LookupError:  # TensorFlow has no gradient for one of its ops.
        gradients = []
    return outputs, [tf.convert_to_tensor(each) for each in gradients if each is not None]


def compare(scenario):
    assert_same(scenario(ours), scenario(tf.function), rtol=1e-4, atol=1e-4)


@classes(keras.layers)
def test_layer(kind):
    image, row, ids = uniform(2, 4, 4, 3), uniform(2, 4), tf.constant([[1], [3]])
    singles = [image, uniform(2, 4, 3), row, uniform(2, 4, 4, 4, 3), uniform(2, 2, 3, 3, 3, 1), uniform(1, 4096)]
    candidates = [(each,) for each in singles] + [([row, row * row],), (image[0], image[1]), ([image[0], image[1]],)]
    if kind.__name__ in ("Embedding", "ReversibleEmbedding", "CategoryEncoding", "Hashing", "HashedCrossing"):
        candidates = [(ids,), ((ids, ids),)]
    elif issubclass(kind, keras.layers.Add.__base__ | keras.layers.Attention):
        candidates = candidates[len(singles) :]
    inputs = first_that_suits(lambda *inputs: make(kind)(*inputs, training=True), candidates)

    def scenario(wrap):
        layer = make(kind)
        layer(*inputs)

        def step(inputs):
            return with_gradients(lambda *each: layer(*each, training=True), inputs, layer.trainable_variables)

        return wrap(step, autograph=False)(inputs), layer.get_weights()

    compare(scenario)


TARGETS = [
    (tf.eye(2), uniform(2, 2)),
    (tf.constant([1, 0]), uniform(2, 2)),
    (tf.constant([[1], [1]]), uniform(2, 3, 2)),
]


@classes(keras.losses)
def test_loss(kind):
    loss = make(kind)
    inputs = first_that_suits(loss, TARGETS)
    compare(lambda wrap: wrap(lambda *inputs: with_gradients(loss, inputs, []), autograph=False)(*inputs))


@classes(keras.metrics)
def test_metric(kind):
    inputs = first_that_suits(lambda *inputs: make(kind)(*inputs), TARGETS)

    def scenario(wrap):
        metric = make(kind)
        metric(*inputs)
        return wrap(lambda *inputs: metric(*inputs))(*inputs)

    compare(scenario)


@classes(keras.optimizers)
def test_optimizer(kind):
    def scenario(wrap):
        dense, table, optimizer = keras.Variable(uniform(4, 3)), keras.Variable(uniform(5, 4)), make(kind)
        optimizer.build([dense, table])

        @wrap
        def step(ids):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sin(tf.gather(table.value, ids) @ dense.value))
            optimizer.apply(tape.gradient(loss, [dense.value, table.value]), [dense, table])

        step(tf.constant([1, 1, 3]))
        step(tf.constant([0, 1, 4]))
        return dense.numpy(), table.numpy()

    compare(scenario)
