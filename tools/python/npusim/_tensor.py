"""Tensors in device memory, with PyTorch's names and aliasing rules."""

from __future__ import annotations

import dataclasses
import importlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core, _indexing
from ._arrays import Array, as_numpy, dtype_name, narrowed
from ._errors import Error
from ._quantizer import Quantizer, carried_by, chosen
from ._tensor_handle import Ints as Ints
from ._tensor_handle import MemoryFormat as MemoryFormat
from ._tensor_handle import format_name
from ._tensor_handle import int_list as int_list
from ._tensor_operators import Operators
from ._tensor_views import DerivedViews

StorageFormat = Literal["linear", "nhcwb16", "nchwc", "fractal_z", "fractal_nz"]
Placement = Literal["default", "sram", "external"]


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


class Tensor(DerivedViews, Operators):
    """A view of a storage on a device. `Device.tensor` and `Device.empty` make them.

    Views alias their tensor and emit no command. Every copy runs on the device.
    """

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, as in PyTorch."""
        return tuple(self._core.strides())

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
        return self._core.is_contiguous(format_name(memory_format))

    def matches_descriptor(self) -> bool:
        """Whether this is the whole storage, laid out as its descriptor says."""
        return self._core.matches_descriptor()

    def aliases(self, other: Tensor) -> bool:
        """Whether the two have one storage."""
        return self._core.aliases(core_of(other))

    def overlaps(self, other: Tensor) -> bool:
        """Whether the two have an element in common."""
        return self._core.overlaps(core_of(other))

    def view(self, *shape: Any) -> Tensor:
        """A view with another shape and the same element order. One size may be -1.

        With a type in place of a shape, a view of the same bytes as plain integers of that type.
        """
        if len(shape) == 1 and _is_dtype(shape[0]):
            return self._wrap(self._core.view_dtype(dtype_name(shape[0])))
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
        flat = self._core.flatten(start_dim, end_dim)
        return self if len(flat.shape()) == self.ndim else self._wrap(flat)

    def ravel(self) -> Tensor:
        """One contiguous dimension: a view if this tensor is contiguous, else a copy."""
        return self._wrap(self._core.ravel())

    def contiguous(self, memory_format: MemoryFormat = "contiguous") -> Tensor:
        """This tensor if it has that layout, else a copy."""
        if self.is_contiguous(memory_format):
            return self
        return self._wrap(self._core.contiguous(format_name(memory_format)))

    def to_format(self, format: StorageFormat, block: int = 16) -> Tensor:
        """The same values in another storage format, padded with the zero point.

        "nhcwb16" reads the shape as NHWC, "nchwc" (with `block` channels) and "fractal_z" as NCHW,
        and "fractal_nz" as matrices.
        """
        return self._wrap(self._core.to_format(format.lower(), block))

    def clone(self, memory_format: MemoryFormat = "preserve") -> Tensor:
        """A dense copy."""
        return self._wrap(self._core.clone(format_name(memory_format)))

    def empty_like(self, memory_format: MemoryFormat = "preserve") -> Tensor:
        """An unwritten tensor with this shape, type and quantizer."""
        return self._wrap(self._core.empty_like(format_name(memory_format)))

    def flip(self, *dims: Ints) -> Tensor:
        """A copy with those dimensions reversed."""
        return self._wrap(self._core.flip(int_list(*dims)))

    def int_repr(self) -> Tensor:
        """A copy of the codes as plain integers. `with_quantizer(None)` is the writable form."""
        return self._wrap(self._core.int_repr())

    def repeat(self, *counts: Ints) -> Tensor:
        """A copy that holds this tensor so many times along each dimension."""
        return self._wrap(self._core.repeat(int_list(*counts)))

    def to(self, dtype: DTypeLike) -> Tensor:
        """This tensor in another type. Plain integers wrap; a quantized tensor can only widen."""
        name = dtype_name(dtype)
        if name == self.dtype.name:
            return self
        if name == "bool":
            return self._wrap(_core.holds(self._core, "!=", 0))
        return self._wrap(self._core.to(name))

    def take_along_dim(self, indices: ArrayLike, dim: int | None = None) -> Tensor:
        """A copy of the elements at the indices along one dimension, or of the flattened tensor."""
        positions = as_numpy(indices)
        if dim is None:
            return self.flatten().take_along_dim(positions.ravel(), 0)
        return self._wrap(self._core.take_along_dim(positions, dim))

    def index_select(self, dim: int, index: ArrayLike) -> Tensor:
        """A copy of the listed indices of one dimension."""
        before = range(self.ndim)[dim]
        return self[(*[slice(None)] * before, narrowed(index, "int64").ravel())]

    def masked_select(self, mask: ArrayLike) -> Tensor:
        """A copy of the elements at which the mask holds. The two broadcast."""
        shape = np.broadcast_shapes(self.shape, np.shape(mask))
        return self.expand(shape)[np.broadcast_to(as_numpy(mask).astype(bool), shape)]

    def _values(self, source: Tensor | ArrayLike) -> _core.Tensor | Array:
        if isinstance(source, Tensor):
            return source._core
        if carried_by(source) is not None:
            return self._device.tensor(source)._core
        array = as_numpy(source)
        typed = hasattr(source, "dtype") or (array.size and array.dtype.kind == "f")
        return array if typed else narrowed(array, self.dtype)

    def copy_(self, source: Tensor | ArrayLike) -> Self:
        """Broadcasts `source` into this view. Host floats are quantized; integers are codes."""
        values = self._values(source)
        if isinstance(values, _core.Tensor):
            self._core.copy_(values)
        else:
            self._core.upload(values)
        return self

    def fill_(self, code: int) -> Self:
        """Sets every element of this view to one code."""
        self._core.fill_(code)
        return self

    def zero_(self) -> Self:
        """Sets every element of this view to real zero."""
        return self.copy_(0.0) if self.quantizer else self.fill_(0)

    def masked_fill_(self, mask: ArrayLike, value: float) -> Self:
        """Sets the elements at which the mask holds. A float is quantized; an integer is a code."""
        self[np.broadcast_to(as_numpy(mask).astype(bool), self.shape)] = value
        return self

    def index_put_(
        self,
        indices: Sequence[ArrayLike | None],
        values: Tensor | ArrayLike,
        accumulate: bool = False,
    ) -> Self:
        """`self[indices] = values`. With `accumulate` it adds them, also where indices repeat."""
        arrays = [None if item is None else _indexing.index_array(item) for item in indices]
        source = self._values(values)
        if accumulate:
            if not isinstance(source, _core.Tensor):
                codes = self._device.empty(source.shape, self.dtype, self.quantizer)
                source = codes.copy_(source)._core
            _core.index_add_(self._core, arrays, source)
        elif isinstance(source, _core.Tensor):
            self._core.index_put_(arrays, source)
        else:
            self._core.index_upload(arrays, source)
        return self

    @property
    def placement(self) -> Placement:
        """The memory that holds the storage. "default" is where feature maps go."""
        return cast(Placement, self._core.placement())

    def place_(self, placement: Placement) -> Self:
        """Moves the storage, with all its views, to "sram" or "external" memory."""
        self._core.place_(placement)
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
        """A view, as in PyTorch. Index arrays, masks and negative steps give a copy."""
        found = _indexing.select(self._core, key)
        view = found.view.flip(found.reversed_dims) if found.reversed_dims else found.view
        return self._wrap(view.index(found.arrays) if found.arrays else view)

    def __setitem__(self, key: _indexing.Key, value: Tensor | ArrayLike) -> None:
        found = _indexing.select(self._core, key)
        view = self._wrap(found.view)
        if found.reversed_dims:
            # The values go into a reversed copy, which then goes back.
            copy = view.flip(found.reversed_dims) if found.arrays else view.empty_like()
            copy._assign(found.arrays, value)
            view.copy_(copy.flip(found.reversed_dims))
        else:
            view._assign(found.arrays, value)

    def _assign(self, arrays: list[Array | None], value: Any) -> None:
        if arrays:
            self.index_put_(arrays, value)
            return
        while len(np.shape(value)) > self.ndim and len(value) == 1:
            value = value[0]
        self.copy_(value)

    def __delitem__(self, key: _indexing.Key) -> None:
        raise TypeError("a tensor's elements cannot be deleted")

    def __index__(self) -> int:
        if self.shape or self.quantizer:
            raise TypeError("only a plain tensor without dimensions is an index")
        return self.item()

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


def _is_dtype(value: object) -> bool:
    return isinstance(value, str | type | np.dtype) or type(value).__name__ == "dtype"


def core_of(tensor: Tensor) -> _core.Tensor:
    if not isinstance(tensor, Tensor):
        kind = type(tensor).__name__
        raise TypeError(f"expected an npusim.Tensor, not {kind}; upload it with Device.tensor()")
    return tensor._core
