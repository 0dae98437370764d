"""Checking suites of cases, serially or on a cluster."""

import dataclasses
import functools
import json
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any, Literal

from . import _core
from ._cluster import Progress, run_all
from ._errors import Error
from ._files import StrPath, existing, write_text
from ._settings import (
    Bus,
    Design,
    MemoryMode,
    Rtl,
    WorkerSetup,
    copied,
    device_options,
    globs,
    require_counts,
)
from ._verb import verb


@dataclasses.dataclass(frozen=True)
class CaseResult:
    """One compiled file, trace, view case, or file of no case. `message` says why it failed."""

    id: str
    passed: bool
    message: str
    seconds: float = dataclasses.field(compare=False)
    _struct: _core.CaseResult | None = dataclasses.field(default=None, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.passed


@dataclasses.dataclass(frozen=True, repr=False)
class CheckResult:
    """Every case's result, in an order that depends on the paths alone. True if all passed.

    Attributes:
        notes: What limits the worth of a pass, such as a model that ran nothing on the NPU.
        excluded: How many files and folders were left out on purpose.
    """

    cases: list[CaseResult]
    notes: list[str] = dataclasses.field(default_factory=list, compare=False)
    excluded: int = 0

    @property
    def failures(self) -> list[CaseResult]:
        """The cases that failed."""
        return [case for case in self.cases if not case.passed]

    @property
    def passed(self) -> int:
        """How many cases passed."""
        return len(self.cases) - self.failed

    @property
    def failed(self) -> int:
        """How many cases failed."""
        return len(self.failures)

    @property
    def report(self) -> dict[str, Any]:
        """What `npusim check --report` writes."""
        return dict(json.loads(self._struct().report_json()))

    def save_report(self, path: StrPath) -> None:
        """Writes the report as JSON."""
        write_text(path, self._struct().report_json())

    def save_junit(self, path: StrPath) -> None:
        """Writes one JUnit file."""
        write_text(path, self._struct().junit_xml())

    def _struct(self) -> _core.CheckResult:
        cases = [case._struct or _as_struct(case) for case in self.cases]
        return _core.CheckResult(cases=cases, notes=self.notes, excluded=self.excluded)

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        lines = [f"FAILED {case.id}: {case.message}" for case in self.failures]
        lines += [f"note: {note}" for note in self.notes]
        return "\n".join([*lines, f"{self.passed} passed, {self.failed} failed"])


@verb
def check(
    paths: StrPath | Iterable[StrPath],
    *,
    mode: Literal["timed", "fast", "both"] = "timed",
    executor: Executor | None = None,
    junit: StrPath | None = None,
    report: StrPath | None = None,
    shard: str = "1/1",
    system: StrPath = "",
    memory_mode: MemoryMode | None = None,
    rtl: Rtl | str | None = None,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
    progress: Progress | None = None,
    threads: int = 1,
    jobs: int = 0,
    timeout: int = 0,
    exclude: StrPath | Iterable[StrPath] = (),
    bus: Bus = "formula",
    design: Design = "",
) -> CheckResult:
    """Runs every case below the paths with the sanitizer on, as `npusim check` does.

    A case that mismatches, faults or cannot be read fails, and the rest still run. So does a model
    or tensor file that belongs to no complete case.

    Args:
        executor: Any concurrent.futures executor, or a Dask client. Its workers must see the same
            files. A worker that dies loses no case. The default is to run in this process.
        junit: A file for the results as JUnit XML.
        report: A file for them as JSON.
        shard: "I/N" takes every N-th case, with I from 1 to N.
        progress: Called with the number of cases done and of all.
        threads: Shares large operations among threads, in fast mode.
        jobs: Worker processes to fork, in the place of an executor.
        timeout: Seconds after which a case fails. It needs worker processes, so it forks one.
        exclude: Globs for files and folders to leave out on purpose.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    require_counts(cycle_limit=cycle_limit, jobs=jobs, timeout=timeout)
    options = _core.CheckOptions(
        paths=[existing(path) for path in listed],
        device=device_options(mode, system, rtl, threads, bus, design),
        memory_mode=memory_mode,
        cycle_limit=cycle_limit,
        shard=shard,
        jobs=jobs,
        timeout_seconds=timeout,
        progress=progress,
        exclude=globs(exclude),
    )
    if executor is None:
        whole = _core.check(options)
    elif jobs or timeout:
        raise Error("jobs and timeout are for npusim's own processes; an executor has its own")
    else:
        setup = WorkerSetup(mode, system, rtl, threads, bus, design)
        work = functools.partial(_check_item, setup, memory_mode, cycle_limit)
        found = _core.list_cases(options)
        done = run_all(work, found.items, crashed=_crashed, executor=executor, progress=progress)
        whole = _core.gather_results(options, found, done)
    cases = [copied(CaseResult, case, _struct=case) for case in whole.cases]
    result = CheckResult(cases, whole.notes, whole.excluded)
    if junit is not None:
        result.save_junit(junit)
    if report is not None:
        result.save_report(report)
    return result


def _check_item(
    setup: WorkerSetup, memory_mode: MemoryMode | None, cycle_limit: int, item: _core.CheckItem
) -> _core.CaseResult:
    options = _core.CheckOptions(
        device=setup.device(), memory_mode=memory_mode, cycle_limit=cycle_limit
    )
    return _core.check_item(options, item, os.fsencode(setup.folder))


def _crashed(item: _core.CheckItem) -> _core.CaseResult:
    return _core.CaseResult(id=item.id, message="every process that ran this case died")


def _as_struct(case: CaseResult) -> _core.CaseResult:
    return _core.CaseResult(
        id=case.id, passed=case.passed, message=case.message, seconds=case.seconds
    )
