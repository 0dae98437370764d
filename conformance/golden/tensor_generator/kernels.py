"""Kernel calls with results from outside npusim.

TFLite's reference kernels and integer formulas in NumPy give exact codes. PyTorch gives the
options that TFLite lacks, in float64, so those hold within one code unless nothing is rounded.
"""

import dataclasses
import importlib.metadata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from generator.builder import Array, Quant, Shape, Tensor, options
from generator.network import Network
from npusim import golden

Json = dict[str, Any]
functional = torch.nn.functional


def litert_version() -> str:
    return importlib.metadata.version("ai-edge-litert")


@dataclasses.dataclass(frozen=True)
class Operand:
    codes: Array
    quant: Quant | None

    def centred(self) -> Array:
        assert self.quant is not None
        return self.codes.astype(np.int64) - self.quant.zero_point

    def reals(self) -> Any:
        assert self.quant is not None
        return torch.tensor(self.centred() * float(np.float32(self.quant.scale)))

    def to_json(self) -> Json:
        scales = np.atleast_1d(self.quant.scale).astype(np.float32) if self.quant else np.zeros(0)
        return {
            "dtype": self.codes.dtype.name,
            "shape": list(self.codes.shape),
            "scales": scales.tolist(),
            "zero_points": [self.quant.zero_point] * len(scales) if self.quant else [],
            "axis": self.quant.axis if self.quant else 0,
            "values": self.codes.ravel().tolist(),
        }


def _case(
    kernel: str, oracle: str, inputs: Sequence[Operand], result: Operand, /, **rest: Any
) -> Json:
    return {
        "kernel": kernel,
        "oracle": oracle,
        "tolerance": rest.pop("tolerance", 0),
        "real": rest.pop("real", 0),
        "options": {
            name: np.atleast_1d(value).astype(int).tolist() for name, value in rest.items()
        },
        "inputs": [operand.to_json() for operand in inputs],
        "expected": result.to_json(),
    }


def _window(stride: Shape = (1, 1), padding: Shape = (0,) * 4, dilation: Shape = (1, 1)) -> Json:
    return {"stride": stride, "padding": padding, "dilation": dilation, "groups": 1}


def _random_codes(rng: np.random.Generator, shape: Shape, dtype: Any) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


class _Model(Network):
    """A network of one operator that remembers its operands."""

    def __init__(self, seed: int, dtype: str) -> None:
        super().__init__(seed)
        self.dtype = dtype
        self.fed: list[Array] = []
        self.operands: list[Operand] = []

    def x(self, *shape: int) -> Tensor:
        tensor = self.input(shape, self.dtype)
        self.fed.append(_random_codes(self.rng, shape, self.dtype))
        self.operands.append(Operand(self.fed[-1], tensor.quant))
        return tensor

    def constant(self, values: Array, quant: Quant | None = None, role: str = "constant") -> Tensor:
        if role == "weights":
            self.operands.append(Operand(values, quant))
        elif role == "bias":
            self.operands.append(Operand(values.astype(np.int32), None))
        return super().constant(values, quant, role)

    def plain_matmul(self) -> Tensor:
        result = (2, 3, 4), self.dtype, self.quant(self.dtype, 10)
        inputs = [self.x(2, 3, 9), self.x(9, 4)]
        return self.operator("BATCH_MATMUL", inputs, result, options("BatchMatMul"))


def _tflite(seed: int, dtype: str) -> Iterator[Json]:
    same = _window(padding=(1, 1, 1, 1))
    layers: list[tuple[str, Callable[[_Model], Tensor], Json]] = [
        ("identity", lambda m: m.quantize(m.x(60), dtype), {"rounding": 0}),
        ("tanh", lambda m: m.tanh(m.x(90)), {}),
        ("sigmoid", lambda m: m.sigmoid(m.x(90)), {}),
        ("leaky_relu", lambda m: m.leaky_relu(m.x(60), 0.3), {"real": 0.3}),
        ("conv2d", lambda m: m.conv(m.x(1, 4, 3, 3), 4), same),
        (
            "depthwise_conv2d",
            lambda m: m.conv(m.x(1, 5, 4, 2), 4, depthwise=True, stride=(2, 1)),
            _window((2, 1), (1, 1, 1, 1)),
        ),
        ("linear", lambda m: m.dense(m.x(6, 11), 7), {}),
        ("linear_relu", lambda m: m.dense(m.x(6, 11), 7, "RELU"), {}),
        (
            "avg_pool2d",
            lambda m: m.pool("AVERAGE", m.x(1, 4, 5, 3), (3, 3), padding="SAME"),
            same | {"kernel": (3, 3)},
        ),
        ("mean", lambda m: m.mean(m.x(2, 3, 2, 9), (1, 2)), {"dims": (1, 2), "keepdim": 1}),
    ]
    for name in ("add", "sub", "mul"):
        layers.append((name, _binary_layer(name.upper()), {}))
    if dtype != "int16":
        layers.append(("hard_swish", lambda m: m.unary("HARD_SWISH", m.x(90)), {}))
    if dtype == "int8":
        layers.append(("matmul", _Model.plain_matmul, {}))
    for index, (kernel, build, settings) in enumerate(layers):
        model = _Model(seed + index, dtype)
        output = build(model)
        (codes,) = golden.reference_outputs(model.serialize([output]), model.fed)
        yield _case(kernel, "tflite", model.operands, Operand(codes, output.quant), **settings)


