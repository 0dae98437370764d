"""Python's operators on tensors. Host arrays are left to NumPy, which works on the codes."""

import numbers
import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from . import _core
from ._arrays import as_numpy, is_torch
from ._errors import Error
from ._tensor_handle import Ints, TensorHandle, int_list


def _term(value: object) -> _core.Tensor | int | float | None:
    if isinstance(value, TensorHandle):
        return value._core
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else None


def _on_host(function: Callable[[Any, Any], Any], tensor: TensorHandle, other: object) -> Any:
    if isinstance(other, np.ndarray | list | tuple) or is_torch(other):
        return function(as_numpy(tensor), as_numpy(other))
    return NotImplemented


def _arithmetic(sign: str) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    """An operator's plain, reflected and in-place methods."""

    def plain(self: TensorHandle, other: object) -> Any:
        term = _term(other)
        return (
            NotImplemented if term is None else self._wrap(_core.calculate(self._core, sign, term))
        )

    def reflected(self: TensorHandle, other: object) -> Any:
        term = _term(other)
        return (
            NotImplemented if term is None else self._wrap(_core.calculate(term, sign, self._core))
        )

    def in_place(self: TensorHandle, other: object) -> Any:
        term = _term(other)
        if term is None:
            return NotImplemented
        _core.calculate_(self._core, sign, term)
        return self

    return plain, reflected, in_place


def _comparison(name: str, on_host: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def compare(self: TensorHandle, other: object) -> Any:
        term = _term(other)
        if term is None:
            return _on_host(on_host, self, other)
        return self._wrap(_core.holds(self._core, name, term))

    return compare


class Operators(TensorHandle):
    __add__, __radd__, __iadd__ = _arithmetic("+")
    __sub__, __rsub__, __isub__ = _arithmetic("-")
    __mul__, __rmul__, __imul__ = _arithmetic("*")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("/")
    __eq__ = _comparison("==", operator.eq)
    __ne__ = _comparison("!=", operator.ne)
    __lt__ = _comparison("<", operator.lt)
    __le__ = _comparison("<=", operator.le)
    __gt__ = _comparison(">", operator.gt)
    __ge__ = _comparison(">=", operator.ge)

    def __hash__(self) -> int:
        return id(self)

    def __neg__(self) -> Any:
        return self * -1

    def __matmul__(self, other: object) -> Any:
        if not isinstance(other, TensorHandle):
            return NotImplemented
        return self._wrap(_core.matrix_product(self._core, other._core))

    def _logical(self, other: object, function: Callable[[Any, Any], Any]) -> Any:
        if not isinstance(other, TensorHandle):
            return NotImplemented
        if self.dtype != bool or other.dtype != bool:
            raise Error(f"&, |, ^ and ~ take bool tensors, not {self.dtype} and {other.dtype}")
        return function(self, other)

    def __and__(self, other: object) -> Any:
        return self._logical(other, operator.mul)

    def __or__(self, other: object) -> Any:
        return self._logical(other, operator.add)

    def __xor__(self, other: object) -> Any:
        return self._logical(other, operator.ne)

    def __invert__(self) -> Any:
        return self._logical(self, lambda truths, _: truths == 0)

    def sum(self, dim: Ints | None = None, keepdim: bool = False) -> Self:
        """The int32 sum over some dimensions or all, at this tensor's scale."""
        return self._wrap(self._core.sum([] if dim is None else int_list(dim), keepdim))

    def any(self, dim: Ints | None = None, keepdim: bool = False) -> Any:
        """Whether a value other than 0 occurs, as a bool tensor."""
        return (self != 0).sum(dim, keepdim) != 0

    def all(self, dim: Ints | None = None, keepdim: bool = False) -> Any:
        """Whether no value is 0, as a bool tensor."""
        return (self == 0).sum(dim, keepdim) == 0
