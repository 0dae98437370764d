"""What was released still holds: its interface, and the files that it wrote."""

import json
import shutil
from pathlib import Path

import pytest
from surface import surface

HERE = Path(__file__).parent
STORED = sorted(HERE.glob("stored-*"))


def test_the_released_interface_is_still_there(root):
    present = set(surface(root))
    for release in HERE.glob("release-*.txt"):
        released = release.read_text().splitlines()
        assert len(released) > 1000
        assert [line for line in released if line not in present] == []


@pytest.fixture(params=STORED, ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


@pytest.mark.parametrize("trace", ["run.trace", "run.txt"])
def test_stored_traces_replay(stored, command, trace):
    assert command("replay", trace, "--report", "replay.json").returncode == 0
    assert json.loads(Path("replay.json").read_text())["operations_compared"] > 0
    assert command("diff", "run.trace", trace).returncode == 0


def test_a_stored_report_is_compared(stored, command, cases):
    command("run", cases / "digits/u65-512.tflite", "--report", "other.json")
    assert command("diff", "run.json", "run.json").returncode == 0
    assert command("diff", "run.json", "other.json").returncode == 1


def test_a_stored_system_sets_the_clock(stored, command, cases):
    command("run", cases / "digits/u55-128.tflite", "--system", "system.json", "--report", "r.json")
    clock = json.loads(Path("system.json").read_text())["clock_mhz"]
    assert json.loads(Path("r.json").read_text())["clock_mhz"] == clock


def test_a_stored_tuning_log_gives_its_schedules(stored, command, cases):
    arguments = "compile", cases / "graphs/cascade_int8/model.tflite", "-o", "out.npz"
    done = command(*arguments, "--tuning-log", "tuning.json")
    count = len(json.loads(Path("tuning.json").read_text())["records"])
    assert count > 0
    assert f"schedules for {count} of" in done.stdout
