"""Recording, replaying, comparing and converting traces."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any, Literal

from . import _core
from ._errors import DeviceFault, Error
from ._files import StrPath, existing, path_text
from ._settings import Mode, Rtl, RtlReport, device_options, rtl_report


@dataclasses.dataclass(frozen=True)
class Difference:
    """Where two runs first part: the trace's event, and the operation if one differs."""

    event: int
    stream: int
    offset: int | None
    message: str

    def __str__(self) -> str:
        return self.message


@dataclasses.dataclass(frozen=True)
class Replay:
    """What a replay compared. Cycles inform, and never fail it; fast mode has none."""

    difference: Difference | None
    rtl: RtlReport | None
    events: int
    streams: int
    operations: int
    bytes_compared: int
    recorded_cycles: int | None
    cycles: int | None

    @property
    def ok(self) -> bool:
        """Whether the device repeated the trace."""
        return self.difference is None and not (self.rtl and self.rtl.mismatch)

    def __bool__(self) -> bool:
        return self.ok


@dataclasses.dataclass(frozen=True)
class TraceDiff:
    """Where two traces first compute, and first load, different bytes."""

    difference: Difference | None
    input_difference: Difference | None
    equal_operations: int
    cycles_a: int | None
    cycles_b: int | None

    @property
    def equal(self) -> bool:
        """Cycles do not count."""
        return self.difference is None and self.input_difference is None


def replay(
    path: StrPath,
    *,
    mode: Mode = "timed",
    system: StrPath = "",
    rtl: Rtl | str | None = None,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
) -> Replay:
    """Drives a new device from a trace, and stops at the first operation that differs."""
    options = device_options(mode, system, rtl)
    difference, units, *counts = _core.replay(existing(path), options, cycle_limit)
    return Replay(_difference(difference), rtl_report(units), *counts)


def diff_traces(a: StrPath, b: StrPath) -> TraceDiff:
    """Compares what two traces load and compute."""
    computed, loaded, *counts = _core.diff_traces(existing(a), existing(b))
    return TraceDiff(_difference(computed), _difference(loaded), *counts)


def convert_trace(source: StrPath, destination: StrPath, form: Literal["binary", "text"]) -> None:
    """Rewrites a trace. The text form's memory images go into a folder beside it."""
    if form not in ("binary", "text"):
        raise Error(f"a trace's form is 'binary' or 'text', not {form!r}")
    _core.convert_trace(existing(source), path_text(destination), form == "text")


@contextlib.contextmanager
def recording(
    device: _core.Device, path: StrPath, lock: contextlib.AbstractContextManager[Any]
) -> Iterator[None]:
    """Keeps the trace after a device fault, which replays, but after no other exception."""
    with lock:
        recorder = _core.Recorder(device, path_text(path))
    keep = False
    try:
        yield
        keep = True
    except DeviceFault:
        keep = True
        raise
    finally:
        with lock:
            if keep:
                recorder.finish()
            del recorder


def _difference(fields: tuple[int, int, int | None, str] | None) -> Difference | None:
    return None if fields is None else Difference(*fields)
