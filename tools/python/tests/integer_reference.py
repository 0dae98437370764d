"""What the int32, transformer and training kernels must give, code for code.

It works on whole NumPy arrays of 64-bit integers, takes gradients from their definitions, and
shares no code with the driver. The goldens from PyTorch pin what it means.
"""

import dataclasses
import math

import numpy as np

LOW, HIGH = -(2**31), 2**31 - 1
f32 = np.float32


@dataclasses.dataclass
class Fixed:
    """Codes without their zero point, and the magnitude that none is known to exceed."""

    codes: np.ndarray
    scale: float = 1.0
    bound: int = 2**31

    def map(self, function):
        return Fixed(function(self.codes), self.scale, self.bound)

    def reals(self):
        return self.codes * self.scale


@dataclasses.dataclass
class Format:
    """The type and quantizer of a result."""

    dtype: str
    scale: float = 1.0
    zero_point: int = 0

    @property
    def unit(self):
        """The scale to which earlier steps may round."""
        return self.scale if self.dtype == "int32" else self.scale / 256

    def limit(self, steps):
        return np.clip(steps + self.zero_point, np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)

    def store(self, value):
        return self.limit(rescale(value.codes, value.scale / self.scale))


def saturate(x):
    return np.clip(x, LOW, HIGH)


def shift(x, bits):
    """x / 2^bits, with ties going up."""
    return (x + (np.int64(1) << bits >> 1)) >> bits


def nearest(x):
    return (np.sign(x) * np.floor(np.abs(x) + 0.5)).astype(np.int64)


def multiplier_of(factor):
    mantissa, exponent = math.frexp(factor)
    multiplier, bits = int(nearest(mantissa * 2**31)), 31 - exponent
    if multiplier == 2**31:
        multiplier, bits = 2**30, bits - 1
    return (0, 31) if bits > 62 else (multiplier, bits)


def rescale(x, factor):
    """TFLite's: a rounded high multiplication, then a shift with ties away from zero."""
    multiplier, bits = multiplier_of(factor)
    high = shift(np.asarray(x, np.int64) * multiplier, min(bits, 31))
    return saturate(np.sign(high) * shift(np.abs(high), max(bits - 31, 0)))


def shift_to_fit(bound):
    return next(bits for bits in range(200) if math.ceil(bound / 2**bits) <= HIGH)


def _dropped_bits(bound, scale, unit):
    """As many as int32 needs, but no more than the unit allows."""
    bits = 0
    while bits < shift_to_fit(bound) and scale * 2**bits < unit:
        bits += 1
    return bits


def _coarser(total, scale, bound, bits):
    return Fixed(saturate(shift(total, bits)), scale * 2**bits, min(-(-bound >> bits), 2**31))


def times(a, b, unit, scale=None):
    scale, bound = scale or a.scale * b.scale, a.bound * b.bound
    return _coarser(a.codes * b.codes, scale, bound, _dropped_bits(bound, scale, unit))


def row_sums(x, unit=math.inf):
    bound = x.bound * x.codes.shape[-1]
    return _coarser(x.codes.sum(-1), x.scale, bound, _dropped_bits(bound, x.scale, unit))


def product_scale(a, b):
    return float(f32(a.scale) * f32(b.scale))


def dot(a, b, out):
    return out.store(row_sums(times(a, b, out.unit, product_scale(a, b)), out.unit))


def matmul(a, b, out):
    columns = b.map(lambda codes: codes.swapaxes(-1, -2)[..., None, :, :])
    return dot(a.map(lambda codes: codes[..., None, :]), columns, out)


def mul(a, b, out):
    return out.store(times(a, b, out.unit, product_scale(a, b)))


def combine(function, a, b, out):
    """add, sub, minimum and maximum."""
    unit = a.scale if a.scale == b.scale and out.dtype != "int32" else out.unit
    codes = function(rescale(a.codes, a.scale / unit), rescale(b.codes, b.scale / unit))
    return out.store(Fixed(saturate(codes), unit))


def fitted(scale, bound):
    """The format of a gradient whose codes could reach the bound at that scale."""
    return Format("int32", scale * 2 ** shift_to_fit(bound))


def _spare_bits(x):
    return 31 - np.frexp(x)[1].astype(np.int64)


