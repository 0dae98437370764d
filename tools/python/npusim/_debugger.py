"""Stepping through the streams that a device was given."""

from collections.abc import Callable, Iterator
from typing import Literal, Self

from . import _core
from ._arrays import Array

Operand = Literal[
    "ifm", "ifm2", "ofm", "accumulators", "weights", "scaling", "table", "source", "destination"
]


def _operand(name: Operand, doc: str) -> property:
    return property(lambda self: self.operand(name), doc=doc)


class Debugger:
    """Keeps the streams of a `with` block, and runs them again on a copy of memory.

    `Device.debug` and `Model.debug` make one. `print` shows the command at which it stands, and a
    `for` loop stops after each command. Nothing that it does changes the device.
    """

    def __init__(self, device: _core.Device) -> None:
        self._core = _core.Debugger(device)

    def step(self) -> bool:
        """Runs one command, and stops after it. False at the end, and where a command faults."""
        return self._core.step()

    def run_to(
        self,
        wanted: str | int | Callable[[Self], bool] | None = None,
        *,
        writes: str | None = None,
        after: bool = False,
    ) -> bool:
        """Goes on to the next command that fits, or to the end or a fault, which give False.

        Args:
            wanted: A kind such as "conv", an offset, or a test that looks at this debugger.
            writes: The name of the tensor that the command must write.
            after: Stops after the command, and not before it.
        """

        def fits() -> bool:
            if writes is not None and writes not in (
                self.tensor_name("ofm"),
                self.tensor_name("destination"),
            ):
                return False
            if wanted is None:
                return writes is not None
            return bool(wanted(self)) if callable(wanted) else wanted in (self.kind, self.offset)

        return self._core.run_to(fits, after)

    def restart(self) -> None:
        """Goes back to before the first stream."""
        self._core.restart()

    @property
    def kind(self) -> str | None:
        """Such as "conv", "dma" or "stop"; None before the first move and at the end."""
        return self._core.kind()

    @property
    def offset(self) -> int | None:
        """The command's place in its stream, in bytes."""
        return self._core.offset()

    @property
    def stream(self) -> int:
        """Counts the streams of the block from 0."""
        return self._core.stream()

    @property
    def has_run(self) -> bool:
        """Whether it stands after the command."""
        return self._core.has_run()

    @property
    def fault(self) -> str | None:
        """Why the stream cannot go on from here."""
        return self._core.fault() or None

    @property
    def operation(self) -> _core.Operation | None:
        """The decoded fields of a kernel operation."""
        return self._core.operation()

    @property
    def registers(self) -> dict[str, int]:
        """The values of the SET commands, by names such as "IFM_ZERO_POINT"."""
        return self._core.registers()

    def operand(self, name: Operand) -> Array:
        """Inputs are what the command reads; outputs are what memory holds at this stop."""
        return self._core.operand(name)

    def tensor_name(self, name: Operand) -> str:
        """The tensor in which a feature map or a side of a DMA starts, or ""."""
        return self._core.tensor_name(name)

    ifm = _operand("ifm", "The input as [height, width, depth] codes.")
    ifm2 = _operand("ifm2", "The second input; a scalar has no dimension.")
    ofm = _operand("ofm", "The output as [height, width, depth] codes.")
    accumulators = _operand("accumulators", "The int64 results before bias and scale.")
    weights = _operand("weights", "[outputs, height, width, inputs], without their zero point.")
    scaling = _operand("scaling", "Bias, multiplier and shift of each output channel.")
    table = _operand("table", "256 entries, or 512 pairs of base and slope.")
    source = _operand("source", "The bytes that a DMA reads, as [planes, rows, run].")
    destination = _operand("destination", "The bytes where a DMA writes.")

    def __iter__(self) -> Iterator[Self]:
        while self.step():
            yield self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._core.detach()

    def __repr__(self) -> str:
        return self._core.describe().rstrip()
