"""The choices that devices, models and suites share, and what they report in common."""

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Literal, SupportsIndex, TypeVar

from . import _core
from ._errors import Error
from ._files import StrPath, path_text

Mode = Literal["timed", "fast"]
MemoryMode = Literal["shared-sram", "dedicated-sram", "sram-only"]
Bus = Literal["formula", "tlm"]
Design = StrPath | Mapping[str, float]
_Record = TypeVar("_Record")


@dataclasses.dataclass(frozen=True)
class Rtl:
    """SystemVerilog units in the place of the timed device's own. `rtl="mac"` is Rtl("mac").

    Attributes:
        units: "mac", "output" and "dma", separated by commas. "output=FILE" loads a plug-in.
        seed: Of the random back-pressure.
        stall_percent: The share of cycles, 0 to 90, in which a channel's other side holds back.
        stop_at_mismatch: Raise DeviceFault at the first wrong value. Otherwise it is only reported.
        waves: A VCD file for every cycle, written by `close`.
        mismatch_waves: A VCD file for the cycles around the first mismatch; "" for none.
        export_directory: A folder for each unit's stimulus and expected responses.
    """

    units: str
    seed: int = 1
    stall_percent: int = 10
    stop_at_mismatch: bool = True
    waves: StrPath = ""
    mismatch_waves: StrPath = "npusim-rtl-mismatch.vcd"
    export_directory: StrPath = ""


@dataclasses.dataclass(frozen=True)
class RtlUnit:
    """What one unit did. `bypassed` counts, by reason, the values left to the model."""

    source: str
    cycles: int
    transactions: int
    bypassed: dict[str, int]


@dataclasses.dataclass(frozen=True)
class RtlReport:
    """The chosen units by name, and the first transaction at which one departed from the model."""

    units: dict[str, RtlUnit]
    mismatch: str | None


@dataclasses.dataclass(frozen=True)
class Finding:
    """Something legal to issue and still wrong.

    Attributes:
        kind: Such as "missing-wait" or "uninitialized-read".
        offset: Of the command, in bytes into its stream.
        other_offset: Of the command that it conflicts with.
        message: The problem, the bytes, the tensor and the fix.
    """

    kind: str
    stream: int
    offset: int
    other_offset: int | None
    tensor: str
    message: str

    def __str__(self) -> str:
        return self.message


@dataclasses.dataclass(frozen=True)
class WorkerSetup:
    """The devices of a suite, for a worker whose working directory need not be `folder`."""

    mode: str
    system: StrPath
    rtl: Rtl | str | None
    threads: int
    bus: Bus = "formula"
    design: Design = ""
    folder: str = dataclasses.field(default_factory=os.getcwd)

    def __post_init__(self) -> None:
        if isinstance(self.rtl, Rtl) and (self.rtl.waves or self.rtl.export_directory):
            raise Error("each run of a suite would overwrite the RTL's waves and exports")

    def device(self) -> _core.DeviceOptions:
        if os.getcwd() == self.folder:
            return device_options(
                self.mode, self.system, self.rtl, self.threads, self.bus, self.design
            )
        rtl = self.rtl if isinstance(self.rtl, Rtl) else Rtl(self.rtl or "")
        units = re.sub("(?<==)[^,]+", lambda plugin: self._located(plugin[0]), rtl.units)
        system = self._located(os.fspath(self.system))
        design = self._located(_design_text(self.design))
        return device_options(
            self.mode, system, dataclasses.replace(rtl, units=units), self.threads, self.bus, design
        )

    def _located(self, name: str) -> str:
        """The full path if the name is that of a file, or of a section in one ("vela.ini:NAME")."""
        path = os.path.join(self.folder, name)
        return path if os.path.isfile(path) or os.path.isfile(path.rpartition(":")[0]) else name


def require_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, SupportsIndex) or not 0 <= count < 2**64:
            raise Error(f"{name} must be a whole number from 0 to 2**64 - 1, not {count!r}")


def byte_size(name: str, size: int | str) -> int:
    """A count of bytes, or a size such as "2KiB"."""
    if isinstance(size, str):
        return _core.parse_byte_size(name, size)
    require_counts(**{name: size})
    return size


def globs(patterns: StrPath | Iterable[StrPath]) -> list[bytes]:
    listed = [patterns] if isinstance(patterns, str | os.PathLike) else patterns
    return [os.fsencode(pattern) for pattern in listed]


def _design_text(design: Design) -> str:
    if isinstance(design, Mapping):
        return json.dumps(dict(design), default=float)
    return os.fspath(design)


def device_options(
    mode: str,
    system: StrPath,
    rtl: Rtl | str | None,
    threads: int = 1,
    bus: Bus = "formula",
    design: Design = "",
    waves: StrPath = "",
) -> _core.DeviceOptions:
    rtl = rtl if isinstance(rtl, Rtl) else Rtl(rtl or "")
    units = _core.RtlOptions(
        units=rtl.units,
        seed=rtl.seed,
        stall_percent=rtl.stall_percent,
        stop_at_mismatch=rtl.stop_at_mismatch,
        waves=path_text(waves or rtl.waves),
        mismatch_waves=path_text(rtl.mismatch_waves),
        export_directory=path_text(rtl.export_directory),
    )
    return _core.DeviceOptions(
        mode=mode,
        system=path_text(system),
        rtl=units,
        threads=threads,
        bus=bus,
        design=path_text(_design_text(design)),
    )


def copied(cls: type[_Record], struct: object, **given: object) -> _Record:
    """A dataclass with the struct's fields of the same names, apart from those that are given."""
    names = [field.name for field in dataclasses.fields(cls) if field.name not in given]  # type: ignore[arg-type]
    return cls(**{name: getattr(struct, name) for name in names}, **given)


def rtl_report(report: _core.RtlReport | None) -> RtlReport | None:
    if report is None:
        return None
    units = {unit.name: copied(RtlUnit, unit) for unit in report.units}
    return RtlReport(units, report.mismatch.message() if report.mismatch else None)
