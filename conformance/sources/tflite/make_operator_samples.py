"""Writes a .tflite file of single operators, each with what LiteRT's reference kernels make of it.

The golden suite holds what Vela compiles. These samples add the types, options and operators that
run on the host. All inputs are constants, and tensor "expected N" holds what tensor N must become.
With --micro it writes those that only TFLite Micro has, with PyPI's tflite-micro as the oracle.

Run it with tools/python and conformance/golden on PYTHONPATH.
"""

import argparse
import importlib.metadata
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

from generator.builder import Array, Quant, Shape, Tensor, options
from generator.network import Network

# Later releases round FULLY_CONNECTED and some multipliers unlike TFLite 2.19 and Vela.
LITERT_VERSION = "1.2.0"
# micro_samples.tflite is from tflite-micro 0.dev20261023182759.
# These have one kernel only, which the reference resolver does not list.
WITHOUT_REFERENCE = ("BROADCAST_ARGS", "CEIL", "CUMSUM", "DYNAMIC_UPDATE_SLICE", "ELU", "ROUND")
CODES = ("int8", "uint8", "int16")
ALL = (*CODES, "float32")
SIGNED = ("int8", "int16", "float32")
NARROW = ("int8", "uint8", "float32")


class Samples(Network):
    def data(self, shape: Sequence[int], dtype: str, positive: bool = False) -> Tensor:
        if dtype == "float32":
            reals = self.rng.normal(0, 2, shape).astype(dtype)
            return self.constant(np.abs(reals) if positive else reals)
        if dtype == "bool":
            return self.constant(self.rng.random(shape) < 0.5)
        if dtype == "int32":
            return self.indices(self.rng.integers(1 if positive else -1000, 1000, shape))
        quant = self.quant(dtype, self.rng.uniform(1, 8))
        limits = np.iinfo(dtype)
        low = quant.zero_point + 1 if positive else limits.min
        return self.constant(self.rng.integers(low, limits.max + 1, shape).astype(dtype), quant)

    def twin(self, x: Tensor) -> Tensor:
        """Other values in the same shape and quantization."""
        other = self.data(x.shape, x.dtype.name)
        self._graph.tensors[other.index].quantization = self._graph.tensors[x.index].quantization
        return other

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def compute(
        self, name: str, inputs: Sequence[Tensor | None], shape: Sequence[int], settings: Any = None
    ) -> Tensor:
        """An operator whose result has a quantization of its own."""
        x = next(tensor for tensor in inputs if tensor is not None)
        quant = x.quant and self.quant(x.dtype, self.rng.uniform(3, 12))
        return self.operator(name, inputs, (shape, x.dtype, quant), settings)

    def keep(
        self, name: str, x: Tensor, lists: Sequence[Any], shape: Sequence[int], settings: Any = None
    ) -> Tensor:
        """An operator whose result has its input's quantization."""
        return self._move(name, [x, *map(self.indices, lists)], shape, settings)

    def parameters(self, x: Tensor, shape: Shape, axis: int, per_channel: bool) -> list[Tensor]:
        if x.quant is None:
            return [self.data(shape, "float32"), self.data([shape[axis]], "float32")]
        return self._parameters(x, self.weights(shape), axis, per_channel)

    def widen(self, first: Tensor, others: Sequence[tuple[Shape, Any, Quant | None]]) -> None:
        """Gives the last operator more outputs."""
        for number, result in enumerate(others, 1):
            extra = self.tensor(f"output {number} after {first.index}", *result)
            self._graph.operators[-1].outputs.append(extra.index)

    def state(self, shape: Shape, dtype: str, quant: Quant | None = None) -> Tensor:
        return self.tensor(f"state{len(self._graph.tensors)}", shape, dtype, quant, variable=True)

    def narrow(self, shape: Shape) -> Tensor:
        """Weights of 4 bits."""
        halves = self.rng.integers(-7, 8, math.prod(shape)).astype(np.uint8) & 15
        tensor = self.constant(halves[::2] | halves[1::2] << 4, Quant(0.05))
        entry = self._graph.tensors[tensor.index]
        entry.shape, entry.type = list(shape), schema.TensorType.INT4
        return tensor

    def detect(
        self, inputs: Sequence[Tensor], settings: bytes, shapes: Sequence[Shape]
    ) -> list[Tensor]:
        first = self.operator("CUSTOM", inputs, (shapes[0], "float32", None))
        self.widen(first, [(shape, "float32", None) for shape in shapes[1:]])
        self._graph.operators[-1].customOptions = list(settings)
        return [Tensor(index, (), first.dtype, None) for index in self._graph.operators[-1].outputs]

    def serialize(self, outputs: Sequence[Tensor]) -> bytes:
        """Also names the one custom operator."""
        model = schema.ModelT.InitFromPackedBuf(super().serialize(outputs), 0)
        model.buffers = self._buffers
        for code in model.operatorCodes:
            if code.builtinCode == schema.BuiltinOperator.CUSTOM:
                code.customCode = "TFLite_Detection_PostProcess"
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def finish_on_micro(self) -> bytes:
        runtime = importlib.import_module("tflite_micro.python.tflite_micro.runtime")
        results = [index for op in self._graph.operators for index in op.outputs]
        model = self.serialize([Tensor(index, (), np.dtype("int8"), None) for index in results])
        oracle = runtime.Interpreter.from_bytes(model, arena_size=1 << 24)
        oracle.invoke()
        return self._with_expected({index: oracle.get_output(i) for i, index in enumerate(results)})

    def finish(self) -> bytes:
        """Adds the expected tensors, and returns the file."""
        operators = self._graph.operators
        plain = {getattr(schema.BuiltinOperator, name) for name in WITHOUT_REFERENCE}
        expected: dict[int, Array] = {}
        for resolver in (
            OpResolverType.BUILTIN_REF,
            OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        ):
            wanted = resolver != OpResolverType.BUILTIN_REF
            chosen = [op for op in operators if (self._codes[op.opcodeIndex] in plain) == wanted]
            expected |= self._evaluate(chosen, resolver)
        self._graph.operators = operators
        return self._with_expected(expected)

    def _with_expected(self, expected: dict[int, Array]) -> bytes:
        for index, values in expected.items():
            if list(self._graph.tensors[index].shape) != list(values.shape):
                raise ValueError(f"{self._graph.tensors[index].name} has shape {values.shape}")
            self._graph.tensors[self.constant(values).index].name = f"expected {index}"
        return self.serialize([])

    def _evaluate(self, operators: Sequence[Any], resolver: OpResolverType) -> dict[int, Array]:
        self._graph.operators = operators
        results = [index for op in operators for index in op.outputs]
        codes = self._codes
        used = {op.opcodeIndex for op in operators}
        # The interpreter wants a kernel for every listed code, used or not.
        self._codes = [code if i in used else 0 for i, code in enumerate(codes)]
        model = self.serialize([Tensor(index, (), np.dtype("int8"), None) for index in results])
        self._codes = codes
        oracle = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
        oracle.allocate_tensors()
        oracle.invoke()
        return {index: oracle.get_tensor(index) for index in results}


