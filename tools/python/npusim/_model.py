"""Loading and running compiled models."""

import contextlib
import dataclasses
import functools
import html
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arrays import Array, as_numpy, dtype_name, narrowed
from ._debugger import Debugger
from ._errors import Error
from ._files import StrPath, existing, write_text
from ._process import ModelLock
from ._programs import Cpu, Operators, host_executor, load_options
from ._quantizer import Quantizer, carried_by
from ._settings import (
    Bus,
    Design,
    Finding,
    MemoryMode,
    Mode,
    Rtl,
    byte_size,
    copied,
    device_options,
    require_counts,
)
from ._traces import recording
from ._verb import file_ledger, refuses_empty


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    """An input or output of a model. A raw .npz states no quantizers."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    quantizer: Quantizer | None


@dataclasses.dataclass(eq=False, repr=False)
class Result:
    """One inference. `print` gives the command's summary, and a notebook shows the profile.

    Attributes:
        outputs: In the model's order.
        cycles: NPU active cycles, or None in fast mode.
        findings: The sanitizer's, of this and earlier runs.
        notes: What was assumed, such as that a float input was to be quantized.
    """

    outputs: list[Array]
    cycles: int | None
    findings: list[Finding]
    notes: list[str]
    _render: Callable[[str], str]
    _passed: bool = True

    @property
    def passed(self) -> bool:
        """No mismatch, finding or broken budget. The result itself is true just then."""
        return self._passed

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        """What `npusim run --report` writes."""
        return dict(json.loads(self._render("json")))

    def diff(self, before: "Result | StrPath") -> str:
        """Where the cycles differ from those of an earlier result or report file, by operation."""
        earlier = (
            before._render("json") if isinstance(before, Result) else Path(before).read_bytes()
        )
        return _core.diff_reports(earlier, self._render("json"))

    def save_report(self, path: StrPath) -> None:
        """Writes the report as JSON, which `npusim diff` compares."""
        write_text(path, self._render("json"))

    def save_html(self, path: StrPath) -> None:
        """Writes the profile as one self-contained page."""
        write_text(path, self._render("html"))

    def save_timeline(self, path: StrPath) -> None:
        """Writes each unit's busy intervals in Chrome's trace format, which Perfetto opens."""
        if self.cycles is None:
            raise Error("fast mode has no timeline; load the model with mode='timed'")
        write_text(path, self._render("timeline"))

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self._render("summary").rstrip()

    def __repr__(self) -> str:
        outputs = ", ".join(f"{output.dtype}{list(output.shape)}" for output in self.outputs)
        return f"<npusim.Result outputs=[{outputs}] cycles={self.cycles}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        page = html.escape(self._render("html"))
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe title="Profile" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'  # noqa: E501

    def __getstate__(self) -> dict[str, Any]:
        forms = {
            form: self._render(form) for form in ("json", "html", "summary", "timeline", "hint")
        }
        return self.__dict__ | {"_render": forms.__getitem__}


class Model:
    """A compiled model on a device of its own. `npusim.load` is this class.

    Args:
        source: A path to, or the bytes of, Vela's .tflite or raw .npz, either as a C array, or an
            ExecuTorch .pte or .bpte.
        method: An ExecuTorch method or a TFLite signature. The default is "forward", or the first.
        external: An ExecuTorch program's .ptd files. The default is those beside it.
        cpu: "skip" passes over CPU operators that npusim lacks. Outputs that depend on one are
            empty.
        operators: Functions that run CPU operators, by name: "mine::scale". Each gets the
            operator's arguments, with arrays for tensors, and returns its result or results.
        loop_limit: The turns that a program's loops may take in one inference.
        mode: "timed" counts cycles; "fast" gives the same bytes sooner.
        npu: Refuse a model that was compiled for another configuration.
        system: The memory timing: a preset, a JSON file or a Vela .ini file.
        memory_mode: Which regions lie behind which port. The default is the file's, or the NPU's.
        arena: The bytes that the target can spare. Too few are refused.
        sanitize: Look for races, unwritten bytes and stray accesses; see `Result.findings`.
        rtl: Units to run as Verilated SystemVerilog, in timed mode.
        bus: "formula" computes the memory's time; "tlm" sends every burst.
        design: A JSON file or a dict that changes the NPU. Its cycles are not calibrated.
        waves: A VCD file of the units, written by `close`.
        threads: Shares large operations among threads, in fast mode.
        output_dtypes: One per output, for a raw .npz, whose outputs are otherwise taken as signed.
        constants: The weights of a bare command stream.
        layout: The JSON file that says where a bare command stream keeps its tensors.
        source_model: What went into the compiler. Reports then add up cycles by its layers.
        debug_db: Vela's debug database, for the same.
        cycle_limit: A stream that needs more cycles faults.
        memory_limit: In bytes, or a size such as "64MiB", as `arena` may be.

    Attributes:
        inputs: A `TensorInfo` for each.
        outputs: Likewise.
    """

    @refuses_empty
    def __init__(
        self,
        source: StrPath | bytes | bytearray | _core.Model,
        *,
        mode: Mode = "timed",
        npu: str | None = None,
        system: StrPath = "",
        memory_mode: MemoryMode | None = None,
        arena: int | str | None = None,
        sanitize: bool = False,
        rtl: Rtl | str | None = None,
        threads: int = 1,
        output_dtypes: Sequence[DTypeLike] | None = None,
        debug_db: StrPath | None = None,
        cycle_limit: int = _core.DEFAULT_CYCLE_LIMIT,
        memory_limit: int | str = _core.DEFAULT_MEMORY_LIMIT,
        method: str | None = None,
        external: StrPath | Sequence[StrPath] = (),
        cpu: Cpu = "run",
        operators: Operators | None = None,
        loop_limit: int = _core.DEFAULT_LOOP_LIMIT,
        bus: Bus = "formula",
        design: Design = "",
        waves: StrPath = "",
        constants: StrPath | None = None,
        layout: StrPath | None = None,
        source_model: StrPath | None = None,
    ) -> None:
        load = load_options(method, external, constants, layout, npu)
        memory_limit = byte_size("memory_limit", memory_limit)
        with file_ledger() as ledger:
            ledger.limit_unpacking(memory_limit)
            if isinstance(source, bytes | bytearray):
                self._core = _core.parse_model(bytes(source), load)
            elif isinstance(source, _core.Model):
                self._core = source
            else:
                self._core = _core.load_model(existing(source), load)
        # The form that integer inputs run: an ExecuTorch program's lone delegate, if it has one.
        self._quantized = self._core.lone_delegate() or self._core
        if output_dtypes and all(np.dtype(dtype_name(each)).kind != "f" for each in output_dtypes):
            self._core = self._quantized
        self.inputs = _tensor_infos(self._core.inputs(), None)
        self.outputs = _tensor_infos(self._core.outputs(), output_dtypes)
        takes_floats = any(info.dtype.kind == "f" for info in self.inputs)
        self._integer_inputs = (
            _tensor_infos(self._quantized.inputs(), None) if takes_floats else self.inputs
        )
        self._retypes = output_dtypes is not None
        require_counts(cycle_limit=cycle_limit, loop_limit=loop_limit)
        options = _core.RunOptions(
            device=device_options(mode, system, rtl, threads, bus, design, waves),
            npu=npu or None,
            memory_mode=memory_mode or None,
            arena_bytes=None if arena is None else byte_size("arena", arena),
            cycle_limit=cycle_limit,
            memory_limit=memory_limit,
            sanitize=sanitize,
            debug_db=existing(debug_db) if debug_db else b"",
            source=existing(source_model) if source_model else b"",
            cpu=cpu,
            host=host_executor(operators),
            loop_limit=loop_limit,
        )
        self._runner = _core.Runner(self._core, options)
        self._mode = mode
        self._lock = ModelLock()

    @property
    def npu(self) -> str:
        """The configuration that it was compiled for, such as "ethos-u55-128"."""
        return self._core.npu()

    @property
    def mode(self) -> Mode:
        """Whether it is "timed" or "fast"."""
        return self._mode

    @property
    def info(self) -> dict[str, Any]:
        """What `npusim info` reports, as JSON data. `print(model)` gives its text."""
        return dict(json.loads(self._core.info()))

    @property
    def arena_bytes(self) -> int:
        """The working memory that it needs."""
        return self._core.arena_bytes()

    @property
    def constant_bytes(self) -> int:
        """The size of its weights, scales and tables."""
        return self._core.constant_bytes()

    @property
    def streams(self) -> list[Array]:
        """The words of each command stream, for `npusim.commands.disassemble`."""
        count = self._core.stream_count()
        return [np.array(self._core.stream(index), np.uint32) for index in range(count)]

    def random_inputs(self, seed: int = 1) -> list[Array]:
        """The inputs that `npusim run --seed` uses."""
        return self._quantized.random_inputs(seed)

    def run(self, *inputs: ArrayLike) -> Result:
        """One inference. Variable tensors (LSTM state) persist until `reset`.

        Inputs go in the model's order, as arrays of any layout or as PyTorch tensors, and may lack
        dimensions of size 1. Floats are quantized if the file states how. Given integers where it
        takes floats, an ExecuTorch program runs its lone delegate by itself.
        """
        arrays = unpacked(inputs)
        for index, (data, info) in enumerate(zip(arrays, self._integer_inputs, strict=False)):
            if isinstance(data, list | tuple | int) and as_numpy(data).dtype.kind == "i":
                exact = info.dtype.kind in "iu"
                arrays[index] = narrowed(data, info.dtype) if exact else np.array(data, info.dtype)
            given = carried_by(data)
            if given is not None and info.quantizer not in (None, given):
                raise Error(f"input {index} has {given}, but the model takes {info.quantizer}")
        with self._lock:
            result = result_of(self._runner.run(arrays))
        if self._retypes:
            typed = zip(result.outputs, self.outputs, strict=True)
            result.outputs = [array.view(info.dtype) for array, info in typed]
        return result

    def reset(self) -> None:
        """Gives the variable tensors their initial values."""
        with self._lock:
            self._runner.reset()

    def record(self, path: StrPath) -> contextlib.AbstractContextManager[None]:
        """Records the runs of a `with` block, for `npusim.replay`."""
        return recording(self._runner.device(), path, self._lock)

    def debug(self) -> Debugger:
        """Keeps the runs of a `with` block, to step through their streams afterwards."""
        return Debugger(self._runner.device())

    def close(self) -> None:
        """Writes the waves and the RTL units' exports. Nothing else needs closing."""
        with self._lock:
            self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __str__(self) -> str:
        return self._core.text().rstrip()

    def __repr__(self) -> str:
        return f"<npusim.Model {self._core.source()!r} on {self.npu}, {self.mode} mode>"


