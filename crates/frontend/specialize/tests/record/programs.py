"""Whole functions, for what a single op cannot show: lists, optionals, variables in control flow, and Keras."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from op_case import Array, f32, i32, normal, positive, small
from tensorflow import Tensor

raw = tf.raw_ops


@dataclass
class Program:
    """`static` says that no shape is left open once the arguments are known."""

    function: Callable[..., Any]
    inputs: list[Array]
    static: bool = True
    open_batch: bool = False


ALL: list[Callable[[], Program]] = []


def program(make: Callable[[], Program]) -> Callable[[], Program]:
    """Adds a program to those that are recorded."""
    ALL.append(make)
    return make


def training(model: keras.Model, optimizer: keras.Optimizer, x: Array) -> Program:
    """One step on a batch of any size, which gives the loss and the new weights."""
    optimizer.build(model.trainable_variables)
    for variable in model.trainable_variables:
        variable.assign(normal(*variable.shape) / 2)

    def step(x: Tensor, labels: Tensor) -> list[Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(x, training=True)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return [loss, *(tf.identity(variable.value) for variable in model.trainable_variables)]

    return Program(step, [x, i32(np.arange(len(x)) % 2)], open_batch=True)


@program
def keras_convolutions() -> Program:
    """Convolution, batch normalisation, pooling and dropout, with momentum."""
    layers = keras.layers
    features = [layers.Conv2D(2, 2, use_bias=False), layers.BatchNormalization(), layers.ReLU(), layers.MaxPool2D()]
    model = keras.Sequential([keras.Input((3, 3, 1)), *features, layers.Dropout(0.3, seed=1), layers.Flatten()])
    return training(model, keras.optimizers.SGD(0.5, momentum=0.9), normal(3, 3, 3, 1))


@program
def keras_recurrence() -> Program:
    """An embedding and a recurrent layer, whose gradient loop pops shapes as well as values."""
    layers = [keras.layers.Embedding(4, 2), keras.layers.SimpleRNN(2, use_bias=False)]
    model = keras.Sequential([keras.Input((3,), dtype="int32"), *layers])
    return training(model, keras.optimizers.SGD(0.5), i32([[0, 3, 1], [2, 2, 0]]))


@program
def channels_first_and_dilated_gradients() -> Program:
    """TensorFlow's CPU has no kernels for these, so XLA's answer stands in."""

    @tf.function(jit_compile=True, autograph=False)
    def gradients(x: Tensor, kernel: Tensor) -> list[Tensor]:
        y = raw.Conv2D(
            input=x, filter=kernel, strides=[1, 1, 1, 2], padding="SAME", data_format="NCHW", dilations=[1, 1, 2, 1]
        )
        y = tf.nn.avg_pool2d(tf.nn.max_pool2d(y, 2, 1, "SAME", "NCHW"), 2, 1, "SAME", "NCHW")
        return [y, tf.nn.depth_to_space(y, 2, "NCHW"), *tf.gradients(y * y, [x, kernel])]

    return Program(lambda x, kernel: gradients(x, kernel), [normal(1, 4, 3, 3), normal(2, 2, 2, 4)])


@program
def factors_multiplied_out() -> Program:
    """Eigenvectors and singular vectors, in products that do not depend on their signs."""

    def products(x: Tensor) -> list[Tensor]:
        values, vectors = tf.linalg.eigh(tf.matmul(x, x, transpose_b=True))
        (singular, u, v), (_, full, _) = tf.linalg.svd(x), tf.linalg.svd(x, full_matrices=True)
        root = tf.matmul(vectors * tf.abs(values), vectors, transpose_b=True)
        return [root, singular, tf.matmul(u, v, transpose_b=True), tf.abs(full)]

    return Program(products, [f32([[2, 0], [1, 1], [-1, 0.5]])])


@program
def branch_gradient() -> Program:
    """The gradient of a branch reads what the forward branch left in optionals."""

    def gradient(x: Tensor) -> list[Tensor]:
        y = tf.cond(x[0] > 0, lambda: tf.sin(x * x), lambda: tf.exp(x))
        some = raw.OptionalFromValue(components=[x])
        either = tf.cond(x[0] > 0, lambda: some, raw.OptionalNone)
        return [*tf.gradients(y, x), raw.OptionalHasValue(optional=either)]

    return Program(gradient, [positive(3)])


@program
def nested_loop_gradient() -> Program:
    """Loops without a bound, whose gradients push onto lists, and onto lists of lists."""

    def gradient(x: Tensor, trips: Tensor) -> list[Tensor]:
        def outer(i: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
            return i + 1, tf.while_loop(lambda j, _: j <= i, lambda j, w: (j + 1, tf.sin(w)), (0, v))[1]

        return list(tf.gradients(tf.while_loop(lambda i, _: i < trips, outer, (0, x))[1], x))

    return Program(gradient, [normal(2), i32(3)], static=False)


@program
def lists_of_one_shape() -> Program:
    """Scatter, gather and concatenation of a TensorArray, with their gradients, and a resize."""

    def lists(x: Tensor) -> list[Tensor]:
        array = tf.TensorArray(tf.float32, 4, element_shape=(2,)).scatter([3, 0], x).write(1, x[0] * x[1])
        results = [array.gather([0, 1, 2]), array.stack()]
        shorter = raw.TensorListResize(input_handle=array.flow, size=2)
        longer = raw.TensorListResize(input_handle=shorter, size=3)
        stacked = raw.TensorListStack(input_handle=longer, element_shape=[2], element_dtype=tf.float32)
        spread = raw.TensorListScatterV2(tensor=x, indices=[2, 0], element_shape=[2], num_elements=-1)
        third = raw.TensorListGetItem(input_handle=spread, index=2, element_shape=[2], element_dtype=tf.float32)
        return [*results, array.concat(), stacked, third, *tf.gradients([y * y for y in results], x)]

    return Program(lists, [small(2, 2)], static=False)


@program
def lists_of_many_shapes() -> Program:
    """A list that grows by items of differing lengths, with its gradient, and one that is split from a tensor."""

    def lists(x: Tensor) -> list[Tensor]:
        empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=(None,))
        _, array = tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, x[: i + 1] * 2)), (0, empty))
        pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
        whole = array.concat()
        return [whole, array.size(), pieces.read(1), *tf.gradients([whole * whole, array.read(1)], x)]

    return Program(lists, [small(3)], static=False)


@program
def growing_state() -> Program:
    """Loop state whose shape changes, and a mask."""

    def grow(x: Tensor) -> list[Tensor]:
        def step(i: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
            last = tf.cond(i > 0, lambda: seen[-1], lambda: 1.0)
            return i + 1, tf.concat([seen, tf.boolean_mask(x, x > tf.cast(i, tf.float32)) * last], 0)

        shapes = (tf.TensorShape([]), tf.TensorShape([None]))
        seen = tf.while_loop(lambda i, _: i < 3, step, (0, tf.zeros([0])), shapes)[1]
        return [seen, tf.reduce_mean(seen)]

    return Program(grow, [f32([3, -1, 2])], static=False)


@program
def variables_in_control_flow() -> Program:
    """Variables written in a condition, a body and a branch, and one that the function makes."""
    tests, total = tf.Variable(0), tf.Variable(f32([0, 0]))

    def count(x: Tensor) -> list[Tensor]:
        def step(i: Tensor) -> tuple[Tensor]:
            tf.cond(i % 2 == 0, lambda: total.assign_add(x), lambda: total.assign(total * 2))
            return (i + 1,)

        (steps,) = tf.while_loop(lambda _: tests.assign_add(1) < 5, step, (0,))
        own = raw.VarHandleOp(dtype=tf.float32, shape=[2], shared_name="own")
        raw.AssignVariableOp(resource=own, value=x)
        doubled = raw.ReadVariableOp(resource=own, dtype=tf.float32) * 2
        raw.DestroyResourceOp(resource=own)
        return [steps, tests.read_value(), total.read_value(), doubled]

    return Program(count, [f32([1, 2])])


@program
def draws_in_a_loop() -> Program:
    """A seeded stateful op moves on with each trip."""

    def draw(x: Tensor) -> Any:
        def step(i: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
            return i + 1, v * 2 + raw.RandomUniform(shape=[3], dtype=tf.float32, seed=3, seed2=4)

        return tf.while_loop(lambda i, _: i < 3, step, (0, x), parallel_iterations=1)

    return Program(draw, [small(3)])


@program
def prints_and_asserts() -> Program:
    """Printed tensors, and an assertion that holds."""

    def report(x: Tensor) -> Tensor:
        tf.debugging.Assert(tf.reduce_all(x < 100), [x])
        tf.print("x", x, {"first": x[0, 0]}, output_stream=sys.stdout, end="!\n", summarize=2)
        return x

    return Program(report, [normal(2, 5)])