def convolutions(n: Samples, dtype: str) -> None:
    x = n.data((2, 7, 6, 4), dtype)
    fused = {"fusedActivationFunction": n.pick(0, 1, 2, 3)}
    window = {"padding": schema.Padding.SAME, "strideH": 2, "strideW": 1}
    dilated = window | fused | {"dilationHFactor": 1, "dilationWFactor": 2}
    depth = 4 if dtype == "uint8" else n.pick(2, 4)
    inputs: list[Tensor | None] = [x, *n.parameters(x, (6, 2, 3, depth), 0, True)]
    n.compute("CONV_2D", inputs, (2, 4, 6, 6), options("Conv2D", **dilated))
    inputs = [x, *n.parameters(x, (1, 3, 2, 8), 3, True)]
    settings = options("DepthwiseConv2D", depthMultiplier=2, **dilated)
    n.compute("DEPTHWISE_CONV_2D", inputs, (2, 4, 6, 8), settings)
    inputs = [x, *n.parameters(x, (5, 24), 0, False)]
    n.compute("FULLY_CONNECTED", inputs, (14, 5), options("FullyConnected", **fused))
    inputs = [x, n.parameters(x, (5, 24), 0, False)[0], None]
    n.compute("FULLY_CONNECTED", inputs, (14, 5), options("FullyConnected"))
    inputs = [x, *n.parameters(x, (5, 24), 0, True)]
    n.compute("FULLY_CONNECTED", inputs, (14, 5), options("FullyConnected"))
    weights, bias = n.parameters(x, (2, 3, 2, 4), 0, True)
    shape = (2, n.pick(13, 14), 6, 2)
    result = shape, dtype, x.quant and n.quant(dtype)
    inputs = [n.indices(shape), weights, x, *n.pick([bias], [])]
    n.operator("TRANSPOSE_CONV", inputs, result, options("TransposeConv", **window))
    for kind in ("MAX", "AVERAGE"):
        settings = options("Pool2D", filterHeight=3, filterWidth=2, **window, **fused)
        n.keep(f"{kind}_POOL_2D", x, [], (2, 4, 6, 4), settings)


