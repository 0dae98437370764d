"""One graph with every integer operator on constants, which pins npusim's reference kernels.

Its outputs come in pairs: an operator's result, and a constant with the reference model's.
"""

from collections.abc import Iterator

import numpy as np
import tosa_serializer as ts

from .tosa_graph import (
    BITS,
    BOOL,
    INT4,
    INT8,
    INT16,
    INT32,
    INT48,
    NAN_MODE,
    Graph,
    Tensor,
    run_reference,
)

SEED = 16
SHAPE, ROW = [2, 3, 5], [2, 1, 5]


def _elementwise(g: Graph) -> Iterator[Tensor]:
    for name in ("ADD", "SUB", "MAXIMUM", "MINIMUM"):
        mode = [NAN_MODE] if name.startswith("M") else []
        yield g.op(name, [g.any(SHAPE, INT32, 31), g.any(ROW, INT32, 31)], SHAPE, INT32, *mode)
    divisor = g.constant(g.values(ROW, INT32, 8) | 1, INT32)
    yield g.op("INTDIV", [g.any(SHAPE, INT32, 20), divisor], SHAPE, INT32)
    for name in ("EQUAL", "GREATER", "GREATER_EQUAL"):
        yield g.op(name, [g.any(ROW, INT32, 2), g.any(SHAPE, INT32, 2)], SHAPE, BOOL)
    for name in ("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR"):
        yield g.op(name, [g.any(SHAPE, BOOL), g.any(ROW, BOOL)], SHAPE, BOOL)
    yield g.op("LOGICAL_NOT", [g.any(SHAPE, BOOL)], SHAPE, BOOL)
    yield g.op("ABS", [g.any(SHAPE, INT32)], SHAPE, INT32)
    yield g.op("CLZ", [g.constant([0, -1, 1, 77, 1 << 30], INT32)], [5], INT32)
    for dtype, bits, shift in (
        (INT8, 0, 0),
        (INT16, 0, 0),
        (INT32, 0, 0),
        (INT32, 4, 2),
        (INT32, 0, 33),
    ):
        operands = [g.any(SHAPE, dtype, bits), g.any(ROW, dtype, bits), g.constant([shift], INT8)]
        yield g.op("MUL", operands, SHAPE, INT32)
    for dtype in (INT8, INT16, INT32):
        x, y = g.any(SHAPE, dtype), g.any(ROW, dtype)
        amounts = g.constant(g.random.integers(0, BITS[dtype], SHAPE), dtype)
        for name in ("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR"):
            yield g.op(name, [x, y], SHAPE, dtype)
        for name in ("LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT"):
            yield g.op(name, [x, amounts], SHAPE, dtype)
        for rounds in (False, True):
            yield g.op("ARITHMETIC_RIGHT_SHIFT", [x, amounts], SHAPE, dtype, rounds)
        zeros = [g.constant([value if dtype == INT8 else 0], dtype) for value in (40, 9)]
        yield g.op("NEGATE", [x, *zeros], SHAPE, dtype)
        yield g.op("BITWISE_NOT", [x], SHAPE, dtype)
        yield g.op("SELECT", [g.any([1, 3, 5], BOOL), x, y], SHAPE, dtype)
        for other in (BOOL, INT8, INT16, INT32):
            if other != dtype:
                yield g.op("CAST", [g.any(ROW, other)], ROW, dtype)
        yield g.op("CAST", [g.any(SHAPE, dtype, 2)], SHAPE, BOOL)
    yield g.clamp(g.any(SHAPE, INT8), -20, 90)
    yield g.clamp(g.any(SHAPE, INT16), -9000, 300)
    yield g.op("TABLE", [g.any(SHAPE, INT8), g.any([256], INT8)], SHAPE, INT8)
    yield g.op("TABLE", [g.any(SHAPE, INT16), g.any([513], INT16, 15)], SHAPE, INT32)


def _rescales(g: Graph) -> Iterator[Tensor]:
    for twice in (False, True):
        for shift in (1, 2, 9):
            yield g.rescale(g.any([64], INT32, 8 + shift), INT8, shift, (0, 11), twice=twice)
    yield g.rescale(g.any(SHAPE, INT32, 22), INT16, 5, per_channel=True, twice=True)
    yield g.rescale(g.any(SHAPE, INT8), INT32, -20, (-100, 0))
    yield g.rescale(g.any(SHAPE, INT48, 40), INT16, 24, per_channel=True)
    yield g.rescale(g.any(SHAPE, INT8), INT8, 0, (-56, 3), unsigned=(True, False))
    yield g.rescale(g.any(SHAPE, INT8), INT8, -1, (3, -100), unsigned=(False, True))
    yield g.rescale(g.any(SHAPE, INT16), INT16, 0, (-32768, 0), unsigned=(True, False))
    yield g.rescale(g.any(SHAPE, INT16), INT16, -1, (0, -32768), unsigned=(False, True))


def _reductions(g: Graph) -> Iterator[Tensor]:
    for axis in range(3):
        shape = [1 if index == axis else size for index, size in enumerate(SHAPE)]
        for name in ("REDUCE_MAX", "REDUCE_MIN"):
            yield g.op(name, [g.any(SHAPE, INT16)], shape, INT16, axis, NAN_MODE)
        for name in ("REDUCE_ALL", "REDUCE_ANY"):
            yield g.op(name, [g.any(SHAPE, BOOL)], shape, BOOL, axis)
        yield g.op("REDUCE_SUM", [g.any(SHAPE, INT32, 28)], shape, INT32, axis)
        rest = SHAPE[:axis] + SHAPE[axis + 1 :]
        yield g.op("ARGMAX", [g.any(SHAPE, INT8, 2)], rest, INT32, axis, NAN_MODE)


