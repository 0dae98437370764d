"""The int32, transformer and training kernels against their integer reference.

Each runs on seeded cases in seeded layouts, on every configuration and under the sanitizer.
NPUSIM_KERNEL_CASES asks for another number of cases.
"""

import math
import operator
import os

import integer_reference as ref
import numpy as np
import pytest
from integer_reference import Fixed, Format
from seeded_case import ANY, NARROW, Case

import npusim
from npusim import kernels as k
from npusim import training

CASES = int(os.environ.get("NPUSIM_KERNEL_CASES", "204"))
NPUS = npusim.CONFIGURATIONS


def case_cast(c):
    x, meaning = c.tensor(c.shape(), Format(c.pick(*ANY)))
    dtype = c.pick(*ANY)
    c.equal(k.cast(x, dtype), meaning.codes.astype(dtype).astype(np.int64))


def case_identity(c):
    wide_in = c.pick(False, True)
    x, meaning = c.tensor(c.shape(), ["int32"] if wide_in else ANY)
    form, output = c.output(ANY if wide_in else ["int32"], c.pick(4, 0.2))
    low, high = (form.limit(ref.nearest(limit / form.scale)) for limit in (-0.5, 0.25))
    c.equal(k.identity(x, clamp=(-0.5, 0.25), **output), np.clip(form.store(meaning), low, high))


def case_compare(c):
    shape, first = c.shape(), c.format(ANY)
    # Scales a power of two apart have ties, and leave no doubt about the answer.
    second = Format(c.pick(*ANY), first.scale * c.pick(1, 1, 4, 0.125))
    (a, x), (b, y) = (
        c.tensor(c.broadcastable(shape), f, bits=c.pick(3, None)) for f in (first, second)
    )
    name, function = c.pick(
        *zip(
            ("==", "!=", "<", "<=", ">", ">="),
            (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge),
            strict=True,
        )
    )
    c.equal(k.compare(a, b, name), np.int64(function(x.codes, y.codes * (y.scale / x.scale))))


def case_elementwise(c):
    shape, dtype = c.shape(), c.pick(*ANY)
    types = c.pick((dtype, "int32"), ("int32", dtype), (dtype, dtype))
    (a, x), (b, y) = (c.tensor(c.broadcastable(shape), [each]) for each in types)
    form, output = c.output(ANY if "int32" in types else ["int32"], c.pick(1, 16))
    c.equal(k.add(a, b, **output), ref.combine(np.add, x, y, form))
    c.equal(k.sub(a, b, **output), ref.combine(np.subtract, x, y, form))
    c.equal(k.mul(a, b, **output), ref.mul(x, y, form))
    c.equal(k.maximum(a, b, **output), np.maximum(form.store(x), form.store(y)))


def case_sum(c):
    shape = c.shape(1)
    x, meaning = c.tensor(shape)
    dims = sorted(c.random.permutation(len(shape))[: c.between(1, len(shape))])
    keepdim = c.pick(False, True)
    totals = meaning.codes.sum(tuple(dims), keepdims=keepdim)
    c.equal(k.sum(x, dims, keepdim), ref.saturate(totals))


def case_matmul(c):
    batches, inner = c.shape()[:1], c.pick(0, 1, 3, 17, 17, 300)
    a, x = c.tensor([*c.broadcastable(batches), c.between(1, 4), inner])
    b, y = c.tensor([*c.broadcastable(batches), inner, c.between(1, 4)])
    narrow = a.dtype == b.dtype and a.dtype.itemsize == 1
    form, output = c.output(["int32"] if narrow else ANY, c.pick(1, 16) * math.sqrt(inner + 1))
    c.equal(k.matmul(a, b, **output), ref.matmul(x, y, form))


def case_softmax(c):
    shape = c.shape(1)
    x, meaning = c.tensor(shape, c.format(ANY, c.pick(1, 8, 500)))
    dim, (form, output) = c.between(0, len(shape) - 1), c.output(reach=1)
    expected = ref.softmax(meaning.map(lambda codes: codes.swapaxes(dim, -1)), form)
    c.equal(k.softmax(x, dim, **output), expected.swapaxes(dim, -1))


