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
from ._settings import MemoryMode, Rtl, WorkerSetup

_Item = tuple[str, bytes, bytes]  # The id, the path, and a view case's line.


@dataclasses.dataclass(frozen=True)
class CaseResult:
    """One compiled file or view case. `message` says why it failed."""

    id: str
    passed: bool
    message: str
    seconds: float = dataclasses.field(compare=False)
    _rtl_totals: bytes = dataclasses.field(default=b"", repr=False)


@dataclasses.dataclass(frozen=True, repr=False)
class CheckResult:
    """Every case's result, in an order that depends on the paths alone. True if all passed."""

    cases: list[CaseResult]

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
        return dict(json.loads(_core.check_report(self._rows())))

    def save_report(self, path: StrPath) -> None:
        """Writes the report as JSON."""
        write_text(path, _core.check_report(self._rows()))

    def save_junit(self, path: StrPath) -> None:
        """Writes one JUnit file."""
        write_text(path, _core.junit(self._rows()))

    def _rows(self) -> list[tuple[str, bool, str, float, bytes]]:
        return [dataclasses.astuple(case) for case in self.cases]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        lines = [f"FAILED {case.id}: {case.message}" for case in self.failures]
        return "\n".join([*lines, f"{self.passed} passed, {self.failed} failed"])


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
) -> CheckResult:
    """Runs every case below the paths with the sanitizer on, as `npusim check` does.

    A case that mismatches, faults or cannot be read fails, and the rest still run.

    Args:
        executor: Any concurrent.futures executor, or a Dask client. Its workers must see the same
            files. A worker that dies loses no case. The default is to run in this process.
        junit: A file for the results as JUnit XML.
        report: A file for them as JSON.
        shard: "I/N" takes every N-th case, with I from 1 to N.
        progress: Called with the number of cases done and of all.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise Error("there is no path to look for cases in")
    setup = WorkerSetup(mode, system, rtl, memory_mode, cycle_limit)
    items = _core.find_cases([existing(path) for path in listed], shard)
    work = functools.partial(_check_case, setup)
    result = CheckResult(
        run_all(work, items, crashed=_crashed, executor=executor, progress=progress)
    )
    if junit is not None:
        result.save_junit(junit)
    if report is not None:
        result.save_report(report)
    return result


def _check_case(setup: WorkerSetup, item: _Item) -> CaseResult:
    name, path, view_case = item
    located = os.path.join(os.fsencode(setup.folder), path)
    passed, message, seconds, rtl_totals = _core.check_case(
        name, located, view_case, setup.device(), setup.memory_mode, setup.cycle_limit
    )
    if located != path:
        given = os.path.dirname(os.fsdecode(path))
        message = message.replace(os.path.join(setup.folder, given), given)
    return CaseResult(name, passed, message, seconds, rtl_totals)


def _crashed(item: _Item) -> CaseResult:
    return CaseResult(item[0], False, "every process that ran this case died", 0)
