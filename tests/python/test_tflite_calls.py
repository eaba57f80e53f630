"""Calling a TFLite model: signatures, what it keeps between calls, custom ops, and servers."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
from lite import Builder, assert_agrees, convert, interpreter, normal, ops_of  # noqa: E402

ROW = tf.TensorSpec([None, 3])


class Learner(tf.Module):
    def __init__(self):
        self.w, self.steps = tf.Variable(normal(0, 3, 2), name="w"), tf.Variable(0, name="steps")

    @tf.function(input_signature=[ROW])
    def predict(self, features):
        return {"scores": features @ self.w, "steps": self.steps + 0}

    @tf.function(input_signature=[ROW, tf.TensorSpec([None, 2])])
    def train(self, features, answers):
        for _ in tf.range(3):
            self.w.assign(self.w - 0.1 * tf.transpose(features) @ (features @ self.w - answers))
            self.steps.assign(self.steps + 1)
        return {"loss": tf.reduce_sum(tf.square(features @ self.w - answers))}


class Vocabulary(tf.Module):
    def __init__(self):
        self.ids = keras.layers.StringLookup(vocabulary=["a", "bb", ""], mask_token=None)
        self.words = keras.layers.StringLookup(vocabulary=["x", "yy"], invert=True)
        self.tables = [self.ids.lookup_table, self.words.lookup_table]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def translate(self, words):
        return self.ids(words), self.words(self.ids(words)), self.ids.lookup_table.size()


def from_saved(module, folder, *names):
    tf.saved_model.save(module, str(folder), {name: getattr(module, name) for name in names})
    return tf.lite.TFLiteConverter.from_saved_model(str(folder)).convert()


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    return from_saved(Learner(), tmp_path_factory.mktemp("learner"), "predict", "train")


@pytest.mark.parametrize("options", [{"backend": "cpu"}, {"backend": "cpu", "whole": True}, {"chip": "edge"}])
def test_signatures_share_variables_as_the_interpreters_do(learner, options):
    oracle = interpreter(learner)
    train, predict = (tandem.load(learner, entry=key, **options) for key in ("train", "predict"))
    predict.variables = train.variables
    for seed in range(3):
        x, y = normal(seed, 4, 3), normal(9, 4, 2)
        for ours, key, named in (train, "train", {"answers": y, "features": x}), (predict, "predict", {"features": x}):
            found, expected = ours(**named), oracle.get_signature_runner(key)(**named)
            assert sorted(found.names) == sorted(expected)
            for name, array in expected.items():
                np.testing.assert_allclose(found[name], array, rtol=1e-5)
    assert predict(x)["steps"] == 9


def test_variables_can_be_read_pickled_and_started_afresh(learner):
    train, x, y = tandem.load(learner, entry="train", backend="cpu"), normal(0, 4, 3), normal(1, 4, 2)
    assert train.variables["steps"] == 0
    first = train(features=x, answers=y)["loss"]
    train.explain(features=x, answers=y)
    assert train.variables["steps"] == 3
    copy = pickle.loads(pickle.dumps(train))
    assert copy(features=x, answers=y)["loss"] == train(features=x, answers=y)["loss"] < first
    train.variables.clear()
    assert train(features=x, answers=y)["loss"] == first
    with pytest.raises(ValueError, match="no variables"):
        train.variables = {"v": x}
    with pytest.raises(KeyError, match="loss"):
        train(features=x, answers=y)["scores"]


def test_several_signatures_need_a_choice(learner):
    with pytest.raises(tandem.TandemError, match=r"`entry=`: predict, train"):
        tandem.load(learner)


def test_variables_last_on_a_server(learner, server):
    here, there = (tandem.load(learner, entry="train", backend="cpu", server=where) for where in (None, server))
    for seed in range(2):
        named = {"features": normal(seed, 4, 3), "answers": normal(5, 4, 2)}
        assert there(**named)["loss"] == here(**named)["loss"]


def test_the_command_takes_inputs_by_name_and_saves_a_split(learner, tmp_path):
    (tmp_path / "model.tflite").write_bytes(learner)
    named = {"features": normal(0, 4, 3), "answers": normal(1, 4, 2)}
    np.savez(tmp_path / "in.npz", **named)
    for words in (
        "split model.tflite --entry train -o split",
        "run split --backend cpu --inputs in.npz --output out.npz",
    ):
        subprocess.run([sys.executable, "-m", "tandem", *words.split()], cwd=tmp_path, check=True)
    expected = interpreter(learner).get_signature_runner("train")(**named)["loss"]
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["result0"], expected, rtol=1e-5)


def test_a_stateful_layer_goes_on_from_its_last_call(tmp_path):
    network = keras.Sequential([keras.Input(batch_shape=(2, 4, 3)), keras.layers.GRU(5, stateful=True)])
    network.export(tmp_path, verbose=False)
    model = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    assert "ASSIGN_VARIABLE" in ops_of(model)
    assert_agrees(model, *[[normal(0, 2, 4, 3)]] * 3)


def test_lookup_tables(tmp_path):
    model = from_saved(Vocabulary(), tmp_path, "translate")
    assert {"HASHTABLE_FIND", "HASHTABLE_SIZE"} <= ops_of(model)
    words = np.array([b"bb", b"?", b"", b"a"])
    found, expected = tandem.load(model)(words=words), interpreter(model).get_signature_runner()(words=words)
    assert {name: found[name].ravel().tolist() for name in expected} == {
        name: array.ravel().tolist() for name, array in expected.items()
    }


def test_random_ops_go_on_drawing():
    def draw(x):
        seeded = {"shape": tf.shape(x), "dtype": tf.float32, "seed": 3, "seed2": 5}
        return tf.raw_ops.RandomUniform(**seeded), tf.raw_ops.RandomStandardNormal(**seeded)

    assert_agrees(convert(draw, [(3, 2)]), *[[normal(0, 3, 2)]] * 3)
    unseeded = tandem.load(convert(lambda x: [tf.random.normal(tf.shape(x)) for _ in "ab"], [(None, 2)]))
    drawn = [*unseeded(normal(0, 3, 2)), *unseeded(normal(0, 3, 2))]
    assert np.unique(drawn).size == 24


@pytest.mark.parametrize("chip", ["v5e", "edge"])
def test_so_do_tensorflows_own_in_a_flex_op(chip):
    def draw(x):
        return tf.raw_ops.RandomUniformInt(shape=tf.shape(x), minval=0, maxval=1000, seed=3, seed2=5)

    model, oracle = tandem.load(convert(draw, [(3, 2)], flex=True), chip=chip), tf.function(draw)
    for x in [normal(0, 3, 2)] * 2:
        np.testing.assert_array_equal(model(x)[0], oracle(x))


def test_a_custom_op_is_a_host_function_for_each_set_of_options():
    def function(x):
        return tf.math.atan(tf.roll(x, 1, 0)) + tf.raw_ops.TruncateMod(x=x, y=2.0) + tf.math.atan(x + 1)

    model, x = convert(function, [(2, 3)], allow_custom_ops=True), normal(0, 2, 3)
    with pytest.raises(tandem.TandemError, match=r"`Atan`(.|\n)*callbacks="):
        tandem.load(model)(x)
    callbacks = {"Roll": np.roll, "Atan": np.arctan, "TruncateMod": np.fmod}
    np.testing.assert_allclose(tandem.load(model, callbacks=callbacks)(x)[0], function(x), rtol=1e-6)

    graph = Builder()
    row = graph.input([3])
    for options in b"a", b"b", b"a":
        graph.op("CUSTOM", [row], [graph.output([3])]).customOptions = list(options)
        graph.model.operatorCodes[-1].customCode = "Shift"
    results = tandem.load(graph.finish(), callbacks={"Shift": lambda x: x + 1, "Shift.1": lambda x: x + 2})(x[0])
    np.testing.assert_array_equal(results, [x[0] + 1, x[0] + 2, x[0] + 1])


def test_a_value_crosses_as_its_integers_on_any_chip():
    graph = Builder()
    steps = {"dtype": "int8", "scale": 0.05, "zero": 3}
    x, added, floats, shifted, back = (
        graph.input([256], **steps),
        *[graph.tensor([256], **form) for form in (steps, {}, {}, steps)],
    )
    graph.op("ADD", [x, x], [added])
    graph.op("DEQUANTIZE", [added], [floats])
    graph.op("CUSTOM", [floats], [shifted])
    graph.model.operatorCodes[-1].customCode = "Shift"
    graph.op("QUANTIZE", [shifted], [back])
    graph.op("ADD", [back, added], [graph.output([256], **steps)])
    model = tandem.load(graph.finish(), callbacks={"Shift": lambda x: x + 1})
    assert (model(np.full(256, 5, np.int8))[0] == 31).all()
    assert (model.traffic.bytes, model.traffic.round_trips) == (512, 1)
