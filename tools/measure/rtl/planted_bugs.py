#!/usr/bin/env python3
"""Plants one bug at a time in a copy of a unit, and checks that npusim blames that unit.

All three units are in the loop. The programs are the golden suite's, and then the fuzzer's.
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rtl_units import GOLDEN, UNITS, Plugin, build_plugins, make_parser, npusim_of, write_if_changed


@dataclass(frozen=True)
class Bug:
    name: str
    unit: str
    right: str
    wrong: str


# fmt: off
BUGS = (
    Bug("weight_loses_its_sign", "mac",
        "{{23{s1_weights[i*9+8]}}, ", "{23'b0, "),
    Bug("low_byte_taken_as_signed", "mac",
        "whole[8] && !s1_ifm16", "s1_ifm16 ? whole[7] : whole[8]"),
    Bug("narrow_accumulator", "mac",
        "s2_acc40 ? sum : ", ""),
    Bug("accumulator_of_39_bits", "mac",
        "s2_acc40 ? sum : ", "s2_acc40 ? {sum[38], sum[38:0]} : "),
    Bug("narrow_dot_product", "mac",
        "{{19{dot[20]}}, dot}", "{{23{dot[16]}}, dot[16:0]}"),
    Bug("beat_summed_twice_in_a_stall", "mac",
        "advance && s2_valid", "(advance || !s2_last) && s2_valid"),
    Bug("accumulator_not_reset", "mac",
        "acc <= '0;", ""),
    Bug("ties_round_down", "output",
        "term = one >> 1;", "term = (one - 64'd1) >> 1;"),
    Bug("single_rounding", "output",
        "s2_rounding == Double && ", "1'b0 && "),
    Bug("truncation_floors", "output",
        "s2_negative ? one - 64'd1 : 64'd0", "64'd0"),
    Bug("bias_loses_its_sign", "output",
        "{{24{bias[39]}}, bias}", "{24'b0, bias}"),
    Bug("carry_lost", "output",
        " + {63'b0, lower[32]}", ""),
    Bug("wraps_instead_of_saturating", "output",
        "saturate ? {33{1'b1}} : magnitude[32:0]", "magnitude[32:0]"),
    Bug("table_index_off_by_one", "output",
        "s5_signed, s5_value[6:0]}", "s5_signed, s5_value[6:0]} + 8'd1"),
    Bug("interpolation_not_rounded", "output",
        " + 32'sd64", ""),
    Bug("beat_dropped_under_back_pressure", "output",
        "in_ready = advance", "in_ready = 1'b1"),
    Bug("result_withdrawn", "output",
        "occupied[6];\n    end", "occupied[6];\n    end else out_valid <= 1'b0;"),
    Bug("read_beat_dropped_under_back_pressure", "dma",
        "r_ready = may_step && ", "r_ready = in_row && "),
    Bug("burst_crosses_a_boundary", "dma",
        "BurstBeats - ((ar_address & 40'd63) >> Low)", "BurstBeats"),
    Bug("tail_overwritten", "dma",
        "head_strobe & tail_strobe", "head_strobe"),
    Bug("plane_skip_counts_row_skips", "dma",
        "packed_address + row_bytes + plane_gap", "address + row_bytes + plane_gap"),
    Bug("row_runs_past_its_end", "dma",
        "in_row <= !row_ends", "in_row <= !row_ends || !(&write_address[5:Low])"),
)
# fmt: on

WORKLOADS = {
    "the golden suite": ["check", str(GOLDEN)],
    "CI's fuzz run": ["fuzz", "--seed=2", "--count=300"],
    "a longer fuzz run": ["fuzz", "--seed=1", "--count=3000"],
}


@dataclass(frozen=True)
class Catch:
    workload: str
    blamed: set[str]  # by all of its mismatches together


def plant(bug: Bug, folder: Path) -> Plugin:
    unit = UNITS[bug.unit]
    texts = {source.name: source.read_text() for source in unit.sources()}
    places = sum(text.count(bug.right) for text in texts.values())
    if places != 1:
        sys.exit(f"{bug.name}: '{bug.right}' is in {places} places of the {bug.unit} unit, not one")
    for name, text in texts.items():
        write_if_changed(folder / name, text.replace(bug.right, bug.wrong))
    return Plugin(bug.name, unit, folder)


def first_catch(npusim: Path, units: str) -> Catch | None:
    for name, arguments in WORKLOADS.items():
        with tempfile.TemporaryDirectory() as scratch:
            command = [str(npusim), *arguments, f"--rtl={units}"]
            result = subprocess.run(
                command, cwd=scratch, capture_output=True, text=True, check=False
            )
            has_waveform = any(Path(scratch).glob("*.vcd"))
        text = result.stdout + result.stderr
        if result.returncode == 0:
            continue
        blamed = set(re.findall(r"the RTL (\w+) unit departs from the model", text))
        if result.returncode != 1 or not blamed or not has_waveform:
            sys.exit(f"{text}\n{' '.join(command)} gave no mismatch with a waveform")
        return Catch(name, blamed)
    return None


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("bugs", nargs="*", help="which to plant; all by default")
    arguments = parser.parse_args()
    npusim = npusim_of(arguments.build)
    known = {bug.name: bug for bug in BUGS}
    if unknown := set(arguments.bugs) - set(known):
        parser.error(f"no bug is named {min(unknown)}; there are {', '.join(known)}")
    bugs = [known[name] for name in arguments.bugs or known]

    project = arguments.build / "rtl-planted-bugs"
    plugins = build_plugins(project, [plant(bug, project / bug.name) for bug in bugs])
    if not arguments.bugs and (catch := first_catch(npusim, ",".join(UNITS))):
        sys.exit(f"without any bug, {catch.workload} blames {catch.blamed}")
    caught = 0
    for bug in bugs:
        units = (f"{name}={plugins[bug.name]}" if name == bug.unit else name for name in UNITS)
        catch = first_catch(npusim, ",".join(units))
        verdict = f"{catch.workload} blames {', '.join(catch.blamed)}" if catch else "MISSED"
        print(f"{bug.unit:7}{bug.name:39}{verdict}", flush=True)
        caught += catch is not None and catch.blamed == {bug.unit}
    print(f"{caught} of {len(bugs)} bugs were caught and blamed on their unit")
    return 0 if caught == len(bugs) else 1


if __name__ == "__main__":
    sys.exit(main())
