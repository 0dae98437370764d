"""Running the fuzzer's seeds, serially or on a cluster."""

import functools
import json
import operator
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any, Literal

from . import _core
from ._cluster import Progress, run_all
from ._errors import Error
from ._files import StrPath, path_text, write_text
from ._settings import Rtl, WorkerSetup

# One program takes about as long as handing a task to a worker does.
_SEEDS_PER_TASK = 20


class FuzzResult:
    """The merged outcome of some seeds. True if all passed.

    Attributes:
        seeds: In ascending order.
        report: What `npusim fuzz --report` writes, with the programs in each coverage bin.
    """

    def __init__(self, seeds: list[int], report: str) -> None:
        self.seeds = seeds
        self.report: dict[str, Any] = json.loads(report)
        self._text = report

    @property
    def failures(self) -> list[dict[str, Any]]:
        """By seed. Each has the "message", the shrunk "trace" and the "command" that repeats it."""
        return list(self.report["failures"])

    @property
    def passed(self) -> int:
        """How many programs passed."""
        return int(self.report["passed"])

    @property
    def failed(self) -> int:
        """How many programs failed."""
        return len(self.failures)

    def save_report(self, path: StrPath) -> None:
        """Writes the report as JSON."""
        write_text(path, self._text)

    def save_junit(self, path: StrPath) -> None:
        """Writes one JUnit file, with a test case for each seed."""
        failed = self._messages()
        rows = [
            (f"fuzz/{seed}", seed not in failed, failed.get(seed, ""), 0, b"")
            for seed in self.seeds
        ]
        write_text(path, _core.junit(rows))

    def _messages(self) -> dict[int, str]:
        return {f["seed"]: f"{f['message']}\n  repeat: {f['command']}" for f in self.failures}

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        lines = [f"FAILED seed {seed}: {message}" for seed, message in self._messages().items()]
        return "\n".join([*lines, f"{self.passed} passed, {self.failed} failed"])


def fuzz(
    seeds: Iterable[int],
    *,
    mode: Literal["timed", "fast", "both"] = "both",
    executor: Executor | None = None,
    junit: StrPath | None = None,
    report: StrPath | None = None,
    npu: str | None = None,
    family: str | None = None,
    system: StrPath = "",
    rtl: Rtl | str | None = None,
    trace_directory: StrPath = ".",
    progress: Progress | None = None,
) -> FuzzResult:
    """Runs the random program of each seed on the devices and the reference.

    Args:
        seeds: Such as range(1000).
        executor: As for `check`. The result does not depend on it.
        junit: A file for the results as JUnit XML.
        report: A file for them as JSON.
        npu: By default each seed picks a configuration.
        family: Likewise for the kind of program.
        trace_directory: Where the shrunk traces of failures go.
        progress: Called with the number of tasks done and of all.
    """
    if isinstance(rtl, Rtl) and not rtl.stop_at_mismatch:
        raise Error("fuzz needs stop_at_mismatch, as that is how a wrong RTL value fails a seed")
    ordered = sorted(set(map(operator.index, seeds)))
    if not ordered or ordered[0] < 0 or ordered[-1] >= 2**64:
        raise Error("fuzz needs at least one seed, and each must be from 0 to 2**64 - 1")
    traces = path_text(os.path.abspath(trace_directory))
    work = functools.partial(_run, WorkerSetup(mode, system, rtl), npu or "", family or "", traces)
    suspects: list[int] = []

    def set_aside(task: range) -> str:
        suspects.extend(task)
        return ""

    reports = run_all(
        work, _tasks(ordered), crashed=set_aside, executor=executor, progress=progress
    )
    # The seeds of a task that kills its process run one by one, so that only the culprit fails.
    singles = [range(seed, seed + 1) for seed in suspects]
    reports += run_all(work, singles, crashed=_crashed, executor=executor, progress=None)

    result = FuzzResult(ordered, _core.merge_fuzz_reports([each for each in reports if each]))
    if junit is not None:
        result.save_junit(junit)
    if report is not None:
        result.save_report(report)
    return result


def _tasks(seeds: list[int]) -> list[range]:
    tasks: list[range] = []
    for seed in seeds:
        if tasks and tasks[-1].stop == seed and len(tasks[-1]) < _SEEDS_PER_TASK:
            tasks[-1] = range(tasks[-1].start, seed + 1)
        else:
            tasks.append(range(seed, seed + 1))
    return tasks


def _run(setup: WorkerSetup, npu: str, family: str, traces: bytes, task: range) -> str:
    return _core.fuzz(task.start, len(task), setup.device(), npu, family, traces)


def _crashed(task: range) -> str:
    return _core.fuzz_crash(task.start)