def _windows(g: Graph) -> Iterator[Tensor]:
    for dtype, kernel, zero in (INT8, INT8, 5), (INT16, INT8, 0), (INT8, INT4, 0):
        x = g.any([2, 6, 5, 3], dtype)
        for name, weights, shape, *geometry in (
            ("CONV2D", [4, 3, 2, 3], [2, 3, 5, 4], [1, 0, 0, 2], [2, 1], [1, 2]),
            ("DEPTHWISE_CONV2D", [2, 3, 3, 2], [2, 5, 3, 6], [0, 1, 1, 1], [1, 2], [2, 1]),
            ("TRANSPOSE_CONV2D", [2, 3, 2, 3], [2, 13, 13, 2], [-1, 1, 0, -1], [2, 3]),
        ):
            yield g.convolve(name, x, g.any(weights, kernel), shape, *geometry, weight_zero=zero)
        volume, weights3d = g.any([1, 3, 4, 3, 2], dtype), g.any([3, 2, 2, 2, 2], kernel)
        geometry = [[1, 0, 0, 0, 1, 1], [1, 2, 1], [1, 1, 2]]
        yield g.convolve("CONV3D", volume, weights3d, [1, 3, 2, 3, 3], *geometry, weight_zero=zero)
    for dtype, wide in (INT8, INT32), (INT16, INT48):
        x = g.any([2, 6, 5, 3], dtype)
        zeros = [g.constant([value if dtype == INT8 else 0], dtype) for value in (-30, 17)]
        window = [[3, 2], [2, 1], [1, 0, 1, 1]]
        yield g.op("MAX_POOL2D", [x], [2, 3, 6, 3], dtype, *window, NAN_MODE)
        yield g.op("AVG_POOL2D", [x, *zeros], [2, 3, 6, 3], dtype, *window, INT32)
        yield g.op(
            "MATMUL", [g.any(SHAPE, dtype), g.any([2, 5, 4], dtype), *zeros], [2, 3, 4], wide
        )
        operands = [g.any([1, 4, 3, 2], dtype), g.sizes(7, 3, 4, 2), g.sizes(-2, -1), g.sizes(1, 1)]
        yield g.op("RESIZE", operands, [1, 9, 6, 2], dtype, ts.ResizeMode.NEAREST)
        yield g.op("RESIZE", operands, [1, 9, 6, 2], wide, ts.ResizeMode.BILINEAR)


def _movements(g: Graph) -> Iterator[Tensor]:
    x = g.any(SHAPE, INT16)
    yield g.op("IDENTITY", [x], SHAPE, INT16)
    yield g.op("RESHAPE", [x, g.sizes(6, 5)], [6, 5], INT16)
    yield g.op("PAD", [x, g.sizes(0, 1, 2, 0, 1, 1), g.constant([-3], INT16)], [3, 5, 7], INT16)
    yield g.op("SLICE", [x, g.sizes(1, 0, 2), g.sizes(1, 2, 3)], [1, 2, 3], INT16)
    yield g.op("TILE", [x, g.sizes(1, 2, 2)], [2, 6, 10], INT16)
    yield g.op("REVERSE", [x], SHAPE, INT16, 1)
    yield g.op("CONCAT", [x, g.any(ROW, INT16), x], [2, 7, 5], INT16, 1)
    yield g.transpose(x, 2, 0, 1)
    indices = g.constant([[2, 0], [1, 2]], INT32)
    yield g.op("GATHER", [x, indices], [2, 2, 5], INT16)
    yield g.op("SCATTER", [x, indices, g.any([2, 2, 5], INT16)], SHAPE, INT16)


def _control_flow(g: Graph) -> Iterator[Tensor]:
    for truth in (False, True):
        operands = [g.constant([truth], BOOL), g.any(ROW, INT32, 20), g.any(ROW, INT32, 20)]
        yield g.op("COND_IF", operands, ROW, INT32, "ADD", "SUB")
    results = [g.serializer.addIntermediate(shape, INT32) for shape in ([1], ROW)]
    g.call("WHILE_LOOP", [g.constant([5], INT32), g.any(ROW, INT32, 20)], results, "test", "double")
    yield from results


def _add_blocks(g: Graph) -> None:
    for name in ("ADD", "SUB"):
        g.serializer.startRegion(name)
        g.serializer.currRegion.addBasicBlock(name)
        g.output(g.op(name, [g.parameter(ROW, INT32), g.parameter(ROW, INT32)], ROW, INT32))
    for name in ("test", "double"):
        g.serializer.startRegion(name)
        g.serializer.currRegion.addBasicBlock(name)
        count, x, one = g.parameter([1], INT32), g.parameter(ROW, INT32), g.constant([1], INT32)
        if name == "test":
            g.output(g.op("GREATER", [count, one], [1], BOOL))
        else:
            g.output(g.op("SUB", [count, one], [1], INT32), g.op("ADD", [x, x], ROW, INT32))


def _graph(expected: list[np.ndarray] | None) -> bytes:
    g = Graph(SEED)
    groups = (_elementwise, _rescales, _reductions, _windows, _movements, _control_flow)
    for index, result in enumerate([result for group in groups for result in group(g)]):
        g.output(result)
        if expected:
            g.output(g.constant(expected[index].reshape(result.shape), result.dtype))
    _add_blocks(g)
    return g.serialize()


def operator_samples() -> bytes:
    return _graph(run_reference(_graph(None), []))
