"""Running Cortex-M firmware, as `npusim firmware` does."""

import dataclasses
import json
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, cast

from . import _core
from ._errors import Error
from ._files import StrPath, existing, path_text
from ._settings import Bus, Design, Finding, Mode, Rtl, copied, device_options, require_counts
from ._verb import verb

Ending = Literal["stopped", "exited", "timed-out", "cpu-fault"]


@dataclasses.dataclass(frozen=True)
class FirmwareResult:
    """How firmware ended. It is true if it passed, and `print` gives the command's summary.

    Attributes:
        passed: No fault, time-out or finding, and no exit code but 0.
        output: The text of the UARTs and of semihosting, up to 16 MiB.
        exit_code: The firmware's own, if it gave one.
        fault: The cause of a time-out, or of a fault of the CPU or the NPU.
        cycles: NPU active cycles, summed over the streams, or None in fast mode.
        cpu_cycles: A count of instructions and sleep, not a real CPU's time.
        report: What `npusim firmware --report` writes.
    """

    passed: bool
    ending: Ending
    output: str
    exit_code: int | None
    fault: str | None
    cycles: int | None
    cpu_cycles: int
    findings: list[Finding]
    notes: list[str]
    report: dict[str, Any] = dataclasses.field(repr=False)
    summary: str = dataclasses.field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return (self.summary + (self.fault or "")).rstrip()


@verb
def firmware(
    image: StrPath,
    *,
    board: str = "corstone-300",
    npu: str | None = None,
    load: Sequence[tuple[StrPath, int]] = (),
    dump: Sequence[tuple[StrPath, int, int]] = (),
    arguments: Sequence[StrPath] = (),
    semihosting: bool = False,
    vector_table: int | None = None,
    stop_at: str = "",
    timeout: float = 120,
    cpu_cycle_limit: int = 0,
    mode: Mode = "timed",
    system: StrPath = "",
    rtl: Rtl | str | None = None,
    threads: int = 1,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
    sanitize: bool = False,
    report: StrPath | None = None,
    html: StrPath | None = None,
    timeline: StrPath | None = None,
    record: StrPath | None = None,
    on_output: Callable[[bytes], object] | None = None,
    bus: Bus = "formula",
    design: Design = "",
    waves: StrPath = "",
) -> FirmwareResult:
    """Runs an ELF file on a Corstone board. The keywords are the flags of `npusim firmware`.

    Faults and time-outs are part of the result, beside the output that led to them.

    Args:
        load: Files, each with its address.
        dump: Files to write at the end, each with an address and a count of bytes.
        arguments: For the firmware's `main`. They switch semihosting on.
        on_output: Gets the firmware's text as it comes.
    """
    require_counts(cycle_limit=cycle_limit, cpu_cycle_limit=cpu_cycle_limit)
    if isinstance(arguments, str):
        raise Error("arguments must be a list of words, not one string")
    numbers = [address for _, address in load] + [n for each in dump for n in each[1:]]
    for number in [vector_table or 0, *numbers]:
        if not 0 <= number < 2**32:
            raise Error(f"an address or a size is from 0 to 0xffffffff, not {number:#x}")
    options = _core.FirmwareOptions(
        image=existing(image),
        board=board,
        npu=npu,
        device=device_options(mode, system, rtl, threads, bus, design, waves),
        vector_table=vector_table,
        semihosting=semihosting,
        arguments=[os.fsencode(argument) for argument in arguments],
        stop_at=stop_at,
        timeout_seconds=timeout,
        cpu_cycle_limit=cpu_cycle_limit,
        cycle_limit=cycle_limit,
        sanitize=sanitize,
        report=path_text(report),
        html=path_text(html),
        timeline=path_text(timeline),
        record=path_text(record),
    )
    loads: list[Any] = [(existing(path), address) for path, address in load]
    dumps: list[Any] = [(path_text(path), address, count) for path, address, count in dump]
    done = _core.run_firmware(options, loads, dumps, on_output)
    return FirmwareResult(
        passed=done.passed(),
        ending=cast(Ending, done.ending),
        output=done.output,
        exit_code=done.exit_code,
        fault=done.fault_message() if done.faulted() else None,
        cycles=done.npu.cycles,
        cpu_cycles=done.cpu_cycles,
        findings=[copied(Finding, finding) for finding in done.npu.findings],
        notes=done.npu.notes,
        report=json.loads(done.report_json()),
        summary=done.summary(),
    )