def matrices(n: Samples, dtype: str) -> None:
    for adjoint in (False, True):
        a = n.data((2, 1, 5, 4) if adjoint else (2, 1, 4, 5), dtype)
        b = n.data((3, 6, 5) if adjoint else (3, 5, 6), dtype)
        settings = options("BatchMatMul", adjX=adjoint, adjY=adjoint)
        result = (2, 3, 4, 6), dtype, a.quant and n.quant(dtype, 40)
        n.operator("BATCH_MATMUL", [a, b], result, settings)


def arithmetic(n: Samples, dtype: str) -> None:
    a, b, shape = n.data((2, 1, 4, 6), dtype), n.data((3, 1, 6), dtype), (2, 3, 4, 6)
    fused = {"fusedActivationFunction": n.pick(0, 1, 3)}
    for name in ("Add", "Sub", "Mul"):
        n.compute(name.upper(), [a, b], shape, options(name, **fused))
    for name in ("MINIMUM", "MAXIMUM"):
        n._move(name, [a, n.twin(a)], a.shape, None)
    if dtype in ("uint8", "int32", "float32"):
        dividend = a
        if dtype == "uint8":  # For a small one, TFLite shifts by more than 31 bits.
            dividend = n.constant(n.rng.integers(210, 256, a.shape).astype(dtype), a.quant)
        n.compute("DIV", [dividend, n.data(b.shape, dtype, positive=True)], shape, options("Div"))
    if dtype in ("int8", "int32", "float32"):
        n.compute("SQUARED_DIFFERENCE", [a, b], shape)
    if dtype in NARROW:
        n.compute("PRELU", [a, n.data((6,), dtype)], a.shape)
    if dtype != "int16":
        for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
            n.operator(name, [a, b], (shape, "bool", None))
    for name, condition in (("SELECT", (2,)), ("SELECT_V2", (4, 1))):
        n.operator(name, [n.data(condition, "bool"), a, n.twin(a)], (a.shape, dtype, a.quant))


def powers_of_two(n: Samples, dtype: str) -> None:
    """Scales for which TFLite takes other paths."""
    a, b = (
        n.constant(n.rng.integers(-(2**15), 2**15, 64).astype(dtype), Quant(2.0**power))
        for power in (-12, n.pick(-13, -14))
    )
    for name in ("Add", "Sub"):
        for pair in ([a, b], [b, a]):
            settings = options(name, potScaleInt16=False)
            n.operator(name.upper(), pair, (a.shape, dtype, a.quant), settings)
    for x in (a, b):
        n.sigmoid(x)
        n.tanh(x)


