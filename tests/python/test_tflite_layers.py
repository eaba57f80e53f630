"""Keras's layers and TensorFlow's ops, converted to TFLite, beside its interpreter."""

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
from lite import assert_agrees, convert, interpreter, invoke, normal, ops_of, samples, steps_of  # noqa: E402

L = keras.layers
IMAGES, SEQUENCES, VOLUMES, ROWS = (None, 9, 10, 8), (2, 6, 8), (2, 4, 5, 6, 4), (None, 40)
BIASED = {"bias_initializer": "random_normal"}


def each(*layers):
    """One model with a result for each layer, since converting takes longest."""
    return lambda x: [layer(x) for layer in layers]


def on_itself(layer, **options):
    return lambda x: layer(x, x, **options)


def on_pair(layer):
    return lambda x: layer([x, 3 * x[::-1] + 1])


def convolutions():
    return each(
        L.Conv2D(16, 3, 2, "same", activation="relu6", **BIASED),
        L.Conv2D(16, (3, 4), padding="same", dilation_rate=(2, 1), **BIASED),
        L.DepthwiseConv2D(5, 2, "same", depth_multiplier=6, **BIASED),
        L.Conv2DTranspose(16, 3, 2, "same", activation="relu", **BIASED),
        L.Conv2DTranspose(16, (4, 3), (3, 2), **BIASED),
    )


def dense_layers():
    return each(
        L.Dense(140, "relu", **BIASED),
        L.EinsumDense("abc,cde->abde", (6, 20, 7), bias_axes="de", **BIASED),
        L.Conv1D(48, 3, padding="causal", dilation_rate=2, **BIASED),
        L.Conv1D(96, 3, groups=2, **BIASED),
        lambda x: tf.matmul(x, x[::-1], transpose_b=True),
    )


def pooling():
    return each(
        L.MaxPooling2D(3, 2, "same"),
        L.AveragePooling2D((2, 3), 2, "same"),
        L.GlobalAveragePooling2D(),
        L.GlobalMaxPooling2D(keepdims=True),
        L.Resizing(13, 7, "nearest"),
        L.ZeroPadding2D((1, 2)),
        L.Cropping2D(((1, 0), (0, 3))),
        L.Permute((3, 1, 2)),
        L.Flatten(),
    )


def merging():
    kinds = L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum, L.Concatenate
    return each(*[on_pair(kind()) for kind in kinds])


def up_sampling():
    return each(L.UpSampling2D((2, 3)), L.UpSampling2D(2, interpolation="bilinear"), L.Resizing(13, 7))


def activations():
    names = ["elu", "gelu", "sigmoid", "tanh", "hard_silu", "exponential", "softmax", "log_softmax", "relu", "relu6"]
    return each(*map(L.Activation, names), L.LeakyReLU(0.1), L.PReLU("random_normal"), L.UnitNormalization())


def compound_activations():
    names = ["selu", "silu", "softplus", "softsign", "hard_sigmoid", "mish", "celu", "glu", "sparsemax", "squareplus"]
    return each(*map(L.Activation, names), lambda x: keras.activations.gelu(x, True), L.Discretization([-1.0, 0, 0.5]))


def normalisation():
    scattered = {"gamma_initializer": "random_normal", "beta_initializer": "random_normal"}
    kinds = L.BatchNormalization(**scattered), L.LayerNormalization(**scattered), L.GroupNormalization(2)
    return each(*kinds, L.RMSNormalization(), L.Normalization(mean=1.0, variance=2.0), L.CenterCrop(5, 5))


def attention():
    return each(
        on_itself(L.MultiHeadAttention(4, 48), use_causal_mask=True),
        on_itself(L.GroupQueryAttention(4, 4, 2)),
        on_pair(L.Attention()),
        on_pair(L.AdditiveAttention()),
    )


def recurrent():
    return each(
        L.LSTM(20, return_sequences=True),
        L.GRU(20),
        L.SimpleRNN(5, go_backwards=True),
        L.Bidirectional(L.LSTM(4, return_sequences=True)),
    )


def volumes():
    return each(
        L.Conv3D(6, 2, (1, 2, 1), "same", activation="relu", **BIASED),
        L.Conv3DTranspose(3, 2, 2, "same", **BIASED),
        L.ConvLSTM2D(3, 2),
        L.UpSampling3D(2),
    )


def embedding():
    table = L.Embedding(50, 32)
    return lambda x: table(tf.argmax(x, 1))


