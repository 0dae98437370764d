"""Making cases with LiteRT and Vela."""

import os
import subprocess
import sys

import numpy as np
import pytest

import npusim
from npusim import golden

pytestmark = pytest.mark.filterwarnings("ignore::npusim.golden.OracleWarning")


@pytest.fixture
def source(cases):
    pytest.importorskip("ai_edge_litert")
    pytest.importorskip("ethosu")
    return cases / "operators/conv3x3_int8/model.tflite"


def test_it_imports_without_the_extension(root):
    script = "import npusim.golden; print(npusim.golden.Target('U65-512').file_name); npusim.load"
    environment = os.environ | {"PYTHONPATH": str(root / "tools/python")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.stdout == b"u65-512.tflite\n"
    assert b"needs the compiled extension" in done.stderr


def test_a_new_case_passes(source, tmp_path):
    targets = ["u55-64", golden.Target("u65-256", form="raw"), golden.Target(legacy=True)]
    case = golden.make_case(source, tmp_path / "case", targets, seed=5)
    result = npusim.check(case, mode="both")
    assert (result.passed, result.failed) == (3, 0)
    np.testing.assert_array_equal(np.load(case / "input0.npy"), golden.random_inputs(source, 5)[0])


def test_failures_leave_nothing_and_overwrite_nothing(source, tmp_path):
    with pytest.raises(golden.VelaError, match="--no-such-option"):
        golden.make_case(source, tmp_path / "case", golden.Target(options=("--no-such-option",)))
    with pytest.raises(ValueError, match="already compiled"):
        golden.make_case(source.with_name("u55-128.tflite"), tmp_path / "case")
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").touch()
    with pytest.raises(FileExistsError):
        golden.make_case(source, tmp_path)
