"""Loading and running models, their reports, traces and RTL units."""

import json
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import pytest

import npusim
from npusim import kernels
from npusim.testing import assert_bit_exact


def arrays(case, stem):
    return [np.load(path) for path in sorted(case.glob(f"{stem}?.npy"))]


@pytest.fixture
def chain(cases):
    return cases / "problems/conv_chain"


@pytest.mark.parametrize("mode", ["fast", "timed"])
def test_every_file_form_is_exact(cases, mode):
    case = cases / "formats/two_in_two_out"
    files = list(case.glob("u[56]5-*"))
    assert len(files) == 6
    for source in [*files, files[0].read_bytes()]:
        result = npusim.load(source, mode=mode, sanitize=True).run(*arrays(case, "input"))
        assert_bit_exact(result, arrays(case, "expected"))
        assert result.findings == []
        assert (result.cycles is None) == (mode == "fast")


def test_the_report_is_the_commands(chain, command, tmp_path):
    model = chain / "u55-128.tflite"
    command("run", model, "--input", chain / "input0.npy", "--report", tmp_path / "report.json")
    theirs = json.loads((tmp_path / "report.json").read_text())
    result = npusim.load(model).run(arrays(chain, "input"))
    assert result.report | {"host_seconds": 0} == theirs | {"host_seconds": 0}
    assert result.cycles == theirs["cycles"]["active"]
    assert f"{result.cycles:,}" in str(result)


def test_results_are_saved_compared_and_pickled(cases, tmp_path):
    case = cases / "problems/dense_two_ways"
    slow, fast = (
        npusim.load(case / name, memory_mode=mode).run(arrays(case, "input"))
        for name, mode in (("u55-128.tflite", None), ("u55-128-sram-only.tflite", "sram-only"))
    )
    assert fast.cycles < slow.cycles
    fast.save_report(tmp_path / "fast.json")
    assert slow.diff(tmp_path / "fast.json") == slow.diff(fast)
    assert f"{slow.cycles:,}" in slow.diff(fast)
    copy = pickle.loads(pickle.dumps(slow))
    copy.save_timeline(tmp_path / "timeline.json")
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    assert any(event["ph"] == "X" for event in events)
    assert copy.report == slow.report


def test_a_notebook_gets_the_profile_in_one_frame(chain, tmp_path):
    hostile = tmp_path / '"><script>alert(1).tflite'
    hostile.write_bytes((chain / "u55-128.tflite").read_bytes())
    result = npusim.load(hostile).run(arrays(chain, "input"))
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(result._repr_html_())
    result.save_html(tmp_path / "profile.html")
    assert [tag for tag, _ in tags] == ["iframe"]
    assert tags[0][1]["srcdoc"] == (tmp_path / "profile.html").read_text()


def test_inputs_of_any_layout_and_floats(chain):
    model = npusim.load(chain / "u55-128.tflite", mode="fast")
    (x,), expected = arrays(chain, "input"), arrays(chain, "expected")
    assert (model.inputs[0].shape, model.inputs[0].dtype) == (x.shape, x.dtype)
    channels_first = np.ascontiguousarray(x.transpose(0, 3, 1, 2))
    for given in (np.asfortranarray(x), channels_first.transpose(0, 2, 3, 1), x[0], x.tolist()):
        assert_bit_exact(model.run(given), expected)
    result = model.run(model.inputs[0].quantizer.dequantize(x).astype("float64"))
    assert_bit_exact(result, expected)
    assert "quantized" in result.notes[0]
    with pytest.raises(npusim.Error, match="NCHW"):
        model.run(channels_first)


def test_raw_outputs_take_a_stated_type(cases):
    path = cases / "formats/gated_residual/u55-128.npz"
    model = npusim.load(path, output_dtypes=["uint8"])
    expected = np.load(path.with_name("expected0.npy")).view("uint8")
    assert_bit_exact(model.run(arrays(path.parent, "input")), expected)
    with pytest.raises(npusim.Error, match="does not fit output 0"):
        npusim.load(path, output_dtypes=["int16"])


