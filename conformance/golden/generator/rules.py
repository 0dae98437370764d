"""Hardware rules that ordinary networks do not test: a wrong version of each passes them."""

from collections.abc import Iterator

import numpy as np

from npusim.golden import Target

from .builder import Quant, Tensor, options
from .case import Case
from .network import Network
from .operators import every_code


def natural_ties(n: Network) -> Tensor:
    """NATURAL rounding sends negative ties up. One output in eight is a tie at these scales."""
    x = n.input((1, 8, 8, 16), "int16", Quant(2**-10))
    codes = n.rng.integers(-2, 3, (1, 3, 3, 16)).astype(np.int8)
    weights = n.constant(codes, Quant([2**-3] * 16, axis=3))
    bias = n.constant(np.arange(-8, 8, dtype=np.int64), Quant([2**-13] * 16))
    settings = options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=1)
    result = x.shape, x.dtype, x.quant
    return n.operator("DEPTHWISE_CONV_2D", [x, weights, bias], result, settings)


def _double_ties(dtype: str, divisor: int) -> Case:
    """DOUBLE rounding sends ties up when the shift is at most 31, and away from zero above."""
    inputs = every_code(dtype, 13 if dtype == "int16" else 1)

    def build(n: Network) -> Tensor:
        x = n.input(inputs[0].shape, dtype, Quant(2**-6))
        return n.quantize(x, dtype, Quant(divisor * 2**-6))

    return Case(f"rules/double_ties_divide_by_{divisor}_{dtype}", build, inputs=inputs)


def operand_scaling(n: Network) -> Tensor:
    """Operand scaling rounds twice, at bit 31 - L. Few pairs tell that from rounding once."""
    shape = (1, 64, 64, 16)
    a, b = n.input(shape, "int16", Quant(0.00031)), n.input(shape, "int16", Quant(0.00011))
    return n.binary("ADD", a, b, Quant(0.00029))


def _wide_accumulator(n: Network) -> Tensor:
    """Sums of 2,304 large positive products need more than 32 bits."""
    x = n.input((1, 4, 4, 256), "int16", Quant(2**-15))
    weights = n.constant(n.rng.integers(100, 128, (4, 3, 3, 256), np.int8), Quant([0.0071] * 4))
    bias = n.constant(np.array([0, 1 << 30, -(1 << 30), 12345]), Quant([0.0071 * 2**-15] * 4))
    result = (1, 4, 4, 4), x.dtype, Quant(0.07)
    return n.operator(
        "CONV_2D", [x, weights, bias], result, options("Conv2D", strideH=1, strideW=1)
    )


def two_softmaxes(n: Network) -> Tensor:
    """32-bit results saturate, and table n starts at byte 256 * n whatever its size."""
    return n.softmax(n.softmax(n.input((32, 24))), beta=70)


def _leaky_relu_by_sign(n: Network) -> Tensor:
    """LRELU selects by sign. A maximum would differ, as the slope exceeds 1."""
    x = n.input((1, 8, 8, 16), "int16", Quant(2**-10))
    return n.leaky_relu(x, 1.5, x.quant)


def _four_tiles(n: Network) -> Tensor:
    """Vela's legacy core replicates edges with tiles 1 and 3."""
    return n.resize("BILINEAR", n.input((1, 8, 8, 8)), (16, 16), halfPixelCenters=True)


def _table_slots(n: Network) -> Tensor:
    """More tables than slots, with convolutions that destroy the tables of 16 KiB parts."""
    x = n.input((1, 6, 6, 8))
    for layer in range(10):
        x = n.leaky_relu(n.conv(x, 8, (1, 1)) if layer % 3 == 0 else x, 0.95 - 0.02 * layer)
    return x


def cases() -> Iterator[Case]:
    yield Case("rules/natural_negative_ties", natural_ties)
    for dtype in ("int8", "int16"):
        yield _double_ties(dtype, 2)
        yield _double_ties(dtype, 4)
    yield Case("rules/operand_scaling", operand_scaling)
    large = np.random.default_rng(40).integers(30000, 32768, (1, 4, 4, 256), np.int16)
    yield Case("rules/wide_accumulator", _wide_accumulator, inputs=[large])
    yield Case("rules/two_softmaxes", two_softmaxes)
    yield Case("rules/leaky_relu_by_sign", _leaky_relu_by_sign)
    # For other shapes and configurations the legacy core sets BLOCKDEP too high here: a real race.
    legacy = [Target(npu, legacy=True) for npu in ("u55-128", "u65-512")]
    yield Case("rules/four_tiles", _four_tiles, [*legacy, Target("u55-128")])
    yield Case("rules/table_slots", _table_slots)
