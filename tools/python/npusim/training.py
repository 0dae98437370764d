"""Gradients and optimizers in fixed point, on the device.

Feature maps are NHWC. A gradient that is a sum comes as int32 at the product of its operands'
scales, so that `dequantize()` gives it without loss. Where a sum could overflow at that scale, the
scale is doubled until none can. Give the keywords of `npusim.kernels.Output` for another result.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Literal, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_numpy
from ._device import Device
from ._errors import Error
from ._tensor import Ints, Tensor, core_of
from .kernels import (
    Mlp,
    Operand,
    Output,
    _beside,
    _conv_options,
    _host_indices,
    _optional,
    _output,
    _pair,
    _pool_options,
    _wrap,
)

__all__ = [
    "Parameter", "adaptive_avg_pool2d_backward", "auto_layout", "conv2d_backward",
    "embedding_bag_backward", "interaction_backward", "lamb_step_", "linear_backward",
    "max_pool2d_backward", "mlp_backward", "packed_add_", "relu_backward",
]  # fmt: skip

Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]
Precision = Literal["int8", "int16", "mixed"]


def _gradients(x: Tensor, cores: Sequence[_core.Tensor | None]) -> Gradients:
    dx, dw, db = (None if core is None else _wrap(x, core) for core in cores)
    return dx, dw, db


def _mask(output_mask: Sequence[bool]) -> list[bool]:
    if len(output_mask) != 3:
        raise Error(f"output_mask has a flag for dx, dw and db, not {len(output_mask)} flags")
    return [bool(flag) for flag in output_mask]


def linear_backward(
    x: Tensor,
    grad: Tensor,
    weight: Operand,
    output_mask: Sequence[bool] = (True, True, True),
    *,
    dx: Output | None = None,
    dw: Output | None = None,
    db: Output | None = None,
) -> Gradients:
    """The gradients (dx, dw, db) of `linear`. Those that the mask leaves out are None.

    Args:
        dx: With `dw` and `db`, a dictionary with the keywords of `Output` for that result.
    """
    operands = core_of(x), core_of(grad), _beside(x, weight)
    outputs = [_output(each or {}) for each in (dx, dw, db)]
    return _gradients(x, _core.linear_backward(*operands, _mask(output_mask), outputs))


def conv2d_backward(
    x: Tensor,
    grad: Tensor,
    weight: Operand,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    output_mask: Sequence[bool] = (True, True, True),
    *,
    dx: Output | None = None,
    dw: Output | None = None,
    db: Output | None = None,
) -> Gradients:
    """The gradients (dx, dw, db) of `conv2d`, as in `linear_backward`."""
    operands = core_of(x), core_of(grad), _beside(x, weight)
    options = _conv_options(stride, padding, dilation, groups)
    outputs = [_output(each or {}) for each in (dx, dw, db)]
    return _gradients(x, _core.conv2d_backward(*operands, options, _mask(output_mask), outputs))


def mlp_backward(
    mlp: Mlp, x: Tensor, activations: Sequence[Tensor], grad: Tensor
) -> list[Gradients]:
    """The gradients (dx, dw, db) of each layer. `activations` is `mlp.activations(x)`.

    No gradient passes an activation that lies on a limit of its layer's clamp, such as a ReLU's 0.
    """
    kept = [core_of(each) for each in activations]
    layers = _core.mlp_backward(mlp._core, core_of(x), kept, core_of(grad))
    return [_gradients(x, layer) for layer in layers]


def relu_backward(grad: Tensor, output: Tensor, **result: Unpack[Output]) -> Tensor:
    """`grad` where `output` is above zero. By default it keeps its type and quantizer."""
    return _wrap(grad, _core.relu_backward(core_of(grad), core_of(output), _output(result)))


def max_pool2d_backward(
    grad: Tensor,
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """Of equal maxima, the first takes the gradient."""
    window = _pair("kernel_size", kernel_size), _pool_options(stride, padding, dilation, ceil_mode)
    result = _core.max_pool2d_backward(core_of(grad), core_of(x), *window, _output(output))
    return _wrap(grad, result)


def adaptive_avg_pool2d_backward(grad: Tensor, x: Tensor, **output: Unpack[Output]) -> Tensor:
    """Only the shape of `x` matters. The int32 result has up to 16 more fraction bits."""
    result = _core.adaptive_avg_pool2d_backward(core_of(grad), core_of(x), _output(output))
    return _wrap(grad, result)


def embedding_bag_backward(
    grad: Tensor,
    indices: ArrayLike,
    offsets: ArrayLike,
    num_weights: int,
    mode: Literal["sum", "mean", "max"] = "sum",
    per_sample_weights: Operand | None = None,
    scale_grad_by_freq: bool = False,
    *,
    weight: Operand | None = None,
    include_last_offset: bool = False,
    **output: Unpack[Output],
) -> Tensor:
    """The dense gradient of a table of `num_weights` rows.

    Args:
        scale_grad_by_freq: Divide a row's gradient by how often the indices name it.
        weight: The table, which mode "max" needs.
    """
    core = core_of(grad)
    bag = _core.BagOptions(mode, include_last_offset, _optional(grad, per_sample_weights), None)
    options = _core.BagGradientOptions(bag, scale_grad_by_freq, _optional(grad, weight))
    rows, starts = _host_indices(indices), _host_indices(offsets)
    result = _core.embedding_bag_backward(core, rows, starts, num_weights, options, _output(output))
    return _wrap(grad, result)


def interaction_backward(
    grad: Tensor, features: Sequence[Tensor], **output: Unpack[Output]
) -> list[Tensor]:
    """One gradient for each feature."""
    cores = [core_of(feature) for feature in features]
    results = _core.interaction_backward(core_of(grad), cores, _output(output))
    return [_wrap(grad, result) for result in results]


def packed_add_(top: Tensor, bottom: Tensor, grad: Tensor, alpha: float) -> None:
    """Adds alpha * grad to 32-bit weights that lie in two int16 tensors.

    `top` has their high halves and their scale, and is the weight of the forward pass. `bottom`
    has the bits of the low halves. So a weight is scale * (top + (bottom & 0xFFFF) / 65536).
    """
    _core.packed_add_(core_of(top), core_of(bottom), core_of(grad), alpha)


def lamb_step_(
    param: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    lr: float,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-6,
    weight_decay: float = 0,
    *,
    bottom: Tensor | None = None,
) -> None:
    """Updates the parameter and both int32 moments in one stream.

    Args:
        exp_avg: With no quantizer it has 24 fraction bits, and `exp_avg_sq` has 30.
        step: Counts from 1.
        bottom: Makes `param` the top of split weights, as in `packed_add_`.
    """
    low = None if bottom is None else core_of(bottom)
    options = _core.LambOptions(*betas, eps, weight_decay, low)
    _core.lamb_step_(
        core_of(param), core_of(grad), core_of(exp_avg), core_of(exp_avg_sq), step, lr, options
    )


class Parameter:
    """Weights under a precision policy, with the state of their optimizer.

    Args:
        reach: The weights saturate at -reach and reach.
        precision: "int8" and "int16" keep one copy. "mixed" computes with int8, and updates an
            int32 master copy.
        largest_gradient: LAMB's moments saturate at those of this gradient.
    """

    def __init__(
        self,
        device: Device,
        reals: ArrayLike,
        reach: float,
        precision: Precision = "mixed",
        largest_gradient: float = 1,
    ) -> None:
        values = as_numpy(reals).astype("float32")
        self._core = _core.Parameter.make(
            device._context, values, reach, precision, largest_gradient
        )
        self._device = device

    @property
    def value(self) -> Tensor:
        """The weights for the forward and backward kernels."""
        return Tensor(self._core.value(), self._device)

    @property
    def master(self) -> Tensor:
        """The weights that the optimizer updates: `value`, unless the policy is "mixed"."""
        return Tensor(self._core.master(), self._device)

    def add_(self, grad: Tensor, alpha: float) -> None:
        """Adds alpha * grad. Plain gradient descent has alpha = -lr."""
        self._core.add_(core_of(grad), alpha)

    def lamb_step_(
        self,
        grad: Tensor,
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0,
    ) -> None:
        """Takes the next step of LAMB."""
        options = _core.LambOptions(*betas, eps, weight_decay, None)
        self._core.lamb_step_(core_of(grad), lr, options)


@contextlib.contextmanager
def auto_layout(device: Device, enabled: bool = True) -> Iterator[None]:
    """In a `with` block, new NHWC results of layers and pools are stored as NHCWB16.

    So are elementwise results of such tensors. No value changes.
    """
    before = _core.set_auto_layout(device._context, enabled)
    try:
        yield
    finally:
        _core.set_auto_layout(device._context, before)
