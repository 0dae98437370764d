"""Whole ExecuTorch programs and TOSA sources, from Python and from the command."""

import json
import shutil
import textwrap

import numpy as np
import pytest

import npusim


@pytest.fixture
def programs(root):
    return root / "conformance/golden/programs/executorch"


def arrays(folder, stem):
    return [np.load(path) for path in sorted(folder.glob(f"{stem}*.npy"))]


@pytest.fixture
def unknown_resize(programs, tmp_path):
    """A case whose CPU operator has a name that npusim does not know."""
    folder = shutil.copytree(programs / "resize_between", tmp_path / "case")
    program = folder / "u55-128.pte"
    program.write_bytes(program.read_bytes().replace(b"aten::upsample", b"mine::upsample"))
    return folder


def test_floats_run_the_program_and_integers_its_delegate(programs):
    folder = programs / "crossed_outputs"
    model = npusim.load(folder / "u55-64.pte", sanitize=True)
    assert [info.dtype for info in model.inputs + model.outputs] == [np.float32] * 4
    for _ in range(2):
        whole = model.run(*arrays(folder, "input"))
        npusim.testing.assert_bit_exact(whole, arrays(folder, "expected"))
        alone = model.run(*model.random_inputs())
        assert [output.dtype for output in alone.outputs] == [np.int8] * 2
        assert alone.cycles == whole.cycles and alone.report["memory_mode"] == "sram-only"
    with pytest.raises(AssertionError, match="TOSA reference model"):
        npusim.testing.assert_bit_exact(whole, arrays(folder, "expected")[::-1])


def test_state_persists_until_it_is_reset(programs):
    folder = programs / "streaming"
    frames, results = (np.load(folder / f"sequence/{name}.npy") for name in ("frames", "results"))
    model = npusim.load(folder / "u55-128.pte", mode="fast")
    for _ in range(2):
        np.testing.assert_array_equal([model.run(x).outputs[0][0] for x in frames], results)
        model.reset()


def test_methods_and_external_data(programs, command):
    folder = programs / "methods"
    program = (folder / "u55-128.pte").read_bytes()
    with pytest.raises(npusim.Error, match=r"\.ptd"):
        npusim.load(program)
    head = npusim.load(program, method="head", external=folder / "weights.ptd")
    result = head.run(np.load(folder / "head/features.npy"))
    npusim.testing.assert_bit_exact(result, [np.load(folder / "head/scores.npy")])
    assert head.info["methods"] == ["forward", "head"]
    assert npusim.verify(folder / "part1.tosa", folder / "u55-128.pte", method="head")
    listings = [
        command("disasm", folder / "u55-128.pte", "--method", m) for m in ("forward", "head")
    ]
    assert listings[0].stdout != listings[1].stdout
    refused = command("info", folder / "u55-128.pte", "--method", "tail")
    assert refused.returncode == 2 and "'forward', 'head'" in refused.stderr


def test_an_unknown_operator_is_listed_and_can_be_skipped(unknown_resize, programs, command):
    program = unknown_resize / "u55-128.pte"
    assert "mine::upsample_bilinear2d.vec_out" in command("info", program).stdout
    assert command("disasm", program).stdout.count("# stream") == 2
    refused = command("run", program)
    assert refused.returncode == 2 and "--cpu skip" in refused.stderr
    report = unknown_resize / "report.json"
    assert command("run", program, "--cpu", "skip", "--report", report).returncode == 0
    skipped = json.loads(report.read_text())
    assert skipped["cycles"] == npusim.run(programs / "resize_between/u55-128.pte").report["cycles"]
    assert skipped["unknown_outputs"] == [0]
    with pytest.raises(npusim.Error, match="cannot be compared"):
        npusim.run(program, cpu="skip", expect=unknown_resize / "expected0.npy")


