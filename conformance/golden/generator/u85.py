"""The U85's rules, of which a wrong version passes ordinary networks, and its new kinds of work."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim.golden import Target

from . import rules
from .builder import Array, Quant, Tensor, options
from .case import EVERY_U85, Case
from .network import Network
from .operators import every_code

# One weight decoder and four.
_USUAL = (Target("u85-256"), Target("u85-1024"))


def _bilinear_ties(n: Network) -> Tensor:
    """A resize rounds ties away from zero. Doubling makes one of every second output."""
    return n.resize("BILINEAR", n.input((1, 6, 7, 8)), (12, 14))


def _sub_kernel_order(n: Network) -> Tensor:
    """Sub-kernels go by column first, and a strided one's taps by phase."""
    return n.conv(n.input((1, 21, 22, 3)), 12, (11, 10), stride=(2, 3))


def _depth_first_stride(n: Network) -> Tensor:
    """Depth-first weights keep their order whatever the stride is."""
    return n.conv(n.input((1, 8, 8, 64)), 20, (4, 4), stride=(2, 2))


def _fast_weight_offset(n: Network) -> Tensor:
    """Raw fast weights are stored less an offset, which weights below -128 need."""
    x = n.input((1, 24, 24, 64), "uint8")
    weights = n.constant(n.rng.integers(0, 256, (64, 1, 1, 64), np.uint8), Quant(0.001, 200))
    bias = n.constant(np.zeros(64, np.int32), Quant(0.001 * x.scale))
    result = x.shape, x.dtype, Quant(0.03, 128)
    settings = options("Conv2D", strideH=1, strideW=1)
    return n.operator("CONV_2D", [x, weights, bias], result, settings)


def _sparse_weights(n: Network) -> Tensor:
    """Two of every four weights are zero, which changes the slices and runs."""
    x = n.input((1, 12, 12, 128))
    codes = n.weights((32, 3, 3, 32, 4))
    codes *= n.rng.permuted(np.broadcast_to([0, 0, 1, 1], codes.shape), axis=-1)
    weights = n.constant(codes.reshape(32, 3, 3, 128).astype(np.int8), Quant([0.0014] * 32))
    bias = n.constant(np.zeros(32, np.int32), Quant([0.0014 * x.scale] * 32))
    result = (1, 12, 12, 32), x.dtype, n.quant(x.dtype)
    settings = options("Conv2D", strideH=1, strideW=1)
    return n.operator("CONV_2D", [x, weights, bias], result, settings)


def _average(n: Network) -> Tensor:
    """AVERAGE divides by itself, and ignores the 1/16 that Vela 5.0 puts in OFM_SCALE."""
    return n.pool("AVERAGE", n.input((1, 12, 12, 9)), (4, 4), (2, 2))


def _wrapping_cast(n: Network) -> Tensor:
    """Without the clamp, the low bytes are stored."""
    x = n.input((1, 5, 6, 7), "int32", Quant(1.0))
    return n.operator("CAST", [x], (x.shape, "int8", x.quant), options("Cast"))


def _select(n: Network) -> list[Tensor]:
    """A true comparison gives -1, which SELECT uses as a mask. The model's bool is 0 or 1."""
    a = n.input((1, 6, 6, 10))
    b = n.input(a.shape, quant=a.quant)
    above = n.operator("GREATER", [a, b], (a.shape, "bool", None), options("Greater"))
    result = a.shape, a.dtype, a.quant
    below = n.operator("LESS", [a, b], (a.shape, "bool", None), options("Less"))
    return [n.operator("SELECT_V2", [above, b, a], result, options("SelectV2")), below]


def _first_maximum(n: Network) -> Tensor:
    """ARGMAX gives the first of equal maxima, here as int64."""
    x = n.input((1, 8, 8, 40))
    settings = options("ArgMax", outputType=schema.TensorType.INT64)
    return n.operator("ARG_MAX", [x, n.indices(3)], (x.shape[:-1], "int64", None), settings)


