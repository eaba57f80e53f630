"""Small TensorFlow programs, one for each form of input and each hard case. record.py exports them."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import Tensor, raw_ops

tpu = tf.compat.v1.tpu
X = np.array([0.5, -1.25, 2.0, -0.75], np.float32)


@dataclass(frozen=True)
class Program:
    """The results are those of `main`, then the last value of each variable."""

    main: Callable[..., Any]
    inputs: Sequence[Any]
    variables: Sequence[tf.Variable] = ()


@dataclass(frozen=True)
class Target:
    """On the CPU, clusters and marks are plain calls."""

    is_tpu: bool

    def cluster(self, function: Callable[..., Any], *args: Tensor) -> list[Tensor]:
        def listed(*args: Tensor) -> list[Tensor]:
            return list(tf.nest.flatten(function(*args)))

        return list(tpu.rewrite(listed, list(args))) if self.is_tpu else listed(*args)

    def host(self, function: Callable[..., Any], *args: Any) -> Any:
        return tpu.outside_compilation(function, *args) if self.is_tpu else function(*args)

    def program(self, function: Callable[..., Any], *inputs: Any, variables: Sequence[tf.Variable] = ()) -> Program:
        return Program(lambda *args: self.cluster(function, *args), inputs, variables)


Builder = Callable[[Target], Program]


@dataclass(frozen=True)
class Case:
    build: Builder
    form: str = "function"
    soft_placement: bool = False
    # Otherwise the test binds host functions, and knows what to expect.
    has_answers: bool = True


CASES: dict[str, Case] = {}


def case(*forms: str, **fields: bool) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        for form in forms or ["function"]:
            CASES[form if forms else build.__name__] = Case(build, form, **fields)
        return build

    return register


def repeat(count: Any, body: Callable[[Tensor, Any], Any], state: Any) -> Any:
    return tf.while_loop(lambda i, _: i < count, lambda i, old: (i + 1, body(i, old)), (0, state))[1]


def log(*items: Any) -> None:
    tf.print(*items, output_stream=sys.stdout)


@case("function", "executor", "regions", "newer_marks", "bridge", "graph_def")
def every_other_step(t: Target) -> Program:
    """Six trips of a loop, of which three ask the host."""

    def step(i: Tensor, v: Tensor) -> Tensor:
        return 0.5 + tf.cond(tf.equal(i % 2, 0), lambda: t.host(tf.sin, v * 2.0), lambda: v)

    return t.program(lambda x: repeat(6, step, x), X)


@case("saved_model", "saved_model_v1")
def saved_weights(t: Target) -> Program:
    """One variable that is written and one that is only read."""
    weights, scale = tf.Variable(X + 1), tf.Variable(3.0, trainable=False)
    return t.program(lambda x: weights.assign_add(t.host(tf.sin, x * scale) * 2.0) + x, X, variables=[weights, scale])


@case()
def loop_in_case(t: Target) -> Program:
    """Host work in a branch of a Case, and in a loop in another."""

    def step(i: Tensor, v: Tensor) -> Tensor:
        def looping() -> Tensor:
            return repeat(3, lambda _, u: t.host(tf.cos, u * 0.5), v)

        return 0.25 + tf.switch_case(i, [lambda: t.host(tf.sin, v), looping, lambda: v * 2.0])

    return t.program(lambda x: repeat(4, step, x), X)


@case()
def dynamic_in_later_loop(t: Target) -> Program:
    """The host keeps a value whose length depends on data, and reads it in a loop."""

    def run(x: Tensor) -> Tensor:
        kept = t.host(lambda v: tf.boolean_mask(v, v > 0.0), tf.tanh(x))
        return repeat(3, lambda _, level: 0.5 * t.host(lambda: tf.reduce_sum(kept + level)), 0.0)

    return t.program(run, X)


@case()
def dynamic_reply(t: Target) -> Program:
    """A tensor whose length depends on data goes to the device."""

    def step(_: Tensor, v: Tensor) -> Tensor:
        return v + tf.reduce_sum(t.host(lambda u: tf.unique(u).y, tf.floor(v * 0.5)) * 0.125)

    return t.program(lambda x: repeat(3, step, x), X)


@case()
def interleaved_clusters(t: Target) -> Program:
    """Two clusters and host ops between them, ordered only by the variables that they share."""
    a, b = tf.Variable(X), tf.Variable(X * 2)

    def main(x: Tensor) -> list[Tensor]:
        b.assign_add(x)
        first = t.cluster(lambda v: a.assign(t.host(tf.sin, a * v) + b) * 2.0, x)
        between = a + 1.0
        b.assign(between)
        return [*first, between, *t.cluster(lambda v: a.assign_sub(t.host(tf.cos, b * v) * 3.0) + v, x)]

    return Program(main, [X], [a, b])


@case(soft_placement=True)
def launches_in_host_loop(t: Target) -> Program:
    """Each trip launches the device once, through a nested function that prints without a mark."""
    weights = tf.Variable(X)

    def step(x: Tensor) -> Tensor:
        total = tf.reduce_sum(weights.assign_sub(0.25 * x))
        log("total", tf.cast(total * 100.0, tf.int32))
        return total

    @tf.function(autograph=False)
    def launch(x: Tensor) -> Tensor:
        return t.cluster(step, x)[0]

    return Program(lambda x: repeat(3, lambda _, total: total + launch(x) + launch(x * 2.0), 0.0), [X], [weights])


@case()
def jit_compiled(t: Target) -> Program:
    """A function under jit_compile=True has no marks, so its print has to move by itself."""

    def step(i: Tensor, v: Tensor) -> Tensor:
        log("step", i, tf.cast(tf.reduce_max(v) * 100.0, tf.int32))
        return tf.cos(v)

    compiled = tf.function(lambda x: repeat(3, step, x), jit_compile=t.is_tpu, autograph=False)
    return Program(lambda x: compiled(x + 1.0) * 2.0, [X])


@case()
def replicas(t: Target) -> Program:
    """Two replicas sum what their hosts give them, and write a variable that they share."""
    shared = tf.Variable(X)

    def before(x: Tensor) -> Tensor:
        return t.host(tf.sin, t.host(tf.exp, x) * shared) * 2.0

    def replica(x: Tensor) -> list[Tensor]:
        total = tpu.cross_replica_sum(before(x), [[0, 1]])
        return [t.host(tf.tanh, shared.assign(total) * x)]

    def main(*xs: Tensor) -> Any:
        if t.is_tpu:
            return tpu.replicate(replica, [[x] for x in xs])
        total = shared.assign(tf.add_n([before(x) for x in xs]))
        return [tf.tanh(total * x) for x in xs]

    return Program(main, [X, X * 0.5], [shared])


@case()
def mirrored_variables(t: Target) -> Program:
    """Each of two replicas has a variable of its own."""
    own = [tf.Variable(X), tf.Variable(-X)]

    def replica(handle: Tensor, x: Tensor) -> list[Tensor]:
        value = raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
        raw_ops.AssignAddVariableOp(resource=handle, value=t.host(tf.sin, value * x) * 2.0)
        return [value + x]

    def main(*xs: Tensor) -> Any:
        if not t.is_tpu:
            return [replica(variable.handle, x) for variable, x in zip(own, xs, strict=True)]
        handle = raw_ops.TPUReplicatedInput(inputs=[variable.handle for variable in own], is_mirrored_variable=True)
        return tpu.replicate(lambda x: replica(handle, x), [[x] for x in xs])

    return Program(main, [X, X * 0.5], own)


@case()
def optimizers(t: Target) -> Program:
    """Two steps of each ResourceApply op that is lifted."""
    rates = {"lr": 0.1, "rho": 0.9, "epsilon": 1e-3}
    betas = {"beta1_power": 0.8, "lr": 0.1, "beta1": 0.9, "beta2": 0.99, "epsilon": 1e-3}
    updates: list[tuple[str, str, dict[str, Any]]] = [
        ("Momentum", "var accum", {"lr": 0.1, "momentum": 0.9, "use_nesterov": True}),
        ("KerasMomentum", "var accum", {"lr": 0.1, "momentum": 0.9, "use_nesterov": True}),
        ("Adagrad", "var accum", {"lr": 0.1}),
        ("AdagradV2", "var accum", {"lr": 0.1, "epsilon": 0.5}),
        ("Adadelta", "var accum accum_update", rates),
        ("Adam", "var m v", {**betas, "beta2_power": 0.7}),
        ("Adam", "var m v", {**betas, "beta2_power": 0.7, "use_nesterov": True}),
        ("AdaMax", "var m v", betas),
        ("RMSProp", "var ms mom", {**rates, "momentum": 0.5}),
        ("CenteredRMSProp", "var mg ms mom", {**rates, "momentum": 0.5}),
    ]
    slots = [
        {name: tf.Variable(X[:2] * 0.1 + 0.2 * (i + 1)) for i, name in enumerate(names.split())}
        for _, names, _ in updates
    ]

    def step(_: Tensor, grad: Tensor) -> Tensor:
        for (name, _names, settings), own in zip(updates, slots, strict=True):
            handles = {key: variable.handle for key, variable in own.items()}
            getattr(raw_ops, f"ResourceApply{name}")(**handles, **settings, grad=grad)
        raw_ops.ResourceApplyGradientDescent(var=slots[0]["var"].handle, alpha=0.5, delta=grad)
        return grad * -0.5

    return t.program(lambda x: repeat(2, step, x), X[:2], variables=[v for own in slots for v in own.values()])


@case()
def sparse_updates(t: Target) -> Program:
    """Gathers, scatters and a sliced assignment, some of them in a branch."""
    table = tf.Variable(np.outer(X, X[:2]))

    def step(i: Tensor, rows: Tensor) -> Tensor:
        table.scatter_add(tf.IndexedSlices(rows, [i, 3]))
        tf.cond(i > 0, lambda: table.scatter_nd_update([[i, 0]], [7.0]), table.read_value)
        raw_ops.ResourceScatterMax(resource=table.handle, indices=[1], updates=0.125)
        table[0, :1].assign(rows[1, 1:])
        return table.sparse_read([0, i]) + table.gather_nd([2, 1])

    return t.program(lambda x: repeat(3, step, x), X.reshape(2, 2), variables=[table])


@case()
def marked_variables(t: Target) -> Program:
    """The host alone updates one variable, and updates another that the device reads."""
    average, scale = tf.Variable(X * 0), tf.Variable(1.0)

    def update(v: Tensor) -> None:
        average.assign_add(v, read_value=False)
        scale.assign_add(tf.reduce_mean(tf.sin(v)), read_value=False)

    def step(_: Tensor, v: Tensor) -> Tensor:
        v = tf.tanh(v * scale)
        t.host(update, v)
        return v

    return t.program(lambda x: repeat(3, step, x), X, variables=[average, scale])


@case()
def variable_in_condition(t: Target) -> Program:
    """A loop's condition writes a variable."""
    tests = tf.Variable(0)
    return t.program(
        lambda x: tf.while_loop(lambda _: tests.assign_add(1) < 4, lambda v: [v * 0.5], [x]), X, variables=[tests]
    )


