"""PyTorch's indexing: integers and slices make a view, and the library applies arrays to that."""

import dataclasses
import operator
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, as_numpy
from ._errors import IndexingError

Key = Any


@dataclasses.dataclass
class Selection:
    view: _core.Tensor
    reversed_dims: list[int]
    """Of the view, which holds the elements of a negative step in ascending order."""
    arrays: list[Array | None]
    """Positions or masks for the view's dimensions; empty if the key has none."""


def index_array(item: object) -> Array:
    array = as_numpy(item)
    if array.size == 0 and not hasattr(item, "dtype"):
        return array.astype("int64")
    if array.dtype.kind not in "biu":
        raise IndexingError(
            "indices are integers, slices, None, ..., and arrays of integers or bools, "
            f"not {type(item).__name__} ({array.dtype})"
        )
    # NumPy's uint8 is a number. PyTorch's, and so a device tensor's, is a mask.
    from_numpy = isinstance(item, np.ndarray | np.generic)
    is_mask = array.dtype == bool or (array.dtype == np.uint8 and not from_numpy)
    return array.astype(bool if is_mask else "int64")


def _is_mask(item: object) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool


def _parsed(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice) or type(item) is int:
        return item
    if hasattr(item, "__index__") and not hasattr(item, "dtype") and not isinstance(item, bool):
        return operator.index(item)
    array = index_array(item)
    return int(array) if array.ndim == 0 and not _is_mask(array) else array


def _dims_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return int(item.ndim) if _is_mask(item) else 1


def _spell_out(key: Key, rank: int) -> list[Any]:
    """The key's items, with its ellipsis replaced by whole slices."""
    items = [_parsed(item) for item in (key if isinstance(key, tuple) else (key,))]
    if sum(item is ... for item in items) > 1:
        raise IndexingError("an index can only have a single ellipsis")
    spare = rank - sum(map(_dims_used, items))
    if spare < 0:
        raise IndexingError(f"too many indices: {rank - spare} for a tensor of rank {rank}")
    return [each for item in items for each in ([slice(None)] * spare if item is ... else [item])]


def select(tensor: _core.Tensor, key: Key) -> Selection:
    # Even an empty key gives a view, whose shape is its own to change.
    found = Selection(tensor.expand(tensor.shape()), [], [])
    dim = 0
    for item in _spell_out(key, len(tensor.shape())):
        if isinstance(item, np.ndarray):
            found.arrays.append(item)
            dim += _dims_used(item)
            continue
        if isinstance(item, int):
            size = found.view.shape()[dim]
            if not -size <= item < size:
                raise IndexingError(f"index {item} is out of range for a dimension of size {size}")
            found.view = found.view.select(dim, item)
            continue
        if item is None:
            found.view = found.view.unsqueeze(dim)
        else:
            chosen = range(found.view.shape()[dim])[item]
            if chosen.step < 0:
                chosen = chosen[::-1] if chosen else range(0)
                found.reversed_dims.append(dim)
            found.view = found.view.slice(dim, chosen.start, chosen.stop, chosen.step)
        found.arrays.append(None)
        dim += 1
    if all(array is None for array in found.arrays):
        found.arrays = []
    return found
