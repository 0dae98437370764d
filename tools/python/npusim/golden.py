"""Makes case folders for `npusim check` from a source .tflite model.

Expected outputs come from LiteRT's reference kernels and compiled files from Vela, so nothing here
depends on the simulator. Needs the `golden` extra: pip install 'npusim[golden]'.
"""

import dataclasses
import importlib
import importlib.metadata
import os
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._files import StrPath, staged

__all__ = [
    "CONFIGURATIONS",
    "Compiled",
    "OracleWarning",
    "Target",
    "VelaError",
    "compile_model",
    "make_case",
    "random_inputs",
    "reference_outputs",
    "versions",
]

CONFIGURATIONS = (
    "u55-32", "u55-64", "u55-128", "u55-256", "u65-256", "u65-512",
    "u85-128", "u85-256", "u85-512", "u85-1024", "u85-2048",
)  # fmt: skip

_SUFFIXES = {"tflite": ".tflite", "raw": ".npz", "c-array": ".cc"}


class VelaError(RuntimeError):
    """Vela could not compile the model. The message ends with what Vela printed."""


class OracleWarning(UserWarning):
    """The installed LiteRT may give outputs that a correct NPU does not."""


@dataclasses.dataclass(frozen=True)
class Target:
    """One way to compile a model.

    Attributes:
        npu: The configuration, such as "u55-128" or "ethos-u65-512".
        legacy: Use Vela's Python core in place of its C++ one.
        optimise_size: Minimise the arena, which makes Vela cascade layers.
        form: Vela's .tflite, Vela's raw .npz, or the .tflite as a C array.
        debug_db: Keep Vela's debug database beside the compiled file.
        options: Further Vela arguments.
        label: Added to the file name, to tell apart targets that differ only in `options`.
    """

    npu: str = "u55-128"
    legacy: bool = False
    optimise_size: bool = False
    form: Literal["tflite", "raw", "c-array"] = "tflite"
    debug_db: bool = False
    options: tuple[str, ...] = ()
    label: str = ""

    def __post_init__(self) -> None:
        npu = self.npu.lower().removeprefix("ethos-")
        if npu not in CONFIGURATIONS:
            raise ValueError(f"unknown NPU {self.npu!r}; choose from {', '.join(CONFIGURATIONS)}")
        if self.form not in _SUFFIXES:
            raise ValueError(f"unknown form {self.form!r}; choose from {', '.join(_SUFFIXES)}")
        if os.sep in self.label:
            raise ValueError(f"the label {self.label!r} cannot be part of a file name")
        object.__setattr__(self, "npu", npu)

    @property
    def stem(self) -> str:
        parts = [self.npu, "size" * self.optimise_size, "legacy" * self.legacy, self.label]
        return "-".join(filter(None, parts))

    @property
    def file_name(self) -> str:
        return self.stem + _SUFFIXES[self.form]

    def vela_arguments(self) -> list[str]:
        """What Vela is given besides the model and the output folder."""
        return [
            f"--accelerator-config=ethos-{self.npu}",
            *["--debug-force-legacy-core"] * self.legacy,
            *["--optimise=Size"] * self.optimise_size,
            *["--output-format=raw"] * (self.form == "raw"),
            *["--enable-debug-db"] * self.debug_db,
            *self.options,
        ]


@dataclasses.dataclass(frozen=True)
class Compiled:
    """The contents of a compiled file, and of its debug database if one was asked for."""

    model: bytes
    debug_db: bytes | None = None


def versions() -> dict[str, str]:
    """The versions of the packages that decide a case's contents."""
    names = ("ai-edge-litert", "ethos-u-vela", "numpy")
    return {name: importlib.metadata.version(name) for name in names}


def random_inputs(source: StrPath | bytes, seed: int = 0) -> list[NDArray[Any]]:
    """Seeded inputs: integers cover their whole type, and floats lie in [-1, 1)."""
    rng = np.random.default_rng(seed)
    inputs: list[NDArray[Any]] = []
    for detail in _interpreter(source).get_input_details():
        dtype, shape = np.dtype(detail["dtype"]), tuple(detail["shape"])
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            inputs.append(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
        elif dtype.kind == "b":
            inputs.append(rng.integers(0, 2, shape).astype(dtype))
        else:
            inputs.append(rng.uniform(-1, 1, shape).astype(dtype))
    return inputs


def reference_outputs(source: StrPath | bytes, inputs: Sequence[ArrayLike]) -> list[NDArray[Any]]:
    """Runs an uncompiled model on LiteRT's reference kernels.

    LiteRT's default kernels round differently, and are not what Vela matches. Nor are some
    reference kernels after LiteRT 1.2, so a later release draws an OracleWarning.
    """
    interpreter = _interpreter(source)
    _warn_of_changed_kernels()
    details = interpreter.get_input_details()
    if len(inputs) != len(details):
        raise ValueError(f"the model takes {len(details)} input(s), but got {len(inputs)}")
    for detail, value in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], np.array(value, order="C"))
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def compile_model(source: StrPath | bytes, target: Target | str = "u55-128") -> Compiled:
    """Compiles a model with Vela."""
    target = _as_target(target)
    with tempfile.TemporaryDirectory(prefix="npusim-vela-") as name:
        folder = Path(name)
        (folder / "model.tflite").write_bytes(_model_bytes(source))
        succeeded = _run_vela(folder, target)
        output = folder / ("model_vela.npz" if target.form == "raw" else "model_vela.tflite")
        if not succeeded or not output.exists():
            log = (folder / "vela.log").read_text(errors="replace").strip()
            raise VelaError(f"Vela could not compile the model for {target.stem}:\n{log}")
        model = output.read_bytes()
        debug_db = None
        if target.debug_db:
            debug_db = (folder / "model_debug.xml").read_bytes()
            debug_db = debug_db.replace(os.fsencode(folder) + b"/", b"")
    return Compiled(_c_array(model) if target.form == "c-array" else model, debug_db)


