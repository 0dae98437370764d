"""Tensors in device memory, with PyTorch's names and aliasing rules."""

from __future__ import annotations

import dataclasses
import importlib
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core, _indexing
from ._arrays import Array, as_numpy, narrowed
from ._errors import Error
from ._quantizer import Quantizer, carried_by, chosen

if TYPE_CHECKING:
    from ._device import Device

MemoryFormat = Literal["contiguous", "channels_last", "preserve"]
StorageFormat = Literal["linear", "nhcwb16", "nchwc", "fractal_z", "fractal_nz"]
Ints = int | Sequence[int]


@dataclasses.dataclass(frozen=True)
class Descriptor:
    """What a storage holds, as the device knows it. No view changes it."""

    name: str
    address: int
    nbytes: int
    dtype: np.dtype[Any]
    format: StorageFormat
    shape: tuple[int, ...]
    physical_shape: tuple[int, ...]
    """The dimensions in memory, outermost first, with any padding."""
    physical_strides: tuple[int, ...]
    """Of the physical dimensions, in elements."""


def int_list(*values: Ints) -> list[int]:
    """Lets f(2, 3) and f((2, 3)) mean the same."""
    return [size for value in values for size in np.ravel(value).tolist()]


def _format_name(memory_format: object) -> str:
    """Also takes PyTorch's constants, such as torch.preserve_format."""
    return str(memory_format).removeprefix("torch.").removesuffix("_format")