def functions(n: Samples, dtype: str) -> None:
    x, positive = n.data((4, 24), dtype), n.data((96,), dtype, positive=True)
    real = dtype == "float32"
    n.compute("RELU", [x], x.shape)
    n.compute("LEAKY_RELU", [x], x.shape, options("LeakyRelu", alpha=n.pick(0.1, 0.3, 1.5)))
    n.operator("LOGISTIC", [x], (x.shape, dtype, x.quant and n._probability(x.dtype)))
    unit = Quant(2**-15) if dtype == "int16" else Quant(2**-7, 128 * (dtype == "uint8"))
    n.operator("TANH", [x], (x.shape, dtype, x.quant and unit))
    n.softmax(x, n.pick(1.0, 0.4))
    if dtype in SIGNED:
        for name in ("RELU6", "ABS", "EXP"):
            n.compute(name, [x], x.shape)
        for name in ("LOG", "RSQRT"):
            n.compute(name, [positive], positive.shape)
    if dtype in NARROW:
        for name in ("RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"):
            n.compute(name, [x], x.shape)
        n.compute("GELU", [x], x.shape, options("Gelu", approximate=n.pick(False, True)))
        n.operator("L2_NORMALIZATION", [x], (x.shape, dtype, x.quant and unit), options("L2Norm"))
    if dtype in ("int8", "float32"):
        n.compute("ELU", [x], x.shape)
        n.operator("LOG_SOFTMAX", [x], (x.shape, dtype, x.quant and Quant(1 / 16, 127)))
    if real:
        for name in ("NEG", "SIN", "COS", "FLOOR", "CEIL", "ROUND", "SQUARE", "ZEROS_LIKE"):
            n.compute(name, [x], x.shape)
        n.compute("SQRT", [positive], positive.shape)
        n.compute("POW", [positive, n.data((1,), dtype)], positive.shape)
        n.compute("ADD_N", [x, n.twin(x), n.twin(x)], x.shape)


def conversions(n: Samples, dtype: str) -> None:
    x = n.data((64,), dtype)
    n.quantize(n.data(x.shape, "float32"), dtype)
    n.dequantize(x)
    for target in ("int8", "int16") if dtype == "int16" else ("int8", "uint8"):
        n.quantize(x, target)
    n.operator("CAST", [x], (x.shape, n.pick("int32", "float32", "bool"), None))


def reductions(n: Samples, dtype: str) -> None:
    x = n.data((2, 5, 3, 6), dtype)
    axes = n.pick([1, 2], [-1], [0, 2, 2])
    shape = np.empty(x.shape).sum(tuple(set(axes))).shape
    n.compute("MEAN", [x, n.indices(axes)], shape, options("Reducer"))
    if dtype in ("uint8", "float32"):  # TFLite rescales an int8 sum wrongly.
        n.compute("SUM", [x, n.indices(axes)], shape, options("Reducer"))
    for name in ("REDUCE_MAX", "REDUCE_MIN"):
        n.keep(name, x, [axes], shape, options("Reducer"))
    if dtype in NARROW:
        for name, table in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")):
            settings = options(table, outputType=schema.TensorType.INT64)
            n.operator(name, [x, n.indices(1)], ((2, 3, 6), "int64", None), settings)
    n.widen(n.keep("TOPK_V2", x, [2], (2, 5, 3, 2)), [((2, 5, 3, 2), "int32", None)])


def resizes(n: Samples, dtype: str) -> None:
    x = n.data((1, 3, 5, 2), dtype)
    for kind in ("BILINEAR", "NEAREST_NEIGHBOR"):
        for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            n.resize(kind, x, (n.pick(2, 5, 7), n.pick(3, 8, 10)), **fields)


