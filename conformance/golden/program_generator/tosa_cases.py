"""TOSA graphs that Vela compiles directly. The reference model gives their expected outputs."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .tosa_graph import INT8, INT16, INT32, NAN_MODE, Graph, Tensor, run_reference

SEED = 160
NPUS = ("u55-128", "u65-256", "u85-256")
SAME = ([1, 1, 1, 1], [1, 1], [1, 1])


def _channels_first(g: Graph) -> None:
    x = g.transpose(g.input([1, 3, 8, 6], INT8), 0, 2, 3, 1)
    x = g.convolve("CONV2D", x, g.any([8, 3, 3, 3], INT8), [1, 8, 6, 8], *SAME)
    x = g.clamp(g.rescale(x, INT8, 8, (0, -20), per_channel=True), -60, 127)
    y = g.convolve("DEPTHWISE_CONV2D", x, g.any([3, 3, 8, 1], INT8), [1, 8, 6, 8], *SAME)
    y = g.rescale(y, INT8, 7, (0, 5), per_channel=True, twice=True)
    y = g.op("TABLE", [y, g.any([256], INT8)], y.shape, INT8)
    wide = [g.rescale(each, INT32, -18, (3, 0)) for each in (x, y)]
    x = g.rescale(g.op("ADD", wide, x.shape, INT32), INT8, 18, (0, 1))
    x = g.op("MAX_POOL2D", [x], [1, 4, 3, 8], INT8, [2, 2], [2, 2], [0] * 4, NAN_MODE)
    g.output(g.transpose(x, 0, 3, 1, 2))


def _int16(g: Graph) -> None:
    x = g.input([1, 5, 5, 4], INT16)
    x = g.convolve("CONV2D", x, g.any([6, 3, 3, 4], INT8), [1, 5, 5, 6], *SAME)
    g.output(g.rescale(x, INT16, 8, per_channel=True))


def _matrix_product(g: Graph) -> None:
    operands = [g.input([1, 5, 12], INT8), g.input([1, 12, 7], INT8)]
    zeros = [g.constant([value], INT8) for value in (4, -9)]
    g.output(g.rescale(g.op("MATMUL", [*operands, *zeros], [1, 5, 7], INT32), INT8, 8))


def _look_alikes(g: Graph) -> None:
    """Later tensors resemble ones that are fused away. Vela states the reshaped inputs' shapes."""
    shape = [1, 2, 2, 8]

    def wide(x: Tensor) -> Tensor:
        return g.rescale(x, INT32, -8)

    def product(a: Tensor, b: Tensor, shift: int) -> Tensor:
        operands = [a, b, g.constant([0], INT8)]
        return g.rescale(g.op("MUL", operands, shape, INT32), INT8, shift)

    x, y = (g.op("RESHAPE", [g.input([1, 32], INT8), g.sizes(*shape)], shape, INT8) for _ in "xy")
    total = g.rescale(g.op("ADD", [wide(x), wide(y)], shape, INT32), INT8, 9)
    curve = g.constant(127 * np.tanh(np.arange(-128, 128) / 100), INT8)
    bent = g.op("TABLE", [total, curve], shape, INT8)
    gate = g.constant(g.random.integers(100, 128, shape), INT32)
    gated = product(g.rescale(bent, INT32, -1), gate, 8)
    scores = product(g.rescale(x, INT32, -1), g.rescale(y, INT32, -1), 8)
    largest = g.op("REDUCE_MAX", [scores], [1, 2, 2, 1], INT8, 3, NAN_MODE)
    below = g.rescale(g.op("SUB", [wide(scores), wide(largest)], shape, INT32), INT8, 9)
    g.output(g.op("CONCAT", [gated, x], [1, 4, 2, 8], INT8, 1))
    g.output(g.op("RESHAPE", [below, g.sizes(4, 8)], [4, 8], INT8))


def _sliced_product(g: Graph) -> None:
    """Vela 5.2.0 miscompiles this for the U55."""
    whole, other = g.input([1, 6, 40], INT8), g.input([1, 16, 6], INT8)
    part = g.op("SLICE", [whole, g.sizes(0, 0, 0), g.sizes(1, 6, 16)], [1, 6, 16], INT8)
    zero = g.constant([3], INT8)
    g.output(g.rescale(g.op("MATMUL", [part, other, zero, zero], [1, 6, 6], INT32), INT8, 8))


CASES: dict[str, Callable[[Graph], None]] = {
    "channels_first": _channels_first,
    "int16": _int16,
    "matrix_product": _matrix_product,
}


def write_miscompiled(folder: Path) -> None:
    write(_sliced_product, folder, ("u55-128",))


def write_look_alikes(folder: Path) -> None:
    write(_look_alikes, folder, ("u55-128", "u85-256"))


def write(build: Callable[[Graph], None], folder: Path, npus: tuple[str, ...] = NPUS) -> None:
    g = Graph(SEED)
    build(g)
    graph = g.serialize()
    (folder / "model.tosa").write_bytes(graph)
    for stem, arrays in ("input", g.inputs), ("expected", run_reference(graph, g.inputs)):
        for index, array in enumerate(arrays):
            np.save(folder / f"{stem}{index}.npy", array)
    for npu in npus:
        with tempfile.TemporaryDirectory() as output:
            flags = [f"--accelerator-config=ethos-{npu}", f"--output-dir={output}"]
            vela = [
                sys.executable,
                "-m",
                "ethosu.vela",
                "model.tosa",
                "--output-format=raw",
                *flags,
            ]
            subprocess.run(vela, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            (folder / f"{npu}.npz").write_bytes(Path(output, "model_vela.npz").read_bytes())
