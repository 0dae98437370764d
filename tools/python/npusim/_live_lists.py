"""The extension copies a list field each time it is read, so `x.field[0] = 1` would be lost."""

import functools
from collections.abc import Callable
from typing import Any

_CHANGES = (
    "__setitem__", "__delitem__", "__iadd__", "__imul__", "append", "clear", "extend", "insert",
    "pop", "remove", "reverse", "sort",
)  # fmt: skip


class _LiveList(list[Any]):
    """A list that stores itself in its field after each change."""

    store: Callable[[list[Any]], None]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # A copy belongs to no field.


def _storing(change: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: _LiveList, *arguments: Any, **keywords: Any) -> Any:
        result = change(self, *arguments, **keywords)
        self.store(self)
        return result

    return method


for _name in _CHANGES:
    setattr(_LiveList, _name, _storing(getattr(list, _name)))


class _LiveField(property):
    def __get__(self, owner: Any, cls: type | None = None, /) -> Any:
        value = super().__get__(owner, cls)
        if not isinstance(value, list):
            return value
        live = _LiveList(value)
        live.store = functools.partial(self.__set__, owner)
        return live


def make_lists_live(*classes: type) -> None:
    """Makes changes to the lists in these classes' fields reach the objects."""
    for cls in classes:
        for name, field in list(vars(cls).items()):
            if isinstance(field, property) and field.fset is not None:
                live = _LiveField(field.fget, field.fset)
                live.__doc__ = field.__doc__
                setattr(cls, name, live)
