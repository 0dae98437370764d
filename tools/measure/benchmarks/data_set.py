"""Times a data set on one thread and on two, and shows its memory.

The target is that two threads are at least 1.7 times as fast. Exits with 1 if it is missed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Npusim, add_common_arguments, cpu_name, median_ratio, print_table

LEAST_GAIN = 1.7


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a compiled model with one input, such as vww")
    parser.add_argument("input", type=Path, help="one input of it, whose elements are shuffled")
    parser.add_argument("--samples", type=int, default=2000)
    add_common_arguments(parser)
    options = parser.parse_args()
    npusim, sample, random = (
        Npusim(options.npusim),
        np.load(options.input),
        np.random.default_rng(1),
    )
    rows, gains = [], []
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder, "samples.npy")
        shuffled = [random.permutation(sample.ravel()) for _ in range(options.samples)]
        np.save(samples, np.reshape(shuffled, (-1, *sample.shape)))
        for mode in ("fast", "timed"):
            run = [str(options.model), f"--input={samples}", f"--output-dir={folder}/out"]
            pair = [[*run, f"--mode={mode}", f"--threads={threads}"] for threads in (1, 2)]
            turns = [[npusim.process_seconds(each) for each in pair] for _ in range(options.rounds)]
            one, two = zip(*turns, strict=True)
            gains.append(median_ratio(one, two))
            seconds = [f"{statistics.median(each):.2f}" for each in (one, two)]
            rows.append(
                [mode, *seconds, f"{gains[-1]:.2f}", f"{npusim.peak_megabytes(pair[1]):.0f}"]
            )
    print(f"{cpu_name()}; {options.samples} samples\n")
    print_table(["Mode", "One thread, s", "Two, s", "Gain", "Peak MB on two"], rows)
    return 0 if min(gains) >= LEAST_GAIN else 1


if __name__ == "__main__":
    sys.exit(main())
