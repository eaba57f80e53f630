"""The ways of calling a `tf.function`, and the state that a call keeps."""

import gc
import pickle
import warnings

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
from oracle import assert_same, like_tensorflow, ours  # noqa: E402

c = tf.constant


@like_tensorflow
def test_keywords_and_defaults(wrap):
    f = wrap(lambda y, x, scale=2.0, *rest, **named: (y - x) * scale + sum(rest) + named.get("b", 0.0))
    one, ten = c(1.0), c(10.0)
    return f(ten, one), f(x=one, y=ten), f(y=ten, x=one), f(ten, one, ten, one, one, b=ten, a=one), f(ten, ten)


@like_tensorflow
def test_composites_are_read_in_each_call(wrap):
    class Point(tf.experimental.ExtensionType):
        x: tf.Tensor

        @wrap
        def twice(self):
            return Point(self.x * 2)

    f = wrap(lambda r, s, d: (r * 2, tf.sparse.reduce_sum(s), d["z"] - d["a"]))
    arguments = [
        (tf.ragged.constant([[k, 2 * k], [3 * k]]), tf.sparse.from_dense([0, k]), {"z": c(k), "a": np.float32(1)})
        for k in (1.0, 10.0)
    ]
    return [f(*each) for each in arguments], [Point(c(k)).twice().x for k in (1.0, 5.0)]


@like_tensorflow
def test_signatures_and_unknown_dimensions(wrap):
    f = wrap(lambda x, rate=0.5: tf.reduce_mean(x) * rate, input_signature=[tf.TensorSpec([None]), tf.TensorSpec([])])
    relaxed = wrap(lambda x: x * 2, reduce_retracing=True)
    results = f([1.0, 2.0], 0.25), f(tf.ones(3), 2.0), f(np.ones(5, "f4")), [relaxed(tf.ones(n)) for n in range(5)]
    return results, f.experimental_get_tracing_count(), relaxed.experimental_get_tracing_count()


@pytest.mark.parametrize("options", [{"jit_compile": True}, {"jit_compile": False}, {"autograph": False}])
def test_options_of_tensorflow(options):
    f = tandem.function(lambda x: tandem.on_host(tf.sin)(x * 2) * 2, **options)
    assert_same(f(tf.ones(2)), tf.sin([2.0, 2.0]) * 2)
    assert f.traffic.round_trips == 1
    with pytest.raises(TypeError, match="already a tf.function"):
        tandem.function(tf.function(tf.sin), **options)


@like_tensorflow
def test_concrete_functions(wrap):
    concrete = wrap(lambda y, x: y - x).get_concrete_function(tf.TensorSpec([None]), x=tf.TensorSpec([]))
    return concrete(tf.ones(2), c(3.0)), concrete(x=c(1.0), y=tf.zeros(3))


@like_tensorflow
def test_variables_as_arguments_and_twice_over(wrap):
    v, w = tf.Variable(1.0), tf.Variable(10.0)

    @wrap
    def f(a, b):
        a.assign_add(1.0)
        v.assign(v * 2)
        return a + b

    return f(w, v), f(v, w), f(v, v), f(w, w), v.numpy(), w.numpy()


@like_tensorflow
def test_no_results(wrap):
    total = tf.Variable(0.0)

    @wrap
    def train(x):
        for _ in tf.range(3):
            total.assign_add(x)

    return train(c(1.0)), train(c(2.0)), wrap(lambda: None)(), wrap(lambda: (3, "a"))(), total.numpy()


@like_tensorflow
def test_only_what_was_written_is_written_back(wrap):
    read, maybe = tf.Variable(1.0), tf.Variable(1.0)

    def meddle():
        read.assign(5.0)
        maybe.assign(6.0)

    @wrap
    def f(asked):
        before = read + maybe
        if asked:
            maybe.assign(0.0)
        tf.py_function(lambda _: meddle(), [before], [])

    f(c(False))
    return read.numpy(), maybe.numpy()


@like_tensorflow
def test_methods_make_variables_for_each_instance(wrap):
    class Counter(tf.Module):
        total = None

        @wrap
        def add(self, x):
            if self.total is None:
                self.total = tf.Variable(0.0)
            return self.total.assign_add(x)

    first, second = Counter(), Counter()
    return first.add(c(1.0)), second.add(c(5.0)), first.add(c(1.0))


def test_a_method_has_reports():
    class Model:
        @tandem.function
        def step(self, x):
            return tandem.on_host(tf.sin)(x * 2) * 2

    model = Model()
    model.step(c(1.0))
    assert model.step.traffic.round_trips == 1 and "Sin" in model.step.explain(c(1.0)).text


