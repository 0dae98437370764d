"""Recording, replaying, comparing and converting traces."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arrays import Array
from ._errors import DeviceFault, Error
from ._files import StrPath, existing, path_text
from ._settings import (
    Bus,
    Design,
    Finding,
    Mode,
    Rtl,
    RtlReport,
    byte_size,
    copied,
    device_options,
    require_counts,
    rtl_report,
)
from ._verb import verb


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
    """What a replay compared. Cycles inform, and never fail it; fast mode has none.

    `report` is what `npusim replay --report` writes.
    """

    difference: Difference | None
    rtl: RtlReport | None
    events: int
    streams: int
    operations: int
    bytes_compared: int
    recorded_cycles: int | None
    cycles: int | None
    findings: list[Finding] = dataclasses.field(default_factory=list, hash=False)
    report: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False, compare=False)
    notes: list[str] = dataclasses.field(default_factory=list, compare=False)

    @property
    def ok(self) -> bool:
        """Whether the device repeated the trace, and the trace checked something."""
        clean = self.difference is None and not self.findings
        return clean and not (self.rtl and self.rtl.mismatch) and self.report.get("matched", True)

    def __bool__(self) -> bool:
        return self.ok


@dataclasses.dataclass(frozen=True)
class TraceDiff:
    """Where two traces first compute, and first load, different bytes. True if they are equal."""

    difference: Difference | None
    input_difference: Difference | None
    equal_operations: int
    cycles_a: int | None
    cycles_b: int | None

    @property
    def equal(self) -> bool:
        """Cycles do not count."""
        return self.difference is None and self.input_difference is None

    def __bool__(self) -> bool:
        return self.equal


@dataclasses.dataclass(frozen=True)
class Replays:
    """The replays of several traces. `report["traces"]` has an entry for each."""

    ok: bool
    summary: str
    report: dict[str, Any] = dataclasses.field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.summary.rstrip()


@verb
def replay(
    path: StrPath | Sequence[StrPath],
    *,
    mode: Mode = "timed",
    system: StrPath = "",
    rtl: Rtl | str | None = None,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
    threads: int = 1,
    sanitize: bool = False,
    memory_limit: int | str = _core.DEFAULT_MEMORY_LIMIT,
    record: StrPath | None = None,
    report: StrPath | None = None,
    junit: StrPath | None = None,
    html: StrPath | None = None,
    max_active_cycles: int | None = None,
    bus: Bus = "formula",
    design: Design = "",
    waves: StrPath = "",
) -> Any:
    """Drives a new device from a trace, and stops at the first operation that differs.

    One path gives a `Replay`, and a list of paths gives `Replays`.

    Args:
        record: A file for a trace of the replay, with this device's results.
        report: A file for the result as JSON.
        html: A file for the profile of one trace.
        max_active_cycles: A trace whose streams together take more fails.
    """
    require_counts(cycle_limit=cycle_limit, max_active_cycles=max_active_cycles or 0)
    options = _core.ReplayOptions(
        trace=existing(path) if isinstance(path, str | bytes | os.PathLike) else b"",
        device=device_options(mode, system, rtl, threads, bus, design, waves),
        sanitize=sanitize,
        cycle_limit=cycle_limit,
        memory_limit=byte_size("memory_limit", memory_limit),
        record=path_text(record),
        report=path_text(report),
        junit=path_text(junit),
        html=path_text(html),
        max_active_cycles=max_active_cycles,
    )
    if not isinstance(path, str | bytes | os.PathLike):
        suite = _core.replay_all([path_text(each) for each in path], options)
        return Replays(suite.passed(), suite.summary(), json.loads(suite.report_json()))
    result = _core.replay(options)
    return copied(
        Replay,
        result.compared,
        difference=_difference(result.compared.difference),
        rtl=rtl_report(result.rtl),
        findings=[copied(Finding, finding) for finding in result.findings],
        report=json.loads(result.report_json()),
        notes=result.notes,
    )


def diff_traces(a: StrPath, b: StrPath) -> TraceDiff:
    """Compares what two traces load and compute."""
    found = _core.diff_traces(existing(a), existing(b))
    return copied(
        TraceDiff,
        found,
        difference=_difference(found.difference),
        input_difference=_difference(found.input_difference),
        equal_operations=found.operations,
    )


def convert_trace(
    source: StrPath, destination: StrPath, form: Literal["binary", "text", "listing"]
) -> None:
    """Rewrites a trace. The text form's memory images go into a folder beside it.

    "listing" is the text form with each stream written out as commands.
    """
    if form not in ("binary", "text", "listing"):
        raise Error(f"a trace's form is 'binary' or 'text', or 'listing', not {form!r}")
    _core.convert_trace(existing(source), path_text(destination), form)


def trace_streams(path: StrPath) -> list[Array]:
    """The words of each different stream that a trace starts, for `commands.disassemble`."""
    return [np.array(words, np.uint32) for words in _core.trace_streams(existing(path))]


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


def _difference(found: _core.Difference | None) -> Difference | None:
    return None if found is None else copied(Difference, found)
