"""Compiling and running one model for many targets, as `npusim sweep` does."""

import dataclasses
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._cluster import Progress
from ._files import StrPath, existing, path_text
from ._settings import MemoryMode, require_counts
from ._verb import verb


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The figures of each target. True if all are exact; `print` gives the command's table.

    Attributes:
        rows: The report's rows, which `pandas.DataFrame` takes as they are.
        notes: What was assumed.
    """

    passed: bool
    rows: list[dict[str, Any]]
    report: dict[str, Any]
    notes: list[str]
    text: str

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text.rstrip()


@verb
def sweep(
    source: StrPath,
    *,
    npu: str | Sequence[str] = (),
    system: StrPath | Sequence[StrPath] = (),
    memory_mode: MemoryMode | Sequence[MemoryMode] = (),
    input: StrPath | Sequence[StrPath] = (),
    seed: int = 1,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
    vela: StrPath | None = None,
    vela_option: str | Sequence[str] = (),
    jobs: int | None = None,
    output_dir: StrPath | None = None,
    report: StrPath | None = None,
    html: StrPath | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Has Vela compile a .tflite for each target, and runs each result against the reference.

    The keywords are the flags of `npusim sweep`. The default Vela is this environment's.
    """
    require_counts(seed=seed, cycle_limit=cycle_limit, jobs=jobs or 0)
    own = Path(sys.executable).with_name("vela")
    options = _core.SweepOptions(
        source=existing(source),
        npus=_listed(npu),
        systems=[path_text(each) for each in _listed(system)],
        memory_modes=_listed(memory_mode),
        inputs=[existing(path) for path in _listed(input)],
        seed=seed,
        cycle_limit=cycle_limit,
        vela=path_text(vela if vela is not None else own if own.exists() else "vela"),
        vela_options=_listed(vela_option),
        jobs=jobs or 0,
        output_directory=path_text(output_dir),
        report=path_text(report),
        html=path_text(html),
        progress=progress,
    )
    result = _core.sweep(options)
    data = json.loads(result.report_json())
    return Sweep(result.passed(), data["rows"], data, result.notes, result.summary())


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | os.PathLike) else list(values)
