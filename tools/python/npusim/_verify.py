"""Finding the first layer in which a compiled model departs from its source."""

import dataclasses
import json
from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._files import StrPath, existing, path_text
from ._model import unpacked


@dataclasses.dataclass(frozen=True, repr=False)
class Verification:
    """What `npusim verify` prints, and its report. True if every layer matched."""

    message: str
    report: dict[str, Any]

    @property
    def first_mismatch(self) -> dict[str, Any] | None:
        """With the keys "operators", "name", "coordinate", "expected" and "actual"."""
        mismatch: dict[str, Any] | None = self.report["first_mismatch"]
        return mismatch

    def __bool__(self) -> bool:
        return self.first_mismatch is None

    def __repr__(self) -> str:
        return self.message


def verify(
    source: StrPath,
    compiled: StrPath,
    *inputs: ArrayLike,
    seed: int = 1,
    debug_db: StrPath | None = None,
    dump: StrPath | None = None,
    cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
) -> Verification:
    """Runs an uncompiled .tflite on the reference and its compiled form on the NPU, layer by layer.

    Args:
        inputs: In the model's order. The default is random ones, from `seed`.
        debug_db: Vela's debug database.
        dump: A folder for every layer of both sides, as .npy files.
    """
    files = existing(debug_db) if debug_db else b"", path_text(dump or "")
    message, report = _core.verify(
        existing(source), existing(compiled), unpacked(inputs), seed, *files, cycle_limit
    )
    return Verification(message.rstrip(), json.loads(report))
