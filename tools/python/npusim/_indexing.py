"""NumPy's basic indexing, in terms of views."""

import operator
from types import EllipsisType
from typing import SupportsIndex

import numpy as np

from . import _core

Item = SupportsIndex | slice | EllipsisType | None
Key = Item | tuple[Item, ...]


def _spell_out(key: Key, rank: int) -> list[SupportsIndex | slice | None]:
    """The key's items, with its ellipsis replaced by whole slices."""
    items = key if isinstance(key, tuple) else (key,)
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis")
    spare = rank - sum(item is not None and item is not ... for item in items)
    if spare < 0:
        raise IndexError(f"too many indices: {rank - spare} for a tensor of rank {rank}")
    spelled: list[SupportsIndex | slice | None] = []
    for item in items:
        spelled += [slice(None)] * spare if isinstance(item, EllipsisType) else [item]
    return spelled


def _position(item: SupportsIndex, size: int) -> int:
    if isinstance(item, bool | np.bool_) or np.ndim(item) or not hasattr(item, "__index__"):  # type: ignore[arg-type]
        raise IndexError(f"indices are integers, slices, None and ..., not {type(item).__name__}")
    index = operator.index(item)
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of range for a dimension of size {size}")
    return index


def select(tensor: _core.Tensor, key: Key) -> tuple[_core.Tensor, list[int]]:
    """A view of the chosen elements in ascending order, and the dimensions to reverse."""
    reversed_dims = []
    dim = 0
    for item in _spell_out(key, len(tensor.shape())):
        if item is None:
            tensor = tensor.unsqueeze(dim)
        elif isinstance(item, slice):
            size = tensor.shape()[dim]
            chosen = range(size)[item]
            if chosen.step < 0:
                chosen = chosen[::-1] if chosen else range(0)
                reversed_dims.append(dim)
            tensor = tensor.slice(dim, chosen.start, chosen.stop, chosen.step)
        else:
            tensor = tensor.select(dim, _position(item, tensor.shape()[dim]))
            continue
        dim += 1
    return tensor, reversed_dims
