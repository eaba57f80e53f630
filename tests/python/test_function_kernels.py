"""Ops that TensorFlow's own kernels run, on the user's own resources."""

import os
import subprocess

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
from oracle import assert_same, like_tensorflow, ours  # noqa: E402
from tensorflow.compiler.mlir.stablehlo import stablehlo  # noqa: E402
from tensorflow.compiler.tf2xla.python import xla  # noqa: E402

from tandem._tensorflow.kernels import Objects  # noqa: E402

c = tf.constant


@like_tensorflow
def test_iterators_to_their_end(wrap):
    data = tf.data.Dataset.range(11).map(lambda i: {"x": i, "y": 10 * i}).batch(2)

    @wrap
    def steps(iterator):
        total = c(0, tf.int64)
        for _ in tf.range(3):
            batch = next(iterator)
            total += tf.reduce_sum(batch["y"] - batch["x"])
        return total

    iterator = iter(data)
    seen = steps(iterator), steps(iter(data)), steps(iterator)
    with pytest.raises(tf.errors.OutOfRangeError) as caught:
        steps(iterator)
    assert isinstance(caught.value, tandem.TandemError) == (wrap is ours)
    return seen


@like_tensorflow
def test_loops_over_datasets(wrap):
    total, data = tf.Variable(0, dtype=tf.int64), tf.data.Dataset.range(10).batch(3)

    def epoch(batches):
        for batch in batches:
            total.assign_add(tf.reduce_sum(batch))
            if total > 1000:
                break
        return total + 0

    made_inside = wrap(lambda n: epoch(tf.data.Dataset.range(n).map(lambda i: i * n)))
    reduced = wrap(lambda: data.reduce(c(0, tf.int64), lambda a, b: a + total.assign_add(b[0])))
    given = wrap(epoch)
    return given(iter(data)), given(data), wrap(lambda: epoch(data))(), reduced(), made_inside(c(40, tf.int64))


def test_the_body_of_a_loop_over_a_dataset_is_on_the_chip_and_batches_are_let_go(monkeypatch):
    held, give = [], Objects.give
    monkeypatch.setattr(Objects, "give", lambda self, *rest: held.append(len(self._tensors)) or give(self, *rest))

    @tandem.function
    def epoch(data):
        total = 0.0
        for x in data:
            total += tf.sin(x)
        return total

    data = tf.data.Dataset.from_tensors(1.0).repeat(50)
    assert_same(epoch(data), tf.sin(1.0) * 50)
    assert epoch.traffic.round_trips >= 50 and max(held) < 5


@like_tensorflow
def test_a_dataset_as_a_result_and_a_queue(wrap):
    queue = tf.queue.FIFOQueue(5, [tf.int64], shapes=[[]])

    @wrap
    def f(n):
        queue.enqueue(n * 2)
        return tf.data.Dataset.range(queue.dequeue() + 1)

    return list(f(c(1, tf.int64)))


@like_tensorflow
def test_tables(wrap):
    fixed = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    vectorize = keras.layers.TextVectorization(output_sequence_length=3)
    vectorize.adapt(["a b", "b c!"])

    @wrap
    def f(words):
        counts.insert(words, counts.lookup(words) + fixed.lookup(words))
        return vectorize(words), tf.strings.to_hash_bucket_fast(words, 16)

    return f(c(["a", "B, c z"])), f(c(["b", "a"])), counts.lookup(c(["a", "b"]))


@like_tensorflow
def test_ragged_sparse_and_other_ops(wrap):
    sparse = tf.sparse.from_dense([[1, 0, 2], [0, 0, 0]])

    @wrap
    def f(w, lengths):
        with tf.GradientTape() as tape:
            tape.watch(w)
            loss = tf.reduce_sum(tf.nn.safe_embedding_lookup_sparse(w, sparse) ** 2)
        ragged = tf.RaggedTensor.from_row_lengths(w[:, 0], lengths)
        quantized = tf.quantization.quantize(w, 0.0, 6.0, tf.quint8)
        return (
            tf.convert_to_tensor(tape.gradient(loss, w)),
            ragged.to_tensor(),
            tf.map_fn(tf.reduce_sum, ragged, fn_output_signature=tf.float32),
            tf.sparse.sparse_dense_matmul(tf.cast(sparse, tf.float32), w),
            tf.image.non_max_suppression(tf.concat([w, w + 4], 1), w[:, 0], 2),
            tf.quantization.dequantize(*quantized),
        )

    return f(tf.reshape(tf.range(6.0), [3, 2]), c([1, 0, 2]))


@like_tensorflow
def test_ops_that_only_xla_has(wrap):
    add = tf.function(lambda a, b: a + b).get_concrete_function(*[tf.TensorSpec([])] * 2)
    f = wrap(lambda x: (xla.sort(-x), xla.reduce(x, 0.0, [0], add)), jit_compile=True)
    return f(tf.range(4.0))


