"""An NPU to run tensor calls and kernels on."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arrays import Array, as_numpy, dtype_name, narrowed
from ._debugger import Debugger
from ._errors import Error
from ._files import StrPath
from ._profiler import Profiler
from ._quantizer import Quantizer, carried_by, chosen
from ._settings import (
    Bus,
    Design,
    Finding,
    MemoryMode,
    Mode,
    Rtl,
    RtlReport,
    byte_size,
    copied,
    device_options,
    require_counts,
    rtl_report,
)
from ._tensor import Ints, Tensor, int_list
from ._traces import recording

_REGIONS = 8


@dataclasses.dataclass(frozen=True)
class Statistics:
    """Totals since a device was made, and then what it holds now. Fast mode counts no cycles."""

    streams: int
    kernel_operations: int
    dma_operations: int
    cycles: int
    uploaded_bytes: int
    downloaded_bytes: int
    live_storages: int
    live_bytes: int
    reserved_bytes: int


class Device:
    """An NPU with its memory. Every call has finished on the device when it returns.

    Args:
        npu: "u55-32", "u55-64", "u55-128", "u55-256", "u65-256" or "u65-512".
        mode: "timed" counts cycles; "fast" gives the same bytes sooner.
        system: The memory timing: a preset, a JSON file or a Vela .ini file.
        memory_mode: Which regions lie behind which port. The default is the NPU's.
        sanitize: Look for races, unwritten bytes and stray accesses; see `take_findings`.
        rtl: Units to run as Verilated SystemVerilog, in timed mode.
        bus: "formula" computes the memory's time; "tlm" sends every burst.
        design: A JSON file or a dict that changes the NPU. Its cycles are not calibrated.
        waves: A VCD file of the units, written by `close`.
        threads: Shares large operations among threads, in fast mode.
        cycle_limit: A call that needs more cycles faults.
        memory_limit: In bytes, or a size such as "64MiB".
    """

    def __init__(
        self,
        npu: str = "u55-128",
        *,
        mode: Mode = "timed",
        system: StrPath = "",
        memory_mode: MemoryMode | None = None,
        sanitize: bool = False,
        rtl: Rtl | str | None = None,
        threads: int = 1,
        cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
        memory_limit: int | str = _core.DEFAULT_MEMORY_LIMIT,
        bus: Bus = "formula",
        design: Design = "",
        waves: StrPath = "",
    ) -> None:
        require_counts(cycle_limit=cycle_limit)
        options = _core.RunOptions(
            device=device_options(mode, system, rtl, threads, bus, design, waves),
            memory_mode=memory_mode,
            cycle_limit=cycle_limit,
            memory_limit=byte_size("memory_limit", memory_limit),
            sanitize=sanitize,
        )
        self._core = _core.TensorDevice(npu, options)
        self._context = self._core.make_context()
        self._mode = mode

    @property
    def npu(self) -> str:
        """The configuration's full name, such as "ethos-u55-128"."""
        return self._core.npu()

    @property
    def mode(self) -> Mode:
        """Whether it is "timed" or "fast"."""
        return self._mode

    @property
    def statistics(self) -> Statistics:
        """Commands, cycles and memory so far."""
        return Statistics(**self._context.statistics())

    @property
    def cycles(self) -> int | None:
        """The active cycles of all tensor calls and kernels so far, or None in fast mode."""
        return self.statistics.cycles if self.mode == "timed" else None

    @property
    def last_stream(self) -> Array:
        """The words of the newest stream, for `npusim.commands.disassemble`."""
        return np.array(self._context.last_stream(), np.uint32)

    @property
    def rtl_report(self) -> RtlReport | None:
        """What the RTL units have done, or None without any."""
        return rtl_report(self._core.rtl_report())

    def tensor(
        self,
        data: ArrayLike,
        quantizer: Quantizer | None = None,
        *,
        scale: float | None = None,
        zero_point: int | None = None,
        dtype: DTypeLike | None = None,
        name: str = "",
    ) -> Tensor:
        """Uploads a NumPy array of any layout, a PyTorch tensor or a list into a row-major tensor.

        Integers are codes, and a quantized PyTorch tensor brings its quantizer. Floats need a
        quantizer, and are quantized.

        Args:
            scale: With `zero_point`, a short form of `quantizer`.
            dtype: int8, uint8, int16, int32 or bool. The default is the array's own, int32 for a
                list of integers and int8 for floats. Integers that do not fit are refused.
            name: Appears in errors, findings and traces.
        """
        core = chosen(quantizer, scale, zero_point) or chosen(carried_by(data), None, None)
        array = as_numpy(data)
        if array.dtype.kind == "f" and (array.size or hasattr(data, "dtype")):
            if core is None:
                raise Error(f"the NPU has no {array.dtype} tensors; give a scale to quantize with")
            kind = dtype_name("int8" if dtype is None else dtype)
            return Tensor(self._context.quantize(array.astype("float32"), core, kind, name), self)
        if dtype is not None or not hasattr(data, "dtype"):
            usual = "bool" if array.dtype == bool else "int32"
            array = narrowed(array, usual if dtype is None else dtype)
        return Tensor(self._context.upload(array, core, name), self)

    def empty(
        self,
        shape: Ints,
        dtype: DTypeLike = "int8",
        quantizer: Quantizer | None = None,
        *,
        name: str = "",
    ) -> Tensor:
        """An unwritten row-major tensor. Its bytes are poisoned, so that a lost write shows."""
        core = chosen(quantizer, None, None)
        return Tensor(self._context.empty(int_list(shape), dtype_name(dtype), core, name), self)

    def empty_strided(
        self,
        shape: Ints,
        strides: Ints,
        dtype: DTypeLike = "int8",
        quantizer: Quantizer | None = None,
        *,
        name: str = "",
    ) -> Tensor:
        """An unwritten tensor with the given strides, in elements."""
        layout = int_list(shape), int_list(strides), dtype_name(dtype)
        core = chosen(quantizer, None, None)
        return Tensor(self._context.empty_strided(*layout, core, name), self)

    def run_stream(self, words: ArrayLike, regions: Mapping[int, Tensor]) -> int | None:
        """Runs a command stream as it is. Returns its cycles, or None in fast mode.

        Args:
            words: As from `npusim.commands.assemble`.
            regions: For each region number, the tensor at whose first element the region starts.
        """
        bases = [0] * _REGIONS
        for region, tensor in regions.items():
            if region not in range(_REGIONS):
                raise Error(f"regions are numbered 0 to {_REGIONS - 1}, not {region}")
            if tensor.device is not self:
                raise Error(f"the tensor for region {region} is on another device")
            offset = tensor.storage_offset() * tensor.dtype.itemsize
            bases[region] = tensor.descriptor.address + offset
        return self._core.run_stream(narrowed(words, "uint32").tolist(), bases)

    def take_findings(self) -> list[Finding]:
        """Returns the sanitizer's findings, and forgets them."""
        return [copied(Finding, finding) for finding in self._core.take_findings()]

    def record(self, path: StrPath) -> contextlib.AbstractContextManager[None]:
        """Records all that the device does in a `with` block, for `npusim.replay`."""
        return recording(self._core.device(), path, contextlib.nullcontext())

    def debug(self) -> Debugger:
        """Keeps the streams of a `with` block, to step through them afterwards."""
        return Debugger(self._core.device())

    def profile(self, title: str = "tensor calls") -> Profiler:
        """Profiles the streams of a `with` block. Its `result` is like that of a model's run."""
        return Profiler(self._core.device(), title)

    def close(self) -> None:
        """Writes the waves and the RTL units' exports. Nothing else needs closing."""
        self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"npusim.Device({self.npu!r}, mode={self.mode!r})"
