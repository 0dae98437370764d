"""Damages one thing in what a verb passes on, and finds that it never passes in silence.

A verb may still pass if it has a note to make, or if the damage changed nothing that it reads: it
must then say just what it said before. Damage to the bytes of an expected output always fails.
"""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

import npusim

MODEL, SOURCE = "m/a/u55-128.tflite", "m/a/model.tflite"
INPUT, EXPECTED = "m/a/input0.npy", "m/a/expected0.npy"
FAST = {"mode": "fast"}
# For each: the verb, its arguments, its options, and the files or folders that it reads.
CALLS = {
    "run": ("run", [MODEL], {"input": INPUT, "expect": EXPECTED, **FAST}, [MODEL, INPUT, EXPECTED]),
    "data set": ("run", [MODEL], {"input": "x", "expect": "y", **FAST}, ["x", "y"]),
    "check": ("check", ["m"], {"junit": "j.xml", "shard": "1/1", **FAST}, ["m"]),
    "verify": ("verify", [SOURCE, MODEL], {"report": "v.json"}, [SOURCE, MODEL]),
    "replay": ("replay", ["a.trace"], {"report": "p.json", **FAST}, ["a.trace"]),
    "text replay": ("replay", ["a.txt"], FAST, ["a.txt", "a.txt.images"]),
    "diff of traces": ("diff", ["a.trace", "a.txt"], {}, ["a.trace", "a.txt", "a.txt.images"]),
    "diff of tensors": ("diff", [EXPECTED, "y/0.npy"], {}, [EXPECTED, "y/0.npy"]),
    "diff of reports": ("diff", ["a.json", "b.json"], {}, ["a.json", "b.json"]),
    "fuzz": ("fuzz", [], {"family": "commands", "npu": "u55-32", **FAST}, []),
}
ROUNDS = int(os.environ.get("NPUSIM_DAMAGE_ROUNDS", "16"))


@pytest.fixture
def scene(case, tmp_path):
    shutil.copytree(case, "m/b")
    for folder, file in ("x", INPUT), ("y", EXPECTED):
        Path(folder).mkdir()
        for index in range(3):
            shutil.copy(file, f"{folder}/{index}.npy")
    npusim.run(MODEL, input=INPUT, expect=EXPECTED, record="a.trace", report="a.json")
    npusim.convert_trace("a.trace", "a.txt", "text")
    shutil.copy("a.json", "b.json")
    shutil.copy("a.trace", "m/b")


def by_command(command, verb, arguments, options):
    """None if it does not pass; else its notes, and its result without times."""
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    done = command(verb, *arguments, *flags, *(["--count", 1] if verb == "fuzz" else []))
    assert done.returncode in (0, 1, 2, 3), done.stderr
    result = re.sub(r"[\d.]+ [mu]?s\b", "", done.stdout)
    return (done.stderr, result) if done.returncode == 0 else None


def by_python(_command, verb, arguments, options):
    try:
        result = getattr(npusim, verb)(*(arguments or [[1]]), **options)
    except (npusim.Error, npusim.DeviceFault, FileNotFoundError):
        return None
    report = dict(getattr(result, "report", {}), host_seconds=0)
    return (getattr(result, "notes", []), (report, getattr(result, "text", ""))) if result else None


def damage(path, kind, chance):
    """Returns whether a pass is out of the question."""
    data = bytearray(path.read_bytes())
    if kind == "drop":
        path.unlink()
    elif kind == "rename":
        name = chance.choice(
            [f"{path.name}.bak", path.stem, f"old_{path.name}", f"{path.stem}.dat"]
        )
        path.rename(path.with_name(name))
    elif kind == "cut":
        path.write_bytes(data[: chance.choice([0, 3, chance.randrange(len(data) - 1)])])
    else:
        at = chance.choice([chance.randrange(8), chance.randrange(len(data)), len(data) - 2])
        data[at] ^= 1 << chance.randrange(8)
        path.write_bytes(data)
        is_expected = path.name == "expected0.npy" or path.parent.name == "y"
        return path.suffix == ".trace" or (is_expected and at >= len(data) - 10)
    return kind == "cut" and path.suffix != ".tflite"


@pytest.mark.parametrize("call", [by_command, by_python])
@pytest.mark.parametrize("name", CALLS)
def test_damage_never_passes_in_silence(scene, command, name, call):
    verb, arguments, options, read = CALLS[name]
    clean = call(command, verb, arguments, options)
    assert clean is not None
    for flag in options:
        assert call(command, verb, arguments, {**options, flag: ""}) is None, flag

    files = sorted(
        file for path in map(Path, read) for file in (path, *path.rglob("*")) if file.is_file()
    )
    chance = random.Random(name)
    for turn in range(ROUNDS if files else 0):
        path, kind = chance.choice(files), ["drop", "rename", "cut", "flip"][turn % 4]
        before, beside = path.read_bytes(), set(path.parent.iterdir())
        must_fail = damage(path, kind, chance)
        outcome = call(command, verb, arguments, options)
        if outcome is not None:
            assert not must_fail, (kind, path)
            # Only a folder's count can tell that a whole case or a source model is gone.
            if kind in ("drop", "rename"):
                assert name in ("check", "data set"), (kind, path)
            if kind == "drop":
                assert path.name in ("a.trace", "model.tflite"), path
            else:
                assert outcome[0] != clean[0] or outcome[1] == clean[1], (kind, path)
        for added in set(path.parent.iterdir()) - beside:
            added.unlink()
        path.write_bytes(before)