def _norm(c, centred):
    shape = c.shape(1)
    sizes = shape[-c.between(1, max(len(shape) - 1, 1)) :]
    x, meaning = c.tensor(shape, measured=True)
    weight, w = c.pick(c.tensor(sizes, measured=True), (None, None))
    bias, b = c.pick(c.tensor(sizes, measured=True), (None, None)) if centred else (None, None)
    eps, (form, output) = c.pick(0, 1e-5, 30), c.output(reach=8)
    flat = (
        each and each.map(lambda v: v.reshape(-1, math.prod(sizes))) for each in (meaning, w, b)
    )
    expected = ref.norm(*flat, eps, centred, form).reshape(shape)
    if centred:
        c.equal(k.layer_norm(x, sizes, weight, bias, eps, **output), expected)
    else:
        c.equal(k.rms_norm(x, sizes, weight, eps, **output), expected)


def case_layer_norm(c):
    _norm(c, centred=True)


def case_rms_norm(c):
    _norm(c, centred=False)


def case_gelu(c):
    x, meaning = c.tensor(c.shape(), NARROW)
    approximate, (form, output) = c.pick("none", "tanh"), c.output([x.dtype.name])
    c.equal(k.gelu(x, approximate, **output), ref.gelu(meaning, approximate, form))


def case_attention(c):
    batches, queries, keys, width = c.shape()[:-1], c.between(1, 4), c.between(1, 5), c.depth()
    sizes = (queries, width), (keys, width), (keys, c.depth())
    tensors, meanings = zip(*(c.tensor([*batches, *size], NARROW) for size in sizes), strict=True)
    masking, (form, output) = c.pick("none", "causal", "mask"), c.output()
    present = np.tri(queries, keys, dtype=bool) | (masking == "none")
    if masking == "mask":
        present = c.random.random(c.broadcastable([queries, keys])) < 0.6
    mask = c.place(present.astype("uint8")) if masking == "mask" else None
    beta = float(np.float32(1) / np.sqrt(np.float32(width)))
    result = k.attention(*tensors, mask, masking == "causal", **output)
    c.equal(result, ref.attention(*meanings, present, beta, form))


def case_gather(c):
    shape = c.shape(1)
    x, meaning = c.tensor(shape)
    dim = c.between(0, len(shape) - 1)
    indices = c.random.integers(0, max(shape[dim], 1), c.shape()[:2] if shape[dim] else 0)
    indices = np.sort(indices, None).reshape(indices.shape) if c.pick(False, True) else indices
    expected = meaning.codes.take(indices, dim) + x.quantizer.zero_point
    c.equal(k.gather(x, c.place(np.asarray(indices, c.pick(*ANY))), dim), expected)


def case_resize(c):
    x, meaning = c.tensor([c.batch(), c.between(1, 5), c.between(1, 5), c.depth()], measured=True)
    size, mode = (
        (c.between(1, 7), c.between(1, 7)),
        c.pick("nearest", "nearest-exact", "bilinear", "bilinear"),
    )
    corners = mode == "bilinear" and c.pick(False, True)
    form = Format(x.dtype.name, x.quantizer.scale, x.quantizer.zero_point)
    c.equal(k.resize(x, size, mode, corners), form.store(ref.resize(meaning, size, mode, corners)))


class Layer:
    """The operands of a convolution with NHWC `sizes`, in the kernel's own dimension orders."""

    def __init__(self, c, taps, groups, dtypes=ANY, weight_types=NARROW):
        self.form, self.groups = c.format(NARROW), groups
        inputs, outputs = c.pick(1, 2, 5), groups * c.pick(1, 2, 3)
        self.channels = inputs * groups
        self.weights, self.meaning = c.weights([outputs, *taps, inputs], weight_types)
        self.bias = c.random.integers(-3000, 3000, outputs).astype("int32")
        self.out, self.output = c.output(dtypes, c.pick(4, 4, 0.5))

    def expected(self, patches, kind="conv"):
        return ref.layer(patches, self.form, self.meaning, self.bias, self.groups, kind, self.out)


