"""TFLite models that older or other converters write, built by hand, beside the interpreter."""

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
from lite import Builder, assert_agrees, convert, normal, ops_of, pack, schema, unpack  # noqa: E402

RELU6, TANH = schema.ActivationFunctionType.RELU6, schema.ActivationFunctionType.TANH


def integers(seed, shape, dtype):
    return np.random.RandomState(seed).randint(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def test_uint8_layers_whose_weights_have_a_zero_point():
    graph, step = Builder(), {"strideW": 1, "strideH": 2, "fusedActivationFunction": RELU6}
    x = graph.input([2, 7, 5, 4], "uint8", 0.02, 120)
    bias = graph.constant(np.int32([300, -900, 0, 50]), scale=0.02 * 0.004)

    def weights(*shape):
        return graph.constant(integers(0, shape, np.uint8), scale=0.004, zero=131)

    def output(*shape):
        return graph.output(shape, "uint8", 0.03, 9)

    graph.op("CONV_2D", [x, weights(4, 3, 3, 4), bias], [output(2, 4, 5, 4)], "Conv2D", **step)
    depthwise = [x, weights(1, 3, 3, 4), bias]
    graph.op("DEPTHWISE_CONV_2D", depthwise, [output(2, 4, 5, 4)], "DepthwiseConv2D", depthMultiplier=1, **step)
    graph.op("FULLY_CONNECTED", [x, weights(4, 20), bias], [output(14, 4)], "FullyConnected")
    other = graph.constant(integers(1, (2, 7, 5, 1), np.uint8), scale=0.05, zero=7)
    graph.op("CONCATENATION", [x, other], [output(2, 7, 5, 5)], "Concatenation", axis=-1)
    graph.op("RESHAPE", [x], [output(8, 35)], "Reshape", newShape=[8, -1])
    assert_agrees(graph.finish(), [integers(2, (2, 7, 5, 4), np.uint8)], steps=1)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_rectifiers_give_the_same_bits_for_every_integer(dtype):
    graph, random, limits = Builder(), np.random.RandomState(0), np.iinfo(dtype)

    def steps(scale):
        return dtype, scale, random.randint(limits.min, limits.max + 1)

    scales = np.geomspace(0.002, 0.5, 12)
    for scale in scales:
        x = graph.input([256], *steps(scale))
        for name in "HARD_SWISH", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1":
            graph.op(name, [x], [graph.output([256], *steps(scale * random.uniform(0.3, 2)))])
        graph.op("LEAKY_RELU", [x], [graph.output([256], *steps(scale * 0.7))], "LeakyRelu", alpha=random.normal())
    every = np.arange(limits.min, limits.max + 1).astype(dtype)
    assert_agrees(graph.finish(), [every] * len(scales), steps=0)


def test_a_product_of_plain_bytes_has_sums_of_32_bits():
    graph = Builder()
    operands = [graph.input([2, 3, 40], "int8"), graph.input([2, 40, 5], "int8")]
    graph.op("BATCH_MATMUL", operands, [graph.output([2, 3, 5], "int32")], "BatchMatMul")
    assert_agrees(graph.finish(), [integers(0, (2, 3, 40), np.int8), integers(1, (2, 40, 5), np.int8)])


def test_packed_sparse_and_looked_up_weights():
    graph, nibbles = Builder(), integers(0, 32, np.uint8)
    x, ids = graph.input([3, 16], "int8", 0.1, -4), graph.input([4], "int32")
    packed = graph.constant(nibbles, [4, 16], "int4", scale=0.01)
    graph.op("FULLY_CONNECTED", [x, packed, -1], [graph.output([3, 4], "int8", 0.05, 1)], "FullyConnected")
    table = graph.constant(integers(1, (5, 3), np.int8), scale=[0.1, 0.2, 0.3, 0.4, 0.5])
    graph.op("EMBEDDING_LOOKUP", [ids, table], [graph.output([4, 3])])
    assert_agrees(graph.finish(), [integers(2, (3, 16), np.int8), np.int32([4, 0, 2, 2])])

    blocks = np.repeat(normal(0, 16, 8) > 0.8, 4, 1) * normal(1, 16, 32)
    scattered = (normal(2, 3, 3, 4, 8) > 1) * normal(3, 3, 3, 4, 8)

    def pruned(x):
        return x @ blocks.T, tf.nn.conv2d(tf.reshape(x, [1, 4, 4, 4]), scattered, 1, "SAME")

    model = convert(pruned, [(2, 32)], optimizations=[tf.lite.Optimize.EXPERIMENTAL_SPARSITY])
    assert sum(tensor.sparsity is not None for tensor in unpack(model).subgraphs[0].tensors) == 2
    assert_agrees(model, [normal(4, 2, 32)])


def lstm(time_major=False, coupled=False, extras=False, hybrid=False):
    graph, seeds, cells = Builder(), iter(range(100)), 6
    width = 4 if extras else cells

    def vector(size=cells, present=True):
        return graph.constant(normal(next(seeds), size)) if present else -1

    def matrix(*shape, present=True):
        if hybrid and present:
            return graph.constant(integers(next(seeds), shape, np.int8).clip(-127), scale=0.005)
        return graph.constant(normal(next(seeds), *shape) / 2) if present else -1

    gates, steps = [not coupled, True, True, True], [5, 2] if time_major else [2, 5]
    operands = [graph.input([*steps, 3])]
    operands += [matrix(cells, columns, present=gate) for columns in (3, width) for gate in gates]
    operands += [vector(present=extras and gate) for gate in gates[:3]] + [vector(present=gate) for gate in gates]
    operands += [matrix(width, cells, present=extras), vector(width, extras)]
    operands += [graph.tensor([2, size], isVariable=True) for size in (width, cells)]
    operands += [vector(present=extras and gate) for gate in gates]
    options = {"fusedActivationFunction": TANH, "timeMajor": time_major, "asymmetricQuantizeInputs": hybrid}
    options |= {"cellClip": 0.7, "projClip": 0.9} if extras else {}
    result = graph.output([*steps, width])
    graph.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [result], "UnidirectionalSequenceLSTM", **options)
    return graph.finish(), normal(0, *steps, 3)


