"""The choices that devices, models and suites share, and what they report in common."""

import dataclasses
import os
import re
from typing import Any, Literal, SupportsIndex

from . import _core
from ._errors import Error
from ._files import StrPath, path_text

Mode = Literal["timed", "fast"]
MemoryMode = Literal["shared-sram", "dedicated-sram", "sram-only"]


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
    memory_mode: MemoryMode | None = None
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT
    folder: str = dataclasses.field(default_factory=os.getcwd)

    def __post_init__(self) -> None:
        if isinstance(self.rtl, Rtl) and (self.rtl.waves or self.rtl.export_directory):
            raise Error("each run of a suite would overwrite the RTL's waves and exports")
        _core.validate_suite_options(self.device(), self.memory_mode)

    def device(self) -> _core.DeviceOptions:
        rtl = self.rtl if isinstance(self.rtl, Rtl) else Rtl(self.rtl or "")
        units = re.sub("(?<==)[^,]+", lambda plugin: self._located(plugin[0]), rtl.units)
        system = self._located(os.fspath(self.system))
        return device_options(self.mode, system, dataclasses.replace(rtl, units=units))

    def _located(self, name: str) -> str:
        """The full path if the name is that of a file, or of a section in one ("vela.ini:NAME")."""
        path = os.path.join(self.folder, name)
        return path if os.path.isfile(path) or os.path.isfile(path.rpartition(":")[0]) else name


def require_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, SupportsIndex) or not 0 <= count < 2**64:
            raise Error(f"{name} must be a whole number from 0 to 2**64 - 1, not {count!r}")


def device_options(
    mode: str, system: StrPath, rtl: Rtl | str | None, threads: int = 1, timeline: bool = False
) -> _core.DeviceOptions:
    rtl = rtl if isinstance(rtl, Rtl) else Rtl(rtl or "")
    files = map(path_text, (rtl.waves, rtl.mismatch_waves, rtl.export_directory))
    units = _core.RtlOptions(rtl.units, rtl.seed, rtl.stall_percent, rtl.stop_at_mismatch, *files)
    return _core.DeviceOptions(mode, path_text(system), units, threads, timeline)


def rtl_report(fields: tuple[dict[str, Any], str | None] | None) -> RtlReport | None:
    if fields is None:
        return None
    units, mismatch = fields
    return RtlReport({name: RtlUnit(*unit) for name, unit in units.items()}, mismatch)