def test_an_op_that_a_chip_has_stays_on_it():
    def f(x):
        for _ in tf.range(3):
            x = tf.math.igamma(x + 1, x * 2)
        return x

    on_chip = tandem.function(f, strict=True)
    assert_same(on_chip(c([1.0, 2.0])), tf.function(f)(c([1.0, 2.0])))
    assert on_chip.traffic.messages == 0


@like_tensorflow
def test_a_variable_that_only_a_kernel_can_update(wrap):
    count = tf.Variable(0)

    @wrap
    def f():
        count.assign_add(10)
        return tf.raw_ops.ResourceCountUpTo(resource=count.handle, limit=100, T=tf.int32), count * 2

    return f(), f(), count.numpy()


def test_summaries_are_read_by_tensorboard(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    writer = tf.summary.create_file_writer(str(tmp_path))

    @ours
    def log(x):
        with writer.as_default():
            for i in tf.range(3, dtype=tf.int64):
                x *= 2
                tf.summary.scalar("loss", x, step=i)
                tf.summary.histogram("all", tf.stack([x, x + 1]), step=i)

    log(c(1.0))
    writer.close()
    events = reader.EventAccumulator(str(tmp_path)).Reload()
    losses = [(event.step, tf.make_ndarray(event.tensor_proto)) for event in events.Tensors("while/loss")]
    assert losses == [(0, 2), (1, 4), (2, 8)] and len(events.Tensors("while/all")) == 3


def test_checkpoints_and_prints_to_a_file(tmp_path):
    w, path = tf.Variable(1.0), str(tmp_path / "state")
    checkpoint = tf.train.Checkpoint(w=w)

    @ours
    def f():
        w.assign_add(1.0)
        checkpoint.write(path)
        tf.print(w, output_stream=f"file://{path}.log")
        w.assign_add(1.0)

    f()
    assert float(w) == 3 and (tmp_path / "state.log").read_text() == "2\n"
    checkpoint.read(path)
    assert float(w) == 2


def test_callbacks_still_stand_in_for_iterators_and_writers(tmp_path):
    lines, writer = [], tf.summary.create_file_writer(str(tmp_path))

    @ours(callbacks={"iterator0": lambda: np.int64(7), "summary": lambda line: lines.append(line.item())})
    def f(iterator):
        with writer.as_default():
            tf.summary.write("x", next(iterator), step=1)

    f(iter(tf.data.Dataset.range(3)))
    assert lines == [b'{"step":1,"tag":"x","value":7}']


def test_without_tensorflow_a_kernel_is_replayed_or_is_an_error(tmp_path):
    f = ours(lambda x: tf.strings.to_hash_bucket_fast(tf.as_string(x), 16) * 2)
    expected = f.record(tmp_path, c([1, 2]))
    command = [os.environ.get("TANDEM", "tandem"), "run", "program.mlir", "--inputs", "inputs.npz", "--output", "o.npz"]
    alone = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert alone.returncode == 1 and "tf.StringToHashBucketFast" in alone.stderr
    subprocess.run([*command, "--replay", "callbacks.npz"], cwd=tmp_path, check=True)
    assert_same(np.load(tmp_path / "o.npz")["result0"], expected)
    assert f.simulate(c([1, 2]), seeds=3).seeds == 3


MODULE = """module @m {
  func.func public @main(%platform: tensor<i32>, %x: tensor<?xf32>) -> (tensor<?xf32>, tensor<i32>) {
    %0 = call @twice(%x) : (tensor<?xf32>) -> tensor<?xf32>
    %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
    %1 = stablehlo.add %size, %platform : tensor<i32>
    return %0, %1 : tensor<?xf32>, tensor<i32>
  }
  func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
    %0 = stablehlo.add %x, %x : tensor<?xf32>
    return %0 : tensor<?xf32>
  }
}"""


def test_a_stablehlo_module_runs_as_on_a_tpu():
    def call(module):
        types = {"Tout": [tf.float32, tf.int32], "Sout": [[None], []]}
        return ours(lambda x: list(xla.call_module([x], version=9, module=module, platforms=["CPU", "TPU"], **types)))

    module = stablehlo.serialize_portable_artifact_str(MODULE, stablehlo.get_minimum_version())
    assert_same(call(module)(tf.range(3.0)), [tf.range(3.0) * 2, c(4)])
    with pytest.raises(tandem.TandemError, match="its module takes"):
        call(module)(tf.range(3))
    with pytest.raises(tandem.TandemError, match="cannot read its module"):
        call(module[:40])(tf.range(3.0))


def test_an_op_that_would_wait_for_other_devices_is_refused():
    settings = {"group_size": 2, "group_key": 1, "instance_key": 1, "merge_op": "Add", "final_op": "Id"}
    f = ours(lambda x: tf.raw_ops.CollectiveReduceV2(input=x, ordering_token=[], **settings))
    with pytest.raises(tf.errors.UnimplementedError, match="tf.CollectiveReduceV2"):
        f(c(1.0))