@pytest.mark.parametrize(
    "variant", [{}, {"time_major": True, "coupled": True}, {"extras": True}, {"hybrid": True}], ids=str
)
def test_a_fused_lstm_keeps_its_state(variant):
    model, x = lstm(**variant)
    assert_agrees(model, [x], [x])


def test_a_fused_lstm_in_int8():
    from tensorflow.lite.python.optimize.calibrator import Calibrator, add_intermediate_tensors

    model, x = lstm()
    model = Calibrator(add_intermediate_tensors(model)).calibrate_and_quantize(
        lambda: ([normal(seed, *x.shape)] for seed in range(20)), tf.float32, tf.float32, allow_float=False
    )
    assert "QUANTIZE" in ops_of(model)
    # The interpreter's gates are tables of 16 bits, and a step's difference feeds the next.
    assert_agrees(model, [x], [x], steps=2)


def test_rare_ops():
    graph = Builder()
    x, at = graph.input([1, 4, 6, 2]), graph.input([4], "int32")
    ones, window = graph.constant(np.int32([1, 1, 1, 1])), graph.constant(np.int64([1, 2, 3, 1]))
    half, pool = graph.constant(np.float32(0.5)), {"strideW": 2, "strideH": 2, "filterWidth": 3, "filterHeight": 2}
    graph.op("L2_POOL_2D", [x], [graph.output([1, 2, 3, 2])], "Pool2D", **pool)
    graph.op("SOFTMAX", [x], [graph.output([1, 4, 6, 2])], "Softmax", beta=0.3)
    graph.op("FAKE_QUANT", [x], [graph.output([1, 4, 6, 2])], "FakeQuant", min=-1, max=2, numBits=4)
    graph.op("RANK", [x], [graph.output([], "int32")])
    graph.op("DILATE", [x, graph.constant(np.int32([1, 2, 1, 3])), half], [graph.output([1, 7, 6, 4])])
    reduced = [x, half, window, window, graph.constant(np.int64([1, 1, 1, 1]))]
    graph.op("REDUCE_WINDOW", reduced, [graph.output([1, 2, 2, 2])], "ReduceWindow", reduceFunction=4)
    graph.op("STRIDED_SLICE", [x, at, ones, ones], [graph.output([1, 1, 1, 1])], "StridedSlice", offset=True)
    patch = graph.constant(normal(0, 1, 2, 2, 1))
    graph.op("DYNAMIC_UPDATE_SLICE", [x, patch, at], [graph.output([1, 4, 6, 2])])
    assert_agrees(graph.finish(), [normal(1, 1, 4, 6, 2), np.int32([0, 3, 2, 1])])


