"""Writing files and folders whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def staged(destination: StrPath) -> Iterator[Path]:
    """Yields a path to fill, which becomes `destination` if the block succeeds."""
    final = Path(destination).absolute()
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=final.parent, prefix=".npusim-") as folder:
        draft = Path(folder) / final.name
        yield draft
        draft.replace(final)


def write_text(destination: StrPath, text: str) -> None:
    """As the command writes a file: it keeps its mode, and may be a pipe or a device."""
    from . import _core  # npusim.golden uses this module without the extension.

    _core.write_file(os.fsencode(destination), text.encode())


def path_text(path: StrPath | None) -> bytes:
    """A path as the extension takes it. Bytes keep a name that is not valid UTF-8."""
    return b"" if path is None else os.fsencode(path)


def existing(path: StrPath) -> bytes:
    """`path_text`, after raising Python's usual FileNotFoundError where it applies."""
    file, _, array = path_text(path).rpartition(b":")  # FILE:NAME is an array in C source.
    if not (array and os.path.isfile(file)):
        os.stat(path)
    return path_text(path)