def movements(n: Samples, dtype: str) -> None:
    x = n.data((2, 4, 2, 4), dtype)
    n.transpose(x, (3, 0, 2, 1))
    n.pad(x, [(0, 0), (1, 2), (0, 1), (1, 0)])
    for mode in (0, 1):
        amounts = [(0, 0), (3, 2), (1, 0), (0, 0)]
        n.keep("MIRROR_PAD", x, [amounts], (2, 9, 3, 4), options("MirrorPad", mode=mode))
    n.keep("REVERSE_V2", x, [[1]], x.shape)
    n.keep("TILE", x, [[1, 1, 2, 2]], (2, 4, 4, 8))
    n.keep("SLICE", x, [[1, 1, 0, 2], [1, -1, 2, 1]], (1, 3, 2, 1))
    masks = options("StridedSlice", beginMask=2, endMask=2, shrinkAxisMask=1)
    n.keep("STRIDED_SLICE", x, [[-1, 0, 0, -1], [0, 0, 9, 0], [1, -1, 1, -2]], (4, 2, 2), masks)
    masks = options("StridedSlice", ellipsisMask=2, newAxisMask=1)
    n.keep("STRIDED_SLICE", x, [[0, 0, 1], [0, 0, 4], [1, 1, 2]], (1, 2, 4, 2, 2), masks)
    n.concatenate([x, n.data(x.shape, dtype) if dtype == "uint8" else n.twin(x)], 2)
    n._move("PACK", [x, n.twin(x)], (2, 4, 2, 2, 4), options("Pack", valuesCount=2, axis=-2))
    first = n.keep("UNPACK", x, [], (2, 4, 4), options("Unpack", num=2, axis=2))
    n.widen(first, [((2, 4, 4), dtype, x.quant)])
    first = n.keep("SPLIT_V", x, [[-1, 1], 1], (2, 3, 2, 4), options("SplitV", numSplits=2))
    n.widen(first, [((2, 1, 2, 4), dtype, x.quant)])
    positions = n.rng.integers(0, 4, (2, 3))
    n.keep("GATHER", x, [positions], (2, 2, 3, 2, 4), options("Gather", axis=1))
    n.keep("GATHER", x, [positions], (2, 4, 2, 3), options("Gather", axis=3, batchDims=1))
    n.keep("GATHER_ND", x, [[[1, 3], [0, 2], [1, 0]]], (3, 2, 4))
    n.keep("SPACE_TO_BATCH_ND", x, [[2, 3], [[1, 1], [0, 1]]], (12, 3, 1, 4))
    n.keep("BATCH_TO_SPACE_ND", x, [[2, 1], [[1, 2], [0, 0]]], (1, 5, 2, 4))
    n.keep("SPACE_TO_DEPTH", x, [], (2, 2, 1, 16), options("SpaceToDepth", blockSize=2))
    n.keep("DEPTH_TO_SPACE", x, [], (2, 8, 4, 1), options("DepthToSpace", blockSize=2))
    n.keep("EXPAND_DIMS", x, [0], (1, *x.shape))
    n.reshape(x, (math.prod(x.shape),))
    n.operator("SHAPE", [x], ((4,), "int32", None), options("Shape", outType=2))


def logic(n: Samples, dtype: str) -> None:
    a, b = n.data((12, 2), dtype), n.data((12, 2), dtype)
    n.compute("LOGICAL_AND", [a, b], a.shape)
    n.compute("LOGICAL_OR", [a, b], a.shape)
    n.compute("LOGICAL_NOT", [a], a.shape)
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        n.keep(name, a, [[1]], (12,), options("Reducer"))


def quotients(n: Samples, dtype: str) -> None:
    a = n.data((3, 16), dtype)
    values = n.rng.choice([-7, -3, -1, 2, 5, 11], 16) * (0.3 if dtype == "float32" else 1)
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        n._move(name, [a, n.constant(values.astype(dtype), a.quant)], a.shape, None)