def result_of(struct: _core.RunResult) -> Result:
    forms = {
        "json": struct.report_json,
        "html": struct.profile_html,
        "summary": struct.summary,
        "timeline": struct.timeline_json,
        "hint": struct.oracle_hint,
    }
    findings = [copied(Finding, finding) for finding in struct.findings]
    return Result(
        struct.outputs,
        struct.cycles,
        findings,
        struct.notes,
        lambda form: forms[form](),
        struct.passed(),
    )


def unpacked(inputs: Sequence[Any]) -> list[Any]:
    """Lets f(a, b) and f([a, b]) mean the same."""
    only = inputs[0] if len(inputs) == 1 else None
    if isinstance(only, list | tuple) and all(getattr(each, "ndim", 0) for each in only):
        return list(only)
    return list(inputs)


def _tensor_infos(
    tensors: list[_core.ModelTensor], dtypes: Sequence[DTypeLike] | None
) -> list[TensorInfo]:
    if dtypes is not None and len(dtypes) != len(tensors):
        raise Error(f"output_dtypes must list one type for each of {len(tensors)} output(s)")
    infos = []
    for index, tensor in enumerate(tensors):
        stated = tensor.type
        dtype = np.dtype(stated if dtypes is None else dtype_name(dtypes[index]))
        if dtype != stated and (
            tensor.type_is_known or dtype.itemsize != np.dtype(stated).itemsize
        ):
            raise Error(f"{dtype} does not fit output {index}, which is {stated}")
        quantizer = (
            Quantizer(tensor.scale, tensor.zero_point) if 0 < tensor.scale < np.inf else None
        )
        infos.append(TensorInfo(tensor.name, tuple(tensor.shape), dtype, quantizer))
    return infos
