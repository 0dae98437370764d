"""Builds a .tflite file from tensors and operators, with LiteRT's schema module."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, DTypeLike, NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]


@dataclasses.dataclass(frozen=True)
class Quant:
    """real = scale * (code - zero_point). Several scales run along `axis`."""

    scale: Any
    zero_point: int = 0
    axis: int = 0


@dataclasses.dataclass(frozen=True)
class Tensor:
    index: int
    shape: Shape
    dtype: np.dtype[Any]
    quant: Quant | None

    @property
    def scale(self) -> float:
        assert self.quant is not None
        return float(np.float32(self.quant.scale))


def _table(kind: type, **fields: object) -> Any:
    table = kind()
    for name, value in fields.items():
        if not hasattr(table, name):
            raise AttributeError(f"{kind.__name__} has no field {name}")
        setattr(table, name, value)
    return table


def options(table: str, **fields: object) -> Any:
    """An operator's options, by the schema's table and field names."""
    return _table(getattr(schema, f"{table}OptionsT"), **fields)


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The schema asks for 16-byte alignment, which its generated Python code leaves out."""

    def Pack(self, builder: flatbuffers.Builder) -> Any:  # noqa: N802
        builder.Prep(16, self.data.size)
        return super().Pack(builder)


class ModelBuilder:
    def __init__(self) -> None:
        self._graph = _table(schema.SubGraphT, tensors=[], inputs=[], operators=[], name="main")
        self._buffers = [schema.BufferT()]
        self._codes: list[int] = []

    def tensor(
        self,
        name: str,
        shape: Sequence[int],
        dtype: DTypeLike,
        quant: Quant | None,
        *,
        variable: bool = False,
    ) -> Tensor:
        index = len(self._graph.tensors)
        dtype = np.dtype(dtype)
        entry = _table(schema.TensorT, shape=list(shape), name=name, isVariable=variable)
        entry.type = getattr(schema.TensorType, dtype.name.upper())
        entry.buffer = len(self._buffers)
        self._buffers.append(schema.BufferT())
        if quant is not None:
            scales = np.atleast_1d(quant.scale).astype(np.float32)
            entry.quantization = _table(
                schema.QuantizationParametersT,
                scale=scales,
                zeroPoint=np.full(len(scales), quant.zero_point, np.int64),
                quantizedDimension=quant.axis,
            )
        self._graph.tensors.append(entry)
        return Tensor(index, tuple(shape), dtype, quant)

    def add_input(self, shape: Shape, dtype: DTypeLike, quant: Quant | None) -> Tensor:
        tensor = self.tensor(f"input{len(self._graph.inputs)}", shape, dtype, quant)
        self._graph.inputs.append(tensor.index)
        return tensor

    def constant(self, values: Array, quant: Quant | None = None, role: str = "constant") -> Tensor:
        name = f"{role}{len(self._graph.tensors)}"
        tensor = self.tensor(name, values.shape, values.dtype, quant)
        self._buffers[-1] = _table(_AlignedBuffer, data=np.frombuffer(values.tobytes(), np.uint8))
        return tensor

    def indices(self, values: ArrayLike) -> Tensor:
        return self.constant(np.array(values, np.int32))

    def operator(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        result: tuple[Sequence[int], DTypeLike, Quant | None],
        settings: Any = None,
        intermediates: Sequence[Tensor] = (),
    ) -> Tensor:
        """Appends an operator whose output has the shape, type and quantization in `result`."""
        code = getattr(schema.BuiltinOperator, name)
        if code not in self._codes:
            self._codes.append(code)
        output = self.tensor(f"{name.lower()}_{len(self._graph.operators)}", *result)
        entry = _table(
            schema.OperatorT,
            opcodeIndex=self._codes.index(code),
            inputs=[-1 if tensor is None else tensor.index for tensor in inputs],
            outputs=[output.index],
            intermediates=[tensor.index for tensor in intermediates] or None,
        )
        if settings is not None:
            entry.builtinOptions = settings
            entry.builtinOptionsType = getattr(schema.BuiltinOptions, type(settings).__name__[:-1])
        self._graph.operators.append(entry)
        return output

    def serialize(self, outputs: Sequence[Tensor]) -> bytes:
        self._graph.outputs = [tensor.index for tensor in outputs]
        codes = [
            _table(schema.OperatorCodeT, deprecatedBuiltinCode=min(code, 127), builtinCode=code)
            for code in self._codes
        ]
        model = _table(
            schema.ModelT,
            version=3,
            operatorCodes=codes,
            subgraphs=[self._graph],
            description="npusim golden suite",
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
