"""Graphs, patterns, rewrites, the compiler and the tuner."""

import numpy as np
import pytest

import npusim
from npusim import graph, kernels
from npusim.graph import any_node, op, placeholder
from npusim.testing import assert_bit_exact

RNG = np.random.default_rng(7)
X = RNG.integers(-128, 128, (1, 8, 8, 4), "int8")
WEIGHTS = kernels.Weights(RNG.integers(-127, 128, (8, 3, 3, 4), "int8"), npusim.Quantizer(0.002))


def block(x):
    y = kernels.tanh(kernels.conv2d(x, WEIGHTS, padding=1, scale=0.03))
    return kernels.maximum(y, y)


@pytest.fixture
def x(device):
    return device.tensor(X, scale=0.02)


def test_fused_and_unfused_equal_the_eager_calls(x, tmp_path):
    captured = graph.capture(block, x)
    fused, unfused = captured.compile(), captured.compile(fuse=False, mode="fast")
    assert len(fused.operations) < len(unfused.operations)
    fused.save(tmp_path / "block.npz")
    for model in (fused.model, unfused.model, npusim.load(tmp_path / "block.npz")):
        assert_bit_exact(model.run(X), block(x))
    assert "conv" in str(captured)
    assert captured.to_dot().startswith("digraph")
    rewritten, applied = captured.rewrite(graph.fusions())
    assert len(rewritten) == len(captured) - sum(applied.values())


def test_patterns_match_and_capture(x):
    captured = graph.capture(block, x)
    conv = (op("linear") | op("conv"))(placeholder().capture("x")).dtype("int8").shape(1, -1, 8, 8)
    (match,) = any_node()(conv.single_use().capture("conv")).find_all(captured)
    assert match["x"] == captured.inputs[0]
    assert captured[match["conv"]].call.padding == (1, 1, 1, 1)
    assert conv.attribute("stride", (1, 1)).match(captured, match["conv"])
    assert not conv.attribute("stride", (2, 2)).find_all(captured)
    assert not conv.where(lambda g, node: g[node].shape[3] > 8).find_all(captured)
    with pytest.raises(npusim.Error, match="operand"):
        op("add")(any_node())
    with pytest.raises(npusim.Error, match="convolve"):
        op("convolve")


def test_rewrites_written_in_python(x):
    captured = graph.capture(block, x)
    same_twice = op("max")(any_node().capture("a"), any_node().capture("a"))
    kept = []

    def to_minimum(g, match):
        kept.append(g)
        node = g[match.root]
        node.call.kind = "min"
        return g.add(node)

    rewritten, applied = captured.rewrite([graph.Rewrite("to-min", same_twice, to_minimum)])
    assert (applied, rewritten.count("min"), captured.count("min")) == ({"to-min": 1}, 1, 0)
    assert kept[0].count("min") == 1
    drop = graph.Rewrite("drop", same_twice, lambda g, match: match["a"])
    compilation = captured.compile(rewrites=[drop], fuse=False)
    assert compilation.graph.count("max") == 0
    assert_bit_exact(compilation.model.run(X), block(x))
    with pytest.raises(ZeroDivisionError):
        captured.compile(rewrites=[graph.Rewrite("broken", same_twice, lambda g, match: 1 // 0)])


def test_a_capture_that_raises_leaves_the_device_usable(x):
    with pytest.raises(KeyError):
        graph.capture(lambda x: {}[block(x).shape], x)
    assert graph.capture(block, x).count("conv") == 1


def test_tuning_keeps_the_bits_and_its_log(cases, tmp_path):
    case = cases / "problems/conv_17_channels"
    source, log, trials = graph.import_tflite(case / "model.tflite"), graph.TuningLog(), []
    report = source.tune(log, trials=12, progress=lambda done, total: trials.append(done))
    assert trials
    assert report.tuned_cycles <= report.untuned_cycles
    log.save(tmp_path / "log.json")
    compilation = source.compile(log=graph.TuningLog(tmp_path / "log.json"))
    assert all(operation.from_log for operation in compilation.operations)
    result = compilation.model.run(np.load(case / "input0.npy"))
    assert_bit_exact(result, np.load(case / "expected0.npy"))
    assert result.cycles == report.tuned_cycles
