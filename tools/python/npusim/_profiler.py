"""The profile of whatever a device runs."""

from typing import Self

from . import _core
from ._model import Result, result_of


class Profiler:
    """Adds up the streams of a `with` block. `Device.profile` makes one."""

    def __init__(self, device: _core.Device, title: str) -> None:
        self._core = _core.Profiler(device, title)

    @property
    def result(self) -> Result:
        """The streams so far, with the summary, report, page and timeline of a model's run."""
        return result_of(self._core.result())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._core.detach()
