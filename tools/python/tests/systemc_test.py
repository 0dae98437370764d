"""The TLM bus, waves and designs, from the command and from Python."""

import json
import re

import pytest

import npusim

SCOPES = [
    "sequencer",
    "dma",
    "weight_decoder",
    "input_fetch",
    "mac_array",
    "output_stage",
    "axi0",
    "axi1",
]


@pytest.fixture
def digits(cases):
    return cases / "digits/u55-128.tflite"


def test_the_tlm_bus_is_exact_and_moves_the_same_beats(cases, digits):
    assert npusim.check(cases / "digits", mode="timed", bus="tlm")
    formula, tlm = (npusim.run(digits, bus=bus).report for bus in ("formula", "tlm"))
    assert (formula["bus"], tlm["bus"]) == ("formula", "tlm")
    for port in ("axi0", "axi1"):
        assert tlm[port] == formula[port]
    assert tlm["cycles"]["active"] == pytest.approx(formula["cycles"]["active"], rel=0.03)


def test_waves_need_no_rtl(command, cases, digits, tmp_path):
    done = command("run", digits, "--waves", tmp_path / "a.vcd", "--bus", "tlm")
    assert done.returncode == 0 and "Info" not in done.stdout
    npusim.run(digits, waves=tmp_path / "b.vcd")
    for name in ("a.vcd", "b.vcd"):
        assert set(SCOPES) <= set(
            re.findall(r"\$scope module (\w+)", (tmp_path / name).read_text())
        )
    for refused in (["run", digits, "--mode", "fast"], ["check", cases / "digits"]):
        assert command(*refused, "--waves", tmp_path / "c.vcd").returncode == 2
    assert not (tmp_path / "c.vcd").exists()


def test_a_design_says_that_it_is_not_calibrated(command, digits, tmp_path):
    design = tmp_path / "wide.json"
    design.write_text('{"axi_beat_bytes": 16}')
    done = command("run", digits, "--design", design, "--report", tmp_path / "report.json")
    assert "not calibrated" in done.stdout
    theirs = json.loads((tmp_path / "report.json").read_text())
    ours, real = npusim.run(digits, design={"axi_beat_bytes": 16}).report, npusim.run(digits).report
    assert (theirs["calibrated"], real["calibrated"]) == (False, True)
    assert ours["design"] == theirs["design"] == {"format_version": 1, "axi_beat_bytes": 16}
    assert ours["cycles"]["active"] == theirs["cycles"]["active"] < real["cycles"]["active"]
    assert command("run", digits, "--design", design, "--report", design).returncode == 2
    with pytest.raises(npusim.Error, match="unknown key 'macs'"):
        npusim.Device(design={"macs": 2})
