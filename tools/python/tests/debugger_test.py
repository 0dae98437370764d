"""The debugger, the profiler of a device, and traces as listings."""

import json

import numpy as np
import pytest

import npusim
from npusim import commands, kernels


def random_codes(*shape, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, shape, np.int8)


@pytest.mark.parametrize("name", ["u55-64", "u65-512", "u85-256"])
@pytest.mark.parametrize("mode", ["fast", "timed"])
def test_a_convolution_shows_every_operand(name, mode):
    device = npusim.Device(name, mode=mode, sanitize=True)
    codes, weights = random_codes(1, 5, 6, 20), random_codes(19, 1, 1, 20, seed=1)
    bias, table = np.arange(19, dtype="int32") * 100, random_codes(256, seed=2)
    x = device.tensor(codes, scale=1, zero_point=3, name="x")
    with device.debug() as debugger:
        y = kernels.conv2d(x, weights, bias, scale=512, zero_point=0, table=table)
    statistics = device.statistics

    assert debugger.kind is None
    assert debugger.run_to("conv")
    assert not debugger.has_run
    assert (debugger.ofm.view("uint8") == 0xA5).all()
    assert debugger.step()
    assert (debugger.kind, debugger.has_run) == ("conv", True)
    assert debugger.tensor_name("ifm") == "x"
    assert debugger.registers["IFM_ZERO_POINT"] == debugger.operation.ifm.zero_point == 3
    sums = (codes[0].astype(int) - 3) @ weights[:, 0, 0].T.astype(int)
    np.testing.assert_array_equal(debugger.ifm, codes[0])
    np.testing.assert_array_equal(debugger.weights, weights)
    np.testing.assert_array_equal(debugger.accumulators, sums)
    np.testing.assert_array_equal(debugger.scaling[:, 0], bias)
    np.testing.assert_array_equal(debugger.table, table)
    assert not debugger.run_to()
    assert debugger.fault is None
    assert device.statistics == statistics

    debugger.restart()
    assert debugger.run_to("dma", after=True)
    assert debugger.source.tobytes() == debugger.destination.tobytes() == table.tobytes()
    assert debugger.run_to(lambda stop: stop.kind == "conv", after=True)
    np.testing.assert_array_equal(debugger.ofm, y.numpy()[0])
    assert device.take_findings() == []


def test_an_input_is_shown_as_it_was_read(device):
    x = device.tensor([[1, 2, 3]], dtype="int8", name="x")
    with device.debug() as debugger:
        for scalar in (10, 20):
            with commands.CommandBuilder(device) as builder:
                task = builder.task("add", x, x)
                task.operation.ifm2_scalar = scalar
                builder.add(task)
    x.fill_(0)
    seen = [
        (stop.stream, stop.ifm.ravel().tolist(), int(stop.ifm2), stop.ofm.ravel().tolist())
        for stop in debugger
        if stop.kind == "add"
    ]
    assert seen == [(0, [1, 2, 3], 10, [11, 12, 13]), (1, [11, 12, 13], 20, [31, 32, 33])]
    assert "scalar 20" in repr(task)


def test_it_stops_at_a_fault_and_refuses_missing_operands(device):
    x = device.tensor(np.zeros(16, "int8"))
    listing = "NPU_SET_DMA0_SRC_REGION 1\nNPU_SET_DMA0_DST_REGION 5\nNPU_SET_DMA0_LEN 16\n"
    words = commands.assemble(listing + "NPU_OP_DMA_START 0\nNPU_OP_STOP 0")
    with device.debug() as debugger, pytest.raises(npusim.DeviceFault) as caught:
        device.run_stream(words, {1: x})
    device.take_findings()
    with pytest.raises(npusim.Error, match="step first"):
        debugger.operand("ifm")
    assert not debugger.run_to()
    assert debugger.fault == str(caught.value)
    assert "dma of 16 bytes" in str(debugger)
    with pytest.raises(npusim.Error, match="no kernel operation"):
        debugger.operand("weights")


def test_a_model_can_be_stepped(cases):
    model = npusim.load(cases / "digits/u55-128.tflite")
    with model.debug() as debugger:
        result = model.run(np.load(cases / "digits/input0.npy"))
    outputs = [stop.ofm for stop in debugger if stop.operation]
    assert outputs[-1].ravel().tolist() == result.outputs[0].ravel().tolist()


def test_a_device_gives_a_models_profile(device, tmp_path):
    x = device.tensor(random_codes(1, 8, 8, 16), scale=0.1)
    x.clone()
    before = device.cycles
    with device.profile("two <calls>") as profiler:
        kernels.max_pool2d(kernels.conv2d(x, random_codes(8, 3, 3, 16)), 2)
    spent = device.cycles - before
    x.clone()
    result = profiler.result
    assert result.cycles == result.report["cycles"]["active"] == spent
    listed = [(row["stream"], row["kind"]) for row in result.report["operations"]]
    assert listed == [(0, "conv"), (1, "max-pool")]
    assert "two <calls>" in str(result)
    result.save_html(tmp_path / "page.html")
    assert "<calls>" not in (tmp_path / "page.html").read_text()
    result.save_timeline(tmp_path / "timeline.json")
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    assert {"conv", "max-pool"} <= {event["name"] for event in events}


def test_traces_convert_to_listings_and_replay_together(root, tmp_path):
    trace = root / "traces/recorded/digits-u55-128.trace"
    npusim.convert_trace(trace, tmp_path / "a.txt", "listing")
    (words,) = npusim.trace_streams(trace)
    assert commands.disassemble(words) in (tmp_path / "a.txt").read_text()
    assert npusim.replay([trace, tmp_path / "a.txt"], junit=tmp_path / "results.xml")
    assert not npusim.replay(trace, max_active_cycles=10)
    missing = npusim.replay([trace, tmp_path / "absent.trace"])
    assert [entry["matched"] for entry in missing.report["traces"]] == [True, False]
    assert "1 failed" in str(missing)