def _nearest_ties(n: Network) -> Tensor:
    """NEAREST sends ties up. From 4 to 6 with half-pixel centres, every third position is one."""
    return n.resize("NEAREST_NEIGHBOR", n.input((1, 4, 4, 8)), (6, 6), halfPixelCenters=True)


def _sigmoid_index(n: Network) -> Tensor:
    """A negative value is looked up one lower, which matters where a segment ends."""
    return n.sigmoid(n.input((1, 1, 4096, 2), "int16", Quant(2**-11)))


def _batched_gather(n: Network) -> Tensor:
    """The index rows of a batch follow one another."""
    table = n.input((3, 10, 6))
    rows = n.add_input((3, 5), "int32", None)
    result = (3, 5, 6), table.dtype, table.quant
    return n.operator("GATHER", [table, rows], result, options("Gather", axis=1, batchDims=1))


def _kept_accumulators(n: Network) -> Tensor:
    """A stride above 3 becomes a row of operations that add to one block of accumulators."""
    return n.conv(n.input((1, 13, 13, 16)), 16, (3, 3), stride=(4, 4), depthwise=True)


def _attention(n: Network, dtype: str) -> Tensor:
    """Matrix products, a transposed output and the chains of a softmax."""
    q, k, v = (n.input((2, 12, 20), dtype) for _ in range(3))
    return n.batch_matmul(n.softmax(n.batch_matmul(q, n.transpose(k, (0, 2, 1)))), v)


def _chain(n: Network) -> Tensor:
    """A convolution starts a chain of three, and depthwise weights have each size's padding."""
    x = n.conv(n.input((1, 10, 10, 8)), 40, activation="RELU")
    y = n.conv(x, 40, (3, 5), depthwise=True)
    return n.binary("MUL", n.binary("ADD", y, x), n.random_constant((1, 1, 1, 40), "int8"))


def _transposed_convolution(n: Network) -> Tensor:
    """The convolution's own output stage does the transposition."""
    return n.transpose(n.conv(n.input((1, 5, 7, 8)), 19), (0, 3, 1, 2))


def cases() -> Iterator[Case]:
    def case(
        name: str,
        build: Callable[[Network], Tensor | Sequence[Tensor]],
        targets: Sequence[Target] = _USUAL,
        inputs: Sequence[Array] | None = None,
    ) -> Case:
        return Case(f"u85/{name}", build, targets, inputs)

    rng = np.random.default_rng(85)
    yield case("operand_scaling", rules.operand_scaling, _USUAL[:1])
    yield case("natural_negative_ties", rules.natural_ties, EVERY_U85)
    yield case("bilinear_ties", _bilinear_ties)
    yield case("sub_kernel_order", _sub_kernel_order)
    yield case("depth_first_stride", _depth_first_stride)
    yield case("fast_weight_offset", _fast_weight_offset, EVERY_U85)
    yield case("sparse_weights", _sparse_weights)
    yield Case("u85/average", _average, _USUAL, older_targets=[Target("u85-256", label="vela5.0")])
    yield case("wrapping_cast", _wrapping_cast)
    yield case("select", _select)
    yield case("first_maximum", _first_maximum, inputs=[rng.integers(0, 9, (1, 8, 8, 40), np.int8)])
    yield case("nearest_ties", _nearest_ties)
    yield case("table_address", rules.two_softmaxes)
    yield case("sigmoid_index", _sigmoid_index, inputs=every_code("int16", 8))
    table, rows = (
        rng.integers(-128, 128, (3, 10, 6), np.int8),
        rng.integers(0, 10, (3, 5), np.int32),
    )
    yield case("batched_gather", _batched_gather, inputs=[table, rows])
    yield case("kept_accumulators", _kept_accumulators)
    yield case("attention_int8", lambda n: _attention(n, "int8"))
    yield case("attention_int16", lambda n: _attention(n, "int16"))
    yield case("chain", _chain, EVERY_U85)
    yield case("transposed_convolution", _transposed_convolution)
