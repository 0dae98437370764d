"""Views, indexing and operators, against PyTorch's recorded answers and against float NumPy."""

import json
import operator

import numpy as np
import pytest
import torch_calls

import npusim
from npusim import Quantizer, commands, kernels

RECORDED = json.loads((torch_calls.FOLDER / "calls.json").read_text())["cases"]


@pytest.mark.parametrize("name", torch_calls.CASES)
def test_calls_give_what_pytorch_gave(device, name):
    script = torch_calls.CASES[name]
    ours = torch_calls.run(torch_calls.Npusim(device), script)
    lines = script.splitlines()
    assert list(zip(lines, ours, strict=True)) == list(zip(lines, RECORDED[name], strict=True))


def quantized(device, *shape, scale=0.05, zero_point=-7, dtype="int8", seed=0):
    limits = np.iinfo(dtype)
    codes = np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, True)
    return device.tensor(codes, scale=scale, zero_point=zero_point)


def assert_within_a_code(result, reals):
    assert np.abs(result.dequantize() - reals).max() <= result.quantizer.scale * 1.001


@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -7), ("uint8", 100), ("int16", 0)])
@pytest.mark.parametrize("function", [operator.add, operator.sub, operator.mul])
def test_quantized_arithmetic_clips_nothing(device, function, dtype, zero_point):
    x = quantized(device, 5, 40, dtype=dtype, zero_point=zero_point)
    y = quantized(device, 40, scale=0.3, dtype=dtype, zero_point=zero_point, seed=1)
    for a, b in [(x, y), (x, 2.75), (-1.5, x), (x, 3), (x, 0.0)]:
        reals = [each.dequantize() if isinstance(each, npusim.Tensor) else each for each in (a, b)]
        result = function(a, b)
        assert result.dtype == dtype
        assert_within_a_code(result, function(*reals))


def test_plain_integers_with_a_float_become_quantized(device):
    x = device.tensor([-100, 3, 127], dtype="int8")
    assert (x + 0.25).dequantize().tolist() == [-99.75, 3.25, 127.25]
    assert (x / 4).dequantize().tolist() == [-25, 0.75, 31.75]
    assert (x * -0.5).dequantize().tolist() == [50, -1.5, -63.5]
    for divide in (lambda: x / x, lambda: 1 / x, lambda: x / 0):
        with pytest.raises(npusim.Error, match="divisor"):
            divide()


def test_in_place_arithmetic_keeps_the_quantizer(device):
    x = device.tensor([[1.0, -2.0], [0.5, 3.0]], scale=0.25, zero_point=3)
    row = x[1]
    x *= 2
    x += row
    x[0] -= 0.5
    assert x.quantizer == Quantizer(0.25, 3)
    assert x.dequantize().tolist() == [[2.5, 1.5], [2, 12]]
    assert row.dequantize().tolist() == [2, 12]


def test_quantized_tensors_compare_as_their_real_values(device):
    x = device.tensor(np.arange(-128, 128, dtype="int8"), scale=0.1, zero_point=-3)
    reals = x.dequantize()
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        function = getattr(operator, name)
        for number in (0.5, 0.3, -12.5, 13, 99.0, -np.inf):
            assert function(x, number).tolist() == function(reals, np.float32(number)).tolist()
    assert len({x, x, x.clone()}) == 2


def test_a_quantized_product_is_int32_without_loss(device):
    a, b = quantized(device, 3, 20), quantized(device, 20, 4, scale=0.5, seed=2)
    assert (a @ b).dtype == np.int32
    np.testing.assert_allclose((a @ b).dequantize(), a.dequantize() @ b.dequantize(), atol=1e-2)


def test_indexing_errors_are_index_errors_and_change_nothing(device):
    x = device.tensor([[1, 2], [3, 4]])
    for key in ([2], ([0, 1], [0, 1, 1]), np.array([True]), (0, 0, [0]), 0.5):
        with pytest.raises(IndexError):
            x[key] = 9
    assert x.tolist() == [[1, 2], [3, 4]]


