"""Comparing two files, as `npusim diff` does."""

import dataclasses

from . import _core
from ._files import StrPath, existing
from ._settings import copied


@dataclasses.dataclass(frozen=True)
class Diff:
    """How two files differ. True if they are equal; `print` gives the command's text."""

    equal: bool
    text: str
    cycles_a: int | None
    cycles_b: int | None

    def __bool__(self) -> bool:
        return self.equal

    def __str__(self) -> str:
        return self.text.rstrip()


def diff(a: StrPath, b: StrPath) -> Diff:
    """Compares two traces, two reports or two tensors, and tells which by their content."""
    return copied(Diff, _core.diff(_core.DiffOptions(a=existing(a), b=existing(b))))
