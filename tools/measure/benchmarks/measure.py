"""Timing npusim from outside, for the benchmarks in this folder."""

import argparse
import json
import platform
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

DEFAULT_NPUSIM = Path(__file__).resolve().parents[3] / "build/release/bin/npusim"


def cpu_name() -> str:
    fields = {}
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        fields[key.strip()] = value.strip()
    if "model name" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--npusim", type=Path, default=DEFAULT_NPUSIM, help="the program to time")
    parser.add_argument("--rounds", type=int, default=15, help="turns that each contender takes")


@dataclass(frozen=True)
class Npusim:
    program: Path

    def warm_seconds(self, arguments: Sequence[str | Path], repeats: int) -> list[float]:
        """Each inference of one `npusim run` but the first, which decodes the weights."""
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.json")
            self.process_seconds([*arguments, f"--repeat={repeats + 1}", f"--report={report}"])
            return list(json.loads(report.read_text())["host_seconds"][1:])

    def process_seconds(self, arguments: Sequence[str | Path]) -> float:
        start = time.perf_counter()
        _run([self.program, "run", *arguments])
        return time.perf_counter() - start

    def peak_megabytes(self, arguments: Sequence[str | Path]) -> float:
        # A child of this process would inherit its peak, so GNU time stands between.
        errors = _run(["time", "--format=%M", self.program, "run", *arguments])
        return int(errors.split()[-1]) * 1024 / 1e6


def _run(command: Sequence[str | Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stderr


def median_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    """Compares turns of the same round, since a shared machine's speed drifts between rounds."""
    return statistics.median(a / b for a, b in zip(numerators, denominators, strict=True))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown, so that the docs can hold the output as it is."""
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    for row in [header, ["-" * width for width in widths], *rows]:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(f"| {' | '.join(cells)} |")
    print()
