"""Finding the first layer in which a compiled model departs from its source."""

import dataclasses
import json
import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._files import StrPath, existing, path_text
from ._model import unpacked
from ._programs import load_options
from ._verb import verb


@dataclasses.dataclass(frozen=True, repr=False)
class Verification:
    """What `npusim verify` prints, its report, and what it assumed. True if every layer matched."""

    message: str
    report: dict[str, Any]
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def first_mismatch(self) -> dict[str, Any] | None:
        """With the keys "operators", "name", "coordinate", "expected" and "actual"."""
        mismatch: dict[str, Any] | None = self.report["first_mismatch"]
        return mismatch

    def __bool__(self) -> bool:
        return self.first_mismatch is None

    def __repr__(self) -> str:
        return self.message


@verb
def verify(
    source: StrPath,
    compiled: StrPath,
    *inputs: ArrayLike | StrPath,
    seed: int = 1,
    debug_db: StrPath | None = None,
    dump: StrPath | None = None,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
    report: StrPath | None = None,
    method: str | None = None,
    external: StrPath | Sequence[StrPath] = (),
    delegate: int | None = None,
    constants: StrPath | None = None,
    layout: StrPath | None = None,
) -> Verification:
    """Runs a .tflite or .tosa on the reference and its compiled form on the NPU, layer by layer.

    Args:
        inputs: Arrays or files, in the model's order. The default is random ones, from `seed`.
        debug_db: Vela's debug database.
        dump: A folder for every layer of both sides, as .npy files.
        report: A file for the result as JSON.
        method: As for `npusim.load`, and so are `external`, `constants` and `layout`.
        delegate: Which of a program's delegates a .tosa is for. The default is the one that fits.
    """
    given = unpacked(inputs)
    options = _core.VerifyOptions(
        source=existing(source),
        compiled=existing(compiled),
        inputs=[existing(each) for each in given if isinstance(each, str | os.PathLike)],
        input_arrays=[each for each in given if not isinstance(each, str | os.PathLike)],
        seed=seed,
        debug_db=existing(debug_db) if debug_db else b"",
        cycle_limit=cycle_limit,
        dump=path_text(dump),
        report=path_text(report),
        load=load_options(method, external, constants, layout),
        delegate=delegate,
    )
    result = _core.verify(options)
    notes = [*result.input_notes, *result.notes]
    return Verification(result.summary().rstrip(), json.loads(result.report_json()), notes)
