"""How integer codes stand for real numbers."""

import dataclasses
from typing import Any, Self

from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arrays import Array, as_numpy, dtype_name, is_torch, narrowed
from ._errors import Error


@dataclasses.dataclass(frozen=True, init=False)
class Quantizer:
    """real = scale * (code - zero_point), for a whole tensor or for each channel on an axis.

    Scales are rounded to float32, and must be positive and finite.
    """

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None
    """The channel dimension, or None for a per-tensor quantizer."""

    def __init__(self, scale: float, zero_point: int = 0) -> None:
        self._assign(_core.Quantizer.per_tensor(scale, zero_point))

    @classmethod
    def per_channel(cls, scales: ArrayLike, zero_points: ArrayLike = 0, axis: int = 0) -> Self:
        """One scale for each index of `axis`. A single zero point serves them all."""
        listed = as_numpy(scales).ravel().tolist()
        points = narrowed(zero_points, "int32")
        spread = points.tolist() if points.ndim else [int(points)] * len(listed)
        return cls._from_core(_core.Quantizer.per_channel(listed, spread, axis))

    @property
    def scale(self) -> float:
        """The scale of a per-tensor quantizer."""
        self._require_per_tensor()
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        """The zero point of a per-tensor quantizer."""
        self._require_per_tensor()
        return self.zero_points[0]

    def quantize(self, reals: ArrayLike, dtype: DTypeLike = "int8") -> Array:
        """On the host, in float32: x * (1 / scale), ties to even, + zero point, saturated."""
        return _core.quantize(as_numpy(reals).astype("float32"), self._to_core(), dtype_name(dtype))

    def dequantize(self, codes: ArrayLike) -> Array:
        """On the host, in float32: (code - zero point) * scale."""
        return _core.dequantize(codes, self._to_core())

    def _require_per_tensor(self) -> None:
        if self.axis is not None:
            raise Error("the quantizer is per channel; use .scales and .zero_points")

    def _assign(self, core: _core.Quantizer) -> None:
        object.__setattr__(self, "scales", tuple(core.scales()))
        object.__setattr__(self, "zero_points", tuple(core.zero_points()))
        object.__setattr__(self, "axis", core.axis() if core.is_per_channel() else None)

    @classmethod
    def _from_core(cls, core: _core.Quantizer) -> Self:
        quantizer = cls.__new__(cls)
        quantizer._assign(core)
        return quantizer

    def _to_core(self) -> _core.Quantizer:
        if self.axis is None:
            return _core.Quantizer.per_tensor(self.scale, self.zero_point)
        return _core.Quantizer.per_channel(self.scales, self.zero_points, self.axis)


def carried_by(data: Any) -> Quantizer | None:
    """The quantizer of a device tensor or of a quantized PyTorch tensor."""
    if not is_torch(data):
        quantizer = getattr(data, "quantizer", None)
        return quantizer if isinstance(quantizer, Quantizer) else None
    if not data.is_quantized:
        return None
    if "per_tensor" in str(data.qscheme()):
        return Quantizer(data.q_scale(), data.q_zero_point())
    scales, zero_points = data.q_per_channel_scales(), data.q_per_channel_zero_points()
    return Quantizer.per_channel(scales, zero_points, data.q_per_channel_axis())


def chosen(
    quantizer: Quantizer | None, scale: float | None, zero_point: int | None
) -> _core.Quantizer | None:
    """What a call's `quantizer`, or else its `scale` and `zero_point`, ask for."""
    if scale is None and zero_point is None:
        if quantizer is not None and not isinstance(quantizer, Quantizer):
            raise TypeError(f"expected an npusim.Quantizer, not {type(quantizer).__name__}")
        return None if quantizer is None else quantizer._to_core()
    if quantizer is not None:
        raise TypeError("give either a quantizer or a scale and a zero point")
    if scale is None:
        raise TypeError("a zero point needs a scale")
    return _core.Quantizer.per_tensor(scale, zero_point or 0)