def _binary_layer(name: str) -> Callable[[_Model], Tensor]:
    return lambda model: model.binary(name, model.x(3, 1, 5), model.x(4, 5))


def _operand(rng: np.random.Generator, *shape: int, scale: float = 0.125) -> Operand:
    return Operand(_random_codes(rng, shape, np.int8), Quant(scale, 5))


def _saturated(steps: Any, quant: Quant | None) -> Operand:
    assert quant is not None
    return Operand(np.clip(steps + quant.zero_point, -128, 127).astype(np.int8), quant)


def _quantized(reals: Any, quant: Quant | None) -> Operand:
    assert quant is not None
    return _saturated(np.rint(reals.numpy() / quant.scale), quant)


def _on_nchw(function: Callable[..., Any], x: Operand, *arguments: Any, **settings: Any) -> Any:
    return function(x.reals().permute(0, 3, 1, 2), *arguments, **settings).permute(0, 2, 3, 1)


def _pytorch_windows(rng: np.random.Generator) -> Iterator[Json]:
    x = _operand(rng, 1, 7, 8, 2)
    for stride, dilation in ((2, 1), (3, 1), (4, 2), (1, 3)):
        settings = _window((stride, stride), (1, 1, 1, 1), (dilation, 1))
        settings |= {"kernel": (3, 2), "ceil_mode": 1}
        reals = _on_nchw(functional.max_pool2d, x, (3, 2), stride, 1, (dilation, 1), ceil_mode=True)
        yield _case("max_pool2d", "pytorch", [x], _quantized(reals, x.quant), **settings)
    for counted in (False, True):
        settings = _window((2, 2), (1, 1, 1, 1))
        settings |= {"kernel": (3, 3), "ceil_mode": 1, "count_include_pad": counted, "tolerance": 1}
        reals = _on_nchw(functional.avg_pool2d, x, 3, 2, 1, True, counted)
        yield _case("avg_pool2d", "pytorch", [x], _quantized(reals, x.quant), **settings)
    for size in ((3, 5), (1, 4), (9, 3)):
        result = _quantized(_on_nchw(functional.adaptive_avg_pool2d, x, size), x.quant)
        yield _case("adaptive_avg_pool2d", "pytorch", [x], result, size=size, tolerance=1)

    x, weights = _operand(rng, 1, 4, 9, 7), _operand(rng, 6, 2, 2, 3)
    bias = Operand(rng.integers(-9999, 9999, 6).astype(np.int32), None)
    reals = functional.conv2d(
        x.reals(), weights.reals(), torch.tensor(bias.codes / 64), (4, 1), (1, 2), (3, 2), 2
    )
    settings = _window((4, 1), (1, 2, 1, 2), (3, 2)) | {"groups": 2, "block": 4, "tolerance": 1}
    result = _quantized(reals, Quant(6.0, -3))
    yield _case("conv2d_nchwc", "pytorch", [x, weights, bias], result, **settings)