def test_a_callback_supplies_an_operator(unknown_resize):
    def resize(x, size, align_corners, factors):
        assert (size, align_corners, factors) == ([9, 7], False, None)
        for axis, count in zip((2, 3), size, strict=True):
            known = np.arange(x.shape[axis])
            wanted = (np.arange(count) + 0.5) * len(known) / count - 0.5
            x = np.apply_along_axis(lambda row, w=wanted, k=known: np.interp(w, k, row), axis, x)
        return x.astype(np.float32)

    def run(function):
        files = {"input": unknown_resize / "input0.npy", "expect": unknown_resize / "expected0.npy"}
        operators = {"mine::upsample_bilinear2d": function}
        return npusim.run(unknown_resize / "u55-128.pte", operators=operators, tolerance=1, **files)

    assert run(resize).passed
    assert not run(lambda *arguments: -resize(*arguments)).passed
    with pytest.raises(npusim.Error, match=r"must be float32 \[1, 4, 9, 7\]"):
        run(lambda x, *_: x)
    with pytest.raises(ZeroDivisionError):
        run(lambda *_: 1 / 0)


def test_a_bundle_is_a_case_by_itself(programs, tmp_path):
    bundle = (programs / "bundled/u55-256.bpte").read_bytes()
    (tmp_path / "m.bpte").write_bytes(bundle)
    assert npusim.check(tmp_path).passed == 1
    last = npusim.run(tmp_path / "m.bpte").outputs[0]
    (tmp_path / "m.bpte").write_bytes(bundle.replace(last.tobytes(), (last + 1).tobytes()))
    assert "test vector 2, output 0" in json.dumps(npusim.check(tmp_path).report)


@pytest.mark.parametrize("name", ["u55-128.pte", "weights.ptd", "part0.tosa"])
def test_a_cut_file_is_refused_with_its_name(programs, tmp_path, command, name):
    folder = shutil.copytree(programs / "methods", tmp_path / "case")
    (folder / name).write_bytes((folder / name).read_bytes()[:300])
    done = command("verify", folder / "part0.tosa", folder / "u55-128.pte")
    assert done.returncode == 2 and name in done.stderr and "cut off" in done.stderr


def test_the_plugin_stands_in_for_the_fvp(programs, pytester, build_dir, monkeypatch):
    """Against a stand-in for the parts of ExecuTorch and PyTorch that the plug-in touches."""
    package = "executorch/backends/arm/test"
    files = {
        f"{package}/runner_utils": """
            def corstone300_installed(): return False
            def arm_executor_runner_exists(board): return False
            def get_target_board(spec): return spec
        """,
        f"{package}/tester/serialize": """
            class Serialize:
                def run_artifact(self, inputs): return "another simulator"
        """,
        "torch": """
            from types import SimpleNamespace as Space
            utils = Space(_pytree=Space(tree_leaves=list))
            def is_tensor(x): return hasattr(x, "detach")
            def from_numpy(array): return array
        """,
        "test_arm": f"""
            from pathlib import Path
            from types import SimpleNamespace as Space
            import numpy as np
            from executorch.backends.arm.test import runner_utils
            from executorch.backends.arm.test.tester.serialize import Serialize

            def test_on_the_fvp():
                assert runner_utils.corstone300_installed()
                assert runner_utils.arm_executor_runner_exists("corstone-300")
                case, stage = Path({str(programs / "classifier")!r}), Serialize()
                stage.compile_spec = "corstone-300"
                stage.executorch_program_manager = Space(
                    buffer=(case / "u55-128.pte").read_bytes(), write_tensor_data_to_file=str
                )
                x = Space(detach=lambda: Space(numpy=lambda: np.load(case / "input0.npy")))
                (output,) = stage.run_artifact([x, 3])
                assert np.array_equal(output, np.load(case / "expected0.npy"))

            def test_elsewhere():
                stage = Serialize()
                stage.compile_spec = "vkml_emulation_layer"
                assert not runner_utils.arm_executor_runner_exists(stage.compile_spec)
                assert stage.run_artifact([]) == "another simulator"
        """,
    }
    for name, text in files.items():
        path = pytester.path / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
    monkeypatch.setenv("PYTHONPATH", str(build_dir / "python"))
    result = pytester.runpytest_subprocess("-p", "npusim.executorch_plugin", "test_arm.py")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["npusim ran the programs of 1 test(s)"])