def make_case(
    source: StrPath | bytes,
    folder: StrPath,
    targets: Iterable[Target | str] | Target | str = "u55-128",
    *,
    inputs: Sequence[ArrayLike] | None = None,
    expected: Sequence[ArrayLike] | None = None,
    seed: int = 0,
) -> Path:
    """Writes a case folder, whole or not at all, and returns its path.

    Args:
        source: The uncompiled .tflite model, as a path or as bytes.
        folder: Where the case goes. It must be new or empty.
        targets: One compiled file is made for each.
        inputs: In the model's order. The default is `random_inputs(source, seed)`.
        expected: Outputs from another oracle, for what LiteRT cannot judge (LSTM).
        seed: Seeds the default inputs.
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} is in the way; remove it or choose another folder")
    listed = [targets] if isinstance(targets, str | Target) else targets
    chosen = [_as_target(target) for target in listed]
    if not chosen:
        raise ValueError("a case needs at least one target")
    if len({target.file_name for target in chosen}) < len(chosen):
        raise ValueError("two targets have the same file name; give one a label")
    model = _model_bytes(source)
    inputs = random_inputs(model, seed) if inputs is None else inputs
    expected = reference_outputs(model, inputs) if expected is None else expected

    with staged(folder) as draft:
        draft.mkdir()
        (draft / "model.tflite").write_bytes(model)
        for prefix, arrays in (("input", inputs), ("expected", expected)):
            for index, array in enumerate(arrays):
                np.save(draft / f"{prefix}{index}.npy", array, allow_pickle=False)
        for target in chosen:
            compiled = compile_model(model, target)
            (draft / target.file_name).write_bytes(compiled.model)
            if compiled.debug_db is not None:
                (draft / f"{target.stem}_debug.xml").write_bytes(compiled.debug_db)
    return folder


def _as_target(target: Target | str) -> Target:
    return Target(target) if isinstance(target, str) else target


def _require(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = "run: pip install 'npusim[golden]'"
        if sys.version_info >= (3, 13) and error.name == "ai_edge_litert":
            advice = "the release that rounds as Vela does, 1.2, needs Python 3.12 or older"
        message = f"npusim.golden needs {error.name}; {advice}"
        raise ModuleNotFoundError(message, name=error.name) from error


def _model_bytes(source: StrPath | bytes) -> bytes:
    model = source if isinstance(source, bytes) else Path(source).read_bytes()
    if model[4:8] != b"TFL3":
        name = "the source" if isinstance(source, bytes) else os.fspath(source)
        raise ValueError(f"{name} is not a .tflite model")
    return model


def _interpreter(source: StrPath | bytes) -> Any:
    litert = _require("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(
        model_content=_model_bytes(source),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
    )
    try:
        interpreter.allocate_tensors()
    except RuntimeError as error:
        if "ethos-u" in str(error):
            raise ValueError("the model is already compiled; give Vela's input instead") from None
        raise
    return interpreter


def _warn_of_changed_kernels() -> None:
    version = _require("ai_edge_litert").__version__
    if tuple(int(part) for part in version.split(".")[:2]) > (1, 2):
        warnings.warn(
            f"LiteRT {version} may differ by one code from the reference kernels that Vela "
            "follows, in FULLY_CONNECTED, uint8 CONV_2D, and int16 MUL and LEAKY_RELU; "
            "run: pip install 'ai-edge-litert~=1.2.0'",
            OracleWarning,
            stacklevel=3,
        )


def _run_vela(folder: Path, target: Target) -> bool:
    """Compiles folder/model.tflite in a forked child.

    Vela keeps global state, prints from C++ and may abort. A fork contains all three, and unlike
    a new interpreter it does not pay for Vela's import again.
    """
    vela = _require("ethosu.vela.vela")
    arguments = [str(folder / "model.tflite"), f"--output-dir={folder}", *target.vela_arguments()]
    with (folder / "vela.log").open("w") as log, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About forking beside idle threads.
        child = os.fork()
        if child == 0:
            status = 1
            try:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                sys.stdout = sys.stderr = log
                status = vela.main(arguments)
            except Exception:
                traceback.print_exc()
            finally:
                log.flush()
                os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def _c_array(model: bytes) -> bytes:
    rows = (model[start : start + 16] for start in range(0, len(model), 16))
    body = "".join("  " + " ".join(f"0x{byte:02x}," for byte in row) + "\n" for row in rows)
    return (
        "// A Vela-compiled model, as firmware embeds it.\n"
        f"alignas(16) extern const unsigned char model_data[] = {{\n{body}}};\n"
        f"extern const unsigned int model_data_size = {len(model)};\n"
    ).encode()
