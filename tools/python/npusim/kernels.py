"""Quantized kernels that run on the device.

Operands are int8, uint8 or int16 tensors of any strides; plain integers have scale 1. Where TFLite
has the operator, the arithmetic is that of its reference kernel. Every kernel takes the keywords of
`Output`. Weights, biases and second operands may be host data, which is uploaded.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, TypedDict, Unpack

from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arrays import as_numpy, dtype_name, narrowed
from ._errors import Error
from ._quantizer import Quantizer, carried_by, chosen
from ._tensor import Ints, Tensor, core_of, int_list

__all__ = [
    "Mlp", "Output", "Weights", "adaptive_avg_pool2d", "add", "avg_pool2d", "concat", "conv2d",
    "conv2d_nchwc", "depthwise_conv2d", "embedding_bag", "hard_swish", "identity", "interaction",
    "leaky_relu", "linear", "linear_relu", "matmul", "max_pool2d", "maximum", "mean", "minimum",
    "mul", "pad", "reshape", "sigmoid", "strided_slice", "sub", "tanh",
]  # fmt: skip

Operand = Tensor | ArrayLike
Clamp = tuple[float | None, float | None] | Literal["relu", "relu6"]
Rounding = Literal["double", "truncate", "natural"]

_NAMED_CLAMPS: dict[str, tuple[float, float | None]] = {"relu": (0, None), "relu6": (0, 6)}


class Output(TypedDict, total=False):
    """What a kernel makes of its result: requantize, clamp, then look up.

    Attributes:
        quantizer: The result's. The default is that of `out`, else of the first input.
        scale: With `zero_point`, a short form of `quantizer`.
        dtype: The result's, with the same defaults.
        clamp: Limits on the real value: (low, high) with None for no limit, "relu" or "relu6".
        table: In the result's type. 8-bit: 256 entries from the lowest code up. 16-bit: 513 points
            to interpolate between.
        out: A view to write, which must not overlap an input. The default is a new tensor.
    """

    quantizer: Quantizer | None
    scale: float | None
    zero_point: int | None
    dtype: DTypeLike | None
    clamp: Clamp | None
    table: ArrayLike | None
    out: Tensor | None


class Weights:
    """Weights and bias on the host. Keep one to encode its weights once for many calls.

    Args:
        values: int8 or uint8, with the output channel first.
        quantizer: The default is the one that `values` carries, else scale 1.
        bias: One integer per output channel, in units of input scale * weight scale.
    """

    def __init__(
        self, values: Operand, quantizer: Quantizer | None = None, bias: Operand | None = None
    ) -> None:
        quantizer = quantizer or carried_by(values) or Quantizer(1)
        self._core = _core.Weights(values, quantizer._to_core(), bias)


class Mlp:
    """Linear layers that run as one stream and encode their weights once.

    Args:
        layers: For each, its `Weights` and a dictionary with the keywords of `Output`.
    """

    def __init__(self, layers: Sequence[tuple[Weights, Output]]) -> None:
        weights = [weights._core for weights, _ in layers]
        self._core = _core.Mlp(weights, [_output(output) for _, output in layers])

    def __call__(self, x: Tensor) -> Tensor:
        return _wrap(x, self._core.run(core_of(x)))


def _limits(clamp: Clamp | None) -> tuple[float, float]:
    if isinstance(clamp, str) and clamp not in _NAMED_CLAMPS:
        raise Error(f"clamp must be (low, high), 'relu' or 'relu6', not {clamp!r}")
    low, high = _NAMED_CLAMPS[clamp] if isinstance(clamp, str) else clamp or (None, None)
    return -math.inf if low is None else low, math.inf if high is None else high


def _output(output: Output) -> _core.Output:
    if unknown := output.keys() - Output.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    dtype, out = output.get("dtype"), output.get("out")
    return _core.Output(
        chosen(output.get("quantizer"), output.get("scale"), output.get("zero_point")),
        None if dtype is None else dtype_name(dtype),
        _limits(output.get("clamp")),
        output.get("table"),
        None if out is None else core_of(out),
    )


def _wrap(x: Tensor, result: _core.Tensor) -> Tensor:
    return Tensor(result, x.device)


def _beside(x: Tensor, operand: Operand) -> _core.Tensor:
    return core_of(operand if isinstance(operand, Tensor) else x.device.tensor(operand))


def _bias(x: Tensor, bias: Operand | None) -> _core.Tensor | None:
    if bias is None:
        return None
    if not isinstance(bias, Tensor) and as_numpy(bias).dtype.kind == "f":
        raise Error("the bias must be integers, in units of input scale * weight scale")
    return _beside(x, bias if isinstance(bias, Tensor) else narrowed(bias, "int32"))


def _prepared(weights: Weights, bias: Operand | None) -> _core.Weights:
    if bias is not None:
        raise TypeError("a Weights object holds its own bias")
    return weights._core


def _pair(name: str, value: Ints) -> tuple[int, int]:
    sizes = int_list(value)
    if len(sizes) not in (1, 2):
        raise Error(f"{name} must be one number or (height, width), not {value}")
    return sizes[0], sizes[-1]


def _padding(value: Ints) -> tuple[int, ...]:
    sizes = int_list(value)
    if len(sizes) not in (1, 2, 4):
        raise Error("padding must be 1 number, (height, width) or (top, left, bottom, right)")
    return tuple(sizes * (4 // len(sizes)))


def _conv_options(stride: Ints, padding: Ints, dilation: Ints, groups: int) -> _core.ConvOptions:
    return _core.ConvOptions(
        _pair("stride", stride), _padding(padding), _pair("dilation", dilation), groups
    )


def identity(x: Tensor, *, rounding: Rounding = "double", **output: Unpack[Output]) -> Tensor:
    """Copies `x` through the output stage."""
    return _wrap(x, _core.identity(core_of(x), _output(output), rounding))


def tanh(x: Tensor, **output: Unpack[Output]) -> Tensor:
    """The default scale is TFLite's: 1/128, or 2**-15 for int16."""
    return _wrap(x, _core.tanh(core_of(x), _output(output)))


