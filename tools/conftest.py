import os
import shutil
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

import npusim

ROOT = Path(__file__).parents[1]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def cases():
    return ROOT / "conformance/golden/cases"


@pytest.fixture(scope="session")
def build_dir():
    return Path(npusim.__file__).parents[2]


@pytest.fixture(scope="session", autouse=True)
def children_find_this_build(build_dir):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(build_dir / "python"), prepend=os.pathsep)
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("PATH", str(build_dir / "bin"), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def command():
    def run(*arguments):
        return subprocess.run(["npusim", *map(str, arguments)], capture_output=True, text=True)

    return run


@pytest.fixture
def case(cases, tmp_path, monkeypatch):
    """A small passing case in m/a, with a new working folder above it."""
    folder = tmp_path / "m/a"
    folder.mkdir(parents=True)
    for name in "input0.npy", "expected0.npy", "model.tflite", "u55-128.tflite":
        shutil.copy(cases / "digits" / name, folder)
    monkeypatch.chdir(tmp_path)
    return Path("m/a")


@pytest.fixture
def device():
    device = npusim.Device("u55-128", sanitize=True)
    yield device
    assert device.take_findings() == []
