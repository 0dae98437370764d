"""Running NPU operations of your own: how a new kernel is written and validated."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, narrowed
from ._core import Activation, FeatureMap, OperandScaling, Operation, Schedule, Task, Window
from ._device import Device
from ._live_lists import make_lists_live
from ._tensor import Tensor, core_of

__all__ = [
    "Activation", "CommandBuilder", "FeatureMap", "Filter", "OperandScaling", "Operation",
    "Schedule", "Task", "Window", "assemble", "disassemble", "scale_of",
]  # fmt: skip

make_lists_live(FeatureMap)


class Filter(_core.Filter):
    """The weights of a "conv" or "depthwise" task.

    Args:
        weights: [outputs, height, width, inputs] with the zero point removed; inputs is 1 for
            "depthwise".
        bias: One integer of up to 40 bits for each output.
        scales: One (multiplier, shift) for each output, as from `scale_of`.
    """

    def __init__(
        self, weights: ArrayLike, bias: ArrayLike, scales: Sequence[tuple[int, int]]
    ) -> None:
        super().__init__(narrowed(weights, "int16"), narrowed(bias, "int64").tolist(), scales)


class CommandBuilder:
    """Collects operations into one stream, and adds blocks, weight streams, table loads and waits.

    As a context manager it submits the stream when the block ends without an exception.
    """

    def __init__(self, device: Device) -> None:
        self._core = _core.CommandBuilder(device._context)

    def feature_map(self, tensor: Tensor) -> FeatureMap:
        """A [height, width, depth] view as the NPU addresses it, with its zero point."""
        return self._core.feature_map(core_of(tensor))

    def task(self, kind: str, ofm: Tensor, ifm: Tensor, ifm2: Tensor | None = None) -> Task:
        """A task with its feature maps filled in and nothing scaled. Set the rest, then `add` it.

        The kinds are "conv", "depthwise", "max-pool", "average-pool", "reduce-sum", "mul", "add",
        "sub", "min", "max", "leaky-relu", "abs", "clz", "shr" and "shl". A U85 also has "matmul",
        "sum-pool", "min-pool", "no-pool", "argmax", "lsr", "div", "equal", "not-equal",
        "greater-equal", "greater", "and", "or", "xor", "not", "and-not", "resize-bilinear",
        "resize-replicate" and "resize-nearest".
        """
        second = None if ifm2 is None else core_of(ifm2)
        return self._core.task(kind, core_of(ofm), core_of(ifm), second)

    def add(self, task: Task) -> None:
        """Appends a task. Refuses one that the hardware cannot run, or that leaves a view.

        A setting that the hardware would ignore, or cut to fit, is refused too.
        """
        self._core.add(task)

    def dma(self, destination: Tensor, source: Tensor) -> None:
        """Appends one DMA between contiguous tensors of as many bytes."""
        self._core.dma(core_of(destination), core_of(source))

    def gather(self, rows: Tensor, table: Tensor, indices: Tensor) -> None:
        """Appends a U85's indexed DMA, which sets rows[i] to table[indices[i]]."""
        self._core.gather(core_of(rows), core_of(table), core_of(indices))

    def scatter(self, table: Tensor, rows: Tensor, indices: Tensor) -> None:
        """Appends a U85's indexed DMA, which sets table[indices[i]] to rows[i]."""
        self._core.scatter(core_of(table), core_of(rows), core_of(indices))

    def copy(self, destination: Tensor, source: Tensor) -> None:
        """Appends a stride-copy between any two views that do not overlap."""
        self._core.copy(core_of(destination), core_of(source))

    def submit(self) -> None:
        """Runs the stream, and leaves the builder as new."""
        self._core.submit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self.submit()


def scale_of(factor: float) -> tuple[int, int]:
    """The (multiplier, shift) that TFLite derives for a factor: multiplier / 2**shift."""
    multiplier, shift = _core.scale_of(factor)
    return multiplier, shift


def assemble(listing: str, npu: str = "u55-128") -> Array:
    """The uint32 words of a listing in the form that `disassemble` writes."""
    return np.array(_core.assemble(npu, listing), np.uint32)


def disassemble(words: ArrayLike, npu: str = "u55-128") -> str:
    """One line per command of a stream. A U85 has other commands than a U55 or U65."""
    return _core.disassemble(npu, narrowed(words, "uint32").tolist())