def _pytorch_others(rng: np.random.Generator) -> Iterator[Json]:
    # The zero point is 0, as eager PyTorch adds it before it rounds.
    near_ties = ((np.arange(-140, 140, 3) + 0.5) * 0.013).astype(np.float32)
    codes = torch.quantize_per_tensor(torch.tensor(near_ties), 0.013, 0, torch.qint8).int_repr()
    result = Operand(codes.numpy(), Quant(0.013))
    yield _case("quantize", "pytorch", [Operand(near_ties, None)], result)

    table, factors = _operand(rng, 9, 6), _operand(rng, 8, scale=0.01)
    bags = {"indices": [3, 0, 8, 8, 1, 4, 7, 2], "offsets": [0, 3, 3, 4]}
    indices, offsets = map(torch.tensor, bags.values())
    for mode, name in enumerate(("sum", "mean", "max")):
        reals = functional.embedding_bag(indices, table.reals(), offsets, mode=name)
        result = _quantized(reals, Quant(0.3, -7) if name == "sum" else table.quant)
        tolerance = int(name != "max")
        yield _case(
            "embedding_bag", "pytorch", [table], result, mode=mode, tolerance=tolerance, **bags
        )
    reals = functional.embedding_bag(
        indices, table.reals(), offsets, mode="sum", per_sample_weights=factors.reals()
    )
    result = _quantized(reals, Quant(0.3, -7))
    yield _case("embedding_bag", "pytorch", [table, factors], result, mode=0, tolerance=1, **bags)

    features = [_operand(rng, 3, 5, scale=0.01) for _ in range(4)]
    stack = torch.stack([feature.reals() for feature in features], 1)
    rows, columns = torch.tril_indices(4, 4, -1)
    reals = torch.cat([stack[:, 0], (stack @ stack.transpose(1, 2))[:, rows, columns]], 1)
    yield _case("interaction", "pytorch", features, _quantized(reals, Quant(0.03, 2)), tolerance=1)


def _blocked(x: Operand, physical: Shape, place: Callable[..., Shape]) -> Operand:
    """Puts each element where `place` says, among padding."""
    assert x.quant is not None
    codes = np.full(physical, x.quant.zero_point, x.codes.dtype)
    codes[place(*np.indices(x.codes.shape))] = x.codes
    return Operand(codes, x.quant)


def _numpy_formats(rng: np.random.Generator) -> Iterator[Json]:
    x = _operand(rng, 1, 2, 2, 19)
    result = _blocked(x, (1, 2, 2, 2, 16), lambda n, h, w, c: (n, h, c // 16, w, c % 16))
    yield _case("nhcwb16", "numpy", [x], result)
    x = _operand(rng, 2, 5, 2, 3)
    result = _blocked(x, (2, 2, 2, 3, 4), lambda n, c, h, w: (n, c // 4, h, w, c % 4))
    yield _case("nchwc", "numpy", [x], result, block=4)
    x = _operand(rng, 17, 17, 2, 1)
    result = _blocked(
        x, (4, 2, 16, 16), lambda n, c, h, w: (c // 16 * 2 + h + w, n // 16, n % 16, c % 16)
    )
    yield _case("fractal_z", "numpy", [x], result)
    x = _operand(rng, 17, 33)
    result = _blocked(x, (2, 2, 16, 32), lambda m, n: (n // 32, m // 16, m % 16, n % 32))
    yield _case("fractal_nz", "numpy", [x], result)


def _numpy_movement(rng: np.random.Generator) -> Iterator[Json]:
    x, y = _operand(rng, 4, 5, 3), _operand(rng, 4, 2, 3)

    def moved(kernel: str, codes: Array, inputs: Sequence[Operand] = (x,), **rest: Any) -> Json:
        return _case(kernel, "numpy", inputs, Operand(codes, x.quant), **rest)

    yield moved("reshape", x.codes.reshape(6, 10), shape=(6, 10))
    bounds: Json = {"start": (1, -2, 0), "stop": (9, -9, 0), "step": (2, -2, -1), "open": (4, 4)}
    yield moved("strided_slice", x.codes[1:9:2, -2:-9:-2, ::-1], **bounds)
    yield moved("concat", np.concatenate([x.codes, y.codes], 1), (x, y), dim=1)
    padded = np.pad(x.codes, ((0, 1), (2, 0), (1, 1)), constant_values=5 + 8)
    yield moved("pad", padded, amounts=(0, 1, 2, 0, 1, 1), real=1.0)
    row = _operand(rng, 5, 1)
    yield moved("minimum", np.minimum(x.codes, row.codes), (x, row))
    yield moved("maximum", np.maximum(x.codes, row.codes), (x, row))
    # Quarters are exact, so each rounding mode has a formula without multipliers.
    for rounding, steps in ((1, np.trunc(x.centred() / 4)), (2, np.floor(x.centred() / 4 + 0.5))):
        yield _case("identity", "numpy", [x], _saturated(steps, Quant(0.5, -2)), rounding=rounding)


def cases(seed: int) -> Iterator[Json]:
    for dtype in ("int8", "uint8", "int16"):
        yield from _tflite(seed, dtype)
    for make in (_pytorch_windows, _pytorch_others, _numpy_formats, _numpy_movement):
        yield from make(np.random.default_rng(seed))
