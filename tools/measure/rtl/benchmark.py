#!/usr/bin/env python3
"""What each unit costs in the loop, and how its cycles compare with the timing model's."""

import json
import math
import resource
import statistics
import tempfile
from pathlib import Path
from typing import Any

from rtl_units import UNITS, make_parser, npusim_of, run

ALL_UNITS = ",".join(UNITS)
ROUNDS = 5
SECONDS_PER_SAMPLE = 0.2


def report_of(npusim: Path, model: Path, *options: str) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        run([npusim, "run", model.resolve(), f"--report={report}", *options], Path(scratch))
        return json.loads(report.read_text())


def cpu_seconds(command: list[str | Path]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def inference_seconds(npusim: Path, model: Path, options: list[str]) -> float:
    """CPU time, since a busy machine interrupts long inferences more often than short ones."""
    estimate: float = min(report_of(npusim, model, "--repeat=3", *options)["host_seconds"])
    repeats = math.ceil(SECONDS_PER_SAMPLE / estimate)
    command: list[str | Path] = [npusim, "run", model, *options]
    once = cpu_seconds([*command, "--repeat=1"])
    return (cpu_seconds([*command, f"--repeat={repeats + 1}"]) - once) / repeats


def print_costs(npusim: Path, model: Path) -> None:
    seconds: dict[str, list[float]] = {units: [] for units in ("none", *UNITS, ALL_UNITS)}
    for _ in range(ROUNDS):
        for units, samples in seconds.items():
            options = [] if units == "none" else [f"--rtl={units}"]
            samples.append(inference_seconds(npusim, model, options))
    plain = statistics.median(seconds["none"])
    print(f"{'RTL units':16}{'ms':>10}{'ratio':>10}")
    for units, samples in seconds.items():
        median = statistics.median(samples)
        print(f"{units:16}{median * 1000:10.3f}{median / plain:10.1f}")


def print_throughput(npusim: Path, model: Path) -> None:
    report = report_of(npusim, model, f"--rtl={ALL_UNITS}", "--rtl-stall=0")
    print(f"{'busy cycles':16}{'RTL':>10}{'model':>10}{'ratio':>10}")
    busy = report["cycles"]["busy"]
    # The DMA's total includes its waits for memory, which the RTL is spared.
    dma = sum(row["busy_cycles"] for row in report["operations"] if row["kind"] == "dma")
    modelled = {"mac": busy["mac-array"], "output": busy["output-stage"], "dma": dma}
    for unit, model_cycles in modelled.items():
        rtl = report["rtl"][unit]["cycles"]
        ratio = f"{rtl / model_cycles:.2f}" if model_cycles else "-"
        print(f"{unit:16}{rtl:10}{model_cycles:10}{ratio:>10}")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="compiled models")
    parser.add_argument("--only", choices=("cost", "throughput"))
    arguments = parser.parse_args()
    npusim = npusim_of(arguments.build)
    for model in arguments.models:
        print(f"\n{model}")
        if arguments.only != "throughput":
            print_costs(npusim, model)
        if arguments.only != "cost":
            print_throughput(npusim, model)


if __name__ == "__main__":
    main()
