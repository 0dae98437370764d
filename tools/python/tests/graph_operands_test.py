"""Graphs whose weights, indices or own operations are given, and those in blocked formats."""

import numpy as np
import pytest

import npusim
from npusim import Quantizer, graph, training
from npusim import kernels as k
from npusim.commands import CommandBuilder


@pytest.fixture
def device():
    return npusim.Device(mode="fast")


@pytest.fixture
def draw(device):
    random = np.random.default_rng(1)

    def tensor(*shape, dtype="int8", scale=0.03, zero_point=0, low=None, high=None):
        info = np.iinfo(dtype)
        codes = random.integers(info.min if low is None else low, high or info.max, shape)
        return device.tensor(codes, scale=scale, zero_point=zero_point, dtype=dtype)

    return tensor


def run(compilation, *arrays):
    result = npusim.Model(compilation.model._core, mode="fast", sanitize=True).run(*arrays)
    assert not result.findings
    return result.outputs


def follows_its_inputs(function, make_inputs):
    """Captures on some inputs, and compares with the tensor calls on others."""
    net, others = graph.capture(function, *make_inputs()), make_inputs()
    arrays = [each.numpy() for each in others]
    results = function(*others)
    expected = [
        each.numpy() for each in (results if isinstance(results, list | tuple) else [results])
    ]
    for i, npu in enumerate(["u55-32", "u55-256", "u65-512", "u85-128", "u85-1024"]):
        compilation = net.compile(npu, fuse=i % 2 == 0, mode="fast")
        for actual, wanted in zip(run(compilation, *arrays), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted, strict=True)
    return net


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_weights_that_are_inputs_give_the_bits_of_conv(draw, dtype, per_channel):
    def inputs():
        x = draw(1, 5, 6, 4, dtype=dtype, zero_point=0 if dtype == "int16" else 7)
        w = draw(6, 3, 2, 2, scale=0.002, zero_point=-3)
        if per_channel:
            w = w.with_quantizer(Quantizer.per_channel(np.arange(1, 7) / 3000, range(6)))
        return x, w, draw(6, dtype="int32", low=-9000, high=9000).with_quantizer(None)

    def layers(x, w, bias):
        y = k.conv2d(
            x, w, bias, (2, 1), 1, (1, 2), 2, scale=0.05, zero_point=x.quantizer.zero_point
        )
        return k.identity(y, clamp="relu"), k.linear(x[..., :2], w[:, 0, 1], bias, dtype="int32")

    net = follows_its_inputs(layers, inputs)
    assert (net.count("dynamic-conv"), net.count("dynamic-linear"), net.count("conv")) == (1, 1, 0)


def test_indices_that_are_inputs_pick_other_rows(draw):
    def inputs():
        return draw(9, 5, zero_point=4), draw(2, 3, dtype="int32", low=0, high=9)

    def lookups(table, indices):
        bags = k.embedding_bag(table, indices.view(6), [0, 2, 2], "mean")
        return k.gather(table, indices), k.gather(table.t(), indices[0], 1), bags

    net = follows_its_inputs(lookups, inputs)
    outside = run(net.compile(), inputs()[0].numpy(), np.int32([[-1, 9, 2**31 - 1]] * 2))[0]
    assert (outside == 4).all()


def test_offsets_that_are_inputs_are_refused(draw):
    table, offsets = draw(4, 2), draw(1, dtype="int32", low=0, high=1)
    with pytest.raises(npusim.Error, match="depends on the graph's inputs"):
        graph.capture(lambda t, o: k.embedding_bag(t, [1], o), table, offsets)


def test_a_training_step_is_one_graph(draw):
    def inputs():
        moments = (draw(3, 5, dtype="int32", scale=2**-14, low=0, high=9999) for _ in range(2))
        return draw(4, 5), draw(4, 3), draw(3, 5, dtype="int16", scale=1e-4), *moments

    def step(x, grad, w, mean, square):
        y = k.softmax(k.layer_norm(k.linear(x, w, scale=0.3), scale=0.02))
        dx, dw, _ = training.linear_backward(x, training.relu_backward(grad, y), w)
        training.lamb_step_(w, k.identity(dw, dtype="int16", scale=0.01), mean, square, 3, 0.01)
        return dx, w, mean, square

    assert follows_its_inputs(step, inputs).count("lamb") == 1


def test_the_pattern_of_a_product_of_casts(draw):
    def wide_product(a, b):
        return k.matmul(k.cast(k.identity(a, clamp="relu"), "int32"), b), k.matmul(
            a, k.cast(b, "int16")
        )

    net = follows_its_inputs(
        wide_product,
        lambda: (draw(3, 4, zero_point=5), draw(4, 2, dtype="int32", low=-99, high=99)),
    )
    operand = graph.placeholder() | graph.op("cast")(graph.any_node())
    assert len(graph.op("matmul")(operand, operand).find_all(net)) == 2
    wide = operand.dtype("int32")
    (match,) = graph.op("matmul")(wide.capture("a"), wide.capture("b")).find_all(net)
    assert (net[match["a"]].op, net[match["b"]].op) == ("cast", "input")
    assert net.rewrite(graph.fusions())[1]["casts"] == 1


def distance(a, b):
    """The absolute difference from two operations of our own, then a ReLU6."""
    gap, result = (a.device.empty(a.shape, a.dtype, a.quantizer) for _ in range(2))
    with CommandBuilder(a.device) as builder:
        builder.add(builder.task("sub", gap, a, b))
        builder.add(builder.task("abs", result, gap))
    return k.identity(result, clamp=(1, 2))


def test_a_builder_kernel_is_captured_fused_and_tuned(draw):
    net = follows_its_inputs(distance, lambda: (draw(1, 6, 7, 20), draw(1, 1, 7, 20)))
    assert [each.op for each in net.compile().graph] == ["input", "input", "operation", "operation"]
    log = graph.TuningLog()
    report = net.tune(log, trials=6)
    assert [each.workload.split()[0] for each in report.operations] == ["sub", "abs"]
    assert report.tuned_cycles <= report.untuned_cycles
    assert all(each.from_log for each in net.compile(log=log).operations)


@pytest.mark.parametrize("channels", [32, 21])
def test_blocked_formats_pass_the_boundary(draw, channels):
    w = draw(channels, channels, 3, 3, scale=0.001)

    def conv(x):
        return k.conv2d_nchwc(x, w, padding=1, scale=0.05, zero_point=-9)

    first, x = (draw(1, channels, 6, 6).to_format("nchwc") for _ in range(2))
    net, y = graph.capture(conv, first), conv(x)
    np.testing.assert_array_equal(run(net.compile(), x.numpy())[0], y.numpy())
    for fuse in False, True:
        kept = net.compile(fuse=fuse, keep_formats=True)
        np.testing.assert_array_equal(run(kept, x.physical().numpy())[0], y.physical().numpy())
    if channels == 32:
        assert [each.workload.split()[0] for each in kept.operations] == ["conv"]


def test_a_concatenation_keeps_its_clamp_when_it_is_fused(draw):
    follows_its_inputs(lambda x: k.concat([x, x], clamp="relu"), lambda: [draw(2, 9)])