def check(make, shape, numbers, **tolerance):
    keras.utils.set_random_seed(0)
    function = make()
    function(*samples([shape], 0))
    model = convert(function, [shape], numbers)
    # The second call has another batch, where the model leaves that open.
    calls = samples([shape], 77), samples([[size or 1 for size in shape]], 78)
    assert_agrees(model, *calls, **tolerance)
    return model


@pytest.mark.parametrize(
    "make, shape",
    [
        (convolutions, IMAGES),
        (dense_layers, SEQUENCES),
        (pooling, IMAGES),
        (merging, SEQUENCES),
        (up_sampling, IMAGES),
        (activations, ROWS),
        (compound_activations, ROWS),
        (normalisation, IMAGES),
        (attention, SEQUENCES),
        (recurrent, SEQUENCES),
        (volumes, VOLUMES),
    ],
)
def test_layers_in_floats(make, shape):
    check(make, shape, "f32")


@pytest.mark.parametrize("numbers", ["f16", "hybrid"])
@pytest.mark.parametrize(
    "make, shape", [(convolutions, IMAGES), (dense_layers, SEQUENCES), (recurrent, SEQUENCES), (embedding, ROWS)]
)
def test_layers_with_narrow_weights(make, shape, numbers):
    check(make, shape, numbers)


@pytest.mark.parametrize(
    "make, shape", [(convolutions, IMAGES), (dense_layers, SEQUENCES), (pooling, IMAGES), (merging, SEQUENCES)]
)
def test_integer_layers_give_the_same_bits(make, shape):
    assert "QUANTIZE" in ops_of(check(make, shape, "int8", steps=0))


def test_so_do_layers_with_activations_of_16_bits():
    check(convolutions, IMAGES, "int16", steps=0)
    check(lambda: L.Dense(7, "relu", **BIASED), ROWS, "int16", steps=0)


@pytest.mark.parametrize("make, shape", [(up_sampling, IMAGES), (activations, ROWS)])
def test_other_quantized_layers_are_within_a_step(make, shape):
    check(make, shape, "int8", steps=1)


def test_integer_attention():
    model = check(lambda: on_itself(L.MultiHeadAttention(4, 48)), SEQUENCES, "int8", steps=1)
    assert {"BATCH_MATMUL", "SOFTMAX"} <= ops_of(model)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_model_that_takes_and_gives_integers(dtype):
    layer = L.Dense(5, **BIASED)
    layer(normal(0, 1, 40))
    inputs = np.random.RandomState(0).randint(0, 256, (7, 40)).astype(dtype)
    assert_agrees(convert(layer.call, [ROWS], f"{dtype}-io"), [inputs])


def test_mobilenet_in_int8():
    keras.utils.set_random_seed(0)
    shape = (1, 96, 96, 3)
    network = keras.applications.MobileNetV2(shape[1:], weights=None, classes=100, classifier_activation=None)
    # Without statistics that suit the weights, the signal dies out and any answer is near enough.
    for layer in network.layers:
        layer.momentum = 0.0
    network(normal(0, 4, *shape[1:]), training=True)
    model, inputs = convert(network.call, [shape], "int8"), samples([shape], 77)
    (expected,), (step,) = invoke(interpreter(model), inputs), steps_of(model)
    assert expected.std() > 10 * step
    for options in {"backend": "cpu"}, {"chip": "edge"}:
        np.testing.assert_array_equal(tandem.load(model, **options)(*inputs)[0], expected)


def test_branches_in_a_loop():
    w = normal(0, 8, 8) / 3

    def function(x):
        for i in tf.range(7):
            x = tf.tanh(x @ w) if tf.reduce_sum(x) > 0 else tf.cos(x) + tf.cast(i, tf.float32)
        return x

    model = convert(function, [(None, 8)])
    assert {"WHILE", "IF"} <= ops_of(model)
    for options in {}, {"whole": True}, {"chip": "edge"}:
        assert_agrees(model, [normal(1, 2, 8)], [-normal(1, 2, 8)], [normal(2, 5, 8)], **options)