def test_indexing_as_numpy_has_it(device):
    array = np.arange(24, dtype="int16").reshape(4, 6)
    x = device.tensor(array)
    rows = np.array([3, 0, 1], "uint8")
    assert x[rows, ::-2].tolist() == array[rows, ::-2].tolist()
    x[rows, ::-2] = array[rows, ::-2] = [7, 8, 9]
    x[[1, 2, 3]] = x[:3]
    array[[1, 2, 3]] = array[:3].copy()
    x[[0, 0, 0], 1] = array[[0, 0, 0], 1] = [4, 5, 6]
    assert x.tolist() == array.tolist()


def test_evenly_spaced_indices_share_a_command(device):
    x = device.tensor(np.arange(3000, dtype="int16").reshape(1000, 3))
    before = device.statistics.kernel_operations
    assert x[np.arange(1, 1000, 3)].tolist() == x.numpy()[1::3].tolist()
    assert device.statistics.kernel_operations == before + 1


def test_indexing_keeps_scales_and_reads_blocked_formats(device):
    quantizer = Quantizer.per_channel([0.5, 1, 2], [1, 2, 3], axis=1)
    x = device.tensor(np.arange(24, dtype="int8").reshape(2, 3, 4), quantizer)
    for key in [(slice(None), [2, 0]), ([[1], [0]],), ([1, 0], slice(None), [3, 1])]:
        assert x[key].dequantize().tolist() == x.dequantize()[key].tolist()
    x[:, [2, 0]] = 4.0
    assert (x.dequantize()[:, [2, 0]] == 4).all()
    with pytest.raises(npusim.Error, match="one quantizer"):
        x[[0]] = x[:1].with_quantizer(Quantizer(0.5))
    blocked = quantized(device, 1, 2, 3, 40).to_format("nhcwb16")
    assert blocked[..., [39, 0, 17]].tolist() == blocked.numpy()[..., [39, 0, 17]].tolist()
    assert blocked[:, :, [2, 0]].tolist() == blocked.numpy()[:, :, [2, 0]].tolist()


def test_copy_requantizes_per_channel_scales(device):
    quantizer = Quantizer.per_channel([0.01, 0.04, 0.02], [0, 5, -9], axis=0)
    source = quantized(device, 3, 50).with_quantizer(quantizer)
    destination = device.empty((2, 3, 50), "uint8", Quantizer(0.05, 128))
    assert_within_a_code(destination.copy_(source), source.dequantize())
    assert destination.quantizer == Quantizer(0.05, 128)


def test_a_storage_does_not_move_under_a_builder(device):
    x, y = device.tensor([1, 2]), device.empty(2, "int32")
    with commands.CommandBuilder(device) as builder:
        builder.copy(y, x)
        with pytest.raises(npusim.Error, match="submit it first"):
            y.resize_(100)
    assert y.resize_(100)[:2].tolist() == [1, 2]
    assert device.empty(2).resize_(50).descriptor.nbytes == 50


def cycles_of(device, call):
    before = device.cycles
    return call().tolist(), device.cycles - before


@pytest.mark.parametrize("name", ["u55-128", "u65-256"])
def test_external_memory_is_slower_and_gives_the_same_values(name):
    device = npusim.Device(name, sanitize=True)
    x = quantized(device, 32, 32, 16)
    assert x.placement == "default"
    out = x.empty_like().place_("sram")
    near = cycles_of(device, lambda: kernels.identity(x.place_("sram"), out=out))
    far = cycles_of(device, lambda: kernels.identity(x.place_("external"), out=out))
    assert near[0] == far[0] == x.tolist()
    assert far[1] > 1.2 * near[1]
    assert x[1].placement == "external"
    assert device.take_findings() == []


def test_the_u55_cannot_write_external_memory(device):
    x = device.tensor([1, 2]).place_("external")
    with pytest.raises(npusim.Error, match="can only read"):
        x.fill_(0)
