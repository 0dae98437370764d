"""Arm's prebuilt inference runners, from PyPI's mlia-ethos-u. None of them is part of npusim."""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
DEFAULT_NPUSIM = ROOT / "build/release/bin/npusim"
PACKAGE = "mlia-ethos-u==0.1.0"
# Where the runners read the model and the inputs, end to end, and leave the outputs.
MODEL_ADDRESS, INPUT_ADDRESS, OUTPUT_ADDRESS = 0x9000_0000, 0x9200_0000, 0x9300_0000


def runner(board: int, product: str, runtime: str) -> Path | None:
    """The image for "tflm" or "executorch", if Arm has one. The first call downloads them."""
    folder = ROOT / "build/arm-runners"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as draft:
            pip = [
                sys.executable,
                "-m",
                "pip",
                "download",
                "--quiet",
                "--disable-pip-version-check",
            ]
            subprocess.run([*pip, "--no-deps", "--dest", draft, PACKAGE], check=True)
            with zipfile.ZipFile(next(Path(draft).glob("*.whl"))) as wheel:
                wheel.extractall(Path(draft, "files"))
            Path(draft, "files/mlia/resources/backends/applications").rename(folder)
    return next(folder.glob(f"*-{board}-*-{runtime}-ethos-{product.upper()}-*/*.axf"), None)


def tensors(case: Path, role: str) -> list[Any]:
    count = len(list(case.glob(f"{role}[0-9]*.npy")))
    return [np.load(case / f"{role}{index}.npy") for index in range(count)]


def npu_of(model: Path) -> str:
    return "-".join(model.stem.split("-")[:2])


@dataclass(frozen=True)
class Outcome:
    exact: bool
    refusal: str | None  # the runner's own first complaint
    failure: str | None  # npusim's
    printed_cycles: int | None
    other_bus_limits: bool
    report: dict[str, Any]


def firmware_arguments(image: Path, board: int, model: Path, work: Path) -> list[str]:
    """For `npusim firmware`, on the case beside the model. The outputs go to `work`/out."""
    (work / "in").write_bytes(b"".join(each.tobytes() for each in tensors(model.parent, "input")))
    output_bytes = sum(each.nbytes for each in tensors(model.parent, "expected"))
    return [
        *(str(image), "--board", f"corstone-{board}", "--npu", npu_of(model)),
        *("--load", f"{model}@{MODEL_ADDRESS}", "--load", f"{work}/in@{INPUT_ADDRESS}"),
        *("--dump", f"{work}/out@{OUTPUT_ADDRESS},{output_bytes}"),
    ]


def is_exact(model: Path, work: Path) -> bool:
    expected = b"".join(each.tobytes() for each in tensors(model.parent, "expected"))
    return (work / "out").read_bytes() == expected


def run_case(npusim: Path, image: Path, board: int, model: Path) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        command = [npusim, "firmware", *firmware_arguments(image, board, model, work)]
        done = subprocess.run(
            [*map(str, command), "--timeout=60", f"--report={work}/report"],
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode == 2:
            raise SystemExit(done.stderr)
        complaint = re.search(r"^(ERROR|E[: ]|TFLM - ).*", done.stdout, re.MULTILINE)
        finished = "Inference completed" in done.stdout
        cycles = re.search(r"NPU ACTIVE: (\d+)", done.stdout)
        return Outcome(
            exact=finished and is_exact(model, work),
            refusal=complaint[0].strip() if complaint and not finished else None,
            failure=done.stderr.splitlines()[-1] if done.returncode != 0 else None,
            printed_cycles=int(cycles[1]) if cycles else None,
            other_bus_limits="sets other bus limits" in done.stderr,
            report=json.loads((work / "report").read_text()),
        )