@like_tensorflow
def test_a_first_value_that_depends_on_an_argument(wrap):
    made = []

    @wrap
    def f(x):
        if not made:
            made.append(tf.Variable(x * 2))
        return made[0].assign_add(x)

    return f(c(1.0)), f(c(5.0))


@like_tensorflow
def test_slots_made_on_the_first_call(wrap):
    w, optimizer = tf.Variable(tf.ones([5, 2])), tf.compat.v1.train.AdagradOptimizer(0.1)

    @wrap
    def step(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.gather(w, ids) ** 2)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])

    step(c([1, 2, 2]))
    step(c([0, 2, 4]))
    return w.numpy()


@like_tensorflow
def test_seeded_random_ops_go_on_and_start_again(wrap):
    draw = tf.function(lambda: tf.random.uniform([2]))

    @wrap
    def f():
        total = tf.zeros(3)
        for _ in tf.range(2):
            total += tf.random.normal([3])
        return total, draw(), draw(), tf.random.shuffle(tf.range(9)), tf.random.gamma([2], 2.0)

    tf.random.set_seed(1)
    seen = [f(), f()]
    tf.random.set_seed(1)
    seen.append(f())
    tf.random.set_seed(None)
    return seen


def test_unseeded_random_ops_never_repeat():
    tf.random.set_seed(None)
    mask = tf.function(lambda: tf.nn.dropout(tf.ones(64), 0.5))
    functions = [ours(lambda: (mask(), mask())) for _ in range(2)]
    assert len({each.numpy().tobytes() for f in functions for _ in range(2) for each in f()}) == 8


@like_tensorflow
def test_nothing_is_folded_wrongly(wrap):
    return wrap(lambda z: z + tf.range(0.0, 1.0, 0.01))(c(0.0))


@like_tensorflow
def test_constants_of_every_form(wrap):
    values = [[True, False], [b'\0\xff"\\', b"0x"], b"a\0", [[0.0, -0.0]], np.zeros((0, 2)), [1j], np.float16([1, 1])]
    return wrap(lambda: [c(value) for value in values] + [tf.nn.leaky_relu(-1.0, alpha=float("inf"))])()


@like_tensorflow
def test_a_tape_outside(wrap):
    w, x = tf.Variable(2.0), c([3.0, 4.0])

    @wrap
    def f(x):
        for _ in tf.range(2):
            x = tf.nn.dropout(x * w, 0.3, seed=1) if x[0] > 0 else x + w
        return x

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    square = wrap(lambda: w**3)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            z = square()
        slope = inner.gradient(z, w)
    with tf.autodiff.ForwardAccumulator(w, c(1.0)) as forward:
        z = square()
    return y, tape.gradient(y, [w, x]), outer.gradient(slope, w), forward.jvp(z), f(x)


@like_tensorflow
def test_gradients_through_a_py_function(wrap):
    def square(x):
        return tf.py_function(lambda a: a * a, [x * 2], tf.float32)

    def slope(f, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x)

    return wrap(lambda x: slope(square, x))(c(3.0)), slope(wrap(square), c(3.0))


@like_tensorflow
def test_gradients_of_nested_loops(wrap):
    @wrap
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in tf.range(2):
                for _ in tf.range(2):
                    y = tf.sin(y) * x
        return tape.gradient(y, x)

    return f(c([0.5, 1.0]))


def test_nesting():
    w = tf.Variable(1.0)
    inner = ours(lambda x: w.assign_add(tandem.on_host(tf.sin)(x * 2) * 0 + x))
    outer = ours(lambda x: inner(x) + 1)
    assert float(outer(c(1.0))) == 3 and inner.traffic is None and outer.traffic.round_trips == 1

    @tf.function
    def theirs(x):
        w.assign(10.0)
        with tf.GradientTape() as tape:
            y = ours(lambda x: x * w)(x)
        return inner(x) + w, tape.gradient(y, w)

    theirs.get_concrete_function(c(2.0))
    gc.collect()
    assert_same(theirs(c(2.0)), (c(24.0), c(2.0)))
    assert inner.traffic.round_trips == 1
    with pytest.raises(NotImplementedError, match="put the tape inside"), tf.GradientTape():
        tf.function(lambda: ours(lambda: w * w)())()


