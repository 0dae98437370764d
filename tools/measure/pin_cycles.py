"""Rewrites pinned_cycles.csv: the cycles and port beats of every golden file.

They are regression data for pin_cycles_test.py, and no oracle: npusim itself counted them.
"""

import csv
from pathlib import Path

import npusim

CASES = Path(__file__).parents[2] / "conformance/golden/cases"
PINNED = Path(__file__).with_name("pinned_cycles.csv")
BEATS = [(port, count) for port in ("axi0", "axi1") for count in ("read_beats", "write_beats")]


def compiled_files() -> list[Path]:
    files = [path for path in CASES.rglob("*") if path.suffix in (".tflite", ".npz", ".pte")]
    in_cases = [path for path in files if path.with_name("expected0.npy").exists()]
    return sorted(path for path in in_cases if path.name != "model.tflite")


def count_all() -> list[list[str]]:
    rows = [["file", "cycles", *map("_".join, BEATS)]]
    for path in compiled_files():
        model = npusim.load(path)
        report = model.run(*model.random_inputs()).report
        counts = [report["cycles"]["active"], *(report[port][count] for port, count in BEATS)]
        rows.append([path.relative_to(CASES).as_posix(), *map(str, counts)])
    return rows


if __name__ == "__main__":
    counted = count_all()
    with PINNED.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(counted)
