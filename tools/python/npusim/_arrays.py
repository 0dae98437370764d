"""Host data in the form that the C++ libraries take. PyTorch is recognised, never imported."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import Error

Array = NDArray[Any]


def is_torch(data: object) -> bool:
    return hasattr(data, "is_quantized") and hasattr(data, "detach")


def as_numpy(data: Any) -> Array:
    """The elements of an array, a sequence, or a device or PyTorch tensor; codes if quantized."""
    if is_torch(data):
        data = data.detach().cpu()
        if data.is_quantized:
            if data.dtype.itemsize == 1 and "x" in str(data.dtype):
                raise Error(f"{data.dtype} packs several values in a byte; use an 8-bit type")
            data = data.int_repr()
        elif data.is_floating_point() and data.dtype.itemsize < 4:
            data = data.float()  # NumPy has no bfloat16.
        data = data.numpy()
    return np.asarray(data)


def dense_array(data: Any) -> Array:
    """Row-major and in the host's byte order. The extension calls this for every array."""
    array = as_numpy(data)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected an array of numbers, not {type(data).__name__} ({array.dtype})")
    dtype = np.float32 if array.dtype.name == "float16" else array.dtype.newbyteorder("=")
    return np.asarray(array, dtype, order="C")


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a NumPy or PyTorch type."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.").removeprefix("q")
    return str(np.dtype(dtype).name)


def narrowed(data: ArrayLike, dtype: Any) -> Array:
    """Integers in another integer type, which must hold every one of them."""
    array, name = as_numpy(data), dtype_name(dtype)
    if array.size:
        if array.dtype.kind not in "biu":
            raise Error(f"expected integers, not {array.dtype}")
        low, high = (0, 1) if name == "bool" else (np.iinfo(name).min, np.iinfo(name).max)
        if array.min() < low or array.max() > high:
            raise Error(f"values from {array.min()} to {array.max()} do not fit {name}")
    return array.astype(name)
