"""Converts and builds TFLite models, and compares tandem with the interpreter's reference kernels."""

import contextlib
import warnings

import flatbuffers
import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tandem

OPS = {code: name for name, code in vars(schema.BuiltinOperator).items() if isinstance(code, int)}


def normal(seed, *shape):
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


def samples(shapes, seed):
    return [normal(seed + 1000 * at, *[size or 3 for size in shape]) for at, shape in enumerate(shapes)]


def convert(function, shapes, numbers="f32", **settings):
    """`numbers` is f32, f16, hybrid, int8 or int16. With int8-io or uint8-io, the inputs and results are those too."""
    specs = [shape if isinstance(shape, tf.TensorSpec) else tf.TensorSpec(shape) for shape in shapes]
    concrete = tf.function(function).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    if numbers != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if numbers == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if numbers == "int16":
        sixteen = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [sixteen, tf.lite.OpsSet.TFLITE_BUILTINS]
    if "int" in numbers:
        converter.representative_dataset = lambda: (samples(shapes, seed) for seed in range(8))
    if numbers.endswith("-io"):
        converter.inference_input_type = converter.inference_output_type = tf.as_dtype(numbers.removesuffix("-io"))
    if settings.pop("flex", False):
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    vars(converter).update(settings)
    return converter.convert()


def interpreter(model):
    """With the reference kernels, unless they lack an op, or there is a SUM, which they get wrong on integers."""
    kernels = tf.lite.experimental.OpResolverType
    with warnings.catch_warnings(action="ignore"):
        if "SUM" not in ops_of(model):
            with contextlib.suppress(ValueError):
                return tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=kernels.BUILTIN_REF)
        usual = kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=usual)


def invoke(oracle, inputs):
    details = oracle.get_input_details()
    for each, value in zip(details, inputs, strict=True):
        if tuple(each["shape"]) != value.shape:
            oracle.resize_tensor_input(each["index"], value.shape)
    oracle.allocate_tensors()
    for each, value in zip(details, inputs, strict=True):
        oracle.set_tensor(each["index"], value)
    oracle.invoke()
    return [oracle.get_tensor(each["index"]) for each in oracle.get_output_details()]


def unpack(model):
    return schema.ModelT.InitFromPackedBuf(model, 0)


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def ops_of(model):
    return {OPS[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in unpack(model).operatorCodes}


def steps_of(model):
    """For each result, one step of its integers or of those that it was dequantized from, or else 0."""
    model = unpack(model)
    graph = model.subgraphs[0]
    kinds = {op.outputs[0]: op for op in graph.operators if len(op.outputs)}

    def step(index):
        tensor, op = graph.tensors[index], kinds.get(index)
        if tensor.quantization is not None and tensor.quantization.scale is not None:
            return 1
        if op is None or model.operatorCodes[op.opcodeIndex].builtinCode != schema.BuiltinOperator.DEQUANTIZE:
            return 0
        return float(graph.tensors[op.inputs[0]].quantization.scale[0])

    return [step(index) for index in graph.outputs]


def assert_agrees(model, *calls, steps=0, atol=2e-5, **options):
    """Makes each call, in order, with both. A quantized result may be off by so many of its steps."""
    ours, oracle = tandem.load(model, **{"backend": "cpu", **options}), interpreter(model)
    for inputs in calls:
        for found, expected, step in zip(ours(*inputs), invoke(oracle, inputs), steps_of(model), strict=True):
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind in "fc" or step:
                wide = np.result_type(expected, np.float64)
                rtol, bound = (0, 1.001 * steps * step) if step else (1e-5, atol)
                np.testing.assert_allclose(found.astype(wide), expected.astype(wide), rtol=rtol, atol=bound)
            else:
                np.testing.assert_array_equal(found, expected)
    return ours


class Builder:
    """Writes models that today's converter does not."""

    def __init__(self):
        self.model = schema.ModelT()
        self.model.version, self.model.buffers = 3, [schema.BufferT()]
        self.model.operatorCodes, self.model.subgraphs = [], []
        self.start_subgraph()

    def start_subgraph(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs, self.graph.outputs = [], [], [], []
        self.model.subgraphs.append(self.graph)

    def tensor(self, shape, dtype="float32", scale=None, zero=0, axis=0, **fields):
        tensor = schema.TensorT()
        tensor.shape, tensor.type, tensor.hasRank = list(shape), getattr(schema.TensorType, dtype.upper()), True
        tensor.name = f"tensor{len(self.graph.tensors)}"
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = list(np.ravel(scale))
            tensor.quantization.zeroPoint, tensor.quantization.quantizedDimension = [zero] * np.size(scale), axis
        vars(tensor).update(fields)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *args, **kwargs):
        self.graph.inputs.append(self.tensor(*args, **kwargs))
        return self.graph.inputs[-1]

    def output(self, *args, **kwargs):
        self.graph.outputs.append(self.tensor(*args, **kwargs))
        return self.graph.outputs[-1]

    def constant(self, array, shape=None, dtype=None, **kwargs):
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.model.buffers.append(buffer)
        shape, dtype = shape or array.shape, dtype or array.dtype.name
        return self.tensor(shape, dtype, buffer=len(self.model.buffers) - 1, **kwargs)

    def op(self, builtin, inputs, outputs, kind=None, /, **options):
        """`kind` is the name of the table of options."""
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, builtin)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        op.opcodeIndex, op.inputs, op.outputs = len(self.model.operatorCodes), inputs, outputs
        if kind:
            table = getattr(schema, f"{kind}OptionsT")()
            assert options.keys() <= vars(table).keys()
            vars(table).update(options)
            if hasattr(schema.BuiltinOptions, f"{kind}Options"):
                op.builtinOptionsType, op.builtinOptions = getattr(schema.BuiltinOptions, f"{kind}Options"), table
            else:
                op.builtinOptions2Type, op.builtinOptions2 = getattr(schema.BuiltinOptions2, f"{kind}Options"), table
        self.model.operatorCodes.append(code)
        self.graph.operators.append(op)
        return op

    def finish(self):
        return pack(self.model)