def test_lstm_state_persists_until_reset(cases):
    case = cases / "lstm"
    model, (x,) = npusim.load(case / "u55-128.tflite"), arrays(case, "input")
    for name in ("expected0.npy", "later_runs/second.npy", "later_runs/third.npy"):
        assert_bit_exact(model.run(x), np.load(case / name))
    model.reset()
    assert_bit_exact(model.run(x), np.load(case / "expected0.npy"))


def test_errors_are_ordinary_exceptions(chain):
    path, (x,) = chain / "u55-128.tflite", arrays(chain, "input")
    with pytest.raises(FileNotFoundError):
        npusim.load(chain / "missing.tflite")
    with pytest.raises(ValueError, match="vela"):
        npusim.load(chain / "model.tflite")
    with pytest.raises(npusim.Error, match=r"u55-128.*u65-256|u65-256.*u55-128"):
        npusim.load(path, npu="u65-256")
    with pytest.raises(npusim.Error, match="arena"):
        npusim.load(path, arena=npusim.load(path).arena_bytes - 16)
    with pytest.raises(npusim.Error, match="cycle_limit must be"):
        npusim.load(path, cycle_limit=-1)
    with pytest.raises(npusim.Error, match="int16"):
        npusim.load(path).run(x.astype("int16"))
    with pytest.raises(npusim.Error, match="input"):
        npusim.load(path).run(x, x)
    with pytest.raises(npusim.DeviceFault) as raised:
        npusim.load(path, cycle_limit=10).run(x)
    assert pickle.loads(pickle.dumps(raised.value)).kind == "cycle-limit"


def test_a_file_name_need_not_be_utf8(chain, tmp_path):
    path = tmp_path / "caf\udce9.tflite"
    path.write_bytes(b"not a model")
    with pytest.raises(npusim.Error, match="caf"):
        npusim.load(path)
    path.write_bytes((chain / "u55-128.tflite").read_bytes())
    assert "caf" in npusim.load(path).run(arrays(chain, "input")).report["model"]


def test_version_and_revision(command):
    assert npusim.__version__ in command("--version").stdout
    assert re.fullmatch(r"[0-9a-f]{12,}(-dirty)?|unknown", npusim.git_revision)


@pytest.mark.parametrize("mode", ["fast", "timed"])
def test_threads_may_share_a_model_or_have_their_own(chain, mode):
    shared, (x,) = npusim.load(chain / "u55-128.tflite", mode=mode), arrays(chain, "input")

    def work(index):
        return (shared if index % 2 else npusim.load(chain / "u65-256.tflite", mode=mode)).run(x)

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(work, range(40)):
            assert_bit_exact(result, arrays(chain, "expected"))


@pytest.mark.parametrize("mode", ["fast", "timed"])
def test_another_thread_runs_during_a_stream_and_ctrl_c_ends_it(mode):
    device = npusim.Device(mode=mode, cycle_limit=1 << 60)
    x = device.tensor(np.ones((256, 256, 64), "int8"))
    y = device.empty((193, 193, 64))
    builder = npusim.commands.CommandBuilder(device)
    task = builder.task("max-pool", y[:4], x[:67])
    task.operation.window.height = task.operation.window.width = 64
    for _ in range(3000):
        builder.add(task)
    builder.copy(y[-1], x[0, :193])
    # The timer's thread can send the signal only if the stream has released the GIL.
    timer = threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    # A shell starts background jobs with SIGINT ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            builder.submit()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert (y[-1].numpy() != 1).all(), "the stream ran to its end"
    assert x[0, 0, :2].clone().tolist() == [1, 1]