@case()
def string_state(t: Target) -> Program:
    """Without soft placement or marks, a loop carries a string beside its arithmetic."""

    def step(_: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        v, text = state
        return tf.cos(v), tf.strings.join([text, tf.strings.as_string(tf.cast(v[0] * 100.0, tf.int32))], ",")

    def run(x: Tensor) -> Tensor:
        v, text = repeat(3, step, (x, tf.constant("seen")))
        log(text)
        return v * tf.cast(tf.strings.length(text), tf.float32)

    return t.program(run, X)


@case()
def list_on_host(t: Target) -> Program:
    """The device writes a tensor list that the host stacks, so the list lives on the host."""

    def step(i: Tensor, state: tuple[Tensor, tf.TensorArray]) -> tuple[Tensor, tf.TensorArray]:
        return tf.cos(state[0]), state[1].write(i, state[0])

    def run(x: Tensor) -> Tensor:
        _, history = repeat(3, step, (x, tf.TensorArray(tf.float32, 3, element_shape=x.shape)))
        return t.host(history.stack) * 2.0

    return t.program(run, X)


@case()
def stack(t: Target) -> Program:
    """One loop pushes on a stack, and another pops."""

    def run(x: Tensor) -> Tensor:
        handle = raw_ops.StackV2(max_size=3, elem_type=tf.float32)

        def pop(_: Tensor, v: Tensor) -> Tensor:
            return v * 0.5 + tf.ensure_shape(raw_ops.StackPopV2(handle=handle, elem_type=tf.float32), x.shape)

        return repeat(3, pop, repeat(3, lambda _, v: tf.cos(raw_ops.StackPushV2(handle=handle, elem=v)), x))

    return t.program(run, X)


@case()
def assertion(t: Target) -> Program:
    """An assertion without a mark, which holds for these inputs but not for their negation."""

    def run(x: Tensor) -> Tensor:
        tf.debugging.Assert(tf.reduce_sum(x * 2.0) > 0.0, ["the sum is not positive"])
        return x + 1.0

    return t.program(run, X)


@case(soft_placement=True, has_answers=False)
def summary_and_iterator(t: Target) -> Program:
    """Each of three trips takes a batch from an iterator, and writes the running total as a summary."""
    writer = tf.summary.create_file_writer(tempfile.mkdtemp())
    batches = iter(tf.data.Dataset.from_tensors(X).repeat())

    def step(i: Tensor, total: Tensor) -> Tensor:
        total += tf.reduce_sum(next(batches) * 2.0)
        with writer.as_default():
            tf.summary.write("total", total, step=tf.cast(i, tf.int64))
        return total

    return t.program(lambda start: repeat(3, step, start), np.float32(1))


@case(has_answers=False)
def applied_function(t: Target) -> Program:
    """An op that takes a function, here the order of a sort."""
    from tensorflow.compiler.tf2xla.python import xla

    greater = tf.function(lambda a, b: a > b, autograph=False).get_concrete_function(*[tf.TensorSpec(())] * 2)

    def run(x: Tensor) -> Tensor:
        return t.host(tf.sin, xla.variadic_sort([x], dimension=0, comparator=greater, is_stable=True)[0]) * 2.0

    return t.program(run, X)


@case("graph_def_v1_loop", has_answers=False)
def version_1_loop(_: Target) -> Program:
    """A loop of Switch and Merge nodes, which tandem refuses."""

    def main(x: Tensor) -> list[Tensor]:
        tf.compat.v1.disable_control_flow_v2()
        try:
            return list(tf.while_loop(lambda v: v < 3.0, lambda v: [v + 1.0], [x]))
        finally:
            tf.compat.v1.enable_control_flow_v2()

    return Program(main, [np.float32(0)])
