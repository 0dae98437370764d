"""Running a model on files, as `npusim run` does."""

import os
from collections.abc import Sequence

from numpy.typing import DTypeLike

from . import _core
from ._arrays import dtype_name
from ._cluster import Progress
from ._files import StrPath, existing, path_text
from ._model import Result, result_of
from ._programs import Cpu, Operators, host_executor, load_options
from ._settings import (
    Bus,
    Design,
    MemoryMode,
    Mode,
    Rtl,
    byte_size,
    device_options,
    globs,
    require_counts,
)
from ._verb import verb


@verb
def run(
    model: StrPath,
    *,
    input: StrPath | Sequence[StrPath] = (),
    expect: StrPath | Sequence[StrPath] = (),
    output_type: Sequence[DTypeLike] = (),
    seed: int = 1,
    repeat: int = 1,
    keep_state: bool = False,
    npu: str | None = None,
    mode: Mode = "timed",
    system: StrPath = "",
    rtl: Rtl | str | None = None,
    threads: int = 1,
    memory_mode: MemoryMode | None = None,
    arena: int | str | None = None,
    memory_limit: int | str = _core.DEFAULT_MEMORY_LIMIT,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
    sanitize: bool = False,
    max_active_cycles: int | None = None,
    debug_db: StrPath | None = None,
    output_dir: StrPath | None = None,
    report: StrPath | None = None,
    html: StrPath | None = None,
    timeline: StrPath | None = None,
    record: StrPath | None = None,
    progress: Progress | None = None,
    exclude: StrPath | Sequence[StrPath] = (),
    method: str | None = None,
    external: StrPath | Sequence[StrPath] = (),
    cpu: Cpu = "run",
    operators: Operators | None = None,
    loop_limit: int = _core.DEFAULT_LOOP_LIMIT,
    tolerance: float = 0,
    bus: Bus = "formula",
    design: Design = "",
    waves: StrPath = "",
    constants: StrPath | None = None,
    layout: StrPath | None = None,
    source: StrPath | None = None,
    labels: StrPath | None = None,
) -> Result:
    """Runs a compiled model on files or data sets. The keywords are the flags of `npusim run`.

    For arrays, and to keep the device between runs, use `npusim.load`, which describes
    `operators`.
    """
    require_counts(seed=seed, cycle_limit=cycle_limit, loop_limit=loop_limit)
    options = _core.RunOptions(
        model=existing(model),
        inputs=_files(input),
        expected=_files(expect),
        output_types=[dtype_name(dtype) for dtype in output_type],
        seed=seed,
        repeat=repeat,
        keep_state=keep_state,
        device=device_options(mode, system, rtl, threads, bus, design, waves),
        npu=npu,
        memory_mode=memory_mode,
        arena_bytes=None if arena is None else byte_size("arena", arena),
        cycle_limit=cycle_limit,
        memory_limit=byte_size("memory_limit", memory_limit),
        sanitize=sanitize,
        max_active_cycles=max_active_cycles,
        debug_db=path_text(debug_db),
        output_directory=path_text(output_dir),
        report=path_text(report),
        html=path_text(html),
        timeline=path_text(timeline),
        record=path_text(record),
        progress=progress,
        exclude=globs(exclude),
        jobs=1 if operators else threads,  # a forked worker cannot call Python
        load=load_options(method, external, constants, layout),
        source=path_text(source),
        labels=path_text(labels),
        cpu=cpu,
        host=host_executor(operators),
        loop_limit=loop_limit,
        tolerance=tolerance,
    )
    return result_of(_core.run(options))


def _files(paths: StrPath | Sequence[StrPath]) -> list[bytes]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [existing(path) for path in listed]
