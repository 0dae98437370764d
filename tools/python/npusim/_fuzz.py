"""Running the fuzzer's seeds, serially or on a cluster."""

import functools
import json
import operator
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any, Literal

from . import _core
from ._cluster import Progress, run_all
from ._errors import Error
from ._files import StrPath, path_text, write_text
from ._settings import Bus, Design, Rtl, WorkerSetup
from ._verb import verb

# One program takes about as long as handing a task to a worker does.
_SEEDS_PER_TASK = 20


class FuzzResult:
    """The merged outcome of some seeds. True if all passed.

    Attributes:
        seeds: In ascending order.
        report: What `npusim fuzz --report` writes, with the programs in each coverage bin.
    """

    def __init__(
        self, seeds: list[int], report: str, _struct: _core.FuzzResult | None = None
    ) -> None:
        self.seeds = seeds
        self.report: dict[str, Any] = json.loads(report)
        self._text = report
        self._struct = _struct or _struct_of(seeds, self.failures)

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
        write_text(path, self._struct.junit_xml())

    def _messages(self) -> dict[int, str]:
        return {f["seed"]: f"{f['message']}\n  repeat: {f['command']}" for f in self.failures}

    def __bool__(self) -> bool:
        return self._struct.passed()

    def __repr__(self) -> str:
        lines = [f"FAILED seed {seed}: {message}" for seed, message in self._messages().items()]
        return "\n".join([*lines, f"{self.passed} passed, {self.failed} failed"])


@verb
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
    threads: int = 1,
    max_failures: int | None = None,
    require_coverage: bool = False,
    bus: Bus = "formula",
    design: Design = "",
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
        threads: Shares large operations among threads, in fast mode.
        max_failures: Stop after so many. It takes the seeds in order, so it needs no executor.
        require_coverage: The result is false if a coverage bin stays empty.
    """
    if isinstance(rtl, Rtl) and not rtl.stop_at_mismatch:
        raise Error("fuzz needs stop_at_mismatch, as that is how a wrong RTL value fails a seed")
    ordered = sorted(set(map(operator.index, seeds)))
    if not ordered or ordered[0] < 0 or ordered[-1] >= 2**64:
        raise Error("fuzz needs at least one seed, and each must be from 0 to 2**64 - 1")
    if max_failures is not None and max_failures < 1:
        raise Error("max_failures must be at least 1")
    if executor is not None and max_failures is not None:
        raise Error("max_failures takes the seeds in order, which an executor does not")
    setup = WorkerSetup(mode, system, rtl, threads, bus, design)
    traces = os.path.abspath(trace_directory)
    work = functools.partial(_run, setup, npu or None, family or "", require_coverage, traces)
    if executor is None:
        tasks = _tasks(ordered, len(ordered) if progress is None else _SEEDS_PER_TASK)
        total = _run_in_order(work, tasks, max_failures or len(ordered), progress)
    else:
        total = _run_on(executor, work, _tasks(ordered, _SEEDS_PER_TASK), progress)
    result = FuzzResult(total.seeds, total.report_json(), total)
    if junit is not None:
        result.save_junit(junit)
    if report is not None:
        result.save_report(report)
    return result


def _tasks(seeds: list[int], most: int) -> list[range]:
    tasks: list[range] = []
    for seed in seeds:
        if tasks and tasks[-1].stop == seed and len(tasks[-1]) < most:
            tasks[-1] = range(tasks[-1].start, seed + 1)
        else:
            tasks.append(range(seed, seed + 1))
    return tasks


def _run_in_order(
    work: Callable[[range, int], _core.FuzzResult],
    tasks: list[range],
    max_failures: int,
    progress: Progress | None,
) -> _core.FuzzResult:
    total = _core.FuzzResult()
    for done, task in enumerate(tasks, 1):
        if len(total.failures) >= max_failures:
            break
        total.merge(work(task, max_failures - len(total.failures)))
        if progress is not None:
            progress(done, len(tasks))
    return total


def _run_on(
    executor: Executor,
    work: Callable[[range], _core.FuzzResult],
    tasks: list[range],
    progress: Progress | None,
) -> _core.FuzzResult:
    suspects: list[int] = []

    def set_aside(task: range) -> _core.FuzzResult:
        suspects.extend(task)
        return _core.FuzzResult()

    parts = run_all(work, tasks, crashed=set_aside, executor=executor, progress=progress)
    # The seeds of a task that kills its process run one by one, so that only the culprit fails.
    singles = [range(seed, seed + 1) for seed in suspects]
    parts += run_all(work, singles, crashed=_crashed, executor=executor, progress=None)
    total = _core.FuzzResult()
    for part in parts:
        total.merge(part)
    return total


def _run(
    setup: WorkerSetup,
    npu: str | None,
    family: str,
    require_coverage: bool,
    traces: str,
    task: range,
    max_failures: int = _SEEDS_PER_TASK,
) -> _core.FuzzResult:
    options = _core.FuzzOptions(
        seed=task.start,
        count=len(task),
        device=setup.device(),
        npu=npu,
        family=family,
        max_failures=max_failures,
        require_coverage=require_coverage,
        trace_directory=path_text(traces),
    )
    return _core.fuzz(options)


def _crashed(task: range) -> _core.FuzzResult:
    message = "every process that ran this program died"
    command = f"npusim fuzz --count 1 --seed {task.start}"
    return _struct_of([task.start], [{"seed": task.start, "message": message, "command": command}])


def _struct_of(seeds: list[int], failures: list[dict[str, Any]]) -> _core.FuzzResult:
    structs = [
        _core.FuzzFailure(seed=f["seed"], message=f["message"], command=f["command"])
        for f in failures
    ]
    return _core.FuzzResult(seeds=seeds, failures=structs)
