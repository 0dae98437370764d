"""Checks `npusim compile` against LiteRT's reference kernels on seeded one-operator models.

The options, shapes and scales range wider than trained models' do, since rounding and padding go
wrong at the edges. It needs conformance/golden on PYTHONPATH.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from check_cases import add_options, check_cases

from generator.builder import Quant, Tensor, options
from generator.network import Network
from npusim.golden import random_inputs, reference_outputs

T = TypeVar("T")
ACTIVATIONS = ("NONE", "RELU", "RELU_N1_TO_1", "RELU6")


class RandomOperator(Network):
    def number(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def pick(self, *items: T) -> T:
        return items[self.number(0, len(items) - 1)]

    def make_one_of(self, *makers: Callable[[], Tensor]) -> Tensor:
        return self.pick(*makers)()

    def pair(self, usual: int, most: int) -> tuple[int, int]:
        limit = self.pick(usual, usual, most)
        return self.number(1, limit), self.number(1, limit)

    def any_quant(self, low: float = -7, high: float = -3) -> Quant:
        """Every third scale is a power of two, which makes rounding ties common."""
        exponent = self.rng.uniform(low, high)
        return Quant(2 ** self.pick(exponent, exponent, round(exponent)), self.number(-128, 127))

    def any_shape(self, most: int = 9) -> tuple[int, ...]:
        return tuple(self.number(1, most) for _ in range(self.pick(1, 2, 3, 4, 4, 4, 5)))

    def any_input(self, shape: Sequence[int] | None = None) -> Tensor:
        return self.input(
            tuple(self.any_shape() if shape is None else shape), quant=self.any_quant()
        )

    def window(self, extent: tuple[int, int], depth: int) -> tuple[Tensor, str]:
        padding = self.pick("SAME", "VALID")
        sides = [self.number(1, 12) + (size - 1) * (padding == "VALID") for size in extent]
        return self.input((self.pick(1, 1, 2), *sides, depth)), padding

    def any_conv(self) -> Tensor:
        kernel, dilation, depth = self.pair(3, 10), self.pair(1, 4), self.number(1, 40)
        extent = (kernel[0] - 1) * dilation[0] + 1, (kernel[1] - 1) * dilation[1] + 1
        x, padding = self.window(extent, depth)
        depthwise = self.pick(False, True)
        return self.conv(
            x,
            depth * self.pick(1, 1, 3) if depthwise else self.number(1, 40),
            kernel,
            stride=self.pair(2, 6),
            dilation=dilation,
            padding=padding,
            activation=self.pick(*ACTIVATIONS),
            style=self.pick("normal", "uniform", "palette"),
            depthwise=depthwise,
        )

    def any_dense(self) -> Tensor:
        x, depth = self.input(self.any_shape()), self.number(1, 70)
        inputs = self.pick(x.shape[-1], math.prod(x.shape[-2:]))
        keep = inputs == x.shape[-1] and self.pick(False, True)
        weights = self.weights((depth, inputs), "uniform") | 1
        parameters = self._parameters(x, weights, 0, per_channel=self.pick(False, True))
        shape = (*x.shape[:-1], depth) if keep else (math.prod(x.shape) // inputs, depth)
        settings = options(
            "FullyConnected", keepNumDims=keep, fusedActivationFunction=self.number(0, 3)
        )
        operands = [x, parameters[0], self.pick(parameters[1], None)]
        return self.operator(
            "FULLY_CONNECTED", operands, (shape, "int8", self.any_quant()), settings
        )

    def any_pool(self) -> Tensor:
        kernel = self.pair(4, 20)
        x, padding = self.window(kernel, self.number(1, 20))
        return self.pool(self.pick("MAX", "AVERAGE"), x, kernel, self.pair(2, 9), padding)

    def any_mean(self) -> Tensor:
        x = self.any_input(self.pick(self.any_shape(), (1, *self.pair(12, 80), self.number(1, 20))))
        rank = len(x.shape)
        axes = [self.number(-rank, rank - 1) for _ in range(self.number(1, rank))]
        axes = self.pick(axes, [1, 2]) if rank == 4 else axes
        keep = self.pick(False, True)
        shape = np.zeros(x.shape).sum(tuple({axis % rank for axis in axes}), keepdims=keep).shape
        quant = self.pick(x.quant, self.any_quant())
        settings = options("Reducer", keepDims=keep)
        return self.operator("MEAN", [x, self.indices(axes)], (shape, "int8", quant), settings)

    def any_binary(self) -> Tensor:
        name = self.pick("ADD", "SUB", "MUL", "ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM")
        shape = self.any_shape()
        shapes = [[self.pick(size, size, size, 1) for size in shape] for _ in range(2)]
        a = self.any_input(shapes[0][self.pick(0, 0, 0, 1) :])
        quant = self.pick(a.quant, self.any_quant(), self.any_quant(-14, 0))
        values = self.rng.integers(-128, 128, shapes[1]).astype(np.int8)
        constant = self.pick(False, False, True)
        b = self.constant(values, quant) if constant else self.input(values.shape, quant=quant)
        if len(name) > 3:
            return self.binary(name, a, b)
        result = np.broadcast_shapes(a.shape, b.shape), "int8", self.any_quant(-7, 0)
        settings = options(name.title(), fusedActivationFunction=self.number(0, 3))
        return self.operator(name, self.pick([a, b], [b, a]), result, settings)

    def any_unary(self) -> Tensor:
        x = self.input((1, 8, 16, 16), quant=self.any_quant(-10, 0))
        quant = self.pick(x.quant, self.any_quant(), self.any_quant(-10, 0))
        names = "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "QUANTIZE", "HARD_SWISH"
        return self.make_one_of(
            lambda: self.sigmoid(x),
            lambda: self.tanh(x),
            lambda: self.leaky_relu(x, self.rng.uniform(-1, 2), quant),
            *[lambda: self.unary(self.pick(*names), x, quant)] * 6,
        )

    def any_slice(self) -> Tensor:
        x = self.any_input()
        masks = dict.fromkeys(["begin", "end", "shrinkAxis", "newAxis", "ellipsis"], 0)
        entries: list[tuple[int, int, int]] = []
        index: list[Any] = []

        def add(entry: tuple[int, int, int], item: Any, *flags: str) -> None:
            for flag in flags:
                masks[flag] |= 1 << len(entries)
            entries.append(entry)
            index.append(item)

        skipped = self.pick(0, 0, 0, len(x.shape) - 1)
        if skipped:
            add((0, 0, 1), Ellipsis, "ellipsis")
        if len(x.shape) < 4 and self.pick(False, False, True):
            add((0, 0, 1), None, "newAxis")
        for size in x.shape[skipped:]:
            begin, end = (self.number(-size - 1, size + 1) for _ in range(2))
            step = self.pick(1, 1, 2, 3, -1, -2)
            if self.number(0, 5) == 0:
                begin = self.number(-size, size - 1)
                add((begin, begin + 1, 1), begin, "shrinkAxis")
            elif range(size)[begin:end:step]:
                add((begin, end, step), slice(begin, end, step))
            else:
                add((begin, end, step), slice(None, None, step), "begin", "end")
        settings = options("StridedSlice", **{f"{name}Mask": bits for name, bits in masks.items()})
        operands = [x, *map(self.indices, zip(*entries, strict=True))]
        return self._move(
            "STRIDED_SLICE", operands, np.zeros(x.shape)[tuple(index)].shape, settings
        )

    def any_movement(self) -> Tensor:
        x = self.any_input()
        axis = self.number(-len(x.shape), len(x.shape) - 1)
        other = list(x.shape)
        other[axis] = self.number(1, 20)
        return self.make_one_of(
            lambda: self.transpose(x, tuple(map(int, self.rng.permutation(len(x.shape))))),
            lambda: self.pad(x, [(self.number(0, 3), self.number(0, 3)) for _ in x.shape]),
            lambda: self.concatenate([x, self.input(tuple(other), quant=x.quant), x], axis),
            lambda: self.reshape(x, x.shape[::-1]),
        )


def write_case(seed: int, root: Path) -> None:
    net = RandomOperator(seed)
    makers: list[Callable[[], Tensor]] = [net.any_conv, net.any_dense, net.any_pool, net.any_mean]
    makers += [net.any_binary, net.any_unary, net.any_slice, net.any_movement]
    make = makers[seed % len(makers)]
    model = net.serialize([make()])
    inputs = random_inputs(model, seed)
    outputs = reference_outputs(model, inputs)
    folder = root / f"{make.__name__}-{seed}"
    folder.mkdir()
    (folder / "model.tflite").write_bytes(model)
    for prefix, arrays in (("input", inputs), ("expected", outputs)):
        for index, array in enumerate(arrays):
            np.save(folder / f"{prefix}{index}.npy", array)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    add_options(parser)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        for seed in range(given.seed, given.seed + given.count):
            write_case(seed, Path(root))
        return (
            0 if check_cases(given.npusim, [Path(root)], given.npus.split(","), given.mode) else 1
        )


if __name__ == "__main__":
    sys.exit(main())