def case_linear(c):
    """With an int32 result or int16 weights."""
    layer = Layer(c, [], 1, *c.pick((["int32"], NARROW), (ANY, ["int16"])))
    x, meaning = c.tensor([*c.shape()[:-1], layer.channels], layer.form)
    expected = layer.expected(meaning.codes.reshape(-1, 1, 1, 1, 1, layer.channels), "linear")
    result = k.linear(x, layer.weights, layer.bias, **layer.output)
    c.equal(result, expected.reshape(*x.shape[:-1], len(layer.bias)))


def case_conv1d(c):
    (_, taps), (_, length), room, (stride, padding, dilation) = c.window()
    layer = Layer(c, [taps], c.pick(1, 1, 2))
    x, meaning = c.tensor([c.batch(), length, layer.channels], layer.form)
    options = (1, stride[1]), (0, padding[1]), (1, dilation[1])
    patches = ref.windows(
        meaning.codes[:, None], (1, room[1] // stride[1] + 1), (1, taps), *options
    )
    settings = stride[1], padding[1::2], dilation[1], layer.groups
    result = k.conv1d(x, layer.weights, layer.bias, *settings, **layer.output)
    c.equal(result, layer.expected(patches)[:, 0])


def case_conv_transpose2d(c):
    taps, size, room, (stride, padding, dilation) = c.window()
    layer = Layer(c, taps, c.pick(1, 1, 2))
    x, meaning = c.tensor([c.batch(), *(room // stride + 1), layer.channels], layer.form)
    settings = stride, padding, room % stride, layer.groups, dilation
    result = k.conv_transpose2d(x, layer.weights, layer.bias, *settings, **layer.output)
    c.equal(
        result, layer.expected(ref.readers(meaning.codes, size, taps, stride, padding, dilation))
    )


def case_packed_conv2d_nchwc(c):
    taps, size, room, options = c.window()
    layer = Layer(c, taps, 1)
    inner, outer, blocks = c.pick(1, 3, 16), c.pick(2, 5, 16), (c.between(1, 2), c.between(1, 2))
    form = c.format(["int8"], 0.2)
    weights, packed = c.tensor([*blocks, *taps, inner, outer], form)
    shape = blocks[0] * outer, *taps, blocks[1] * inner
    layer.meaning = packed.map(lambda codes: np.einsum("abhwio->aohwbi", codes).reshape(shape))
    layer.bias = c.random.integers(-3000, 3000, shape[0]).astype("int32")
    x, meaning = c.tensor([c.batch(), shape[3], *size], layer.form)
    x = x.contiguous().to_format("nchwc", inner)
    result = k.conv2d_nchwc(x, weights, layer.bias, *options, **layer.output)
    patches = ref.windows(
        meaning.codes.transpose(0, 2, 3, 1), room // options[0] + 1, taps, *options
    )
    c.equal(result, layer.expected(patches).transpose(0, 3, 1, 2))


def _layer_gradients(c, kernel, expected):
    mask = [c.between(0, 3) > 0 for _ in expected]
    for wanted, result, gradient in zip(mask, kernel(output_mask=mask), expected, strict=True):
        assert (result is not None) == wanted
        if wanted:
            c.gradient(result, gradient)


def _plain_weights(weights, meaning):
    return ref.with_one_scale(meaning, 2 ** (8 * weights.dtype.itemsize) - 1)


def case_linear_backward(c):
    rows, inputs, outputs = c.shape()[:-1], c.depth(), c.depth()
    (x, a), (grad, g) = (c.tensor([*rows, size], measured=True) for size in (inputs, outputs))
    weights, w = c.weights([outputs, inputs])
    expected = ref.linear_backward(a, g, _plain_weights(weights, w))
    _layer_gradients(c, lambda **mask: training.linear_backward(x, grad, weights, **mask), expected)


def case_conv2d_backward(c):
    taps, size, room, options = c.window()
    layer, batch = Layer(c, taps, c.pick(1, 1, 2)), c.batch()
    x, a = c.tensor([batch, *size, layer.channels], measured=True)
    grad, g = c.tensor([batch, *(room // options[0] + 1), len(layer.bias)], measured=True)
    w = _plain_weights(layer.weights, layer.meaning)
    arguments = x, grad, layer.weights, *options, layer.groups
    expected = ref.conv2d_backward(a, g, w, layer.groups, *options)
    _layer_gradients(c, lambda **mask: training.conv2d_backward(*arguments, **mask), expected)


def case_mlp_backward(c):
    widths, rows = [c.depth() for _ in range(c.between(2, 4))], c.batch()
    x, a = c.tensor([rows, widths[0]], ["int8"])
    weights = [c.weights([widths[i + 1], widths[i]], ["int8"]) for i in range(len(widths) - 1)]
    forms = [c.format(["int8"]) for _ in weights]
    clamps = [c.pick("relu", "relu", (0, 1.5), None) for _ in weights]
    mlp = k.Mlp([
        (k.Weights(w), {"scale": form.scale, "zero_point": form.zero_point, "clamp": clamp})
        for (w, _), form, clamp in zip(weights, forms, clamps, strict=True)
    ])  # fmt: skip
    activations = mlp.activations(x)
    values = [a] + [
        Fixed(
            y.numpy().astype(np.int64) - f.zero_point,
            f.scale,
            max(127 - f.zero_point, f.zero_point + 128),
        )
        for y, f in zip(activations, forms, strict=True)
    ]
    grad, g = c.tensor([rows, widths[-1]], NARROW)
    for i, results in reversed(list(enumerate(training.mlp_backward(mlp, x, activations, grad)))):
        y = values[i + 1]
        top = ref.nearest(1.5 / y.scale) if clamps[i] == (0, 1.5) else math.inf
        g.codes = g.codes * ((y.codes > 0) & (y.codes < top) | (clamps[i] is None))
        if i + 1 < len(weights):
            g.bound = int(np.abs(g.codes).max(initial=1))
        expected = ref.linear_backward(values[i], g, _plain_weights(*weights[i]))
        for result, gradient in zip(results, expected, strict=True):
            c.gradient(result, gradient)
        g = expected[0]


def case_relu_backward(c):
    shape = c.shape()
    (grad, g), (y, values) = c.tensor(shape), c.tensor(shape)
    expected = np.where(values.codes > 0, g.codes, 0) + grad.quantizer.zero_point
    c.equal(training.relu_backward(grad, y, out=c.pick(None, grad)), expected)


def case_max_pool2d_backward(c):
    taps, size, _, options = c.window(pads_half_at_most=True)
    ceil_mode = c.pick(False, True)
    x, meaning = c.tensor([c.batch(), *size, c.depth()], NARROW, bits=c.pick(2, None))
    grad, g = c.tensor(k.max_pool2d(x, taps, *options, ceil_mode).shape, bits=27)
    c.delivered(
        lambda **output: training.max_pool2d_backward(grad, x, taps, *options, ceil_mode, **output),
        ref.max_pool2d_backward(g, meaning.codes, taps, *options),
    )


def case_adaptive_avg_pool2d_backward(c):
    batch, depth = c.batch(), c.depth()
    x = c.device.empty([batch, c.between(1, 9), c.between(1, 9), depth])
    grad, g = c.tensor([batch, c.between(1, 4), c.between(1, 4), depth], measured=True)
    c.delivered(
        lambda **output: training.adaptive_avg_pool2d_backward(grad, x, **output),
        ref.adaptive_avg_pool2d_backward(g, x.shape),
    )


def case_embedding_bag_backward(c):
    rows, width, mode = (
        c.between(1, 6),
        c.pick(0, *[c.depth()] * 11),
        c.pick("sum", "sum", "mean", "max"),
    )
    lengths = c.random.integers(0, 4, c.between(0, 4))
    offsets, indices = np.cumsum(lengths) - lengths, c.random.integers(0, rows, lengths.sum())
    table, t = c.tensor([rows, width], NARROW, bits=c.pick(2, None))
    grad, g = c.tensor([len(lengths), width], measured=True)
    weighted, by_frequency = (
        mode == "sum" and c.pick(False, True),
        mode != "max" and c.pick(False, True),
    )
    weights, w = c.tensor([len(indices)], NARROW) if weighted else (None, None)
    arguments = grad, indices, offsets, rows, mode, weights, by_frequency
    c.delivered(
        lambda **output: training.embedding_bag_backward(*arguments, weight=table, **output),
        ref.embedding_bag_backward(g, indices, offsets, t.codes, mode, w, by_frequency),
    )


def case_interaction_backward(c):
    batch, width, count, form = c.batch(), c.depth(), c.between(1, 4), c.format(NARROW)
    features, meanings = zip(*(c.tensor([batch, width], form) for _ in range(count)), strict=True)
    grad, g = c.tensor([batch, width + count * (count - 1) // 2], measured=True)
    stack = meanings[0].map(lambda _: np.stack([each.codes for each in meanings], 1))
    expected = ref.interaction_backward(g, stack)
    for i, result in enumerate(training.interaction_backward(grad, features)):
        c.gradient(result, Fixed(expected.codes[:, i], expected.scale))


def _split_weights(c, shape):
    (top, high), (bottom, low) = c.tensor(shape, ["int16"]), c.tensor(shape, ["int16"])
    return top, bottom, Fixed(high.codes << 16 | low.codes & 0xFFFF, high.scale / 65536)


def _equal_halves(c, top, bottom, master):
    c.equal(top, master >> 16)
    c.equal(bottom, np.int64(np.int16(master)))


def case_packed_add(c):
    shape, alpha = c.shape(), c.pick(0, -1, 0.3, -1e-3, 5)
    (top, bottom, master), (grad, g) = _split_weights(c, shape), c.tensor(shape)
    training.packed_add_(top, bottom, grad, alpha)
    _equal_halves(c, top, bottom, ref.packed_add(master, g, alpha))


def case_lamb_step(c):
    shape, split = c.shape(), c.between(1, 4) == 1
    if split:
        param, bottom, p = _split_weights(c, shape)
    else:
        (param, p), bottom = c.tensor(shape), None
        if c.between(1, 8) == 1:
            param.fill_(param.quantizer.zero_point)
            p.codes = p.codes * 0
    grad, g = c.tensor(shape)
    (mean, m), (square, v) = (c.tensor(shape, c.format(["int32"], reach)) for reach in (4, 16))
    v.codes = np.minimum(np.abs(v.codes), ref.HIGH)
    square.copy_(np.asarray(v.codes, "int32"))
    betas = c.pick((0.9, 0.999), (0, 0.5), (0.5, 0))
    settings = c.pick(1, 2, 500), c.pick(0, 1e-3, 0.5), betas, c.pick(0, 1e-6, 100), c.pick(0, 0.01)
    training.lamb_step_(param, grad, mean, square, *settings, bottom=bottom)
    expected = ref.lamb_step(p, g, m, v, *settings)
    if split:
        _equal_halves(c, param, bottom, expected[0])
    else:
        c.equal(param, Format(param.dtype.name, 1, param.quantizer.zero_point).limit(expected[0]))
    c.equal(mean, expected[1])
    c.equal(square, expected[2])


KERNELS = {name[5:]: case for name, case in list(globals().items()) if name.startswith("case_")}


@pytest.fixture(scope="module")
def devices():
    return {
        mode: [npusim.Device(npu, mode=mode, sanitize=True) for npu in NPUS]
        for mode in ("fast", "timed")
    }


@pytest.mark.parametrize("kernel", KERNELS)
def test_equals_the_integer_reference(kernel, devices):
    compared = empty = 0
    for seed in range(CASES):
        choices = devices["fast" if seed % 7 else "timed"]
        case = Case(choices[seed % len(choices)], seed)
        try:
            KERNELS[kernel](case)
            assert case.device.take_findings() == []
        except Exception as error:
            error.add_note(f"seed {seed} on {case.device}")
            raise
        compared, empty = compared + case.compared, empty + case.empty
    assert compared >= CASES
    assert CASES < 200 or 0 < empty < compared / 3


def test_long_rows_and_large_products(devices):
    """These are cut into parts, and their sums do not fit an accumulator."""
    c = Case(devices["fast"][2], 1)
    (a, x), (b, y) = c.tensor([5, 20000], ["int16"]), c.tensor([20000, 3], ["int16"])
    form, output = c.output(["int32"], 4000)
    c.equal(k.matmul(a, b, **output), ref.matmul(x, y, form))
    row, values = c.tensor([70001], ["int16"])
    form, output = c.output(["int32"], 8)
    c.equal(k.layer_norm(row, **output), ref.norm(values, None, None, 1e-5, True, form))
    c.equal(k.softmax(row, **output), ref.softmax(values, form))
    assert c.device.take_findings() == []