class Tensor:
    """A view of a storage on a device. `Device.tensor` and `Device.empty` make them.

    Views alias their tensor and emit no command. Every copy runs on the device.
    """

    def __init__(self, core: _core.Tensor, device: Device) -> None:
        self._core = core
        self._device = device

    def _wrap(self, core: _core.Tensor) -> Tensor:
        return Tensor(core, self._device)

    @property
    def device(self) -> Device:
        """The device that holds it."""
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        """int8, uint8, int16 or int32."""
        return np.dtype(self._core.dtype())

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return tuple(self._core.shape())

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, as in PyTorch."""
        return tuple(self._core.strides())

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def quantizer(self) -> Quantizer | None:
        """None for plain integers."""
        core = self._core.quantizer()
        return None if core is None else Quantizer._from_core(core)

    @property
    def descriptor(self) -> Descriptor:
        """The storage's name, place, format, and physical sizes and strides."""
        return Descriptor(**self._core.descriptor())

    def dim(self) -> int:
        """The number of dimensions."""
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of one dimension."""
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> Any:
        """The strides, or the stride of one dimension."""
        return self.strides if dim is None else self.strides[dim]

    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def storage_offset(self) -> int:
        """Elements from the start of the storage to the first of this view."""
        return self._core.storage_offset()

    def storage_id(self) -> int:
        """Never the same for two storages of one device."""
        return self._core.storage_id()

    def is_contiguous(self, memory_format: MemoryFormat = "contiguous") -> bool:
        """Whether the elements are dense and in that order."""
        return self._core.is_contiguous(_format_name(memory_format))

    def matches_descriptor(self) -> bool:
        """Whether this is the whole storage, laid out as its descriptor says."""
        return self._core.matches_descriptor()

    def aliases(self, other: Tensor) -> bool:
        """Whether the two have one storage."""
        return self._core.aliases(core_of(other))

    def overlaps(self, other: Tensor) -> bool:
        """Whether the two have an element in common."""
        return self._core.overlaps(core_of(other))

    def view(self, *shape: Ints) -> Tensor:
        """A view with another shape and the same element order. One size may be -1."""
        return self._wrap(self._core.view(int_list(*shape)))

    def as_strided(self, size: Ints, stride: Ints, storage_offset: int | None = None) -> Tensor:
        """Any view of the storage. The offset counts from the storage's start."""
        return self._wrap(self._core.as_strided(int_list(size), int_list(stride), storage_offset))

    def transpose(self, dim0: int, dim1: int) -> Tensor:
        """A view with two dimensions swapped."""
        return self._wrap(self._core.transpose(dim0, dim1))

    def t(self) -> Tensor:
        """The transposed view of a matrix."""
        return self._wrap(self._core.t())

    @property
    def T(self) -> Tensor:  # noqa: N802
        """A view with the dimensions in reverse order."""
        return self.permute(range(self.ndim)[::-1])

    def permute(self, *dims: Ints) -> Tensor:
        """A view with the dimensions in the given order."""
        return self._wrap(self._core.permute(int_list(*dims)))

    def slice(
        self, dim: int, start: int | None = None, stop: int | None = None, step: int = 1
    ) -> Tensor:
        """The view start:stop:step of one dimension, with a positive step."""
        return self._wrap(self._core.slice(dim, start, stop, step))

    def narrow(self, dim: int, start: int, length: int) -> Tensor:
        """A view of `length` indices of one dimension."""
        return self._wrap(self._core.narrow(dim, start, length))

    def select(self, dim: int, index: int) -> Tensor:
        """A view of one index, without that dimension."""
        return self._wrap(self._core.select(dim, index))

    def expand(self, *shape: Ints) -> Tensor:
        """A broadcast view. -1 keeps a size."""
        return self._wrap(self._core.expand(int_list(*shape)))

    def squeeze(self, dim: int | None = None) -> Tensor:
        """A view without that dimension if its size is 1, or without all such dimensions."""
        return self._wrap(self._core.squeeze_all() if dim is None else self._core.squeeze(dim))

    def unsqueeze(self, dim: int) -> Tensor:
        """A view with a new dimension of size 1."""
        return self._wrap(self._core.unsqueeze(dim))

    def with_quantizer(self, quantizer: Quantizer | None) -> Tensor:
        """A view of the same integers under another quantizer, or under none."""
        return self._wrap(self._core.with_quantizer(chosen(quantizer, None, None)))

    def physical(self) -> Tensor:
        """A view of the whole storage as plain integers in its physical dimensions."""
        return self._wrap(self._core.physical())

    def reshape(self, *shape: Ints) -> Tensor:
        """A view if the strides allow it, else a row-major copy."""
        return self._wrap(self._core.reshape(int_list(*shape)))

    def reshape_tvm(self, *codes: Ints) -> Tensor:
        """`reshape` as in TVM: 0 keeps, -1 infers, -2 keeps the rest, -3 merges, -4 splits."""
        return self._wrap(self._core.reshape_tvm(int_list(*codes)))

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        """`reshape` that merges a range of dimensions."""
        return self._wrap(self._core.flatten(start_dim, end_dim))

    def ravel(self) -> Tensor:
        """One contiguous dimension: a view if this tensor is contiguous, else a copy."""
        return self._wrap(self._core.ravel())

    def contiguous(self, memory_format: MemoryFormat = "contiguous") -> Tensor:
        """This tensor if it has that layout, else a copy."""
        return self._wrap(self._core.contiguous(_format_name(memory_format)))

    def to_format(self, format: StorageFormat, block: int = 16) -> Tensor:
        """The same values in another storage format, padded with the zero point.

        "nhcwb16" reads the shape as NHWC, "nchwc" (with `block` channels) and "fractal_z" as NCHW,
        and "fractal_nz" as matrices.
        """
        return self._wrap(self._core.to_format(format.lower(), block))

    def clone(self, memory_format: MemoryFormat = "preserve") -> Tensor:
        """A dense copy."""
        return self._wrap(self._core.clone(_format_name(memory_format)))

    def empty_like(self, memory_format: MemoryFormat = "preserve") -> Tensor:
        """An unwritten tensor with this shape, type and quantizer."""
        return self._wrap(self._core.empty_like(_format_name(memory_format)))

    def flip(self, *dims: Ints) -> Tensor:
        """A copy with those dimensions reversed."""
        return self._wrap(self._core.flip(int_list(*dims)))

    def int_repr(self) -> Tensor:
        """A copy of the codes as plain integers. `with_quantizer(None)` is the writable form."""
        return self._wrap(self._core.int_repr())

    def copy_(self, source: Tensor | ArrayLike) -> Self:
        """Broadcasts `source` into this view. Host floats are quantized; integers are codes."""
        if isinstance(source, Tensor):
            self._core.copy_(source._core)
        elif carried_by(source) is not None:
            self._core.copy_(self._device.tensor(source)._core)
        else:
            array = as_numpy(source)
            typed = hasattr(source, "dtype") or (array.size and array.dtype.kind == "f")
            self._core.upload(array if typed else narrowed(array, self.dtype))
        return self

    def fill_(self, code: int) -> Self:
        """Sets every element of this view to one code."""
        self._core.fill_(code)
        return self

    def numpy(self) -> Array:
        """Downloads the integers into a new row-major array."""
        return self._core.download()

    def dequantize(self) -> Array:
        """Downloads the float32 values that the codes stand for."""
        return self._core.dequantize()

    def tolist(self) -> Any:
        """Downloads the integers as nested lists."""
        return self.numpy().tolist()

    def item(self) -> int:
        """Downloads the integer of a tensor with one element."""
        return int(self.numpy().item())

    def to_torch(self) -> Any:
        """Downloads into a PyTorch tensor, which is quantized if this one is."""
        torch = importlib.import_module("torch")
        codes, quantizer = torch.from_numpy(self.numpy()), self.quantizer
        if quantizer is None:
            return codes
        if self.dtype == np.int16:
            raise Error("PyTorch has no quantized int16; use .numpy() or .dequantize()")
        if quantizer.axis is None:
            return torch._make_per_tensor_quantized_tensor(
                codes, quantizer.scale, quantizer.zero_point
            )
        scales = torch.tensor(quantizer.scales, dtype=torch.float64)
        zero_points = torch.tensor(quantizer.zero_points)
        return torch._make_per_channel_quantized_tensor(codes, scales, zero_points, quantizer.axis)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an array cannot share a device tensor's memory")
        return np.asarray(self.numpy(), dtype)

    def __getitem__(self, key: _indexing.Key) -> Tensor:
        """A view, as in NumPy; but a negative step gives a copy, as `flip` does."""
        view, reversed_dims = _indexing.select(self._core, key)
        return self._wrap(view.flip(reversed_dims) if reversed_dims else view)

    def __setitem__(self, key: _indexing.Key, value: Tensor | ArrayLike) -> None:
        core, reversed_dims = _indexing.select(self._core, key)
        view = self._wrap(core)
        if reversed_dims:
            value = view.empty_like().copy_(value).flip(reversed_dims)
        view.copy_(value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-dimensional tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self.select(0, index) for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __repr__(self) -> str:
        return f"<npusim.Tensor {self._core.describe()}>"


def core_of(tensor: Tensor) -> _core.Tensor:
    if not isinstance(tensor, Tensor):
        kind = type(tensor).__name__
        raise TypeError(f"expected an npusim.Tensor, not {kind}; upload it with Device.tensor()")
    return tensor._core
