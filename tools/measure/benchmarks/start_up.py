"""Times a whole `npusim run` against a process that does nothing.

The target is at most 8 times the empty process, or 8 ms. Exits with 1 if it is missed.
"""

import argparse
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

from measure import add_common_arguments, cpu_name, median_ratio, print_table

MOST_TIMES, MOST_SECONDS = 8, 0.008


def process_seconds(command: list[str]) -> tuple[float, float]:
    """Wall and CPU time. `subprocess` would add a time of its own that is as long."""
    silenced = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ, file_actions=silenced)
    _, status, usage = os.wait4(child, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a small compiled model, such as kws")
    add_common_arguments(parser)
    parser.set_defaults(rounds=200)
    options = parser.parse_args()
    run = [str(options.npusim), "run", str(options.model)]
    contenders = {
        "empty process": [shutil.which("true") or "/bin/true"],
        "npusim --version": [str(options.npusim), "--version"],
        "npusim run --mode fast": [*run, "--mode", "fast"],
        "npusim run": run,
    }
    wall: dict[str, list[float]] = {name: [] for name in contenders}
    cpu: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(options.rounds):
        for name, command in contenders.items():
            wall_seconds, cpu_seconds = process_seconds(command)
            wall[name].append(wall_seconds)
            cpu[name].append(cpu_seconds)
    ratios = {name: median_ratio(wall[name], wall["empty process"]) for name in contenders}
    print(f"{cpu_name()}; medians of {options.rounds} rounds\n")
    rows = [
        [
            name,
            *(f"{1e3 * statistics.median(each[name]):.1f}" for each in (wall, cpu)),
            f"{ratio:.1f}",
        ]
        for name, ratio in ratios.items()
    ]
    print_table(["Process", "Wall ms", "CPU ms", "Times the empty one"], rows)
    quick = statistics.median(wall["npusim run"]) <= MOST_SECONDS
    return 0 if quick or ratios["npusim run"] <= MOST_TIMES else 1


if __name__ == "__main__":
    sys.exit(main())