def running_sums(n: Samples, dtype: str) -> None:
    x = n.data((3, 5, 4), dtype)
    for axis, exclusive, reverse in ((1, False, False), (-1, True, False), (0, True, True)):
        settings = options("Cumsum", exclusive=exclusive, reverse=reverse)
        n.compute("CUMSUM", [x, n.indices(axis)], x.shape, settings)
    n.compute("ADD_N", [x, n.twin(x), n.twin(x)], x.shape)


def lookups(n: Samples, dtype: str) -> None:
    table = n.data((6, 4, 2), dtype)
    rows = n.indices(n.rng.integers(0, 6, 5))
    n.operator("EMBEDDING_LOOKUP", [rows, table], ((5, 4, 2), dtype, table.quant))
    for corner in ([2, 1, 0], [5, -3, 1]):
        inputs = [table, n.data((3, 2, 2), dtype), n.indices(corner)]
        n._move("DYNAMIC_UPDATE_SLICE", inputs, table.shape, None)
    if dtype == "int8":
        table = n.constant(n.weights((6, 4)).astype(dtype), Quant(0.03))
        n.operator("EMBEDDING_LOOKUP", [rows, table], ((5, 4), "float32", None))
        return
    n.operator("BROADCAST_ARGS", [n.indices([3, 1, 2]), n.indices([4, 1])], ((3,), "int32", None))
    window = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
    settings = options("Pool2D", fusedActivationFunction=n.pick(0, 3), **window)
    n.keep("L2_POOL_2D", n.data((1, 5, 4, 3), dtype), [], (1, 3, 4, 3), settings)


def filters_over_time(n: Samples, dtype: str) -> None:
    """Three steps on one state, whose type is `dtype`."""
    real = dtype == "float32"
    if real:
        weights = [n.data(shape, dtype) for shape in ((6, 5), (6, 4), (3,))]
        state = n.state((2, 24), dtype)
    else:
        fine = Quant(2**-11 * 1.3) if dtype == "int16" else Quant(0.11, 3)
        taps = n.rng.integers(-100, 100, (6, 4)).astype(dtype)
        bias = n.rng.normal(0, 50 / fine.scale, 3).astype(np.int32)
        weights = [
            n.constant(n.weights((6, 5)).astype(np.int8), Quant(0.004)),
            n.constant(taps, Quant(0.01)),
            n.constant(bias, Quant(fine.scale * 0.01)),
        ]
        state = n.state((2, 24), dtype, fine)
    for _ in range(3):
        settings = options("SVDF", rank=2, fusedActivationFunction=1)
        n.compute(
            "SVDF", [n.data((2, 5), dtype if real else "int8"), *weights, state], (2, 3), settings
        )


