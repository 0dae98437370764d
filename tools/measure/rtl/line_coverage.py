#!/usr/bin/env python3
"""Measures Verilator's line coverage of the units, under golden cases and the fuzzer."""

import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rtl_units import GOLDEN, UNITS, Plugin, build_plugins, make_parser, npusim_of, run

REQUIRED_PERCENT = 95
GOLDEN_CASES = ("digits", "graphs/cascade_int16", "operators/softmax_int8")
FUZZ_PROGRAMS = 200

Point = tuple[str, int, str]  # file, line, and "block", "if", "else", ...


def read_points(folder: Path) -> Counter[Point]:
    """The hits of each block and branch, summed over all instances of its module."""
    hits: Counter[Point] = Counter()
    for file in folder.glob("*.dat"):
        for text, count in re.findall(r"^C '(.*)' (\d+)$", file.read_text(), re.MULTILINE):
            keys = dict(pair.split("\x02") for pair in text.split("\x01")[1:])
            hits[Path(keys["f"]).name, int(keys["l"]), keys["o"]] += int(count)
    return hits


def main() -> int:
    arguments = make_parser(__doc__).parse_args()
    npusim = npusim_of(arguments.build)
    plugins = build_plugins(
        arguments.build / "rtl-coverage",
        [Plugin(name, unit, coverage=True) for name, unit in UNITS.items()],
    )
    units = "--rtl=" + ",".join(f"{name}={path}" for name, path in plugins.items())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NPUSIM_RTL_COVERAGE"] = scratch
        for case in GOLDEN_CASES:
            run([npusim, "run", GOLDEN / case / "u55-128.tflite", units], Path(scratch))
        run([npusim, "fuzz", "--seed=1", f"--count={FUZZ_PROGRAMS}", units], Path(scratch))
        hits = read_points(Path(scratch))

    enough = True
    for unit in UNITS.values():
        files = {source.name for source in unit.sources()}
        points = sorted(point for point in hits if point[0] in files)
        missed = [point for point in points if hits[point] == 0]
        covered = len(points) - len(missed)
        percent = 100 * covered / max(1, len(points))
        print(f"{unit.name}: {covered} of {len(points)} blocks and branches, {percent:.1f}%")
        for file, line, kind in missed:
            print(f"  never ran: {file}:{line} ({kind})")
        enough &= percent >= REQUIRED_PERCENT
    return 0 if enough else 1


if __name__ == "__main__":
    sys.exit(main())
