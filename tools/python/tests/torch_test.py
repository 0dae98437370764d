"""Views and kernels against live PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
import torch_calls
from hypothesis import given, settings
from hypothesis import strategies as st

import npusim
from npusim import kernels
from npusim.testing import assert_bit_exact

torch = pytest.importorskip("torch")
functional = torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore:.*quantize.*")


def quantized(*shape, scale=0.02, zero_point=3, dtype=torch.qint8):
    reals = torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))
    return torch.quantize_per_tensor(reals * 40 * scale, scale, zero_point, dtype)


def assert_within_one_code(ours, reals):
    scale, zero_point = ours.quantizer.scale, ours.quantizer.zero_point
    theirs = torch.quantize_per_tensor(reals, scale, zero_point, ours.to_torch().dtype).int_repr()
    assert ours.shape == tuple(theirs.shape)
    assert len(theirs.unique()) > 2
    assert np.abs(ours.numpy().astype(int) - theirs.numpy()).max() <= 1


def test_importing_npusim_does_not_import_torch():
    script = "import sys, npusim; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("name", torch_calls.CASES)
def test_calls_give_what_this_pytorch_gives(device, name):
    libraries = torch_calls.Npusim(device), torch_calls.Torch()
    ours, theirs = (torch_calls.run(each, torch_calls.CASES[name]) for each in libraries)
    assert ours == theirs


def calls(shape):
    dim, small = st.integers(-len(shape) - 1, len(shape)), st.integers(-3, 6)
    shapes = st.permutations(shape) | st.just([-1]) | st.lists(st.integers(-1, 6), max_size=4)
    signatures = {
        "view": [shapes],
        "reshape": [shapes],
        "expand": [st.just([2, *shape]) | st.just([3 if size == 1 else -1 for size in shape])],
        "permute": [st.permutations(range(len(shape)))],
        "transpose": [dim, dim],
        "flatten": [dim, dim],
        "narrow": [dim, small, small],
        "select": [dim, small],
        "squeeze": [dim],
        "unsqueeze": [dim],
        "flip": [st.tuples(dim)],
        **{name: [] for name in ("t", "ravel", "contiguous", "clone")},
    }
    return st.one_of(st.tuples(st.just(name), *more) for name, more in signatures.items())


@settings(max_examples=400)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.data())
def test_views_have_torchs_values_strides_aliasing_and_refusals(shape, data):
    theirs = torch.arange(np.prod(shape), dtype=torch.int16).reshape(shape)
    ours = npusim.Device(mode="fast").tensor(theirs)
    for _ in range(4):
        name, *arguments = data.draw(calls(theirs.shape))
        try:
            expected = getattr(theirs, name)(*arguments)
        except (RuntimeError, IndexError):
            with pytest.raises(npusim.Error):
                getattr(ours, name)(*arguments)
            continue
        actual = getattr(ours, name)(*arguments)
        assert actual.shape == expected.shape
        assert_bit_exact(actual, expected)
        if expected.numel():
            storages = {tensor.untyped_storage().data_ptr() for tensor in (theirs, expected)}
            assert actual.aliases(ours) == (len(storages) == 1)
            assert actual.is_contiguous() == expected.is_contiguous()
            used = [dim for dim, size in enumerate(expected.shape) if size > 1]
            assert [actual.stride(dim) for dim in used] == [expected.stride(dim) for dim in used]
        ours, theirs = actual, expected


@pytest.mark.parametrize("dtype", [torch.qint8, torch.quint8, torch.qint32])
def test_quantized_tensors_come_and_go(device, dtype):
    theirs = quantized(2, 3, 4, 5, dtype=dtype).contiguous(memory_format=torch.channels_last)
    ours = device.tensor(theirs)
    assert ours.quantizer == npusim.Quantizer(0.02, 3)
    assert_bit_exact(ours.dequantize(), theirs.dequantize())
    assert_bit_exact(ours.clone(torch.channels_last).to_torch(), theirs)
    assert ours.to_torch().dtype == dtype


def test_per_channel_and_float_tensors(device):
    reals = torch.randn(3, 8, generator=torch.Generator().manual_seed(0), requires_grad=True)
    scales, zero_points = torch.tensor([0.01, 0.02, 0.04]), torch.tensor([0, 2, -2])
    theirs = torch.quantize_per_channel(reals.detach(), scales, zero_points, 0, torch.qint8)
    ours = device.tensor(theirs)
    assert_bit_exact(ours.to_torch().dequantize(), theirs.dequantize())
    assert_bit_exact(device.tensor(reals, ours.quantizer, dtype=torch.qint8), theirs)
    assert device.tensor(reals.bfloat16(), scale=0.1).shape == (3, 8)


@pytest.mark.parametrize("dtype", [torch.qint8, torch.quint8])
def test_kernels_are_within_one_code_of_torch(npu_device, dtype):
    zero_point = 120 if dtype == torch.quint8 else 3
    nchw = quantized(2, 6, 9, 11, zero_point=zero_point, dtype=dtype)
    x, reals = npu_device.tensor(nchw).permute(0, 2, 3, 1), nchw.dequantize()
    output = {"scale": 0.04, "zero_point": zero_point}

    def compare(ours, theirs):
        assert_within_one_code(ours, theirs.permute(0, 2, 3, 1))

    weights = quantized(8, 3, 3, 3, scale=0.005, zero_point=0)
    compare(
        kernels.conv2d(x, weights.permute(0, 2, 3, 1), None, 2, (1, 2), groups=2, **output),
        functional.conv2d(reals, weights.dequantize(), None, 2, (1, 2), groups=2),
    )
    compare(kernels.max_pool2d(x, 3, 2, 1, 2, True), functional.max_pool2d(reals, 3, 2, 1, 2, True))
    compare(
        kernels.avg_pool2d(x, 3, 2, 1, count_include_pad=True),
        functional.avg_pool2d(reals, 3, 2, 1),
    )
    compare(kernels.adaptive_avg_pool2d(x, (4, 5)), functional.adaptive_avg_pool2d(reals, (4, 5)))
    compare(kernels.add(x, x[:1], **output), reals + reals[:1])
    compare(kernels.mul(x, x[:1], **output), reals * reals[:1])
    compare(kernels.leaky_relu(x, 0.1), functional.leaky_relu(reals, 0.1))
    compare(kernels.hard_swish(x), functional.hardswish(reals))
    compare(kernels.sigmoid(x), reals.sigmoid())

    rows, row_reals = x[0, :, :, 0], reals[0, 0]
    weights = quantized(5, 11, scale=0.01, zero_point=0)
    assert_within_one_code(
        kernels.linear_relu(rows, weights, **output), (row_reals @ weights.dequantize().T).relu()
    )
    assert_within_one_code(
        kernels.matmul(rows, rows.t(), scale=0.1, zero_point=zero_point), row_reals @ row_reals.T
    )
    indices, offsets = torch.tensor([1, 8, 1, 0, 3]), torch.tensor([0, 2, 2])
    for mode in ("sum", "mean", "max"):
        assert_within_one_code(
            kernels.embedding_bag(rows, indices, offsets, mode, **output),
            functional.embedding_bag(indices, row_reals, offsets, mode=mode),
        )


def test_models_take_torch_tensors(cases):
    model = npusim.load(cases / "digits/u55-128.tflite")
    scale, zero_point = model.inputs[0].quantizer.scale, model.inputs[0].quantizer.zero_point
    reals = torch.from_numpy(
        model.inputs[0].quantizer.dequantize(np.load(cases / "digits/input0.npy"))
    )
    expected = np.load(cases / "digits/expected0.npy")
    assert_bit_exact(model.run(reals), expected)
    assert_bit_exact(
        model.run(torch.quantize_per_tensor(reals, scale, zero_point, torch.qint8)), expected
    )
    with pytest.raises(npusim.Error, match="but the model takes"):
        model.run(torch.quantize_per_tensor(reals, 0.5, 0, torch.qint8))
