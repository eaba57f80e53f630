"""TensorFlow's own files, given to `tandem.load` and to the command."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
from oracle import assert_same  # noqa: E402

IMAGE, WORDS = np.ones((4, 3), np.float32), np.array(["b", "z", "a", "b"])


class Model(tf.Module):
    def __init__(self):
        self.w = tf.Variable(tf.reshape(tf.range(6.0), [3, 2]))
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.0, 2.0]), 0.0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words"), tf.TensorSpec([None, 3], name="image")])
    def predict(self, words, image):
        return {"scores": image @ self.w * self.table.lookup(words)[:, None]}

    @tf.function(input_signature=[tf.TensorSpec([4, 3], name="image")])
    def project(self, image):
        return image @ self.w.assign_add(tf.ones([3, 2]))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, folder = Model(), tmp_path_factory.mktemp("models") / "saved"
    tf.saved_model.save(model, folder, {"serving_default": model.predict, "project": model.project})
    return folder, model.predict(WORDS, IMAGE)["scores"]


def native(*words, cwd):
    return subprocess.run([os.environ.get("TANDEM", "tandem"), *words], cwd=cwd, capture_output=True, text=True)


def test_load_takes_a_saved_model_with_its_tables(saved):
    folder, expected = saved
    model = tandem.load(folder)
    for each in (model, pickle.loads(pickle.dumps(model)), tandem.load(folder / "saved_model.pb")):
        assert_same(each(words=WORDS, image=IMAGE), [expected])
    project = tandem.load(folder, entry="project")
    assert project(IMAGE)[0][0].tolist() == project(IMAGE)[0][0].tolist() == [9, 12]
    assert "chip is unused" not in project.explain(IMAGE).text
    with pytest.raises(ValueError, match="project"):
        tandem.load(folder, entry="other")


def test_a_loaded_signature_is_a_function_too(saved):
    folder, expected = saved
    model, original = tf.saved_model.load(folder), Model()
    for f in (model.signatures["serving_default"], model.predict, original.predict):
        assert_same(tandem.function(f)(words=tf.constant(WORDS), image=tf.constant(IMAGE)), {"scores": expected})


def test_the_command_takes_a_saved_model(saved, tmp_path):
    folder, expected = saved
    np.savez(tmp_path / "in.npz", words=WORDS, image=IMAGE)
    command = [sys.executable, "-m", "tandem", "run", folder, "--inputs", "in.npz", "--output", "out.npz"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_same(np.load(tmp_path / "out.npz")["result0"], expected)


def test_load_takes_a_keras_file(tmp_path):
    inputs = {"b": keras.Input((3,), name="b"), "a": keras.Input((3,), name="a")}
    model = keras.Model(inputs, keras.layers.Dense(2)(keras.layers.Dropout(0.5)(inputs["a"] - 2 * inputs["b"])))
    model.save(tmp_path / "model.keras")
    loaded = tandem.load(tmp_path / "model.keras", backend="cpu")
    assert_same(loaded(b=IMAGE, a=IMAGE * 5), [model({"a": IMAGE * 5, "b": IMAGE})])


def test_a_saved_model_with_random_ops_takes_only_its_inputs(tmp_path):
    model = tf.Module()
    model.noise = tf.function(lambda x: x + tf.random.uniform([3], seed=3), input_signature=[tf.TensorSpec([4, 3])])
    tf.saved_model.save(model, tmp_path, model.noise)
    assert_same(tandem.load(tmp_path)(IMAGE), [model.noise(IMAGE)])


def test_load_takes_a_frozen_graph(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.negative(tf.multiply(tf.compat.v1.placeholder(tf.float32, [None, 3], "x"), tf.constant(2.0), "y"), "z")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert_same(tandem.load(tmp_path / "graph.pb")(x=IMAGE), [IMAGE * -2])
    assert_same(tandem.load(tmp_path / "graph.pb", fetches="y")(IMAGE), [IMAGE * 2])
    assert_same(tandem.load(tmp_path / "graph.pb", feeds="y:0")(IMAGE), [-IMAGE])

    (tmp_path / "graph.mlir").write_text(tf.mlir.experimental.convert_graph_def(graph.as_graph_def()))
    assert "pass_pipeline" in native("run", "graph.mlir", "--fetch", "y", cwd=tmp_path).stderr


@pytest.mark.skipif("TANDEM" not in os.environ, reason="TANDEM names the plain binary")
def test_the_plain_binary_says_how_to_convert_and_reads_the_result(tmp_path):
    model = Model()
    del model.table
    tf.saved_model.save(tf.Module(), tmp_path / "empty")
    assert "convert_saved_model" in native("run", "empty", cwd=tmp_path).stderr

    holder = tf.Module()
    holder.w = model.w
    tf.saved_model.save(holder, tmp_path / "saved", model.project)
    text = tf.mlir.experimental.convert_saved_model_v1(str(tmp_path / "saved"), "serving_default", "serve", True, True)
    (tmp_path / "saved.mlir").write_text(text)
    np.savez(tmp_path / "in.npz", image=IMAGE)
    done = native("explain", "saved.mlir", "--inputs", "in.npz", cwd=tmp_path)
    assert done.returncode == 0 and "no device program" in done.stdout


def test_converted_text_gives_the_innermost_line(tmp_path):
    def inner(x):
        return tf.debugging.check_numerics(tf.math.log(-1 - x * x), "here")

    concrete = tf.function(lambda x: inner(x) + 1).get_concrete_function(tf.TensorSpec([]))
    with pytest.raises(tandem.TandemError, match=f"test_function_saved.py:{inner.__code__.co_firstlineno + 1}"):
        tandem.load(tf.mlir.experimental.convert_function(concrete, show_debug_info=True))(1.0)
