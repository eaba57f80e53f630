"""`tandem.Strategy`, beside the same training on one device."""

import subprocess
import sys

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
from oracle import assert_same, ours  # noqa: E402

X = np.random.default_rng(0).normal(size=(22, 3)).astype(np.float32)
Y = X.sum(axis=1, keepdims=True)


@pytest.fixture
def strategy():
    return tandem.Strategy(4, backend="cpu")


def test_run_reduce_and_gather(strategy):
    def step(x, *, scale):
        context = tf.distribute.get_replica_context()
        own = x * scale + tf.cast(context.replica_id_in_sync_group, tf.float32)
        return {"own": own, "all": context.all_reduce("SUM", own), "rows": context.all_gather(own, 0)}

    x = strategy.experimental_distribute_values_from_function(lambda c: tf.ones(1) * c.replica_id_in_sync_group)
    for run in (strategy.run, tf.function(strategy.run), ours(strategy.run)):
        result = run(step, (x,), {"scale": 2.0})
        assert strategy.gather(result["own"], 0).numpy().tolist() == [0, 3, 6, 9]
        assert strategy.reduce("MEAN", result["all"], None).numpy().tolist() == [18]
        assert result["rows"].values[3].numpy().tolist() == [0, 3, 6, 9]
    assert "on 4 simulated" in strategy.explain(step, (x,), {"scale": 2.0}).text
    assert isinstance(strategy, tf.distribute.TPUStrategy) and strategy.num_replicas_in_sync == 4


def test_variables_are_mirrored_or_summed_on_read(strategy):
    with strategy.scope():
        mean = tf.Variable(0.0, aggregation=tf.VariableAggregation.MEAN)
        on_read = tf.VariableSynchronization.ON_READ
        summed = tf.Variable(0.0, synchronization=on_read, aggregation=tf.VariableAggregation.SUM)

    def step():
        own = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.float32)
        mean.assign_add(own)
        summed.assign_add(own)

    strategy.run(step)
    strategy.run(step)
    assert [float(each) for each in mean.values] == [3] * 4
    assert [float(each) for each in summed.values] == [0, 2, 4, 6] and summed.numpy() == 12


def test_each_replica_draws_its_own_numbers(strategy):
    draw = tf.function(lambda: strategy.run(lambda: tf.random.uniform([4], seed=1)))
    assert len({each.numpy().tobytes() for _ in range(2) for each in draw().values}) == 8


@pytest.mark.parametrize("wrap", [tf.function, ours])
def test_a_custom_loop_with_a_short_last_batch(strategy, wrap):
    def train(strategy, wrap):
        with strategy.scope():
            w, optimizer = keras.Variable(tf.zeros([3, 1])), keras.optimizers.Adam(0.1)

        def step(x, y):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum((x @ w - y) ** 2) / 8
            optimizer.apply(tape.gradient(loss, [w]), [w])
            return loss

        @wrap
        def epoch(data):
            total = 0.0
            for batch in data:
                total += strategy.reduce("SUM", strategy.run(step, batch), None)
            return total

        data = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices((X[:18], Y[:18])).batch(8))
        return epoch(data), epoch(data), w.numpy()

    assert_same(train(strategy, wrap), train(tf.distribute.get_strategy(), tf.function), rtol=1e-4)


def test_keras_fits_evaluates_and_predicts(strategy):
    def train(strategy):
        keras.utils.set_random_seed(0)
        with strategy.scope():
            model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, "tanh"), keras.layers.Dense(1)])
            model.compile("adam", "mse", steps_per_execution=2)
        history = model.fit(X[:20], Y[:20], batch_size=4, epochs=2, shuffle=False, verbose=0)
        loss = model.evaluate(X[:20], Y[:20], batch_size=4, verbose=0)
        return history.history["loss"], loss, model.get_weights(), model.predict(X, batch_size=8, verbose=0)

    assert_same(train(strategy), train(tf.distribute.get_strategy()), rtol=1e-4)


def test_wrong_options_are_refused_at_once():
    with pytest.raises(ValueError, match="replicas"):
        tandem.Strategy(0)
    with pytest.raises(TypeError, match="unknown options"):
        tandem.Strategy(2, chips="v4")


def test_a_mirrored_strategy_inside_a_function():
    # Logical devices can only be made before TensorFlow has run anything.
    script = """
import tensorflow as tf, tandem
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
def step(x):
    context = tf.distribute.get_replica_context()
    own = x + tf.cast(context.replica_id_in_sync_group, tf.float32)
    return context.all_reduce("MEAN", context.all_reduce("SUM", own) * own)
for wrap in (tf.function, tandem.function):
    run = wrap(lambda x: strategy.reduce("SUM", strategy.run(step, (x,)), None), autograph=False)
    assert [float(run(tf.constant(x))) for x in (1.0, 2.0)] == [9, 25]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