def recurrence(n: Samples, dtype: str) -> None:
    weights = [n.data(shape, dtype) for shape in [(4, 3)] * 4 + [(4, 4)] * 4]
    biases = [n.data((4,), dtype) for _ in range(4)]
    states = [n.state((2, 4), dtype), n.state((2, 4), dtype)]
    absent: list[Tensor | None] = [None] * 4
    inputs = [
        n.data((2, 3, 3), dtype),
        *weights,
        *absent[:3],
        *biases,
        *absent[:2],
        *states,
        *absent,
    ]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4, cellClip=1.5)
    n.compute("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (2, 3, 4), settings)


def narrow_weights(n: Samples, dtype: str) -> None:
    x = n.data((1, 4, 4, 6), dtype)
    n.compute("FULLY_CONNECTED", [x, n.narrow((5, 24)), None], (4, 5), options("FullyConnected"))
    bias = n.constant(n.rng.integers(-99, 99, 3, np.int32), Quant(x.scale * 0.05))
    settings = options("Conv2D", strideH=1, strideW=1)
    n.compute("CONV_2D", [x, n.narrow((3, 2, 2, 6)), bias], (1, 4, 4, 3), settings)


def detection_options(classes: int, most: int, regular: bool, per_box: int = 1) -> bytes:
    counts = {"num_classes": classes, "max_detections": most, "detections_per_class": 3}
    scales = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    limits = {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.5}
    method = {"use_regular_nms": regular, "max_classes_per_detection": per_box}
    return bytes(flexbuffers.Dumps(counts | scales | limits | method))


def detections(n: Samples, dtype: str) -> None:
    """The scores take few values, since ties are common behind a quantized layer."""
    if dtype == "float32":
        scores = n.constant((n.rng.integers(0, 12, (1, 40, 4)) / 11).astype(dtype))
        anchors = n.constant(n.rng.uniform(0.2, 0.8, (40, 4)).astype(dtype))
    else:
        scores = n.constant(n.rng.integers(0, 12, (1, 40, 4)).astype(dtype), Quant(1 / 11))
        anchors = n.constant(n.rng.integers(50, 200, (40, 4)).astype(dtype), Quant(1 / 255))
    for classes, regular, per_box in ((3, False, 1), (4, False, 2), (3, True, 1)):
        settings = detection_options(classes, 5, regular, per_box)
        shapes = [(1, 5 * per_box, 4), (1, 5 * per_box), (1, 5 * per_box), (1,)]
        n.detect([n.data((1, 40, 4), dtype), scores, anchors], settings, shapes)
    if dtype == "uint8":
        inputs = [n.data((1, 40, 4), dtype), scores, n.data((40, 4), "float32", positive=True)]
        n.detect(inputs, settings, shapes)


def suppression(n: Samples, dtype: str) -> None:
    boxes = n.constant(n.rng.random((40, 4)).astype(dtype))
    scores = n.constant((n.rng.integers(0, 8, 40) / 7).astype(dtype))
    for most, softness in ((6, None), (30, None), (6, 0.0), (30, 0.4)):
        limits = [0.3, 0.2] if softness is None else [0.5, 0.2, softness]
        inputs = [boxes, scores, n.indices(most), *(n.constant(np.array(x, dtype)) for x in limits)]
        name = "NON_MAX_SUPPRESSION_V4" if softness is None else "NON_MAX_SUPPRESSION_V5"
        first = n.operator(name, inputs, ((most,), "int32", None))
        n.widen(first, [((most,), dtype, None)] * (softness is not None) + [((), "int32", None)])


MICRO_GROUPS = ((running_sums, "int8"), (filters_over_time, "int8"), (recurrence, "float32"))


def groups() -> Iterator[tuple[Callable[[Samples, str], None], str]]:
    for group, types in (
        (convolutions, ALL),
        (matrices, SIGNED),
        (arithmetic, (*ALL, "int32")),
        (powers_of_two, ("int16",)),
        (functions, ALL),
        (conversions, CODES),
        (reductions, ALL),
        (resizes, ALL),
        (movements, NARROW),
        (logic, ("bool",)),
        (quotients, ("int8", "int16", "int32", "float32")),
        (running_sums, ("int32", "float32")),
        (lookups, ("int8", "float32")),
        (filters_over_time, ("int16", "float32")),
        (narrow_weights, ("int8",)),
        (detections, ("uint8", "float32")),
        (suppression, ("float32",)),
    ):
        yield from ((group, dtype) for dtype in types)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1, help="samples of each kind")
    parser.add_argument("--micro", action="store_true", help="the samples of TFLite Micro")
    parser.add_argument("--output", type=Path)
    arguments = parser.parse_args()
    if importlib.metadata.version("ai-edge-litert") != LITERT_VERSION:
        parser.error(f"the oracle is ai-edge-litert {LITERT_VERSION}")

    samples = Samples(arguments.seed)
    for _ in range(arguments.rounds):
        for group, dtype in MICRO_GROUPS if arguments.micro else groups():
            group(samples, dtype)
    name = "micro_samples.tflite" if arguments.micro else "operator_samples.tflite"
    output = arguments.output or Path(__file__).with_name(name)
    output.write_bytes(samples.finish_on_micro() if arguments.micro else samples.finish())


if __name__ == "__main__":
    main()