def test_arithmetic_and_comparisons():
    def function(x, y):
        m, n, p = tf.cast(x * 9, tf.int32), tf.cast(tf.abs(y) * 3 + 1, tf.int32), tf.abs(x) + 0.1
        floats = [tf.math.ceil, tf.floor, tf.round, tf.sign, tf.negative, tf.square, tf.sin, tf.zeros_like]
        spectrum = tf.signal.rfft2d(x)
        return [
            *[apply(x) for apply in floats],
            *[tf.math.log(p), tf.sqrt(p), tf.math.rsqrt(p), p**y, tf.atan2(x, y), x / y, tf.add_n([x, y, p])],
            *[x // y, x % y, m // n, m % n, tf.truncatediv(m, n), tf.math.squared_difference(x, y)],
            *[x < y, x <= y, x > p / 2, x >= p / 2, m == n, m != n + 1, ~(x > 0) | (y > 0) & (x > y)],
            *[tf.bitwise.bitwise_xor(m, n), tf.bitwise.right_shift(m, n), tf.bitcast(m, tf.uint8)],
            *[tf.math.real(spectrum), tf.math.imag(spectrum), tf.abs(spectrum)],
            *[tf.clip_by_value(x, 0, 1), tf.clip_by_value(y, -1, 1), tf.nn.l2_normalize(x, -1)],
            tf.nn.local_response_normalization(x[None, None], 2, 0.5, 0.3, 0.75),
        ]

    assert_agrees(convert(function, [(4, 8), (4, 8)]), samples([(4, 8)] * 2, 1))


def test_reductions_and_data_movement():
    def function(x, ids):
        image, rows = tf.reshape(x, [1, 4, 2, 4]), ids[:, None]
        segments = [tf.math.unsorted_segment_max, tf.math.unsorted_segment_min, tf.math.unsorted_segment_prod]
        return [
            *[tf.reduce_prod(x, 0), tf.reduce_min(x, -1), tf.reduce_any(x > 1, 1), tf.reduce_all(x > -1, 0)],
            *[tf.argmin(x, 1), tf.cumsum(x, 1, True, True), *tf.math.top_k(x, 3), *tf.unique(ids), tf.where(x > 1)],
            *[apply(x, ids, 3) for apply in [*segments, tf.math.unsorted_segment_sum]],
            *[tf.math.segment_sum(x, ids), tf.gather_nd(x, rows), tf.scatter_nd(rows, x, [5, 8]), tf.one_hot(ids, 3)],
            *[tf.nn.space_to_depth(image, 2), tf.nn.depth_to_space(image, 2), *tf.split(x, [3, -1], 1), *tf.unstack(x)],
            *[tf.space_to_batch(image, [2, 2], [[1, 1], [0, 2]]), tf.batch_to_space(x[..., None], [2], [[1, 0]])],
            *[tf.pad(x, [[1, 2], [0, 3]], "REFLECT"), tf.pad(x, [[1, 0], [2, 0]], constant_values=7), x[::-1, 1::3]],
            *[tf.reverse_sequence(x, ids + 2, 1), tf.reverse(x, [1]), tf.range(ids[3] + 2), tf.fill(ids[2:], 1.5)],
            *[tf.raw_ops.MatrixDiag(diagonal=x), tf.raw_ops.MatrixSetDiag(input=x, diagonal=x[:, 0])],
            *[tf.broadcast_to(x[:1, :1], ids[2:]), tf.broadcast_dynamic_shape(ids[2:], ids[3:])],
            tf.raw_ops.SparseToDense(
                sparse_indices=ids[1:], output_shape=[5], sparse_values=x[0, 0], default_value=2.0
            ),
        ]

    model = convert(function, [(4, 8), tf.TensorSpec([4], tf.int32)])
    assert_agrees(model, [normal(0, 4, 8), np.int32([0, 0, 1, 2])])


def test_flex_ops_are_tensorflows():
    """This interpreter has no Flex ops, so TensorFlow answers."""
    layers = L.LSTM(4, return_sequences=True), L.MaxPooling3D(2), L.CategoryEncoding(12, "multi_hot")

    def function(x):
        volume = tf.reshape(x, [-1, 2, 3, 4, 2])
        return layers[0](x), layers[1](volume), layers[2](tf.cast(tf.abs(x[0]) * 2, tf.int32)), tf.math.erf(x)

    function(normal(0, 1, 6, 8))
    model = tandem.load(
        convert(function, [(None, 6, 8)], flex=True, _experimental_lower_tensor_list_ops=False), backend="cpu"
    )
    for x in normal(1, 3, 6, 8), normal(2, 1, 6, 8):
        for found, expected in zip(model(x), function(x), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5)