def sigmoid(x: Tensor, **output: Unpack[Output]) -> Tensor:
    """The default scale is TFLite's: 1/256, or 2**-15 for int16."""
    return _wrap(x, _core.sigmoid(core_of(x), _output(output)))


def hard_swish(x: Tensor, **output: Unpack[Output]) -> Tensor:
    """x * relu6(x + 3) / 6, for 8-bit tensors."""
    return _wrap(x, _core.hard_swish(core_of(x), _output(output)))


def leaky_relu(x: Tensor, alpha: float = 0.01, **output: Unpack[Output]) -> Tensor:
    """Multiplies negative values by `alpha`."""
    return _wrap(x, _core.leaky_relu(core_of(x), alpha, _output(output)))


def reshape(x: Tensor, shape: Ints, **output: Unpack[Output]) -> Tensor:
    """Unlike `Tensor.reshape`, always writes a new tensor."""
    return _wrap(x, _core.reshape(core_of(x), int_list(shape), _output(output)))


def strided_slice(x: Tensor, slices: slice | Sequence[slice], **output: Unpack[Output]) -> Tensor:
    """Copies x[slices], such as numpy.s_[1:, ::-2], into a new tensor."""
    slices = slices if isinstance(slices, Sequence) else [slices]
    if not all(isinstance(each, slice) for each in slices):
        raise TypeError(f"strided_slice takes one slice for each leading dimension, not {slices}")
    ranges = [(each.start, each.stop, 1 if each.step is None else each.step) for each in slices]
    return _wrap(x, _core.strided_slice(core_of(x), ranges, _output(output)))


def concat(inputs: Sequence[Tensor], dim: int = 0, **output: Unpack[Output]) -> Tensor:
    """Joins tensors, and requantizes those whose quantizer is not the result's."""
    result = _core.concat([core_of(x) for x in inputs], dim, _output(output))
    return _wrap(inputs[0], result)


def pad(x: Tensor, before: Ints, after: Ints, value: float = 0, **output: Unpack[Output]) -> Tensor:
    """Pads with a real value. `before` and `after` hold one count per dimension."""
    return _wrap(
        x, _core.pad(core_of(x), int_list(before), int_list(after), value, _output(output))
    )


