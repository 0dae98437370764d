"""A pass means that everything was checked."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import npusim
from npusim import commands, graph, kernels

MODEL, INPUT, EXPECTED = "m/a/u55-128.tflite", "m/a/input0.npy", "m/a/expected0.npy"
LOG = "npusim-trace 1\nnpu u55-128\nmap 0 0x1000\n{}\nend\n"


def failures(path="m", **options):
    return {each.id: each.message for each in npusim.check(path, mode="fast", **options).failures}


@pytest.mark.parametrize(
    ("source", "name", "reason"),
    [
        ("expected0.npy", "a/expected2.npy", "gap"),
        ("expected0.npy", "a/expected0.bin", "same tensor"),
        ("expected0.npy", "a/expected.npy", "are named"),
        ("expected0.npy", "a/EXPECTED0.dat", "are named"),
        ("expected0.npy", "b/expected0.npy", "no compiled model"),
        ("model.tflite", "b/model.tflite", "not compiled"),
        ("model.tflite", "a/model_vela.tflite", "not compiled"),
        ("u55-128.tflite", "b/anything", "no input0.npy"),
        (None, "a/u55-256.TFLITE", "empty"),
        (None, "a/run.Trace", "empty"),
        (None, "views.JSONL", "no view case"),
        ("nowhere", "a/more", "link to nothing"),
    ],
)
def test_a_file_outside_a_complete_case_fails_until_it_is_excluded(case, source, name, reason):
    path = Path("m", name)
    path.parent.mkdir(exist_ok=True)
    if source == "nowhere":
        path.symlink_to(source)
    else:
        path.write_bytes((case / source).read_bytes() if source else b"")
    found = failures()
    assert list(found) == [str(path)]
    assert reason in found[str(path)]
    result = npusim.check("m", mode="fast", exclude=name)
    assert result and (result.passed, result.excluded) == (1, 1)
    Path("m/.npusim-exclude").write_text(f"# on purpose\r\n{name}\r\n")
    assert not failures()


def test_velas_output_folder_belongs_to_its_case(case):
    (case / "output").mkdir()
    model = Path(MODEL).rename(case / "output/model_vela.tflite")
    assert npusim.check("m", mode="fast").report["values_compared"] == 10
    np.save(EXPECTED, np.load(EXPECTED) ^ 1)
    for path in "m", model.parent, model:
        assert "values differ" in failures(path)[str(model)]


def test_traces_are_cases(case):
    npusim.run(MODEL, record="m/good.trace")
    Path("m/log.txt").write_text(LOG.format("load 0 hex=01\ncompare 0 hex=02"))
    result = npusim.check("m")
    assert (result.passed, [each.id for each in result.failures]) == (2, ["m/log.txt"])


def test_what_checks_nothing_says_so(case, command, cases):
    assert "nothing was checked" in command("check", "m", "--shard", "2/2").stderr
    assert "matches nothing" in command("check", "m", "--exclude", "*.typo").stderr
    assert "compared: nothing" in command("run", MODEL).stdout
    assert "compared: 10 values" in command("run", MODEL, "-i", INPUT, "-e", EXPECTED).stdout
    without_macs = cases / "operators/abs_int8/u55-128.tflite"
    assert "NOT CHECKED" in command("run", without_macs, "--rtl", "mac").stdout
    assert not npusim.run(without_macs, rtl="mac")
    assert not npusim.check(without_macs, rtl="mac")
    assert npusim.run(without_macs, rtl="mac,output")


def test_each_file_of_a_data_set_is_accounted_for(case):
    Path("x").mkdir()
    for name in "a.npy", "B.NPY", "c":
        shutil.copy(INPUT, Path("x", name))
    Path("x/README").write_text("three digits")
    result = npusim.run(MODEL, input="x")
    assert result.report["samples"] == 3
    assert "README" in result.notes[0]
    Path("x/d.raw").write_bytes(bytes(64))
    with pytest.raises(npusim.Error, match=r"d\.raw.*raw sample"):
        npusim.run(MODEL, input="x")
    assert npusim.run(MODEL, input="x", exclude=["*.raw"]).report["samples"] == 3


@pytest.mark.parametrize("jobs", [1, 2])
def test_clipped_values_are_counted_over_a_data_set(case, jobs):
    reals = np.zeros((9, 8, 8, 1), np.float32)
    reals[2:6, 0, 0] = 1000
    np.save("reals.npy", reals)
    notes = npusim.run(MODEL, input="reals.npy", threads=jobs, mode="fast").notes
    assert len(notes) == 1
    assert "4 of 576 values clipped" in notes[0]


def test_an_older_verdict_does_not_outlive_a_refusal(case, command):
    files = "--junit", "j.xml", "--report", "r.json"

    def in_python():
        with pytest.raises(FileNotFoundError):
            npusim.check("absent", junit="j.xml", report="r.json")

    refusals = [
        lambda: command("check", "absent", *files),
        lambda: command("check", "m", "--no-such-flag", *files),
        in_python,
    ]
    for refuse in refusals:
        assert npusim.check("m", mode="fast", junit="j.xml", report="r.json")
        refuse()
        assert 'failures="1"' in Path("j.xml").read_text()
        assert not Path("r.json").exists()
    Path("r.json").write_text("someone's notes")
    command("check", "absent", *files)
    assert Path("r.json").read_text() == "someone's notes"


def test_no_flag_of_any_command_takes_a_flag_or_nothing_for_its_value(case, command):
    verbs = re.findall(r"^  ([a-z-]+) ", command("--help").stdout.split("ommands:")[1], re.M)
    assert "check" in verbs
    for verb in verbs:
        listed = command(verb, "--help").stdout
        flags = re.findall(r"^ +(?:-\w, *)?(--[\w-]+) (?!Needs:|Excludes:)\S", listed, re.M)
        for index, flag in enumerate(flags):
            words = [[flag, "--help"], [flag, ""], [flag + "="]][index % 3]
            done = command(verb, *words)
            assert done.returncode == 2
            assert f"{flag} needs a value" in done.stderr


def test_an_option_without_effect_is_refused_or_named(case, command):
    assert command("run", MODEL, "--rtl-seed", 1).returncode == 2
    assert command("check", "m", "--rtl", "mac", "--waves", "w", "--timeout", 9).returncode == 2
    with pytest.raises(npusim.Error, match="needs RTL units"):
        npusim.load(MODEL, rtl=npusim.Rtl("", stall_percent=50))
    notes = npusim.run(
        MODEL, input=INPUT, seed=7, keep_state=True, mode="fast", system="no-adapter"
    )
    assert [note.split()[0] for note in notes.notes] == ["seed", "keep_state", "system"]


@pytest.mark.parametrize("marker", ['npu(mod="fast")', 'npu("u55-32")'])
def test_a_marker_is_not_ignored(tmp_path, marker):
    test = f"import pytest\n@pytest.mark.{marker}\ndef test_it(npu_mode): pass\n"
    (tmp_path / "it_test.py").write_text(test)
    arguments = ["python", "-m", "pytest", "-p", "npusim.pytest_plugin"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode != 0
    assert "the npu marker" in done.stdout + done.stderr


def test_sizes_have_units(case, command):
    assert npusim.run(MODEL, arena="2KiB", memory_limit="1.5 MiB")
    assert "512 given" in command("run", MODEL, "--arena", "0.5K").stderr
    assert "write 2KiB" in command("run", MODEL, "--arena", "2KB").stderr


def test_verify_compares_the_quantization_and_cleans_its_dump(case, cases):
    scale = np.float32(npusim.load(MODEL).inputs[0].quantizer.scale)
    stale = Path(MODEL).read_bytes().replace(scale.tobytes(), (scale * 256).tobytes())
    Path("stale.tflite").write_bytes(stale)
    with pytest.raises(npusim.Error, match="its input 0 has scale"):
        npusim.verify(case / "model.tflite", "stale.tflite")

    npusim.verify(case / "model.tflite", MODEL, dump="d")
    Path("d/device/mine.npy").touch()
    other = cases / "operators/abs_int8"
    layers = npusim.verify(other / "model.tflite", other / "u55-128.tflite", dump="d").report[
        "layers"
    ]
    assert {path.name for path in Path("d").glob("*/*")} == {layers[0]["file"], "mine.npy"}


def test_diff_compares_verdicts_faults_and_polls(case, command):
    np.save("wrong.npy", np.load(EXPECTED) ^ 1)
    npusim.run(MODEL, input=INPUT, expect=EXPECTED, report="good.json", record="a.trace")
    assert not npusim.run(MODEL, input=INPUT, expect="wrong.npy", report="bad.json")
    assert command("run", MODEL, "--cycle-limit", 10, "--report", "fault.json").returncode == 3
    assert "verdict: passed => FAILED" in npusim.diff("good.json", "bad.json").text
    assert not npusim.diff("good.json", "bad.json")
    assert not npusim.diff("good.json", "fault.json")

    npusim.convert_trace("a.trace", "a.txt", "text")
    text = Path("a.txt").read_text()
    for old, new in ("poll 0x004 0xffff0020", "poll 0x004 0xffff0024"), ("024 0x00", "024 0x01"):
        Path("b.txt").write_text(text.replace(old, new))
        found = npusim.diff_traces("a.trace", "b.txt")
        assert not found
        assert "is polled for" in found.difference.message


def test_nan_is_reported_as_nan(tmp_path):
    np.save(tmp_path / "a.npy", np.float32([1, np.nan, 2]))
    np.save(tmp_path / "b.npy", np.float32([2, 5, 9]))
    assert "by at most NaN" in npusim.diff(tmp_path / "a.npy", tmp_path / "b.npy").text


def test_a_replay_must_check_something_and_records_only_a_whole_trace(case, root):
    log = (root / "traces/recorded/board_log.txt").read_text()
    shutil.copytree(root / "traces/recorded/board_log.txt.images", "board_log.txt.images")
    for dropped in "wait_irq|poll STATUS 0x22|compare|write CMD 2", "poll STATUS 0x22|compare":
        Path("cut.txt").write_text(re.sub(f"^({dropped}).*", "", log, flags=re.M))
        assert not npusim.replay("cut.txt")
    Path("wrong.txt").write_text(log.replace("hex=0102", "hex=0202"))
    assert not npusim.replay("wrong.txt", record="new.trace")
    assert not Path("new.trace").exists()
    Path("0x.txt").write_text(log.replace("hex=0102", "hex=0x02"))
    with pytest.raises(npusim.Error, match="without 0x"):
        npusim.replay("0x.txt")


def test_poison_that_is_repeated_still_covers_what_was_loaded(case):
    lines = ["poison 0 8", "load 2 hex=0102", "poison 0 3", "compare 0 hex=a5a5a502a5"]
    Path("t.txt").write_text(LOG.format("\n".join(lines)))
    assert npusim.replay("t.txt")


def test_pipes_serve_as_inputs_and_outputs(case, cases):
    script = f"""set -euo pipefail
        npusim run <(cat {MODEL}) -i <(cat {INPUT}) -e {EXPECTED} --record /dev/stdout |
          tee a.trace | npusim replay /dev/stdin
        npusim convert <(cat a.trace) -o /dev/stdout | npusim diff a.trace /dev/stdin
        held={cases}/digits/held_out
        npusim run {MODEL} --mode fast -i <(cat $held/images.npy) -e <(cat $held/scores.npy)
        echo earlier > log; npusim info {MODEL} --report /dev/stdout >> log"""
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert "360 samples: all exact" in done.stdout
    assert re.match("earlier\n.*arena:.*arena_bytes", Path("log").read_text(), re.S)


def test_sizes_are_checked_before_the_work(case, cases):
    with open("big.bin", "wb") as file:
        file.truncate(1 << 32)
    for path in "big.bin", "/dev/zero":
        with pytest.raises(npusim.Error, match="needs 64"):
            npusim.run(MODEL, input=path)
    with np.load(cases / "formats/gated_residual/u55-128.npz") as raw:
        members = {"cmd_data": raw["cmd_data"], "weight_data": np.zeros(4 << 20, np.uint8)}
    np.savez_compressed("bomb.npz", **members)
    for load in npusim.run, npusim.load:
        with pytest.raises(npusim.Error, match="'weight_data' unpacks to"):
            load("bomb.npz", memory_limit="1MiB")


def test_two_tuners_share_a_log(cases, tmp_path):
    logs = graph.TuningLog(), graph.TuningLog()
    for log, name in zip(logs, ("conv_16_channels", "conv_17_channels"), strict=True):
        graph.import_tflite(cases / "problems" / name / "model.tflite").tune(log, trials=1)
    for log in logs:
        log.save(tmp_path / "log.json")
    assert len(json.loads((tmp_path / "log.json").read_text())["records"]) == 2


def test_tensors_compare_by_value(device):
    a = device.tensor([[1, 2], [3, 4]])
    assert np.asarray(a == a.clone()).all()
    assert np.asarray(a != a.t()).tolist() == [[False, True], [True, False]]
    assert np.asarray(a == 2).sum() == 1
    assert a in {a}


@pytest.mark.parametrize(
    ("kind", "dtype", "field", "value"),
    [
        ("add", "int8", "ifm2_scalar", 300),
        ("abs", "int8", "ifm2_scalar", 1),
        ("abs", "int8", "swap_operands", True),
        ("abs", "int8", "ifm.zero_point", 128),
        ("abs", "int8", "window.stride_x", 2),
        ("abs", "int8", "activation.min", 200),
        ("abs", "int8", "operand_scaling.b", 2),
        ("max", "int8", "ofm_scale", (3, 1)),
        ("add", "int8", "operand_scaling.a", (1 << 20, 0)),
        ("mul", "int32", "ofm_scale", (3, 1)),
        ("add", "int32", "activation.max", 6),
    ],
)
def test_the_builder_refuses_a_setting_that_would_be_lost(device, kind, dtype, field, value):
    x, builder = device.tensor([[1, 2]], dtype=dtype), commands.CommandBuilder(device)
    task = builder.task(kind, x.empty_like(), x, None if kind == "abs" else x)
    builder.add(task)
    *parts, last = field.split(".")
    setattr(functools.reduce(getattr, parts, task.operation), last, value)
    with pytest.raises(npusim.Error):
        builder.add(task)


def test_the_builder_reads_a_view_whole_and_no_further(device):
    x, builder = (
        device.tensor(np.arange(32, dtype=np.int8).reshape(4, 8)),
        commands.CommandBuilder(device),
    )
    for view, shape in (x[:2, :2], (4, 2)), (x, (2, 8)):
        with pytest.raises(npusim.Error, match="but its IFM is"):
            builder.add(builder.task("abs", device.empty(shape), view))
    row = device.empty((1, 8))
    task = builder.task("abs", row, x[:1])
    task.operation.ifm.tile_offsets[0] += 8
    builder.add(task)
    builder.submit()
    assert row.tolist() == [list(range(8, 16))]
    with pytest.raises(npusim.Error, match="float32"):
        task.set_table(np.zeros(64, np.float32))


def test_capture_refuses_to_freeze_what_depends_on_an_input(device):
    x, w = device.tensor(np.ones((1, 4), np.int8)), device.tensor(np.ones((2, 4), np.int8))
    with pytest.raises(npusim.Error, match="depends on the graph's inputs"):
        graph.capture(lambda x: device.tensor(x.clone().numpy() * 2), x)
    with pytest.raises(npusim.Error, match="would keep its present values"):
        graph.capture(lambda x, w: kernels.linear(x, kernels.Weights(w)), x, w)
    assert len(graph.capture(lambda x: x.clone() if x.numpy().any() else x, x)) > 0
    model = graph.capture(lambda x: kernels.linear(x, w.clone()), x).compile().model
    assert model.run(5 * x.numpy()).outputs[0].tolist() == [[20, 20]]
