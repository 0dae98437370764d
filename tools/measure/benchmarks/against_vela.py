"""Races `npusim compile` against Vela on the timed device, and times the tuner.

Each case folder needs model.tflite, Vela's NPU.tflite for the chosen NPU, and its inputs and
expected outputs. Every stream must give those outputs and be silent under the sanitizer.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def cycles(npusim: Path, case: Path, model: Path, scratch: Path) -> int:
    report = scratch / "report.json"
    command = [str(npusim), "run", str(model), "--sanitize", f"--report={report}"]
    command += [f"--input={path}" for path in sorted(case.glob("input*.npy"))]
    command += [f"--expect={path}" for path in sorted(case.glob("expected*.npy"))]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return int(json.loads(report.read_text())["cycles"]["active"])


def race(npusim: Path, case: Path, npu: str) -> float:
    """Prints a row of the table, and returns the tuned cycles over Vela's."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        ours = scratch / "ours.npz"
        command = [
            str(npusim),
            "compile",
            str(case / "model.tflite"),
            f"--npu={npu}",
            "-o",
            str(ours),
        ]
        vela = cycles(npusim, case, case / f"{npu}.tflite", scratch)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        untuned = cycles(npusim, case, ours, scratch)
        start = time.perf_counter()
        subprocess.run([*command, "--tune"], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        tuned = cycles(npusim, case, ours, scratch)
    row = f"{vela:,} | {untuned:,} | {tuned:,} | {tuned / vela:.3f} | {seconds:.1f} s"
    print(f"| {case.name} | {row} |", flush=True)
    return tuned / vela


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE")
    parser.add_argument("--npusim", type=Path, default=Path("build/release/bin/npusim"))
    parser.add_argument("--npu", default="u55-128")
    parser.add_argument("--limit", type=float, default=1.15, help="on the geometric mean")
    options = parser.parse_args()
    print("| Network | Vela | Untuned | Tuned | Tuned / Vela | Tuning time |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = [race(options.npusim, case, options.npu) for case in options.cases]
    mean = statistics.geometric_mean(ratios)
    print(f"| Geometric mean | | | | {mean:.3f} | |")
    return 0 if mean <= options.limit else 1


if __name__ == "__main__":
    sys.exit(main())
