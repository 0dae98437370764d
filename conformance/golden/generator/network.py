"""Layers with seeded weights and scales.

Weights are sized so that real activations keep a deviation of about 1, and activations cover about
-3..3. Outputs therefore use most of their codes and seldom saturate, which would hide errors.
"""

import math
from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike

from .builder import Array, ModelBuilder, Quant, Shape, Tensor, options

Pair = tuple[int, int]


def _window_shape(x: Tensor, extent: Pair, stride: Pair, padding: str) -> list[int]:
    lost = (0, 0) if padding == "SAME" else (extent[0] - 1, extent[1] - 1)
    return [x.shape[0], *(math.ceil((x.shape[1 + i] - lost[i]) / stride[i]) for i in (0, 1))]


def _window_fields(stride: Pair, padding: str) -> dict[str, int]:
    return {"padding": getattr(schema.Padding, padding), "strideH": stride[0], "strideW": stride[1]}


def _fused(activation: str) -> dict[str, int]:
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, activation)}


class Network(ModelBuilder):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.rng = np.random.default_rng(seed)

    def quant(self, dtype: DTypeLike, reach: float = 3.0) -> Quant:
        """Irregular quantization that covers about -reach..reach."""
        limits = np.iinfo(np.dtype(dtype).name)
        scale = 2 * reach * self.rng.uniform(0.9, 1.2) / (limits.max - limits.min)
        if limits.bits > 8:
            return Quant(scale)
        return Quant(scale, limits.min + 128 + int(self.rng.integers(-20, 21)))

    def input(self, shape: Shape, dtype: DTypeLike = "int8", quant: Quant | None = None) -> Tensor:
        return self.add_input(shape, dtype, quant or self.quant(dtype, 1.8))

    def random_constant(self, shape: Shape, dtype: DTypeLike, reach: float = 1.5) -> Tensor:
        limits = np.iinfo(np.dtype(dtype).name)
        values = self.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)
        return self.constant(values, self.quant(dtype, reach))

    def _parameters(
        self, x: Tensor, weights: Array, axis: int, per_channel: bool = True
    ) -> list[Tensor]:
        """Weight and bias tensors for signed weight codes whose output channels are on `axis`."""
        channels = weights.shape[axis]
        gain = math.sqrt(np.square(weights, dtype=float).sum() / channels)
        per_channel = per_channel and x.dtype != np.uint8
        scales = (self.rng.uniform(0.8, 1.2, channels if per_channel else 1) / gain).astype("f4")
        if x.dtype == np.uint8:
            stored = np.clip(weights + 125, 0, 255).astype(np.uint8), Quant(scales, 125)
        else:
            stored = weights.astype(np.int8), Quant(scales, 0, axis if per_channel else 0)
        bias_scales = scales * np.float32(x.scale)
        bias = np.round(self.rng.normal(0, 0.3, channels) / bias_scales)
        bias = bias.astype(np.int64 if x.dtype == np.int16 else np.int32)
        return [self.constant(*stored, "weights"), self.constant(bias, Quant(bias_scales), "bias")]

    def weights(self, shape: Shape, style: str = "normal") -> Array:
        """Weight codes. Each style leads Vela to another mode of the weight codec."""
        if style == "uniform":
            return self.rng.integers(-127, 128, shape)
        if style == "palette":
            return self.rng.choice([-101, -40, -7, 3, 58, 120], shape)
        values = np.clip(np.round(self.rng.normal(0, 30, shape)), -127, 127).astype(int)
        return values * (self.rng.random(shape) < 0.1) if style == "sparse" else values

    def conv(
        self,
        x: Tensor,
        depth: int,
        kernel: Pair = (3, 3),
        *,
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
        padding: str = "SAME",
        activation: str = "NONE",
        style: str = "normal",
        depthwise: bool = False,
    ) -> Tensor:
        shape = (1, *kernel, depth) if depthwise else (depth, *kernel, x.shape[3])
        parameters = self._parameters(x, self.weights(shape, style), 3 if depthwise else 0)
        extent = ((kernel[0] - 1) * dilation[0] + 1, (kernel[1] - 1) * dilation[1] + 1)
        fields = _window_fields(stride, padding) | _fused(activation)
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        result = [*_window_shape(x, extent, stride, padding), depth], x.dtype, self.quant(x.dtype)
        if depthwise:
            settings = options("DepthwiseConv2D", depthMultiplier=depth // x.shape[3], **fields)
            return self.operator("DEPTHWISE_CONV_2D", [x, *parameters], result, settings)
        return self.operator("CONV_2D", [x, *parameters], result, options("Conv2D", **fields))

    def transpose_conv(self, x: Tensor, depth: int, kernel: int, padding: str) -> Tensor:
        weights, bias = self._parameters(x, self.weights((depth, kernel, kernel, x.shape[3])), 0)
        extra = 0 if padding == "SAME" else kernel - 2
        shape = [1, 2 * x.shape[1] + extra, 2 * x.shape[2] + extra, depth]
        return self.operator(
            "TRANSPOSE_CONV",
            [self.indices(shape), weights, x, bias],
            (shape, x.dtype, self.quant(x.dtype, 2)),
            options("TransposeConv", **_window_fields((2, 2), padding)),
        )

    def dense(self, x: Tensor, depth: int, activation: str = "NONE") -> Tensor:
        parameters = self._parameters(x, self.weights((depth, x.shape[-1])), 0, per_channel=False)
        result = (math.prod(x.shape[:-1]), depth), x.dtype, self.quant(x.dtype)
        settings = options("FullyConnected", **_fused(activation))
        return self.operator("FULLY_CONNECTED", [x, *parameters], result, settings)

    def pool(
        self, kind: str, x: Tensor, kernel: Pair, stride: Pair = (1, 1), padding: str = "VALID"
    ) -> Tensor:
        shape = [*_window_shape(x, kernel, stride, padding), x.shape[3]]
        fields = _window_fields(stride, padding)
        settings = options("Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **fields)
        return self.operator(f"{kind}_POOL_2D", [x], (shape, x.dtype, x.quant), settings)

    def binary(self, name: str, a: Tensor, b: Tensor, quant: Quant | None = None) -> Tensor:
        extremum = name in ("MINIMUM", "MAXIMUM")
        table = "MaximumMinimum" if extremum else name.title().replace("_", "")
        settings = options(table)
        if name in ("ADD", "SUB"):
            settings.potScaleInt16 = False
        if extremum or a.quant is None:
            quant = a.quant
        elif quant is None:
            quant = self.quant(a.dtype)
        shape = np.broadcast_shapes(a.shape, b.shape)
        return self.operator(name, [a, b], (shape, a.dtype, quant), settings)

    def unary(self, name: str, x: Tensor, quant: Quant | None = None) -> Tensor:
        return self.operator(name, [x], (x.shape, x.dtype, quant or self.quant(x.dtype)))

    def leaky_relu(self, x: Tensor, slope: float, quant: Quant | None = None) -> Tensor:
        result = x.shape, x.dtype, quant or self.quant(x.dtype, 2)
        return self.operator("LEAKY_RELU", [x], result, options("LeakyRelu", alpha=slope))

    def quantize(self, x: Tensor, dtype: DTypeLike, quant: Quant | None = None) -> Tensor:
        return self.operator("QUANTIZE", [x], (x.shape, dtype, quant or self.quant(dtype, 2)))

    def dequantize(self, x: Tensor) -> Tensor:
        return self.operator("DEQUANTIZE", [x], (x.shape, "float32", None))

    @staticmethod
    def _probability(dtype: np.dtype[np.generic]) -> Quant:
        return Quant(2**-15) if dtype == np.int16 else Quant(2**-8, -128 * (dtype == np.int8))

    def sigmoid(self, x: Tensor) -> Tensor:
        return self.unary("LOGISTIC", x, self._probability(x.dtype))

    def tanh(self, x: Tensor) -> Tensor:
        eight_bit = Quant(2**-7, 128 * (x.dtype == np.uint8))
        return self.unary("TANH", x, Quant(2**-15) if x.dtype == np.int16 else eight_bit)

    def softmax(self, x: Tensor, beta: float = 1.0) -> Tensor:
        result = x.shape, x.dtype, x.quant and self._probability(x.dtype)
        return self.operator("SOFTMAX", [x], result, options("Softmax", beta=beta))

    def mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        result = shape, x.dtype, self.quant(x.dtype, 1)
        settings = options("Reducer", keepDims=True)
        return self.operator("MEAN", [x, self.indices(axes)], result, settings)

    def arg_max(self, x: Tensor) -> Tensor:
        settings = options("ArgMax", outputType=schema.TensorType.INT32)
        inputs = [x, self.indices(len(x.shape) - 1)]
        return self.operator("ARG_MAX", inputs, (x.shape[:-1], "int32", None), settings)

    def batch_matmul(self, a: Tensor, b: Tensor) -> Tensor:
        result = (*a.shape[:-1], b.shape[-1]), a.dtype, self.quant(a.dtype)
        return self.operator("BATCH_MATMUL", [a, b], result, options("BatchMatMul"))

    def _move(
        self, name: str, inputs: Sequence[Tensor], shape: Sequence[int], settings: object
    ) -> Tensor:
        return self.operator(name, inputs, (shape, inputs[0].dtype, inputs[0].quant), settings)

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        settings = options("Reshape", newShape=list(shape))
        return self._move("RESHAPE", [x, self.indices(shape)], shape, settings)

    def transpose(self, x: Tensor, order: Shape) -> Tensor:
        shape = [x.shape[axis] for axis in order]
        return self._move("TRANSPOSE", [x, self.indices(order)], shape, options("Transpose"))

    def pad(self, x: Tensor, amounts: Sequence[Pair], mirror: bool = False) -> Tensor:
        shape = [size + sum(amount) for size, amount in zip(x.shape, amounts, strict=True)]
        name, table = ("MIRROR_PAD", "MirrorPad") if mirror else ("PAD", "Pad")
        return self._move(name, [x, self.indices(amounts)], shape, options(table))

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self._move("CONCATENATION", parts, shape, options("Concatenation", axis=axis))

    def strided_slice(self, x: Tensor, begin: Shape, end: Shape, step: Shape) -> Tensor:
        shape = [len(range(*bounds)) for bounds in zip(begin, end, step, strict=True)]
        inputs = [x, *map(self.indices, (begin, end, step))]
        return self._move("STRIDED_SLICE", inputs, shape, options("StridedSlice"))

    def resize(self, kind: str, x: Tensor, size: Pair, **fields: bool) -> Tensor:
        settings = options(f"Resize{kind.title().replace('_', '')}", **fields)
        return self._move(
            f"RESIZE_{kind}", [x, self.indices(size)], (1, *size, x.shape[3]), settings
        )
