"""The exceptions that npusim raises, besides Python's own."""


class Error(ValueError):
    """A call or a file was refused, and nothing has changed. The command exits with 2 for it."""

    __module__ = "npusim"


class IndexingError(Error, IndexError):
    """Indices do not fit a tensor, or each other."""


class DeviceFault(RuntimeError):  # noqa: N818
    """The device stopped before the end of its stream. The command exits with 3 for it.

    Attributes:
        kind: Such as "bad-command", "bus-error", "cycle-limit" or "rtl-mismatch".
        offset: Bytes into the stream.
        command: The command at that offset, or "" before the first.
    """

    __module__ = "npusim"

    def __init__(self, message: str, kind: str = "", offset: int = 0, command: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.offset = offset
        self.command = command
