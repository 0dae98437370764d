"""Tensor calls against live NumPy."""

import gc
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.lib.stride_tricks import as_strided

import npusim
from npusim import Quantizer
from npusim.testing import assert_bit_exact

DTYPES = st.sampled_from(["int8", "uint8", "int16", "int32"])
DEVICES = st.builds(
    npusim.Device,
    st.sampled_from(npusim.CONFIGURATIONS),
    mode=st.sampled_from(["fast", "timed"]),
    sanitize=st.just(True),
)


def noise(shape, dtype="int8", seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, endpoint=True)


@st.composite
def arrays(draw, min_side=0):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=5, min_side=min_side, max_side=7))
    return np.asarray(noise(shape, draw(DTYPES), draw(st.integers(0, 99))))


def assert_same(tensor, array):
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


def random_step(data, tensor, array):
    """One call on the tensor, and NumPy's equivalent on the array."""
    rank = array.ndim
    dims = st.integers(-rank, rank - 1)
    calls = ["permute", "index", "reshape", "ravel", "clone", "contiguous", "squeeze"]
    calls += ["transpose", "flip", "narrow", "flatten"] * (rank > 0)
    calls += ["expand", "unsqueeze"] * (rank < 6 and array.size < 5000)
    match data.draw(st.sampled_from(calls)):
        case "permute":
            order = data.draw(st.permutations(range(rank)))
            return tensor.permute(*order), array.transpose(order)
        case "index":
            key = data.draw(hnp.basic_indices(array.shape, max_dims=7, allow_newaxis=True))
            return tensor[key], np.asarray(array[key])
        case "reshape":
            shape = data.draw(st.permutations(array.shape))
            return tensor.reshape(shape), array.reshape(shape)
        case "ravel":
            return tensor.ravel(), array.ravel()
        case "clone":
            return tensor.clone(), array
        case "contiguous":
            return tensor.contiguous(), array
        case "squeeze":
            return tensor.squeeze(), array.squeeze()
        case "transpose":
            a, b = data.draw(dims), data.draw(dims)
            return tensor.transpose(a, b), array.swapaxes(a, b)
        case "flip":
            dim = data.draw(dims)
            return tensor.flip(dim), np.flip(array, dim)
        case "narrow":
            dim = data.draw(dims)
            start = data.draw(st.integers(0, array.shape[dim]))
            stop = data.draw(st.integers(start, array.shape[dim]))
            chosen = (slice(None),) * (dim % rank) + (slice(start, stop),)
            return tensor.narrow(dim, start, stop - start), array[chosen]
        case "flatten":
            start = data.draw(st.integers(0, rank - 1))
            shape = (*array.shape[:start], math.prod(array.shape[start:]))
            return tensor.flatten(start), array.reshape(shape)
        case "expand":
            shape = (2, *(3 if size == 1 else size for size in array.shape))
            return tensor.expand(shape), np.broadcast_to(array, shape)
        case "unsqueeze":
            dim = data.draw(st.integers(-rank - 1, rank))
            return tensor.unsqueeze(dim), np.expand_dims(array, dim)


@settings(max_examples=300)
@given(DEVICES, arrays(), st.data())
def test_chains_of_calls_equal_numpy(device, array, data):
    tensor = device.tensor(array)
    for _ in range(data.draw(st.integers(1, 5))):
        tensor, array = random_step(data, tensor, array)
        assert_same(tensor, array)
    assert_same(tensor.clone(), array)
    assert device.take_findings() == []


@settings(max_examples=200)
@given(DEVICES, arrays(), st.data())
def test_assignment_equals_numpy(device, array, data):
    key = data.draw(hnp.basic_indices(array.shape, max_dims=7, allow_newaxis=True))
    shape = np.shape(array[key])
    source_shape = [data.draw(st.sampled_from([size, 1])) for size in shape]
    source = np.asarray(
        noise(source_shape[data.draw(st.integers(0, len(shape))) :], array.dtype, 7)
    )
    tensor = device.tensor(array)
    tensor[key] = device.tensor(source) if data.draw(st.booleans()) else source
    array[key] = source
    assert_same(tensor, array)
    assert device.take_findings() == []


@given(DEVICES, DTYPES, st.data())
def test_as_strided_equals_numpy(device, dtype, data):
    shape = data.draw(hnp.array_shapes(max_dims=4, max_side=5))
    strides = [data.draw(st.integers(0, 20)) for _ in shape]
    offset = data.draw(st.integers(0, 50))
    storage = noise(400, dtype)
    view = device.tensor(storage).as_strided(shape, strides, offset)
    expected = as_strided(storage[offset:], shape, [s * storage.itemsize for s in strides])
    assert_same(view.contiguous(), expected)


def test_overlapping_assignment_reads_the_source_first(device):
    array = noise(50)
    tensor = device.tensor(array)
    tensor[5:] = tensor[:-5]
    array[5:] = array[:-5]
    assert_same(tensor, array)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda a: a.transpose(2, 0, 1),
        lambda a: a[::-1, ::2, 1:],
        lambda a: np.broadcast_to(a[:1], a.shape),
        lambda a: a.astype(">i2"),
        lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1),
        lambda a: a[0, 0, 0],
    ],
    ids=["fortran", "transposed", "reversed", "broadcast", "big-endian", "unaligned", "scalar"],
)
def test_any_numpy_layout_uploads(device, layout):
    array = layout(noise((3, 4, 5), "int16"))
    assert_same(device.tensor(array), np.asarray(array, "int16"))


