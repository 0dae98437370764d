#!/usr/bin/env python3
"""Gives the units to Verilator's lint, to Yosys, and with exported vectors to Icarus Verilog."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from rtl_units import HDL, ROOT, UNITS, Unit, require, run

TESTBENCH = HDL / "testbench/npusim_vectors_tb.sv"


def lint() -> None:
    require("verilator", "verilator")
    command = ["verilator", "--lint-only", "-Wall", "--assert"]
    for number, unit in enumerate(UNITS.values()):
        for size in unit.sizes:
            run([*command, *(f"-G{setting}" for setting in size.split(",")), *unit.sources()])
        run([*command, "--timing", f"-GUNIT={number}", TESTBENCH, *unit.sources()])
        print(f"lint: {unit.top} has no warning in {len(unit.sizes)} sizes")
    for example in sorted(ROOT.glob("examples/*/*.sv")):
        run([*command, example])


def synthesize(unit: Unit, to_gates: bool) -> None:
    require("yosys", "yosys")
    script = [
        f"read_verilog -sv {' '.join(source.name for source in unit.sources())}",
        f"synth -flatten -top {unit.top} {'-noabc' if to_gates else '-run :fine'}",
        "check -assert",
        "select -assert-none t:$dlatch t:$_DLATCH_*",
        "stat",
    ]
    log = run(["yosys", "-p", "; ".join(script)], cwd=HDL)
    cells = re.findall(r"Number of cells: +(\d+)", log)[-1]
    kind = "gates and flip-flops" if to_gates else "word-level cells"
    print(f"yosys: {unit.top} is {cells} {kind}, with no latch, loop or undriven wire")


def simulate(folder: Path) -> None:
    require("iverilog", "iverilog")
    files = sorted(folder.glob("*.stimulus.hex"))
    if not files:
        sys.exit(f"{folder} has no vectors; write some with npusim's --rtl-export")
    for file in files:
        stem = file.name.removesuffix(".stimulus.hex")
        name, size = stem.split("_")
        unit = UNITS[name]
        names = re.findall(r"(\w+)=", unit.sizes[0])
        settings = [f"UNIT={list(UNITS).index(name)}"]
        settings += [f"{key}={value}" for key, value in zip(names, size.split("x"), strict=True)]
        with tempfile.TemporaryDirectory() as scratch:
            program = Path(scratch) / "testbench"
            options = [f"-P{TESTBENCH.stem}.{setting}" for setting in settings]
            run(["iverilog", "-g2012", "-o", program, *options, TESTBENCH, *unit.sources()])
            log = run(["vvp", program, f"+vectors={folder / stem}"])
        if "PASS" not in log or "ERROR" in log:
            sys.exit(log)
        print(f"icarus: {stem}: {log.strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("lint", "yosys", "icarus"))
    parser.add_argument("--gates", action="store_true", help="synthesize down to gates (slow)")
    parser.add_argument("--vectors", type=Path, default=ROOT / "sim/rtl/testdata/vectors-v1")
    arguments = parser.parse_args()
    if arguments.only in (None, "lint"):
        lint()
    if arguments.only in (None, "yosys"):
        for unit in UNITS.values():
            synthesize(unit, arguments.gates)
    if arguments.only in (None, "icarus"):
        simulate(arguments.vectors)


if __name__ == "__main__":
    main()
