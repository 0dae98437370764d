"""What the parts of `Tensor` share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from . import _core

if TYPE_CHECKING:
    from ._device import Device

MemoryFormat = Literal["contiguous", "channels_last", "preserve"]
Ints = int | Sequence[int]


def int_list(*values: Ints) -> list[int]:
    """Lets f(2, 3) and f((2, 3)) mean the same."""
    return [size for value in values for size in np.ravel(value).tolist()]


def format_name(memory_format: object) -> str:
    """Also takes PyTorch's constants, such as torch.preserve_format."""
    return str(memory_format).removeprefix("torch.").removesuffix("_format")


class TensorHandle:
    def __init__(self, core: _core.Tensor, device: Device) -> None:
        self._core = core
        self._device = device

    def _wrap(self, core: _core.Tensor) -> Self:
        return type(self)(core, self._device)

    @property
    def device(self) -> Device:
        """The device that holds it."""
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        """int8, uint8, int16, int32 or bool."""
        return np.dtype(self._core.dtype())

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return tuple(self._core.shape())

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)