def test_views_emit_no_command_and_copies_do(device):
    tensor = device.tensor(noise((4, 6, 8)))
    view = tensor.permute(2, 0, 1)[1:, ::2]
    assert (device.statistics.streams, device.cycles) == (0, 0)
    assert view.aliases(tensor)
    assert (view.shape, view.stride(), view.storage_offset()) == ((7, 2, 6), (1, 96, 8), 1)
    assert not view.ravel().aliases(tensor)
    assert device.statistics.streams == 1
    assert device.cycles > 0
    assert "STOP" in npusim.commands.disassemble(device.last_stream)


def test_descriptor_gives_the_physical_layout(device):
    array = noise((1, 20, 3, 5))
    blocked = device.tensor(array, name="x").to_format("nchwc")
    assert blocked.descriptor.format == "nchwc"
    assert blocked.descriptor.shape == (1, 20, 3, 5)
    assert blocked.descriptor.physical_shape == (1, 2, 3, 5, 16)
    assert blocked.descriptor.physical_strides == (480, 240, 80, 16, 1)
    assert blocked.matches_descriptor()
    padded = np.pad(array, ((0, 0), (0, 12), (0, 0), (0, 0)))
    assert_same(blocked.physical(), padded.reshape(1, 2, 16, 3, 5).transpose(0, 1, 3, 4, 2))
    assert not device.tensor(array, name="x")[:, 1:].matches_descriptor()


def test_quantizers_follow_numpy(device):
    reals = np.random.default_rng(1).normal(size=(3, 40)).astype("float32")
    tensor = device.tensor(reals, scale=0.015, zero_point=3)
    codes = np.clip(np.rint(reals * (1 / np.float32(0.015))) + 3, -128, 127).astype("int8")
    assert_same(tensor, codes)
    assert_bit_exact(tensor.dequantize(), (codes.astype("float32") - 3) * np.float32(0.015))
    assert tensor.t().clone().quantizer == Quantizer(0.015, 3)
    assert tensor.int_repr().quantizer is None
    channels = device.tensor(codes, Quantizer.per_channel([0.5, 1, 2], 0, axis=0))
    assert channels.t().quantizer.axis == 1
    assert channels[2].quantizer == Quantizer(2)


def test_lists_and_scalars_take_the_tensors_type(device):
    tensor = device.tensor([[1, 2], [3, 4]], dtype="int8")
    tensor[0] = 9
    tensor[1] = [-1, -2]
    assert tensor.tolist() == [[9, 9], [-1, -2]]
    assert [row.tolist() for row in tensor] == tensor.tolist()
    assert device.tensor([1]).dtype == np.int32
    with pytest.raises(npusim.Error, match="do not fit int8"):
        tensor[0] = 300


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda t: t.view(5), ValueError, "5"),
        (lambda t: t.t().view(-1), npusim.Error, "stride"),
        (lambda t: t[2], IndexError, "out of range"),
        (lambda t: t[0, 0, 0], IndexError, "too many"),
        (lambda t: t[[0.5]], IndexError, "not list"),
        (lambda t: t[[True] * 9], IndexError, "mask"),
        (lambda t: t[::0], ValueError, "zero"),
        (lambda t: t.clone("sideways"), npusim.Error, "channels_last"),
        (lambda t: t.as_strided([9], [9]), npusim.Error, "73 elements"),
        (lambda t: t.device.tensor(np.ones(3)), npusim.Error, "scale"),
        (lambda t: t.device.tensor(np.arange(3)), npusim.Error, "int64"),
        (lambda t: t.device.tensor(np.array(["a"])), TypeError, "numbers"),
        (lambda t: t.device.empty([1] * 9), npusim.Error, "8"),
        (lambda t: t.device.empty(1 << 40), npusim.Error, "memory"),
        (lambda t: t.copy_(npusim.Device().tensor(t.numpy())), npusim.Error, "context|device"),
        (lambda t: Quantizer(0), npusim.Error, "scale"),
        (lambda t: npusim.Device("u85-64"), npusim.Error, "u55-128"),
    ],
)
def test_misuse_raises_and_changes_nothing(device, call, error, words):
    array = noise((2, 3))
    tensor = device.tensor(array)
    with pytest.raises(error, match=words):
        call(tensor)
    assert_same(tensor, array)


def test_a_tensor_outlives_its_device_and_frees_its_storage():
    view = npusim.Device().tensor(np.arange(6, dtype="int8"))[::2]
    gc.collect()
    assert view.clone().tolist() == [0, 2, 4]
    device = view.device
    del view
    assert device.statistics.live_storages == 0


def test_threads_may_share_a_device(device):
    def work(seed):
        array = noise((9, 30, 17), seed=seed)
        return np.array_equal(device.tensor(array).T.ravel(), array.T.ravel())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(60)))
