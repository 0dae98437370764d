"""Quantized kernels that run on the device.

Operands are tensors of any strides; plain integers have scale 1. Results saturate. docs/kernels.md
gives the arithmetic, and says which kernels take int32. Nearly every kernel takes the keywords of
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
    "Mlp", "Output", "Weights", "adaptive_avg_pool2d", "add", "attention", "avg_pool2d", "cast",
    "compare", "concat", "conv1d", "conv2d", "conv2d_nchwc", "conv_transpose2d", "depthwise_conv2d",
    "embedding_bag", "gather", "gelu", "hard_swish", "identity", "interaction", "layer_norm",
    "leaky_relu", "linear", "linear_relu", "matmul", "max_pool2d", "maximum", "mean", "minimum",
    "mul", "pad", "reshape", "resize", "rms_norm", "sigmoid", "softmax", "strided_slice", "sub",
    "sum", "tanh",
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
        out: A view to write. It must not overlap an input, unless the kernel is elementwise and it
            is that very input. The default is a new tensor.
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
        for operand in values, bias:
            _require_constant(operand, "Weights; give the kernel the tensor itself")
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

    def activations(self, x: Tensor) -> list[Tensor]:
        """The result of each layer, for `npusim.training.mlp_backward`."""
        return [_wrap(x, each) for each in _core.mlp_activations(self._core, core_of(x))]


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


def _optional(x: Tensor, operand: Operand | None) -> _core.Tensor | None:
    return None if operand is None else _beside(x, operand)


def _indices(x: Tensor, indices: Operand) -> _core.Tensor:
    return _beside(x, indices if isinstance(indices, Tensor) else narrowed(indices, "int32"))


def _require_constant(operand: Operand | None, use: str) -> None:
    if isinstance(operand, Tensor) and _core.varies_in_graph(operand._core):
        name = operand.descriptor.name
        raise Error(
            f"'{name}' depends on the graph's inputs, and would keep its present values as {use}"
        )


def _host_indices(indices: Operand) -> list[int]:
    _require_constant(indices, "offsets or indices that decide which commands there are")
    listed: list[int] = narrowed(indices, "int64").tolist()
    return listed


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


def _pool_options(
    stride: Ints | None, padding: Ints, dilation: Ints, ceil_mode: bool, counts_pad: bool = False
) -> _core.PoolOptions:
    step = None if stride is None else _pair("stride", stride)
    spacing = _pair("dilation", dilation)
    return _core.PoolOptions(step, _padding(padding), spacing, ceil_mode, counts_pad)


def identity(x: Tensor, *, rounding: Rounding = "double", **output: Unpack[Output]) -> Tensor:
    """Copies `x` through the output stage."""
    return _wrap(x, _core.identity(core_of(x), _output(output), rounding))


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """The codes in another type, as C converts them: narrowing wraps. The quantizer stays."""
    return _wrap(x, _core.cast(core_of(x), dtype_name(dtype)))


def tanh(x: Tensor, **output: Unpack[Output]) -> Tensor:
    """The default scale is TFLite's: 1/128, or 2**-15 for int16."""
    return _wrap(x, _core.tanh(core_of(x), _output(output)))


def sigmoid(x: Tensor, **output: Unpack[Output]) -> Tensor:
    """The default scale is TFLite's: 1/256, or 2**-15 for int16."""
    return _wrap(x, _core.sigmoid(core_of(x), _output(output)))


def hard_swish(x: Tensor, **output: Unpack[Output]) -> Tensor:
    """x * relu6(x + 3) / 6, for 8-bit tensors."""
    return _wrap(x, _core.hard_swish(core_of(x), _output(output)))


def gelu(
    x: Tensor, approximate: Literal["none", "tanh"] = "none", **output: Unpack[Output]
) -> Tensor:
    """A table, so the result has the type of `x`. For int16 it interpolates between 513 points."""
    return _wrap(x, _core.gelu(core_of(x), approximate, _output(output)))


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


def gather(x: Tensor, indices: Operand, dim: int = 0, **output: Unpack[Output]) -> Tensor:
    """The slices that `indices` name along `dim`, as in `numpy.take`. Indices count from 0."""
    return _wrap(x, _core.gather(core_of(x), _indices(x, indices), dim, _output(output)))


