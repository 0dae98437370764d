"""Builds TOSA graphs with tosa-tools' serializer, and runs them on its reference model."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tosa_serializer as ts
from numpy.typing import ArrayLike, NDArray
from tosa.TosaGraph import TosaGraph

Array = NDArray[Any]
Tensor = Any
BOOL, INT4, INT8, INT16, INT32, INT48 = (
    getattr(ts.DType, name) for name in ("BOOL", "INT4", "INT8", "INT16", "INT32", "INT48")
)
BITS = {BOOL: 1, INT4: 4, INT8: 8, INT16: 16, INT32: 32, INT48: 48}
NUMPY_TYPES = {BOOL: "?", INT4: "i1", INT8: "i1", INT16: "i2", INT32: "i4", INT48: "i8"}
NAN_MODE = ts.NanPropagationMode.PROPAGATE


def run_reference(graph: bytes, inputs: Sequence[Array]) -> list[Array]:
    """Uses the model's program, since its Python module cannot return 48-bit values."""
    block = TosaGraph.GetRootAs(graph).Regions(0).Blocks(0)
    description = {
        "tosa_file": "graph.tosa",
        "ifm_name": [block.Inputs(i).decode() for i in range(len(inputs))],
        "ifm_file": [f"input{i}.npy" for i in range(len(inputs))],
        "ofm_name": [block.Outputs(i).decode() for i in range(block.OutputsLength())],
        "ofm_file": [f"output{i}.npy" for i in range(block.OutputsLength())],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.tosa").write_bytes(graph)
        Path(folder, "desc.json").write_text(json.dumps(description))
        for name, array in zip(description["ifm_file"], inputs, strict=True):
            np.save(Path(folder, name), array)
        program = Path(sys.executable).with_name("tosa_reference_model")
        subprocess.run([program, "--test_desc", Path(folder, "desc.json")], check=True)
        return [np.load(Path(folder, name)) for name in description["ofm_file"]]


class Graph:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.serializer = ts.TosaSerializer(targetMinor=0, targetDraft=False)
        self.inputs: list[Array] = []

    def values(self, shape: Sequence[int], dtype: Any, bits: int = 0) -> Array:
        """Random ones, which fill `bits` or else the type. int4 has no -8."""
        half = 1 << (bits or BITS[dtype]) - 1
        low, high = (0, 2) if dtype == BOOL else (-half + (dtype == INT4), half)
        return np.asarray(self.random.integers(low, high, shape)).astype(NUMPY_TYPES[dtype])

    def constant(self, values: ArrayLike, dtype: Any) -> Tensor:
        array = np.asarray(values).astype(NUMPY_TYPES[dtype])
        return self.serializer.addConst(list(array.shape), dtype, array)

    def any(self, shape: Sequence[int], dtype: Any, bits: int = 0) -> Tensor:
        return self.constant(self.values(shape, dtype, bits), dtype)

    def sizes(self, *values: int) -> Tensor:
        return self.serializer.addConst([len(values)], ts.DType.SHAPE, np.array(values, np.int64))

    def parameter(self, shape: Sequence[int], dtype: Any) -> Tensor:
        """An input of the present block."""
        tensor = self.serializer.addIntermediate(list(shape), dtype)
        self.serializer.addInputTensor(tensor)
        return tensor

    def input(self, shape: Sequence[int], dtype: Any) -> Tensor:
        self.inputs.append(self.values(shape, dtype))
        return self.parameter(shape, dtype)

    def output(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            self.serializer.addOutputTensor(tensor)

    def call(
        self, name: str, inputs: Sequence[Tensor], results: Sequence[Tensor], *attributes: Any
    ) -> None:
        op, attribute = getattr(ts.Op, name), ts.TosaSerializerAttribute()
        attribute.setAttribute(op, *attributes)
        names = [[tensor.name for tensor in tensors] for tensors in (inputs, results)]
        self.serializer.addOperator(op, *names, attribute)

    def op(
        self,
        name: str,
        inputs: Sequence[Tensor],
        shape: Sequence[int],
        dtype: Any,
        *attributes: Any,
    ) -> Tensor:
        result = self.serializer.addIntermediate(list(shape), dtype)
        self.call(name, inputs, [result], *attributes)
        return result

    def rescale(
        self,
        x: Tensor,
        dtype: Any,
        shift: int,
        zero_points: tuple[int, int] = (0, 0),
        *,
        per_channel: bool = False,
        twice: bool = False,
        unsigned: tuple[bool, bool] = (False, False),
    ) -> Tensor:
        """Multiplies by random factors from 2^-shift / 2 to 2^-shift."""
        wide = x.dtype != INT48
        bits, count = 31 if wide else 15, x.shape[-1] if per_channel else 1
        multipliers = self.random.integers(1 << bits - 1, 1 << bits, count)
        operands = [
            x,
            self.constant(multipliers, INT32 if wide else INT16),
            self.constant([bits + shift] * count, INT8),
            self.constant(zero_points[:1], x.dtype),
            self.constant(zero_points[1:], dtype),
        ]
        rounding = ts.RoundingMode.DOUBLE_ROUND if twice else ts.RoundingMode.SINGLE_ROUND
        return self.op("RESCALE", operands, x.shape, dtype, wide, rounding, per_channel, *unsigned)

    def convolve(
        self,
        name: str,
        x: Tensor,
        weights: Tensor,
        shape: Sequence[int],
        *geometry: Sequence[int],
        weight_zero: int = 0,
    ) -> Tensor:
        sums = INT32 if x.dtype == INT8 else INT48
        zero = self.constant([-7 if x.dtype == INT8 else 0], x.dtype)
        bias = self.any(shape[-1:], sums, 12)
        operands = [x, weights, bias, zero, self.constant([weight_zero], weights.dtype)]
        return self.op(name, operands, shape, sums, *geometry, False, sums)

    def clamp(self, x: Tensor, low: int, high: int) -> Tensor:
        bounds = [list(np.array(v, NUMPY_TYPES[x.dtype]).tobytes()) for v in (low, high)]
        return self.op("CLAMP", [x], x.shape, x.dtype, *bounds, NAN_MODE)

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        return self.op("TRANSPOSE", [x], [x.shape[axis] for axis in order], x.dtype, list(order))

    def serialize(self) -> bytes:
        return bytes(self.serializer.serialize())
