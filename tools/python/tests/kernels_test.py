"""Kernels against NumPy: exactly on plain integers, and within one code on real values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.lib.stride_tricks import sliding_window_view

import npusim
from npusim import Quantizer, commands, kernels
from npusim.testing import assert_bit_exact


def codes(*shape, limit=128):
    return np.random.default_rng(shape).integers(-limit, limit, shape, "int8")


def quantized(device, *shape, scale=0.02, zero_point=3):
    return device.tensor(codes(*shape), scale=scale, zero_point=zero_point)


def assert_within_one_code(tensor, reals):
    expected = tensor.quantizer.quantize(reals, tensor.dtype)
    assert tensor.shape == expected.shape
    assert len(np.unique(expected)) > 2
    assert np.abs(tensor.numpy().astype(int) - expected).max() <= 1


def windows(x, kernel, stride=(1, 1), pads=(0, 0, 0, 0), dilation=1, fill=0.0):
    """[N, rows, columns, C, kernel height, kernel width]"""
    top, left, bottom, right = pads
    padded = np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=fill)
    extent = [(size - 1) * dilation + 1 for size in kernel]
    view = sliding_window_view(padded, extent, (1, 2))
    return view[:, :: stride[0], :: stride[1], :, ::dilation, ::dilation]


@given(
    st.sampled_from(npusim.CONFIGURATIONS),
    st.sampled_from(["add", "sub", "mul", "minimum", "maximum"]),
    hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=6),
)
def test_elementwise_kernels_broadcast_and_saturate(npu, name, shapes):
    a, b = (
        np.asarray(codes(2, *shape, limit=90)[i]) for i, shape in enumerate(shapes.input_shapes)
    )
    function = getattr(np, {"sub": "subtract", "mul": "multiply"}.get(name, name))
    result = getattr(kernels, name)(npusim.Device(npu, mode="fast").tensor(a), b)
    assert result.shape == shapes.result_shape
    assert_bit_exact(result, np.clip(function(a, b, dtype=int), -128, 127).astype("int8"))


@pytest.mark.npu(mode="both")
def test_linear_relu_is_exact_on_integers(npu_device):
    x, weights, bias = codes(5, 20, limit=4), codes(7, 20, limit=4), np.arange(7) - 3
    result = kernels.linear_relu(npu_device.tensor(x.T).t(), weights, bias)
    assert_bit_exact(result, np.clip(x.astype(int) @ weights.T + bias, 0, 127).astype("int8"))


def test_convolutions(device):
    x = quantized(device, 2, 9, 8, 5)
    scales = Quantizer.per_channel(np.linspace(0.001, 0.003, 6))
    weights, bias = device.tensor(codes(6, 3, 2, 5), scales), np.arange(-3, 3) * 4000
    patches = windows(x.dequantize(), (3, 2), (2, 1), (1, 0, 2, 1), dilation=2)
    reals = np.einsum("nyxchw,ohwc->nyxo", patches, weights.dequantize())
    reals += bias * 0.02 * np.array(scales.scales)
    options = {"stride": (2, 1), "padding": (1, 0, 2, 1), "dilation": 2, "scale": 0.03}
    result = kernels.conv2d(x, weights, bias, **options)
    assert_within_one_code(result, reals)
    prepared = kernels.Weights(weights, bias=bias)
    assert_bit_exact(kernels.conv2d(x, prepared, **options), result)
    blocked = x.permute(0, 3, 1, 2).to_format("nchwc")
    nchw = kernels.conv2d_nchwc(blocked, weights.permute(0, 3, 1, 2), bias, **options)
    assert_bit_exact(nchw, result.permute(0, 3, 1, 2))

    taps = quantized(device, 1, 3, 3, 5, scale=0.004, zero_point=0)
    patches = windows(x.dequantize(), (3, 3), pads=(1, 1, 1, 1))
    reals = np.einsum("nyxchw,hwc->nyxc", patches, taps.dequantize()[0])
    assert_within_one_code(kernels.depthwise_conv2d(x, taps, padding=1), reals)


def test_pools(device):
    x = quantized(device, 1, 8, 12, 3)
    reals = x.dequantize()
    largest = windows(reals, (3, 2), (2, 2), (1, 0, 1, 0), fill=-9).max((4, 5))
    assert_within_one_code(kernels.max_pool2d(x, (3, 2), 2, (1, 0)), largest)
    means = windows(reals, (2, 4), (2, 4)).mean((4, 5))
    assert_within_one_code(kernels.avg_pool2d(x, (2, 4)), means)
    assert_within_one_code(kernels.adaptive_avg_pool2d(x, (4, 3)), means)
    assert_within_one_code(kernels.mean(x, 2, keepdim=True), reals.mean(2, keepdims=True))


@pytest.mark.parametrize(
    ("kernel", "function"),
    [
        (kernels.tanh, np.tanh),
        (kernels.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
        (kernels.hard_swish, lambda x: x * np.clip(x + 3, 0, 6) / 6),
        (lambda x: kernels.leaky_relu(x, 0.25), lambda x: np.maximum(x, x / 4)),
        (lambda x: kernels.identity(x, scale=0.2, zero_point=5), lambda x: x),
        (lambda x: kernels.identity(x, dtype="int16", scale=0.001), lambda x: x),
        (lambda x: kernels.identity(x, clamp=(None, 1)), lambda x: np.minimum(x, 1)),
        (lambda x: kernels.identity(x, clamp="relu"), lambda x: np.maximum(x, 0)),
        (lambda x: kernels.reshape(x, (3, -1)), lambda x: x.reshape(3, -1)),
        (lambda x: kernels.strided_slice(x, np.s_[1:, ::-2]), lambda x: x[1:, ::-2]),
        (lambda x: kernels.concat([x, x[:, :2]], 1), lambda x: np.hstack([x, x[:, :2]])),
        (lambda x: kernels.pad(x, (0, 2), (1, 0)), lambda x: np.pad(x, ((0, 1), (2, 0)))),
        (lambda x: kernels.matmul(x, x.t(), scale=0.5), lambda x: x @ x.T),
        (
            lambda x: kernels.embedding_bag(x, [0, 4, 4, 2], [0, 3], "mean"),
            lambda x: np.stack([x[[0, 4, 4]].mean(0), x[2]]),
        ),
        (
            lambda x: kernels.interaction([x[:3], x[3:]], scale=0.2),
            lambda x: np.column_stack([x[:3], (x[:3] * x[3:]).sum(1)]),
        ),
    ],
)
def test_kernels_follow_their_real_functions(device, kernel, function):
    x = quantized(device, 6, 21)
    assert_within_one_code(kernel(x), function(x.dequantize()))


def test_tables_and_output_views(device):
    table, x = codes(256), codes(4, 5)
    target = device.tensor(np.zeros((4, 10), "int8"))
    kernels.identity(device.tensor(x), table=table, out=target[:, ::2])
    assert_bit_exact(target[:, ::2], table[x.astype(int) + 128])
    assert not target[:, 1::2].numpy().any()


def test_mlp_equals_its_layers(device):
    x = quantized(device, 4, 12)
    first, second = (kernels.Weights(codes(*s), Quantizer(0.003)) for s in ((9, 12), (5, 9)))
    mlp = kernels.Mlp([(first, {"clamp": "relu", "scale": 0.03}), (second, {"scale": 0.02})])
    layered = kernels.linear(kernels.linear_relu(x, first, scale=0.03), second, scale=0.02)
    assert_bit_exact(mlp(x), layered)


def test_misuse_names_the_cause(device):
    x = quantized(device, 4, 6)
    with pytest.raises(TypeError, match="'scal'"):
        kernels.tanh(x, scal=1)
    with pytest.raises(TypeError, match=r"Device\.tensor"):
        kernels.tanh(x.numpy())
    with pytest.raises(npusim.Error, match="bias must be integers"):
        kernels.linear(x, codes(3, 6), np.ones(3))
    with pytest.raises(npusim.Error, match="7"):
        kernels.linear(x, codes(3, 7))
    with pytest.raises(npusim.Error):
        kernels.concat([])


def test_the_command_builder_runs_operations_of_ones_own(npu_device):
    x, weights = codes(5, 6, 4, limit=8), codes(3, 2, 2, 4, limit=3)
    sums, magnitudes = npu_device.empty((4, 5, 3), "int16"), npu_device.empty((4, 5, 3), "int16")
    with commands.CommandBuilder(npu_device) as builder:
        conv = builder.task("conv", sums, npu_device.tensor(x))
        conv.operation.window.height = conv.operation.window.width = 2
        conv.filter = commands.Filter(weights, [1, 2, 3], [commands.scale_of(2)] * 3)
        builder.add(conv)
        builder.add(builder.task("abs", magnitudes, sums))
    expected = np.einsum("nyxchw,ohwc->yxo", windows(x[None].astype(int), (2, 2)), weights)
    assert_bit_exact(magnitudes, np.abs(2 * (expected + np.array([1, 2, 3]))).astype("int16"))
    assert npu_device.statistics.streams == 1


def test_a_task_may_not_leave_its_storage(device):
    builder = commands.CommandBuilder(device)
    task = builder.task("abs", device.empty((2, 2, 4), name="y"), device.tensor(codes(2, 2, 4)))
    task.operation.ofm.stride_y = 4000
    with pytest.raises(npusim.Error, match="'y'"):
        builder.add(task)


COPY_16_BYTES = """
NPU_SET_DMA0_SRC_REGION 0
NPU_SET_DMA0_DST_REGION 1
NPU_SET_DMA0_LEN 16
NPU_OP_DMA_START
NPU_OP_STOP 0xFFFF
"""


def test_raw_streams_run_fault_and_are_sanitized(device):
    words = commands.assemble(COPY_16_BYTES)
    assert_bit_exact(commands.assemble(commands.disassemble(words)), words)
    source, target = device.tensor(codes(32)), device.empty(16)
    assert device.run_stream(words, {0: source[16:], 1: target}) > 0
    assert_bit_exact(target, source[16:])
    with pytest.raises(npusim.DeviceFault, match="region") as raised:
        device.run_stream(words, {0: source})
    assert (raised.value.kind, raised.value.offset) == ("bus-error", 16)


def test_the_sanitizer_names_an_unwritten_tensor(device):
    kernels.tanh(device.empty((2, 8), name="forgotten"))
    (finding,) = device.take_findings()
    assert (finding.kind, finding.tensor) == ("uninitialized-read", "forgotten")


def test_a_u85_gathers_rows_and_multiplies_matrices():
    device = npusim.Device("u85-512", sanitize=True)
    table, order = codes(5, 7), np.array([4, 0, 4], "int32")
    rows, products = device.empty((3, 7)), device.empty((1, 3, 3), "int32")
    with commands.CommandBuilder(device) as builder:
        builder.gather(rows, device.tensor(table), device.tensor(order))
        builder.add(builder.task("matmul", products, rows.unsqueeze(0), rows.unsqueeze(0)))
    listing = commands.disassemble(device.last_stream, npu="u85-512")
    assert_bit_exact(commands.assemble(listing, npu="u85-512"), np.asarray(device.last_stream))
    picked = table[order].astype("int32")
    assert_bit_exact(products, (picked @ picked.T)[None])