@like_tensorflow
def test_a_function_that_python_has_let_go_of(wrap):
    def f(x):
        y = tf.function(lambda x: tf.cond(x > 0, lambda: x * 2, lambda: x))(x)
        gc.collect()
        return y

    return wrap(f)(c(2.0))


@like_tensorflow
def test_as_the_train_step_of_keras(wrap):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("adam", "mse", jit_compile=False)
    model.train_step = wrap(model.train_step)
    history = model.fit(np.ones((6, 2), "f4"), np.ones((6, 1), "f4"), batch_size=4, epochs=2, verbose=0)
    return history.history["loss"], model.get_weights()


@like_tensorflow
def test_what_a_numpy_function_is_given(wrap):
    def bump(array):
        array += 1
        return array

    length = wrap(lambda x: tf.numpy_function(lambda s: np.int32(len(s.decode())), [x], tf.int32))
    return length(c("abc")), wrap(lambda x: tf.numpy_function(bump, [x * 2], tf.float32))(tf.ones(2))


def test_outside_compilation_needs_no_rewrite():
    f = tf.function(lambda x: tf.compat.v1.tpu.outside_compilation(tf.sin, x * 2) * 2)
    expected, ours = f(c(1.0)), tandem.function(f)
    assert_same(ours(c(1.0)), expected)
    assert ours.traffic.round_trips == 1


def test_errors_are_of_both_types_and_name_the_line():
    def f(x):
        if x < 5:
            tf.debugging.assert_positive(x)
        return x + 1

    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        ours(f)(c(-1.0))
    assert f"test_function_calls.py:{f.__code__.co_firstlineno + 2}" in str(caught.value)
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, tandem.TandemError) and isinstance(again, tf.errors.InvalidArgumentError)
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
        tf.function(lambda x: ours(f)(x))(c(-1.0))


def test_specs_are_explained_and_split_without_a_run():
    w = tf.Variable(tf.ones([256, 256]))
    f = tandem.function(lambda x: tandem.on_host(tf.sin)(x @ w) @ w)
    assert "arguments 512" in f.explain(tf.TensorSpec([256, 256])).text
    assert len(f.split(tf.TensorSpec([None, 256])).keys) == 2 and f.traffic is None


def test_what_xla_refuses_is_not_a_device_program():
    def grow(x):
        for _ in tf.range(3):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(x, tf.TensorShape([None]))])
            x = tf.concat([x, x], 0)
        return x

    assert_same(tandem.function(grow)(tf.ones(2)), tf.ones(16))
    assert "state changes its shape" in tandem.function(grow).explain(tf.ones(2)).text
    for f, culprit in [(grow, "ConcatV2"), (lambda x: tf.unique(x * 2)[0] * 2, "Unique")]:
        with pytest.raises(tandem.TandemError, match=culprit):
            tandem.function(f, strict=True)(tf.ones(2))


def test_steps_that_the_end_of_the_data_undoes_are_reported():
    total = tf.Variable(0, dtype=tf.int64)

    @ours
    def two_steps(iterator):
        for _ in tf.range(2):
            total.assign_add(next(iterator))

    iterator = iter(tf.data.Dataset.range(1, 4))
    two_steps(iterator)
    with pytest.warns(RuntimeWarning, match="data ended"), pytest.raises(tf.errors.OutOfRangeError):
        two_steps(iterator)
    with warnings.catch_warnings(action="error"), pytest.raises(tf.errors.OutOfRangeError):
        two_steps(iterator)
    assert int(total) == 3


def test_a_call_reads_a_table_where_it_lies_even_after_sparse_ops():
    table, ids = tf.Variable(tf.ones([2048, 32])), tf.range(4)
    f = ours(lambda ids: tf.reduce_sum(tf.gather(table, ids)))
    address = table.read_value()._numpy().ctypes.data
    for step in range(3):
        table.scatter_add(tf.IndexedSlices(tf.ones([1, 32]), [0]))
        assert f._stage((ids,), {}).arguments[-1].address == address
        assert f(ids) == (5 + step) * 32


def test_a_callback_that_updates_a_table_does_not_change_what_the_call_has_read():
    table = tf.Variable(tf.ones([2048, 32]))

    def update(ids):
        table.scatter_add(tf.IndexedSlices(tf.ones([1, 32]), [0]))
        return ids

    f = ours(lambda ids: tf.reduce_sum(tf.gather(table, tf.ensure_shape(tf.py_function(update, [ids], tf.int32), 1))))
    table.sparse_read([0])
    assert [float(f(c([0]))) for _ in range(3)] == [32, 64, 96]
