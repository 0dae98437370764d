"""The command and Python take the same options, and give the same reports."""

import inspect
import json
import re
import shutil

import numpy as np
import pytest

import npusim

# Flags that Python spells otherwise. The RTL flags are the fields of npusim.Rtl.
KEYWORDS = {"output_dir": "trace_directory", "seed": "seeds", "count": "seeds", "input": "inputs"}
COMMAND_ONLY = {("check", "sanitize"), ("fuzz", "coverage")}  # always on; how to print


@pytest.mark.parametrize(
    "verb", ["run", "check", "verify", "replay", "diff", "fuzz", "firmware", "sweep"]
)
def test_every_flag_is_a_keyword(command, verb):
    flags = re.findall(r"^ {2,10}(?:-\w, *)?--([\w-]+)", command(verb, "--help").stdout, re.M)
    assert "help" in flags
    keywords = inspect.signature(getattr(npusim, verb)).parameters
    for flag in flags:
        name = flag.replace("-", "_")
        if name == "help" or name.startswith(("rtl_", "waves")) or (verb, name) in COMMAND_ONLY:
            continue
        assert name in keywords or KEYWORDS.get(name) in keywords, f"{verb} lacks {name}"


@pytest.fixture
def digits(cases, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(cases / "digits", tmp_path / "digits"))


@pytest.fixture
def report_of(command, digits):
    def run(*arguments):
        command(*arguments, "--report", "command.json")
        with open("command.json") as file:
            return json.load(file)

    return run


@pytest.mark.parametrize("scores", ["samples/scores1.npy", "samples/scores2.npy"])
def test_run(report_of, scores):
    model, image = "u55-128.tflite", "samples/digit1.npy"
    theirs = report_of("run", model, "-i", image, "-e", scores, "--sanitize", "--rtl", "mac")
    ours = npusim.run(model, input=image, expect=scores, sanitize=True, rtl="mac")
    assert ours.passed == theirs["passed"] == scores.endswith("1.npy")
    assert ours.report | {"host_seconds": 0} == theirs | {"host_seconds": 0}


def test_check(report_of):
    np.save("expected0.npy", np.load("expected0.npy") ^ 1)
    theirs = report_of("check", ".", "--mode", "timed", "--rtl", "mac", "--jobs", 1)
    assert theirs["failed"] >= 6
    assert npusim.check(".", rtl="mac").report == theirs
    assert npusim.check(".", rtl="mac", jobs=1, timeout=60).report == theirs


def test_verify(report_of):
    np.save("real.npy", np.zeros((1, 8, 8, 1), np.float32))
    theirs = report_of("verify", "model.tflite", "u65-256.tflite", "-i", "real.npy")
    for given in ("real.npy", np.load("real.npy")):
        ours = npusim.verify("model.tflite", "u65-256.tflite", given)
        assert ours.report == theirs
        assert any("quantized" in note for note in ours.notes)


def test_replay(report_of, root):
    trace = root / "traces/recorded/vela_race-u55-128.trace"
    ours = npusim.replay(trace, mode="fast", sanitize=True)
    assert ours.findings and not ours
    assert ours.report == report_of("replay", trace, "--mode", "fast", "--sanitize")


def test_fuzz(report_of):
    theirs = report_of("fuzz", "--seed", 5, "--count", 25, "--rtl", "output", "--junit", "a.xml")
    assert npusim.fuzz(range(5, 30), rtl="output", junit="b.xml").report == theirs
    with open("a.xml") as a, open("b.xml") as b:
        assert a.read() == b.read()
    assert not npusim.fuzz(range(2), require_coverage=True)


@pytest.mark.parametrize("kind", ["report", "record", "output_dir"])
def test_diff(command, digits, kind):
    for name, model in ("a", "u55-128.tflite"), ("b", "u55-128.tflite"), ("c", "u55-128.tflite"):
        other = {"seed": 9, "system": "no-adapter"} if name == "c" else {}
        npusim.run(model, **{kind: name}, **other)
    a, b, c = (f"{name}/output0.npy" if kind == "output_dir" else name for name in "abc")
    for pair, code in ((a, b), 0), ((a, c), 1):
        theirs, ours = command("diff", *pair), npusim.diff(*pair)
        assert (theirs.returncode, theirs.stdout) == (code, ours.text)
        assert bool(ours) == (code == 0)
