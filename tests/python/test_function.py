import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
X = np.linspace(-1, 1, 6, dtype=np.float32)


def test_structures_variables_and_prints(capsys):
    total, offset = tf.Variable(np.zeros(6, np.float32)), tf.constant(X * 3)

    @tandem.function(backend="cpu")
    def f(inputs, steps, *, scale):
        for i in tf.range(steps):
            total.assign_add(tandem.on_host(tf.sin)(inputs["x"] * scale + total) * 2)
            tf.print("step", i)
        return {"y": total + offset, "none": None}

    want = np.zeros(6, np.float32)
    for _ in range(2):
        result = f({"x": X}, tf.constant(2), scale=2.0)
        for _ in range(2):
            want += np.sin(X * 2 + want) * 2
        np.testing.assert_allclose(total, want, 1e-4)
        np.testing.assert_allclose(result["y"], want + X * 3, 1e-4)
    assert result["none"] is None and f.traffic.round_trips == 2
    assert capsys.readouterr().out == "step 0\nstep 1\n" * 2


def test_python_functions_run_on_the_host():
    @tf.function
    def f(x):
        sorted_x = tf.ensure_shape(tf.numpy_function(np.sort, [-x], tf.float32), x.shape)
        return tf.ensure_shape(tf.py_function(lambda t: t.numpy() + 1, [sorted_x * 2], tf.float32), x.shape)

    np.testing.assert_allclose(tandem.function(f)(X), f(X))


def test_a_function_with_its_own_cluster():
    @tandem.function
    def f(x):
        return tf.compat.v1.tpu.rewrite(tf.square, [x])[0] + 1

    np.testing.assert_allclose(f(X), X * X + 1)
    assert list(f.split(X).files) == ["split.mlir"]


def test_results_and_variables_do_not_follow_an_argument():
    kept = tf.Variable(np.zeros(4096, np.float32))

    @tandem.function
    def f(x):
        kept.assign(x)
        return x

    # TensorFlow borrows only memory that is aligned.
    room = np.ones(4096 + 16, np.float32)
    x = room[-room.ctypes.data % 64 // 4 :][:4096]
    result = f(x)
    x[:] = 5
    assert (result[0], kept[0]) == (1, 1)


def test_tensorflow_verifies_the_split():
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((6,)), keras.layers.Dropout(0.5), keras.layers.Dense(2, "relu")])

    @tandem.function
    def f(x):
        for i in tf.range(3):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(model(x + tf.random.normal([6]), training=True))
            model.weights[0].assign_sub(tape.gradient(loss, model.weights[0]))
            tf.print(i, tandem.on_host(tf.sin)(loss))

    text = f.split(X[None]).files["split.mlir"]
    assert "_XlaHostComputeMlir" in tf.mlir.experimental.run_pass_pipeline(text, "symbol-dce")
