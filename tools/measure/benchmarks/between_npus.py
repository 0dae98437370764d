"""Compares the fast mode's time for one network, compiled for different NPUs.

Each folder holds the compiled files of one network. Those with the same name are one network, and
its first file is the measure for the others:

    python3 tools/measure/benchmarks/between_npus.py CASES/kws U85_CASES/kws
"""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

from measure import Npusim, add_common_arguments, cpu_name, median_ratio, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument(
        "--files", nargs="+", default=["u55-128", "u85-*"], help="names or patterns"
    )
    parser.add_argument("--repeats", type=int, default=20, help="inferences in each turn")
    options = parser.parse_args()
    npusim = Npusim(options.npusim)

    networks: dict[str, list[Path]] = defaultdict(list)
    for name in options.files:
        for folder in options.folders:
            networks[folder.name] += folder.glob(f"{name}.tflite")

    def seconds(file: Path) -> float:
        return statistics.median(npusim.warm_seconds([file, "--mode=fast"], options.repeats))

    rows = []
    for network, files in networks.items():
        rounds = [[seconds(file) for file in files] for _ in range(options.rounds)]
        turns = list(zip(*rounds, strict=True))
        for file, times in zip(files, turns, strict=True):
            milliseconds = f"{1000 * statistics.median(times):.3f}"
            rows.append([network, file.stem, milliseconds, f"{median_ratio(times, turns[0]):.2f}"])
    print(cpu_name())
    print_table(["Network", "File", "ms", "Ratio to the first"], rows)


if __name__ == "__main__":
    main()