def resize(
    x: Tensor,
    size: Ints,
    mode: Literal["nearest", "nearest-exact", "bilinear"] = "nearest",
    align_corners: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is NHWC or HWC. The modes are those of PyTorch's `interpolate`."""
    result = _core.resize(core_of(x), _pair("size", size), mode, align_corners, _output(output))
    return _wrap(x, result)


def conv1d(
    x: Tensor,
    weights: Operand,
    bias: Operand | None = None,
    stride: int = 1,
    padding: Ints = 0,
    dilation: int = 1,
    groups: int = 1,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is [batch, length, channels], and the weights are [outputs, taps, inputs of a group].

    The batch may be absent. The padding is one number or (before, after).
    """
    operands = core_of(x), _beside(x, weights), _bias(x, bias)
    options = _core.Conv1dOptions(stride, *_pair("padding", padding), dilation, groups)
    return _wrap(x, _core.conv1d(*operands, options, _output(output)))


def conv_transpose2d(
    x: Tensor,
    weights: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    **output: Unpack[Output],
) -> Tensor:
    """`x` is NHWC, and the weights are [outputs, height, width, inputs of a group], as in TFLite.

    The options are PyTorch's: the padding is cut off the result.
    """
    operands = core_of(x), _beside(x, weights), _bias(x, bias)
    options = _conv_options(stride, padding, dilation, groups)
    extra = _pair("output_padding", output_padding)
    return _wrap(x, _core.conv_transpose2d(*operands, options, extra, _output(output)))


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
    """`x` is NCHW in the "nchwc" format, and so is the result.

    The weights are OIHW, or packed as [O / o, I / i, H, W, i, o].
    """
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
    options = _pool_options(stride, padding, dilation, ceil_mode)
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
    options = _pool_options(stride, padding, 1, ceil_mode, count_include_pad)
    kernel = _pair("kernel_size", kernel_size)
    return _wrap(x, _core.avg_pool2d(core_of(x), kernel, options, _output(output)))


def adaptive_avg_pool2d(x: Tensor, output_size: Ints, **output: Unpack[Output]) -> Tensor:
    """`x` is NHWC or HWC. The windows are PyTorch's."""
    size = _pair("output_size", output_size)
    return _wrap(x, _core.adaptive_avg_pool2d(core_of(x), size, _output(output)))


def mean(x: Tensor, dims: Ints, keepdim: bool = False, **output: Unpack[Output]) -> Tensor:
    """The average over some dimensions."""
    return _wrap(x, _core.mean(core_of(x), int_list(dims), keepdim, _output(output)))


def sum(x: Tensor, dims: Ints = (), keepdim: bool = False, **output: Unpack[Output]) -> Tensor:
    """The sum over some dimensions, or over all. The default is int32 with the scale of `x`."""
    return _wrap(x, _core.sum(core_of(x), int_list(dims), keepdim, _output(output)))


def softmax(x: Tensor, dim: int = -1, **output: Unpack[Output]) -> Tensor:
    """The default scale is 1/256 from the lowest code up, 2**-15 for int16 or 2**-30 for int32."""
    return _wrap(x, _core.softmax(core_of(x), dim, _output(output)))


def _norm_options(
    x: Tensor, shape: Ints | None, weight: Operand | None, bias: Operand | None, eps: float
) -> _core.NormOptions:
    sizes = x.shape[-1:] if shape is None else tuple(int_list(shape))
    if sizes != x.shape[x.ndim - len(sizes) :]:
        raise Error(f"normalized_shape {sizes} is not the end of the shape {x.shape}")
    return _core.NormOptions(len(sizes), _optional(x, weight), _optional(x, bias), eps)


def layer_norm(
    x: Tensor,
    normalized_shape: Ints | None = None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    **output: Unpack[Output],
) -> Tensor:
    """Normalizes the last dimensions, by default one. Weight and bias have scales of their own."""
    core, options = core_of(x), _norm_options(x, normalized_shape, weight, bias, eps)
    return _wrap(x, _core.layer_norm(core, options, _output(output)))


def rms_norm(
    x: Tensor,
    normalized_shape: Ints | None = None,
    weight: Operand | None = None,
    eps: float = 1e-5,
    **output: Unpack[Output],
) -> Tensor:
    """Divides the last dimensions, by default one, by their root mean square."""
    core, options = core_of(x), _norm_options(x, normalized_shape, weight, None, eps)
    return _wrap(x, _core.rms_norm(core, options, _output(output)))


def attention(
    query: Tensor,
    key: Operand,
    value: Operand,
    mask: Operand | None = None,
    is_causal: bool = False,
    score_scale: float | None = None,
    **output: Unpack[Output],
) -> Tensor:
    """softmax(score_scale * query @ key.mT) @ value. The default output is like `value`.

    Args:
        mask: Broadcasts to the scores. A key takes part where it is not zero, and a query without
            any key gives zero.
        is_causal: Query i sees the keys up to i.
        score_scale: The default is one over the root of the query's width.
    """
    operands = core_of(query), _beside(query, key), _beside(query, value)
    if mask is not None and not isinstance(mask, Tensor):
        if as_numpy(mask).dtype.kind == "f":
            raise Error("the mask must be booleans or integers; an added float mask is not taken")
        mask = (as_numpy(mask) != 0).astype("uint8")
    options = _core.AttentionOptions(_optional(query, mask), is_causal, score_scale)
    return _wrap(query, _core.attention(*operands, options, _output(output)))


def _second(a: Tensor, b: Operand) -> _core.Tensor:
    return _beside(a, b if hasattr(b, "dtype") else narrowed(b, a.dtype))


def _binary(
    kernel: Callable[[_core.Tensor, _core.Tensor, _core.Output], _core.Tensor],
    a: Tensor,
    b: Operand,
    output: Output,
) -> Tensor:
    return _wrap(a, kernel(core_of(a), _second(a, b), _output(output)))


def compare(a: Tensor, b: Operand, comparison: Literal["==", "!=", "<", "<=", ">", ">="]) -> Tensor:
    """Plain uint8: 1 where the comparison of the real values holds, else 0."""
    return _wrap(a, _core.compare_tensors(core_of(a), _second(a, b), comparison))


def matmul(a: Tensor, b: Operand, **output: Unpack[Output]) -> Tensor:
    """[..., rows, k] times [..., k, columns]. The leading dimensions broadcast."""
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
    indices: Operand,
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
    on_device = core_of(indices) if isinstance(indices, Tensor) else None
    factors = _optional(weights, per_sample_weights)
    options = _core.BagOptions(mode, include_last_offset, factors, on_device)
    rows = _host_indices(indices) if on_device is None else []
    starts = _host_indices(offsets)
    return _wrap(weights, _core.embedding_bag(core, rows, starts, options, _output(output)))


def interaction(features: Sequence[Tensor], **output: Unpack[Output]) -> Tensor:
    """DLRM's interaction of [batch, width] features with one quantizer, the dense one first.

    Each row of the result is the dense vector, then the dot products (i, j) for j < i.
    """
    result = _core.interaction([core_of(x) for x in features], _output(output))
    return _wrap(features[0], result)
