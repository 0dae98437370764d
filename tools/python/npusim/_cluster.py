"""Handing work to a concurrent.futures executor, such as Dask's, which does the scheduling."""

import multiprocessing
import os
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, as_completed
from typing import Any, TypeVar

from . import _core

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Progress = Callable[[int, int], object]


def run_all(
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    *,
    crashed: Callable[[Item], Outcome],
    executor: Executor | None,
    progress: Progress | None,
) -> list[Outcome]:
    """Each item's outcome, in the items' order however they finish.

    Dask reruns the tasks of a worker that died, up to a limit, but a process pool gives up on all
    that are left. Items given up on run again here, in a child process; `crashed` makes the outcome
    of one that kills that process too.
    """
    outcomes: dict[int, Outcome] = {}

    def finish(index: int, outcome: Outcome) -> None:
        outcomes[index] = outcome
        if progress is not None:
            progress(len(outcomes), len(items))

    if executor is None:
        for index, item in enumerate(items):
            finish(index, work(item))
    else:
        # A Dask client is no Executor itself, but is the obvious thing to pass.
        get_executor = getattr(executor, "get_executor", None)
        _run_on(get_executor() if get_executor else executor, work, items, finish)

    lost = [index for index in range(len(items)) if index not in outcomes]
    while lost:
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(1, context, _core.end_with_parent, (os.getpid(),)) as pool:
            try:
                while lost:
                    finish(lost[0], pool.submit(work, items[lost[0]]).result())
                    lost.pop(0)
            except BrokenExecutor:
                index = lost.pop(0)
                finish(index, crashed(items[index]))
    return [outcomes[index] for index in range(len(items))]


def _run_on(
    executor: Executor,
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    finish: Callable[[int, Outcome], None],
) -> None:
    """Calls `finish` for each item that is not lost with a worker."""
    futures: dict[Future[Outcome], int] = {}
    try:
        for index, item in enumerate(items):
            try:
                futures[executor.submit(_run_afresh, work, item, uuid.uuid4().hex)] = index
            except BrokenExecutor:
                break
        for future in as_completed(futures):
            if not future.cancelled() and not _worker_died(future.exception()):
                finish(futures[future], future.result())
    finally:
        for future in futures:
            future.cancel()


def _run_afresh(work: Callable[[Any], Outcome], item: object, _nonce: str) -> Outcome:
    """The nonce stops Dask from reusing an equal call's result: files may have changed."""
    return work(item)


def _worker_died(error: BaseException | None) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
