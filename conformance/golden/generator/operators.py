"""One small model per TFLite operator, type and variant."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .builder import Array, Quant, Tensor
from .case import EVERY_TARGET, REGOR_TARGETS, USUAL_TARGETS, Case
from .network import Network, Pair

MAP = (1, 7, 9, 19)


def every_code(dtype: str, step: int = 1) -> list[Array]:
    limits = np.iinfo(dtype)
    codes = np.arange(limits.min, limits.max + 1, step).astype(dtype)
    return [codes.reshape(1, 1, -1, 2)]


def _convolutions(dtype: str) -> Iterator[Case]:
    def variant(name: str, shape: tuple[int, ...], depth: int, kernel: Pair, **more: Any) -> Case:
        return Case(
            f"operators/{name}_{dtype}",
            lambda n: n.conv(n.input(shape, dtype), depth, kernel, **more),
            EVERY_TARGET if name in ("conv3x3", "depthwise3x3") else USUAL_TARGETS,
        )

    yield variant("conv3x3", MAP, 21, (3, 3))
    yield variant("conv1x1", (1, 5, 6, 70), 35, (1, 1), activation="RELU")
    yield variant("conv_stride2_rgb", (1, 15, 14, 3), 12, (3, 3), stride=(2, 2))
    yield variant("depthwise3x3", MAP, 19, (3, 3), depthwise=True)
    yield variant("conv_large_kernel", (1, 12, 13, 4), 5, (9, 10))
    if dtype != "int8":
        return
    yield variant("conv_stride3_valid", (1, 14, 13, 8), 9, (4, 2), stride=(3, 2), padding="VALID")
    yield variant("conv_dilated", (1, 11, 12, 8), 8, (5, 3), dilation=(2, 2))
    yield variant("conv_one_channel", MAP, 1, (3, 3))
    yield variant("conv_133_channels", (1, 3, 3, 16), 133, (1, 1))
    for style in ("sparse", "palette", "uniform"):
        yield variant(f"conv_{style}_weights", (1, 4, 4, 32), 16, (3, 3), style=style)
    yield variant("depthwise5x5_stride2", MAP, 19, (5, 5), stride=(2, 2), depthwise=True)
    yield variant("depthwise_dilated", MAP, 19, (5, 5), dilation=(2, 2), depthwise=True)
    yield variant("depthwise_large_kernel", (1, 12, 13, 5), 5, (9, 11), depthwise=True)
    yield variant("depthwise_multiplier", (1, 7, 9, 1), 8, (3, 3), depthwise=True)


def _any_type(dtype: str) -> Iterator[Case]:
    def case(name: str, layer: Callable[[Network, Tensor], Tensor]) -> Case:
        return Case(f"operators/{name}_{dtype}", lambda n: layer(n, n.input(MAP, dtype)))

    yield case("max_pool", lambda n, x: n.pool("MAX", x, (3, 3), (2, 2), "SAME"))
    yield case("average_pool_valid", lambda n, x: n.pool("AVERAGE", x, (3, 2), (2, 1)))
    yield case("average_pool_same", lambda n, x: n.pool("AVERAGE", x, (4, 3), padding="SAME"))
    yield case("add", lambda n, x: n.binary("ADD", x, n.input(MAP, dtype)))
    yield case("sub", lambda n, x: n.binary("SUB", x, n.input(MAP, dtype)))
    yield case("mul", lambda n, x: n.binary("MUL", x, n.input(MAP, dtype)))
    yield case("mean", lambda n, x: n.mean(x, (1, 2)))
    yield case("softmax", lambda n, x: n.softmax(n.reshape(x, (63, 19)), beta=2))
    if dtype == "uint8":
        return
    yield case("minimum", lambda n, x: n.binary("MINIMUM", x, n.input(MAP, dtype, x.quant)))
    yield case("maximum", lambda n, x: n.binary("MAXIMUM", x, n.input(MAP, dtype, x.quant)))
    yield case("abs", lambda n, x: n.unary("ABS", x))
    yield case("concatenate", lambda n, x: n.concatenate([x, n.input(MAP, dtype, x.quant)], 3))
    yield case("transpose_conv", lambda n, x: n.transpose_conv(x, 6, 3, "SAME"))
    yield case("dense", lambda n, x: n.dense(n.reshape(x, (7, 171)), 24))


def _int8_only() -> Iterator[Case]:
    def case(name: str, layer: Callable[[Network, Tensor], Tensor], **more: Any) -> Case:
        return Case(f"operators/{name}_int8", lambda n: layer(n, n.input(MAP)), **more)

    yield case(
        "add_channel_constant", lambda n, x: n.binary("ADD", x, n.random_constant((19,), "i1"))
    )
    yield case("add_same_scale", lambda n, x: n.binary("ADD", x, n.input(MAP, "int8", x.quant)))
    yield case("add_broadcast_rows", lambda n, x: n.binary("ADD", x, n.input((1, 1, 9, 19))))
    yield case("sub_broadcast_first", lambda n, x: n.binary("SUB", n.input((1, 7, 1, 1)), x))
    yield case("sub_scalar_first", lambda n, x: n.binary("SUB", n.random_constant((), "i1"), x))
    yield case("mul_scalar", lambda n, x: n.binary("MUL", x, _scalar(n, 90)))
    yield case("squared_difference", lambda n, x: n.binary("SQUARED_DIFFERENCE", x, n.input(MAP)))
    yield case("arg_max", lambda n, x: n.arg_max(x))
    yield case("pad", lambda n, x: n.pad(x, [(0, 0), (1, 2), (2, 0), (0, 0)]))
    yield case("reshape", lambda n, x: n.reshape(n.unary("RELU", x), (1, 21, 57)))
    yield case("slice", lambda n, x: n.strided_slice(x, (0, 1, 2, 3), (1, 6, 9, 17), (1,) * 4))
    yield case("transpose", lambda n, x: n.transpose(x, (0, 2, 1, 3)))
    yield case("transpose_nchw", lambda n, x: n.transpose(x, (0, 3, 1, 2)), targets=REGOR_TARGETS)
    yield case("transpose_conv_valid", lambda n, x: n.transpose_conv(x, 4, 4, "VALID"))
    yield case("resize_nearest", lambda n, x: n.resize("NEAREST_NEIGHBOR", x, (14, 18)))
    yield case("resize_bilinear", lambda n, x: n.resize("BILINEAR", x, (14, 18)))
    yield case(
        "mirror_pad",
        lambda n, x: n.pad(x, [(0, 0), (2, 1), (1, 2), (0, 0)], mirror=True),
        targets=REGOR_TARGETS,
    )


def _scalar(network: Network, code: int) -> Tensor:
    return network.constant(np.array(code, np.int8), Quant(0.013, -7))


def _activations() -> Iterator[Case]:
    def sweep(
        name: str, dtype: str, layer: Callable[[Network, Tensor], Tensor], reach: float = 4
    ) -> Case:
        # An odd step reaches every fraction between two table entries.
        inputs = every_code(dtype, 13 if dtype == "int16" else 1)
        return Case(
            f"operators/{name}_{dtype}",
            lambda n: layer(n, n.input(inputs[0].shape, dtype, n.quant(dtype, reach))),
            inputs=inputs,
        )

    for dtype in ("int8", "uint8", "int16"):
        yield sweep("sigmoid", dtype, Network.sigmoid, 11 if dtype == "int16" else 5)
        yield sweep("tanh", dtype, Network.tanh, 6 if dtype == "int16" else 2.5)
        yield sweep("leaky_relu", dtype, lambda n, x: n.leaky_relu(x, 0.25, x.quant))
        yield sweep("quantize_to_int8", dtype, lambda n, x: n.quantize(x, "int8"), 2)
    yield sweep("quantize_to_uint8", "int8", lambda n, x: n.quantize(x, "uint8"), 2)
    yield sweep("quantize_to_int16", "int16", lambda n, x: n.quantize(x, "int16"), 2)
    yield sweep("relu6", "int8", lambda n, x: n.unary("RELU6", x, n.quant("int8", 8)), 8)
    yield sweep("hard_swish", "int8", lambda n, x: n.unary("HARD_SWISH", x))
    yield sweep("exp", "int8", lambda n, x: n.unary("EXP", x), 1)


def _int32(name: str) -> Case:
    def build(n: Network) -> Tensor:
        return n.binary(name, n.add_input(MAP, "int32", None), n.add_input(MAP, "int32", None))

    inputs = np.random.default_rng(32).integers(-40000, 40000, (2, *MAP), np.int32)
    return Case(f"operators/{name.lower()}_int32", build, REGOR_TARGETS, list(inputs))


def cases() -> Iterator[Case]:
    for dtype in ("int8", "uint8", "int16"):
        yield from _convolutions(dtype)
        yield from _any_type(dtype)
    yield from _int8_only()
    yield from _activations()
    yield from map(_int32, ("ADD", "SUB", "MUL"))