def conv2d(
    x: Tensor,
    weights: Operand | Weights,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is NHWC, and the weights are [outputs, height, width, inputs of a group].

    The padding is one number, (height, width) or (top, left, bottom, right).
    """
    core, settings = core_of(x), (_conv_options(stride, padding, dilation, groups), _output(output))
    if isinstance(weights, Weights):
        return _wrap(x, _core.conv2d_prepared(core, _prepared(weights, bias), *settings))
    return _wrap(x, _core.conv2d(core, _beside(x, weights), _bias(x, bias), *settings))


def conv2d_nchwc(
    x: Tensor,
    weights: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is NCHW in the "nchwc" format, and so is the result. The weights are OIHW."""
    settings = _conv_options(stride, padding, dilation, groups), _output(output)
    return _wrap(x, _core.conv2d_nchwc(core_of(x), _beside(x, weights), _bias(x, bias), *settings))


def depthwise_conv2d(
    x: Tensor,
    weights: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is NHWC, and the weights are [1, height, width, channels * depth multiplier]."""
    operands = core_of(x), _beside(x, weights), _bias(x, bias)
    settings = _conv_options(stride, padding, dilation, 1), _output(output)
    return _wrap(x, _core.depthwise_conv2d(*operands, *settings))


def linear(
    x: Tensor, weights: Operand | Weights, bias: Operand | None = None, **output: Unpack[Output]
) -> Tensor:
    """`x` is [..., inputs], and the weights are [outputs, inputs]."""
    core = core_of(x)
    if isinstance(weights, Weights):
        return _wrap(x, _core.linear_prepared(core, _prepared(weights, bias), _output(output)))
    return _wrap(x, _core.linear(core, _beside(x, weights), _bias(x, bias), _output(output)))


def linear_relu(
    x: Tensor, weights: Operand | Weights, bias: Operand | None = None, **output: Unpack[Output]
) -> Tensor:
    """`linear`, clamped at real zero."""
    low, high = _limits(output.get("clamp"))
    output["clamp"] = max(low, 0), high
    return linear(x, weights, bias, **output)


def max_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is NHWC or HWC. The default stride is the kernel's size."""
    step = None if stride is None else _pair("stride", stride)
    options = _core.PoolOptions(
        step, _padding(padding), _pair("dilation", dilation), ceil_mode, False
    )
    kernel = _pair("kernel_size", kernel_size)
    return _wrap(x, _core.max_pool2d(core_of(x), kernel, options, _output(output)))


def avg_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is NHWC or HWC. As in TFLite, and unlike PyTorch, padding is not counted by default."""
    step = None if stride is None else _pair("stride", stride)
    options = _core.PoolOptions(step, _padding(padding), (1, 1), ceil_mode, count_include_pad)
    kernel = _pair("kernel_size", kernel_size)
    return _wrap(x, _core.avg_pool2d(core_of(x), kernel, options, _output(output)))


def adaptive_avg_pool2d(x: Tensor, output_size: Ints, **output: Unpack[Output]) -> Tensor:
    """`x` is NHWC or HWC. The windows are PyTorch's."""
    size = _pair("output_size", output_size)
    return _wrap(x, _core.adaptive_avg_pool2d(core_of(x), size, _output(output)))


def mean(x: Tensor, dims: Ints, keepdim: bool = False, **output: Unpack[Output]) -> Tensor:
    """The average over some dimensions."""
    return _wrap(x, _core.mean(core_of(x), int_list(dims), keepdim, _output(output)))


def _binary(
    kernel: Callable[[_core.Tensor, _core.Tensor, _core.Output], _core.Tensor],
    a: Tensor,
    b: Operand,
    output: Output,
) -> Tensor:
    core = core_of(a)
    typed = b if hasattr(b, "dtype") else narrowed(b, a.dtype)
    return _wrap(a, kernel(core, _beside(a, typed), _output(output)))


def matmul(a: Tensor, b: Operand, **output: Unpack[Output]) -> Tensor:
    """[..., rows, k] times [..., k, columns], both 8-bit. The leading dimensions broadcast."""
    return _binary(_core.matmul, a, b, output)


def add(a: Tensor, b: Operand, **output: Unpack[Output]) -> Tensor:
    """a + b, broadcast as in NumPy. The result saturates."""
    return _binary(_core.add, a, b, output)


def sub(a: Tensor, b: Operand, **output: Unpack[Output]) -> Tensor:
    """a - b, broadcast as in NumPy. The result saturates."""
    return _binary(_core.sub, a, b, output)


def mul(a: Tensor, b: Operand, **output: Unpack[Output]) -> Tensor:
    """a * b, broadcast as in NumPy. The result saturates."""
    return _binary(_core.mul, a, b, output)


def minimum(a: Tensor, b: Operand, **output: Unpack[Output]) -> Tensor:
    """The smaller of each pair, broadcast as in NumPy."""
    return _binary(_core.minimum, a, b, output)


def maximum(a: Tensor, b: Operand, **output: Unpack[Output]) -> Tensor:
    """The larger of each pair, broadcast as in NumPy."""
    return _binary(_core.maximum, a, b, output)


def embedding_bag(
    weights: Tensor,
    indices: ArrayLike,
    offsets: ArrayLike,
    mode: Literal["sum", "mean", "max"] = "sum",
    per_sample_weights: Operand | None = None,
    include_last_offset: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """Reduces rows of `weights`: bag b takes the indices from offsets[b] up to the next offset.

    An empty bag is real zero.
    """
    core = core_of(weights)
    factors = None if per_sample_weights is None else _beside(weights, per_sample_weights)
    options = _core.BagOptions(mode, include_last_offset, factors)
    rows, starts = narrowed(indices, "int64").tolist(), narrowed(offsets, "int64").tolist()
    return _wrap(weights, _core.embedding_bag(core, rows, starts, options, _output(output)))


def interaction(features: Sequence[Tensor], **output: Unpack[Output]) -> Tensor:
    """DLRM's interaction of [batch, width] features with one quantizer, the dense one first.

    Each row of the result is the dense vector, then the dot products (i, j) for j < i.
    """
    result = _core.interaction([core_of(x) for x in features], _output(output))
    return _wrap(features[0], result)