def reciprocal(x):
    """(y, z) with 1 / x = y * 2^(z - 60), by three of Newton's steps."""
    z = _spare_bits(x)
    y = nearest(48 / 17 * 2**29) - shift((x << z) * nearest(32 / 17 * 2**29), 31)
    for _ in range(3):
        y = shift(y * (2**30 - shift((x << z) * y, 31)), 29)
    return y, z


def square_root(x):
    """(r, y, e) with sqrt(x) = r * 2^(-13.5 - e) and 1 / sqrt(x) = y * 2^(e - 44.5)."""
    e = _spare_bits(x) // 2
    f = x << 2 * e
    y = nearest(2.13 * 2**29) - shift(f * nearest(1.215 * 2**29), 31)
    for _ in range(3):
        y = shift(y * (3 * 2**29 - shift(shift(f * y, 31) * y, 29)), 30)
    return shift(f * y, 31), y, e


def softmax(x, out, beta=1.0, present=True):
    """Over the last axis."""
    present = np.broadcast_to(present, x.codes.shape)
    peak = np.where(present, x.codes, LOW).max(-1, keepdims=True, initial=LOW)
    factor = min(x.scale * beta * math.log2(math.e) * 2**24, 2**29)
    exponent = np.minimum(rescale(np.clip(peak - x.codes, 0, HIGH), factor), 31 << 24)
    whole = shift(exponent, 24)
    power = 0
    for degree in range(6, -1, -1):
        term = nearest(2**30 * (-math.log(2)) ** degree / math.factorial(degree))
        power = shift((exponent - (whole << 24)) * power, 24) + term
    terms = shift(power, whole) * present
    total = row_sums(Fixed(terms, 1, 2**30))
    y, z = reciprocal(np.maximum(total.codes, 1)[..., None])
    shares = shift(shift(terms * y, 30), np.maximum(int(math.log2(total.scale)) - z, 0))
    return out.store(Fixed(shares, 2**-30))


def attention(q, k, v, present, beta, out):
    wide = fitted(product_scale(q, k), q.bound * k.bound * q.codes.shape[-1])
    scores = Fixed(matmul(q, k.map(lambda codes: codes.swapaxes(-1, -2)), wide), wide.scale)
    shares = softmax(scores, Format("int32", 2**-22), beta, present)
    return matmul(Fixed(shares, 2**-22, 2**22), v, out)


def _normalized(rows, floor):
    """Rows over their root mean square, and that as (root, exponent of two)."""
    rows, length = np.maximum(rows, -HIGH), rows.shape[-1]
    z = _spare_bits(np.abs(rows).max(-1, keepdims=True, initial=max(floor, 1)))
    total = row_sums(Fixed(shift((rows << z) ** 2, 33), 1, 2**29))
    mean = rescale(total.codes, total.scale / length)[..., None] + shift((floor << z) ** 2, 33)
    root, y, e = square_root(np.maximum(mean, 1))
    whole = (length.bit_length() + 4) // 2
    codes = shift(shift((rows << z) * y, 31), np.maximum(whole - e, 0))
    return Fixed(codes, 2.0 ** (whole - 30), 2**30 + 16), root, 3 - e - z


def norm(x, weight, bias, eps, centred, out):
    """Over the last axis."""
    floor = math.sqrt(eps) / x.scale
    bits = max(29 - x.bound.bit_length(), 0)
    while floor * 2.0**bits > 2**30:
        bits -= 1
    rows = rescale(x.codes, 2.0**bits)
    if centred:
        total = row_sums(Fixed(x.codes, 1, x.bound))
        mean = rescale(total.codes, total.scale * 2.0**bits / rows.shape[-1])
        rows = saturate(rows - mean[..., None])
    y = _normalized(rows, int(nearest(floor * 2.0**bits)))[0]
    if weight or bias:
        y = times(y, weight or Fixed(np.int64(1), 1, 1), out.unit)
    if bias:
        parts = (rescale(part.codes, part.scale / out.unit) for part in (y, bias))
        y = Fixed(saturate(sum(parts)), out.unit)
    return out.store(y)


def gelu_reals(x, approximate):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + np.vectorize(math.erf, [float])(x / math.sqrt(2)))


