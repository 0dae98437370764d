"""A bit-exact, cycle-approximate simulator of the Arm Ethos-U55, U65 and U85.

result = npusim.load("model_vela.tflite").run(x)  # .outputs, .cycles, .report
device = npusim.Device("u55-128")
device.tensor(array).permute(2, 0, 1)[1:, ::2].ravel().numpy()
"""

import importlib.util
from typing import TYPE_CHECKING

from . import golden
from ._errors import DeviceFault, Error
from .golden import CONFIGURATIONS

# npusim.golden must work in a source tree, where the extension is not built.
if TYPE_CHECKING or importlib.util.find_spec("npusim._core"):
    from . import _core, commands, graph, kernels, quality, testing, training
    from ._check import CaseResult, CheckResult, check
    from ._debugger import Debugger
    from ._demo import demo
    from ._device import Device, Statistics
    from ._diff import Diff, diff
    from ._firmware import FirmwareResult, firmware
    from ._fuzz import FuzzResult, fuzz
    from ._model import Model, Result, TensorInfo
    from ._quantizer import Quantizer
    from ._run import run
    from ._settings import Finding, MemoryMode, Mode, Rtl, RtlReport, RtlUnit
    from ._sweep import Sweep, sweep
    from ._tensor import Descriptor, Tensor
    from ._traces import (
        Difference,
        Replay,
        Replays,
        TraceDiff,
        convert_trace,
        diff_traces,
        replay,
        trace_streams,
    )
    from ._verify import Verification, verify

    load = Model
    __version__ = _core.version()
    git_revision = _core.git_revision()
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'npusim' has no attribute {name!r}")
        raise ImportError(
            f"npusim.{name} needs the compiled extension, which {__path__[0]} lacks; run "
            "`pip install .`, or build and put build/release/python on PYTHONPATH"
        )


__all__ = [
    "CONFIGURATIONS", "CaseResult", "CheckResult", "Debugger", "Descriptor", "Device",
    "DeviceFault", "Diff", "Difference", "Error", "Finding", "FirmwareResult", "FuzzResult",
    "MemoryMode", "Mode", "Model", "Quantizer", "Replay", "Replays", "Result", "Rtl", "RtlReport",
    "RtlUnit", "Statistics", "Sweep", "Tensor", "TensorInfo", "TraceDiff", "Verification", "check",
    "commands", "convert_trace", "demo", "diff", "diff_traces", "firmware", "fuzz", "git_revision",
    "golden", "graph", "kernels", "load", "quality", "replay", "run", "sweep", "testing",
    "trace_streams", "training", "verify",
]  # fmt: skip