def stablehlo():
    graph = Builder()
    x, zero, less = graph.input([3, 4]), graph.constant(np.float32(0)), graph.output([3, 4], "bool")
    graph.op("STABLEHLO_TANH", [x], [graph.output([3, 4])])
    graph.op("STABLEHLO_COMPARE", [x, graph.graph.outputs[1]], [less], "StablehloCompare", comparisonDirection=5)
    contracted = {"lhsContractingDimensions": [1], "rhsContractingDimensions": [1], "precisionConfig": [2, 2]}
    graph.op("STABLEHLO_DOT_GENERAL", [x, x], [graph.output([3, 3])], "StablehloDotGeneral", **contracted)
    margins = {"edgePaddingLow": [1, 0], "edgePaddingHigh": [0, -1], "interiorPadding": [0, 0]}
    graph.op("STABLEHLO_PAD", [x, zero], [graph.output([4, 3])], "StablehloPad", **margins)
    rows = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0], "indexVectorDim": 1}
    picked = [x, graph.constant(np.int32([2, 0]))]
    graph.op("STABLEHLO_GATHER", picked, [graph.output([2, 4])], "StablehloGather", sliceSizes=[1, 4], **rows)
    graph.op("STABLEHLO_REDUCE", [x, zero], [graph.output([4])], "StablehloReduce", dimensions=[0], bodySubgraphIndex=1)
    window = {"windowDimensions": [1, 2], "windowStrides": [1, 2], "padding": [0, 0, 1, 1], "bodySubgraphIndex": 1}
    graph.op("STABLEHLO_REDUCE_WINDOW", [x, zero], [graph.output([3, 3])], "StablehloReduceWindow", **window)
    composite = {"name": "odml.twice", "decompositionSubgraphIndex": 2}
    graph.op("STABLEHLO_COMPOSITE", [x], [graph.output([3, 4])], "StableHLOComposite", **composite)
    image = graph.tensor([1, 3, 4])
    graph.op("STABLEHLO_RESHAPE", [x], [image])
    layout = {"inputSpatialDimensions": [1], "inputFeatureDimension": 2, "outputSpatialDimensions": [1]}
    layout |= {"kernelSpatialDimensions": [1], "kernelInputFeatureDimension": 2, "outputFeatureDimension": 2}
    counts = {"featureGroupCount": 1, "batchGroupCount": 1}
    graph.op(
        "STABLEHLO_CONVOLUTION", [image] * 2, [graph.output([1, 1, 1])], "StablehloConvolution", **layout, **counts
    )
    graph.start_subgraph()
    graph.op("STABLEHLO_ADD", [graph.input([]), graph.input([])], [graph.output([])])
    graph.start_subgraph()
    graph.op("ADD", [graph.input([3, 4])] * 2, [graph.output([3, 4])])
    return graph.finish()


def test_stablehlo_ops_and_composites():
    """The interpreter has kernels for only some, so NumPy answers."""
    x = normal(0, 3, 4)
    padded, pairs = np.pad(x, [(1, 0), (0, 0)])[:, :3], np.pad(x, [(0, 0), (1, 1)]).reshape(3, 3, 2).sum(2)
    expected = x < np.tanh(x), np.tanh(x), x @ x.T, padded, x[[2, 0]], x.sum(0), pairs, 2 * x, [[[np.sum(x * x)]]]
    model = tandem.load(stablehlo(), backend="cpu")
    for each in model, tandem.load(model.split(x).files["split.mlir"], backend="cpu"):
        for found, array in zip(each(x), expected, strict=True):
            np.testing.assert_allclose(found, array, rtol=1e-5)


def test_weights_that_follow_the_flatbuffer():
    w = normal(0, 8, 8)
    model = convert(lambda x: x @ w, [(2, 8)], _experimental_use_buffer_offset=True)
    assert any(buffer.offset > 1 for buffer in unpack(model).buffers)
    assert_agrees(model, [normal(1, 2, 8)])


def test_what_is_not_implemented_is_refused():
    def refusal(model):
        with pytest.raises(tandem.TandemError) as caught:
            tandem.load(pack(model))(normal(0, 2, 2))
        return str(caught.value)

    def square(builtin, kind, **options):
        graph = Builder()
        graph.op(builtin, [graph.input([2, 2])] * 2, [graph.output([2, 2])], kind, **options)
        return graph.model

    assert "these TFLite ops cannot be run: tfl.lsh_projection" in refusal(square("LSH_PROJECTION", "LSHProjection"))
    assert "fused_activation_function" in refusal(square("ADD", "Add", fusedActivationFunction=TANH))
    assert "shuffled" in refusal(square("FULLY_CONNECTED", "FullyConnected", weightsFormat=1))
    assert "MUL has the options of another op" in refusal(square("MUL", "Add"))
    # As if a later schema had given this op an option.
    assert "option 0 of MAXIMUM" in refusal(square("MAXIMUM", "Mul", fusedActivationFunction=RELU6))
    model = square("ADD", "Add")
    model.operatorCodes[0].builtinCode = 999
    assert "builtin op 999" in refusal(model)
    model = square("ADD", "Add")
    blocks = model.subgraphs[0].tensors[0].quantization = schema.QuantizationParametersT()
    blocks.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    blocks.details = schema.BlockwiseQuantizationT()
    assert "quantization by blocks" in refusal(model)
