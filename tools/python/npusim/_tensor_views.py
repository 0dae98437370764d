"""The views that regroup or cut a tensor, and those that change it in place."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from . import _core
from ._errors import Error
from ._tensor_handle import Ints, MemoryFormat, TensorHandle, format_name, int_list


class DerivedViews(TensorHandle):
    def _wrap_all(self, cores: Iterable[_core.Tensor]) -> tuple[Self, ...]:
        return tuple(map(self._wrap, cores))

    def view_as(self, other: TensorHandle) -> Self:
        """`view` with the other's shape."""
        return self._wrap(self._core.view(list(other.shape)))

    def reshape_as(self, other: TensorHandle) -> Self:
        """`reshape` with the other's shape."""
        return self._wrap(self._core.reshape(list(other.shape)))

    def expand_as(self, other: TensorHandle) -> Self:
        """`expand` to the other's shape."""
        return self.broadcast_to(other.shape)

    def broadcast_to(self, shape: Ints) -> Self:
        """The same as `expand`."""
        return self._wrap(self._core.expand(int_list(shape)))

    def swapdims(self, dim0: int, dim1: int) -> Self:
        """The same as `transpose`."""
        return self._wrap(self._core.transpose(dim0, dim1))

    swapaxes = swapdims

    @property
    def mT(self) -> Self:  # noqa: N802
        """A view with the last two dimensions swapped."""
        return self._wrap(self._core.mT())

    mH = mT  # noqa: N815

    def adjoint(self) -> Self:
        """The same as `mT`, since nothing is complex."""
        return self.mT

    @property
    def H(self) -> Self:  # noqa: N802
        """The transposed view of a matrix."""
        if self.ndim > 2:
            raise Error(f"H: it takes one matrix, but the shape is {list(self.shape)}; use mT")
        return self.mT

    def movedim(self, source: Ints, destination: Ints) -> Self:
        """A view with some dimensions in new places. The others keep their order."""
        return self._wrap(self._core.movedim(int_list(source), int_list(destination)))

    moveaxis = movedim

    def diagonal(self, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Self:
        """A view of a diagonal of two dimensions, as its last dimension."""
        return self._wrap(self._core.diagonal(offset, dim1, dim2))

    def unfold(self, dimension: int, size: int, step: int) -> Self:
        """A view of the windows along a dimension, with their elements as its last dimension."""
        return self._wrap(self._core.unfold(dimension, size, step))

    def unflatten(self, dim: int, sizes: Ints) -> Self:
        """A view with one dimension split into several. One size may be -1."""
        return self._wrap(self._core.unflatten(dim, int_list(sizes)))

    def split(self, split_size: Ints, dim: int = 0) -> tuple[Self, ...]:
        """Views of pieces of one size, of which the last may be smaller, or of the listed sizes."""
        if np.ndim(split_size):
            return self._wrap_all(self._core.split_with_sizes(int_list(split_size), dim))
        return self._wrap_all(self._core.split(int_list(split_size)[0], dim))

    def chunk(self, chunks: int, dim: int = 0) -> tuple[Self, ...]:
        """`split` into at most so many pieces."""
        return self._wrap_all(self._core.chunk(chunks, dim))

    def tensor_split(self, indices_or_sections: Ints, dim: int = 0) -> tuple[Self, ...]:
        """Views of exactly so many nearly equal pieces, or of the pieces between the indices."""
        if np.ndim(indices_or_sections):
            return self._wrap_all(self._core.tensor_split_at(int_list(indices_or_sections), dim))
        return self._wrap_all(self._core.tensor_split(int_list(indices_or_sections)[0], dim))

    def vsplit(self, indices_or_sections: Ints) -> tuple[Self, ...]:
        """`tensor_split` of the first dimension of a matrix. Sections must be equal."""
        return self._split_evenly("vsplit", indices_or_sections, 0, least_rank=2)

    def hsplit(self, indices_or_sections: Ints) -> tuple[Self, ...]:
        """The same of the second dimension, or of a vector."""
        return self._split_evenly("hsplit", indices_or_sections, min(self.ndim, 2) - 1, 1)

    def dsplit(self, indices_or_sections: Ints) -> tuple[Self, ...]:
        """The same of the third dimension."""
        return self._split_evenly("dsplit", indices_or_sections, 2, least_rank=3)

    def _split_evenly(self, call: str, cuts: Ints, dim: int, least_rank: int) -> tuple[Self, ...]:
        if self.ndim < least_rank:
            raise Error(f"{call}: it needs rank {least_rank}, but the shape is {list(self.shape)}")
        pieces = self.tensor_split(cuts, dim)
        if not np.ndim(cuts) and self.shape[dim] % len(pieces):
            raise Error(f"{call}: {cuts} equal pieces cannot make up a size of {self.shape[dim]}")
        return pieces

    def unbind(self, dim: int = 0) -> tuple[Self, ...]:
        """A view of each index of a dimension."""
        return self._wrap_all(self._core.unbind(dim))

    def as_strided_(self, size: Ints, stride: Ints, storage_offset: int | None = None) -> Self:
        """Becomes the view that `as_strided` gives."""
        self._core.as_strided_(int_list(size), int_list(stride), storage_offset)
        return self

    def transpose_(self, dim0: int, dim1: int) -> Self:
        """Becomes the view that `transpose` gives."""
        self._core.transpose_(dim0, dim1)
        return self

    swapdims_ = swapaxes_ = transpose_

    def t_(self) -> Self:
        """Becomes the view that `t` gives."""
        self._core.t_()
        return self

    def squeeze_(self, dim: int | None = None) -> Self:
        """Becomes the view that `squeeze` gives."""
        self._core.squeeze_(dim)
        return self

    def unsqueeze_(self, dim: int) -> Self:
        """Becomes the view that `unsqueeze` gives."""
        self._core.unsqueeze_(dim)
        return self

    def resize_(self, *shape: Ints, memory_format: MemoryFormat = "contiguous") -> Self:
        """Becomes dense with this shape. The storage keeps its elements, and grows if it must."""
        self._core.resize_(int_list(*shape), format_name(memory_format))
        return self

    def resize_as_(self, other: TensorHandle, memory_format: MemoryFormat = "contiguous") -> Self:
        """`resize_` to the other's shape. "preserve" also takes over its layout."""
        if format_name(memory_format) == "preserve" and other._core.is_contiguous("channels_last"):
            memory_format = "channels_last"
        return self.resize_(other.shape, memory_format=memory_format)