def gelu(x, approximate, out):
    def exact(codes):
        return out.limit(nearest(gelu_reals(codes * x.scale, approximate) / out.scale))

    if out.dtype != "int16":
        return exact(x.codes)
    start = x.codes >> 7 << 7
    return exact(start) + shift((exact(start + 128) - exact(start)) * (x.codes - start), 7)


def weighted(x, factors, terms):
    """x times real factors of at most 1, with the fraction bits that a sum of `terms` leaves."""
    bits = min(30 - (x.bound * terms).bit_length(), 16)
    codes, out = nearest(factors * 2.0**30), Format("int32", x.scale / 2.0**bits)
    product = mul(x, Fixed(codes, 2**-30, int(codes.max(initial=1))), out)
    return Fixed(product, out.scale, math.ceil(x.bound * 2.0**bits))


def resize(x, size, mode, align_corners):
    for axis, outputs in enumerate(size, 1):
        inputs, i = x.codes.shape[axis], np.arange(outputs)
        if mode == "nearest":
            top, bottom = i * inputs, outputs
        elif mode == "nearest-exact":
            top, bottom = (2 * i + 1) * inputs, 2 * outputs
        elif align_corners:
            top, bottom = i * (inputs - 1), max(outputs - 1, 1)
        else:
            top, bottom = np.maximum((2 * i + 1) * inputs - outputs, 0), 2 * outputs
        first, second = (
            Fixed(x.codes.take(top // bottom + step, axis, mode="clip"), x.scale, x.bound)
            for step in (0, 1)
        )
        x = first
        if mode == "bilinear":
            part = (top % bottom / bottom).reshape(-1, *[1] * (3 - axis))
            first, second = weighted(first, 1 - part, 1), weighted(second, part, 1)
            x = Fixed(first.codes + second.codes, first.scale, first.bound + 1)
    return x


def window_pairs(inputs, outputs, taps, stride, padding, dilation):
    """Each (input pixel, output pixel, tap) of a window operation, with the taps by rows."""
    for output in np.ndindex(*outputs):
        for tap in np.ndindex(*taps):
            pixel = np.multiply(output, stride) + np.multiply(tap, dilation) - padding[:2]
            if (pixel >= 0).all() and (pixel < inputs).all():
                yield tuple(pixel), output, tap


def windows(x, outputs, taps, *options):
    """[image, row, column, tap's row, tap's column, channel]: what each output reads."""
    result = np.zeros((len(x), *outputs, *taps, x.shape[3]), np.int64)
    for pixel, output, tap in window_pairs(x.shape[1:3], outputs, taps, *options):
        result[:, *output, *tap] = x[:, *pixel]
    return result


def readers(y, inputs, taps, *options):
    """[image, row, column, tap's row, tap's column, channel]: the outputs that read each input."""
    result = np.zeros((len(y), *inputs, *taps, y.shape[3]), np.int64)
    for pixel, output, tap in window_pairs(inputs, y.shape[1:3], taps, *options):
        result[:, *pixel, *tap] = y[:, *output]
    return result


def by_group(patches, groups):
    """[image, row, column, group, 1, terms]"""
    n, h, w, kh, kw, channels = patches.shape
    split = patches.reshape(n, h, w, kh * kw, groups, channels // groups).swapaxes(3, 4)
    return split.reshape(n, h, w, groups, 1, kh * kw * (channels // groups))


def layer(patches, x, weights, bias, groups, kind, out):
    """A convolution or linear layer. `x` is the input's Format. Weights may be per channel."""
    codes, scales = weights.codes, np.broadcast_to(weights.scale, len(weights.codes))
    rows = Fixed(by_group(patches, groups), 1, 2**15 if x.dtype == "int16" else 255)
    filters = Fixed(codes.reshape(groups, len(codes) // groups, -1), 1, weights.bound)
    narrow = weights.bound < 2**15
    unit = 1 if narrow else out.unit / float(f32(x.scale) * f32(scales.max()))
    if not narrow and x.dtype != "int16":
        info = np.iinfo(x.dtype)
        rows.bound = max(info.max - x.zero_point, x.zero_point - info.min)
    sums = row_sums(times(rows, filters, unit), unit)
    totals = sums.codes.reshape(*patches.shape[:3], len(codes)) + rescale(bias, 1 / sums.scale)
    in_float = np.ndim(weights.scale) == 0 if kind == "linear" else x.dtype == "uint8"
    for channel, scale in enumerate(scales):
        both = x.scale * scale
        if in_float or out.dtype == "int32" or not narrow:
            both = float(f32(both))
        column, factor = saturate(totals[..., channel]), sums.scale * both / out.scale
        if narrow and x.dtype == "int16":
            multiplier, bits = multiplier_of(factor)
            column = shift(column * min(shift(multiplier, 16), 32767), bits - 16)
        else:
            column = rescale(column, factor)
        totals[..., channel] = out.limit(saturate(column))
    return totals


def with_one_scale(weights, span):
    """Per-channel weights, whose type has `span` steps, with about 20 bits at the largest scale."""
    if np.ndim(weights.scale) == 0:
        return weights
    largest = weights.scale.max()
    ratios = nearest(weights.scale / largest * 2**30).reshape(-1, *[1] * (weights.codes.ndim - 1))
    out = Format("int32", largest / 2 ** (20 - span.bit_length()))
    codes = mul(Fixed(weights.codes, 1, span), Fixed(ratios, largest / 2**30, 2**30), out)
    return Fixed(codes, out.scale, 2**20)


def gradient_dot(a, b):
    out = fitted(product_scale(a, b), a.bound * b.bound * a.codes.shape[-1])
    return Fixed(dot(a, b, out), out.scale)


def conv2d_backward(x, grad, weights, groups, *options):
    outputs, *taps, inputs = weights.codes.shape
    pixels, each = math.prod(grad.codes.shape[:3]), outputs // groups
    turned = weights.map(
        lambda w: (
            w.reshape(groups, each, -1, inputs).transpose(0, 3, 2, 1).reshape(groups, inputs, -1)
        )
    )
    read_by = grad.map(lambda g: by_group(readers(g, x.codes.shape[1:3], taps, *options), groups))
    dx = gradient_dot(read_by, turned).map(lambda d: d.reshape(x.codes.shape))

    patches = by_group(windows(x.codes, grad.codes.shape[1:3], taps, *options), groups)
    columns = patches.reshape(pixels, groups, 1, patches.shape[-1]).transpose(1, 2, 3, 0)
    channels = grad.map(lambda g: g.reshape(pixels, outputs).T)
    dw = gradient_dot(
        channels.map(lambda g: g.reshape(groups, each, 1, pixels)), Fixed(columns, x.scale, x.bound)
    )
    return dx, dw.map(lambda d: d.reshape(weights.codes.shape)), row_sums(channels)


def linear_backward(x, grad, weights):
    def as_pixels(value):
        return value.map(lambda codes: codes.reshape(-1, 1, 1, codes.shape[-1]))

    operands = map(as_pixels, (x, grad, weights))
    dx, dw, db = conv2d_backward(*operands, 1, (1, 1), (0, 0), (1, 1))
    return dx.map(lambda d: d.reshape(x.codes.shape)), dw.map(lambda d: d[:, 0, 0]), db


def max_pool2d_backward(grad, x, taps, *options):
    members = {}
    for pixel, output, _ in window_pairs(x.shape[1:3], grad.codes.shape[1:3], taps, *options):
        members.setdefault(output, []).append(pixel)
    dx, (images, channels) = np.zeros_like(x), np.indices((len(x), x.shape[3]))
    for output, pixels in members.items():
        winners = np.array(pixels)[np.stack([x[:, *pixel] for pixel in pixels]).argmax(0)]
        dx[images, winners[..., 0], winners[..., 1], channels] += grad.codes[:, *output]
    return Fixed(dx, grad.scale)


def adaptive_avg_pool2d_backward(grad, shape):
    def membership(inputs, outputs):
        i, o = np.arange(inputs), np.arange(outputs)[:, None]
        return ((i >= o * inputs // outputs) & (i < -(-(o + 1) * inputs // outputs))).astype(int)

    rows, columns = (membership(shape[axis], grad.codes.shape[axis]) for axis in (1, 2))
    areas = np.outer(rows.sum(1), columns.sum(1))[..., None]
    shares = weighted(grad, 1 / areas, int(rows.sum(0).max() * columns.sum(0).max()))
    return shares.map(lambda codes: np.einsum("nabc,ay,bx->nyxc", codes, rows, columns))


def embedding_bag_backward(grad, indices, offsets, table, mode, weights, by_frequency):
    bags = np.searchsorted(offsets, np.arange(len(indices)), "right") - 1
    counts = np.bincount(indices, minlength=len(table))
    terms, most = grad.map(lambda codes: codes[bags]), int(counts.max(initial=1))

    def multiplied(factors):
        bound = terms.bound * factors.bound
        out = fitted(product_scale(terms, factors), bound * most)
        bound = math.ceil(bound * product_scale(terms, factors) / out.scale)
        return Fixed(mul(terms, factors, out), out.scale, bound)

    if mode == "max":
        wins = np.zeros_like(terms.codes)
        for bag in np.unique(bags):
            wins[offsets[bag] + table[indices[bags == bag]].argmax(0), range(table.shape[1])] = 1
        terms = multiplied(Fixed(wins, 1, 1))
    if weights:
        terms = multiplied(weights.map(lambda codes: codes[:, None]))
    if mode == "mean" or by_frequency:
        lengths = np.bincount(bags, minlength=1)[bags] if mode == "mean" else 1
        divisors = lengths * (counts[indices] if by_frequency else 1)
        terms = weighted(terms, 1 / divisors[:, None], most)
    if terms.bound * most > HIGH:
        terms = multiplied(Fixed(np.int64(1), 1, 1))
    result = np.zeros_like(table)
    np.add.at(result, indices, terms.codes)
    return Fixed(result, terms.scale)


def interaction_backward(grad, stack):
    """`stack` is [batch, feature, width], and so is the result."""
    batch, count, width = stack.codes.shape
    matrix = np.zeros((batch, count, count), np.int64)
    matrix[:, *np.tril_indices(count, -1)] = grad.codes[:, width:]
    out = fitted(product_scale(grad, stack), grad.bound * (stack.bound * count + 1 / stack.scale))
    sums = matmul(Fixed(matrix + matrix.swapaxes(1, 2), grad.scale, grad.bound), stack, out)
    sums[:, 0] += rescale(grad.codes[:, :width], grad.scale / out.scale)
    return Fixed(sums, out.scale)


def packed_add(master, grad, alpha):
    step = rescale(grad.codes, float(f32(grad.scale * abs(alpha))) / master.scale)
    return saturate(master.codes + int(np.sign(alpha)) * step)


def _times_real(x, factor, exponent):
    mantissa, power = math.frexp(factor)
    x, exponent = shift(x * int(mantissa * 2**31), 31), exponent + power
    left = np.clip(exponent, 0, 30)
    return np.clip(shift(x, np.clip(-exponent, 0, 31)), -(2**30 >> left), 2**30 >> left) << left


def lamb_step(p, g, m, v, step, lr, betas, eps, decay):
    """The new codes of the parameter, before its type limits them, and of both moments."""
    mean = saturate(
        rescale(m.codes, betas[0]) + rescale(g.codes, g.scale * (1 - betas[0]) / m.scale)
    )
    news = times(Fixed(g.codes, g.scale * (1 - betas[1]), g.bound), g, v.scale)
    square = saturate(rescale(v.codes, betas[1]) + rescale(news.codes, news.scale / v.scale))

    root, _, e = square_root(np.maximum(square, 1))
    unit, dropped = math.sqrt(v.scale / (1 - betas[1] ** step) / 2**27), 0
    while eps / unit > 2**30:
        unit, dropped = unit * 2, dropped + 1
    y, z = reciprocal(np.maximum(shift(shift(root, e), dropped) + nearest(eps / unit), 1))
    dividend = np.maximum(mean, -HIGH)
    spare = _spare_bits(np.maximum(np.abs(dividend), 1))
    factor = m.scale / (1 - betas[0] ** step) / unit / 32
    update = _times_real(shift((dividend << spare) * y, 31), factor, z - spare)
    update = saturate(update + rescale(p.codes, decay * p.scale * 2**24))

    if p.codes.any():
        _, size, exponent = _normalized(p.codes.ravel(), 0)
        direction = _normalized(update.ravel(), 0)[0]
        exponent = exponent + 30 + int(math.log2(direction.scale))
        delta = _times_real(shift(direction.codes * size, 30), lr, exponent).reshape(update.shape)
    else:
        delta = rescale(update, lr / 2**24 / p.scale)
    return saturate(p.codes - delta), mean, square