def test_traces_record_replay_convert_and_differ(chain, tmp_path):
    model, (x,) = npusim.load(chain / "u55-128.tflite"), arrays(chain, "input")
    with model.record(tmp_path / "a.trace"):
        cycles = model.run(x).cycles
    with model.record(tmp_path / "b.trace"):
        model.run(~x)
    replay = npusim.replay(tmp_path / "a.trace")
    assert replay.ok
    assert replay.operations >= 5
    assert replay.cycles == replay.recorded_cycles == cycles
    npusim.convert_trace(tmp_path / "a.trace", tmp_path / "a.txt", "text")
    assert npusim.replay(tmp_path / "a.txt", mode="fast").ok
    assert npusim.diff_traces(tmp_path / "a.trace", tmp_path / "a.trace").equal
    assert npusim.diff_traces(tmp_path / "a.trace", tmp_path / "b.trace").difference.offset > 0


def test_a_recording_that_raises_leaves_no_file(device, tmp_path):
    x = device.tensor(np.arange(24, dtype="int8").reshape(4, 6))
    with pytest.raises(npusim.Error), device.record(tmp_path / "failed.trace"):
        x.view(5)
    assert not list(tmp_path.iterdir())
    with device.record(tmp_path / "copy.trace"):
        x.t().ravel().numpy()
    assert npusim.replay(tmp_path / "copy.trace").bytes_compared >= 24


def test_rtl_units_compute_the_same_bytes(cases, tmp_path):
    rtl = npusim.Rtl("mac,output", waves=tmp_path / "waves.vcd")
    try:
        device = npusim.Device(rtl=rtl)
    except npusim.Error as error:
        assert "Verilator" in str(error)
        pytest.skip("this build has no RTL units")
    with device:
        x = np.arange(-4, 4, dtype="int8").reshape(2, 4)
        assert_bit_exact(kernels.linear(device.tensor(x), x), x @ x.T)
        assert device.rtl_report.units["mac"].cycles > 0
        assert device.rtl_report.mismatch is None
    assert "$var" in (tmp_path / "waves.vcd").read_text()
    case = cases / "operators/conv3x3_int8"
    result = npusim.load(case / "u55-128.tflite", rtl="mac").run(arrays(case, "input"))
    assert_bit_exact(result, arrays(case, "expected"))
    assert result.report["rtl"]["mac"]["cycles"] > 0
    assert npusim.check(case, rtl="mac").report["rtl"]["mac"]["cycles"] > 0


def test_verify_names_the_layer_whose_bias_changed(chain, tmp_path):
    source, compiled = chain / "model.tflite", chain / "u55-128.tflite"
    assert npusim.verify(source, compiled, *arrays(chain, "input")).first_mismatch is None
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    changed = bytearray(source.read_bytes())
    model = schema.Model.GetRootAs(changed)
    bias = model.Subgraphs(0).Tensors(model.Subgraphs(0).Operators(2).Inputs(2))
    model.Buffers(bias.Buffer()).DataAsNumpy().view("int32")[0] += 5000
    (tmp_path / "changed.tflite").write_bytes(changed)
    result = npusim.verify(tmp_path / "changed.tflite", compiled, dump=tmp_path / "layers")
    assert not result
    assert result.first_mismatch["operators"] == [2]
    assert "conv_2d_2" in str(result)
    assert len(list((tmp_path / "layers").rglob("*.npy"))) >= 10


BUSY_DEVICE = """
import sys, threading, numpy as np, npusim

model = npusim.load(sys.argv[1])
inputs = model.random_inputs()
done = threading.Event()

def keep_running():
    while not done.is_set():
        model.run(inputs)

thread = threading.Thread(target=keep_running)
thread.start()
threading.Timer(1.5, done.set).start()
while not done.is_set():
    npusim.load(sys.argv[1])
    with npusim.Device().record("a.trace"):
        pass
    npusim.replay("a.trace")
thread.join()
"""


def test_devices_come_and_go_while_another_thread_runs_one(cases, tmp_path):
    model = cases / "graphs/cascade_int8/u55-32-size.tflite"
    subprocess.run([sys.executable, "-c", BUSY_DEVICE, model], cwd=tmp_path, timeout=60, check=True)
