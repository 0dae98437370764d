"""Seeded operands for a kernel, in seeded layouts, with what their codes mean."""

import math

import numpy as np
from integer_reference import Fixed, Format

from npusim import Quantizer

NARROW = "int8", "uint8", "int16"
ANY = (*NARROW, "int32")


class Case:
    """Draws operands, uploads them in odd layouts, and compares results."""

    def __init__(self, device, seed):
        self.device, self.random = device, np.random.default_rng(seed)
        self.compared = self.empty = 0

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def batch(self):
        return 0 if self.between(1, 12) == 1 else self.pick(1, 1, 2, 3)

    def depth(self):
        return self.pick(1, 2, 3, 5, 7, 17)

    def shape(self, least_rank=0):
        rank = self.between(least_rank, 3)
        return [self.batch(), self.between(1, 3), self.depth()][: max(rank - 1, 0)] + [
            self.depth()
        ] * (rank > 0)

    def broadcastable(self, shape):
        return [self.pick(size, size, size, 1) for size in shape[self.pick(0, 0, 1) :]]

    def format(self, dtypes, reach=4.0):
        dtype = self.pick(*dtypes)
        info = np.iinfo(dtype)
        scale = float(np.float32(2 * reach * self.random.uniform(0.7, 1.4) / 2**info.bits))
        middle = info.min + 128 + self.between(-40, 40)
        return Format(dtype, scale, middle if info.bits == 8 else 0)

    def place(self, codes, quantizer=None):
        layout = self.between(0, 3)
        if layout < 2:
            order = self.random.permutation(codes.ndim)
            gapped = [codes.shape[dim] * self.pick(1, 1, 2) + 1 for dim in order]
            view = self.device.empty(gapped, codes.dtype).permute(np.argsort(order))
            for dim, size in enumerate(codes.shape):
                step = max((view.shape[dim] - 1) // max(size, 1), 1)
                view = view.slice(dim, 1, None, step)
            return view.copy_(codes).with_quantizer(quantizer)
        tensor = self.device.tensor(codes, quantizer)
        if layout == 2 or codes.ndim < 2:
            return tensor
        if codes.ndim != 4:
            return tensor.to_format("fractal_nz")
        return tensor.to_format(self.pick("nhcwb16", "nchwc", "fractal_z"), self.pick(2, 3, 16))

    def tensor(self, shape, form=ANY, measured=False, bits=None):
        """A tensor and its meaning. Some kernels take an int32 bound from the `measured` values."""
        form = form if isinstance(form, Format) else self.format(form)
        info = np.iinfo(form.dtype)
        codes = self.random.integers(info.min, info.max + 1, shape)
        if bits:
            codes = codes >> max(info.bits - bits, 0)
        elif form.dtype == "int32" and self.pick(False, True):
            codes = codes >> self.between(1, 24)
        elif form.dtype == "int32":
            corners = self.random.choice([info.min, -1, 0, 1, info.max], shape)
            codes = np.where(self.random.random(shape) < 0.3, corners, codes)
        steps = np.asarray(codes - form.zero_point)
        bound = max(info.max - form.zero_point, form.zero_point - info.min)
        if measured and form.dtype == "int32":
            bound = int(np.abs(steps).max(initial=1))
        quantizer = Quantizer(form.scale, form.zero_point)
        return self.place(np.asarray(codes, form.dtype), quantizer), Fixed(steps, form.scale, bound)

    def weights(self, shape, dtypes=NARROW):
        form = self.format(dtypes, 1 / math.sqrt(math.prod(shape[1:])))
        tensor, meaning = self.tensor(shape, form)
        if self.between(1, 3) > 1:
            return tensor, meaning
        scales = np.float32(form.scale * self.random.uniform(0.3, 1, shape[0])).astype(float)
        moves = self.random.integers(-9, 10, shape[0]) * (form.dtype != "int16")
        codes = meaning.codes - moves.reshape(-1, *[1] * (len(shape) - 1))
        quantizer = Quantizer.per_channel(scales, form.zero_point + moves)
        return tensor.with_quantizer(quantizer), Fixed(codes, scales, meaning.bound)

    def output(self, dtypes=ANY, reach=4.0):
        form = self.format(dtypes, reach)
        return form, {"dtype": form.dtype, "scale": form.scale, "zero_point": form.zero_point}

    def window(self, pads_half_at_most=False):
        """Taps, an input's size that fits them, and stride, padding and dilation."""
        taps = np.array([self.pick(1, 2, 3), self.pick(1, 2, 3)])
        stride, dilation = ([self.pick(1, 1, 2, top) for _ in taps] for top in (4, 3))
        padding = [
            self.between(0, size // 2 if pads_half_at_most else size) for size in [*taps] * 2
        ]
        room = np.add(padding[:2], padding[2:]) - (taps - 1) * dilation - 1
        size = np.maximum(-room, 1) + self.random.integers(0, 4, 2)
        return taps.tolist(), size.tolist(), size + room, (stride, padding, dilation)

    def equal(self, tensor, codes):
        self.compared += 1
        self.empty += np.size(codes) == 0
        np.testing.assert_array_equal(tensor.numpy().astype(np.int64), codes, strict=True)

    def gradient(self, tensor, expected):
        assert (tensor.dtype, tensor.quantizer) == ("int32", Quantizer(expected.scale))
        self.equal(tensor, expected.codes)

    def delivered(self, kernel, expected):
        """Checks kernel(**output) with no output, or with any."""
        if self.between(1, 3) > 1:
            return self.gradient(kernel(), expected)
        form, output = self.output(reach=float(np.abs(expected.reals()).max(initial=0.1)))
        return self.equal(kernel(**output), form.store(expected))
