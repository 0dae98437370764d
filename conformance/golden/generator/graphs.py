"""Models of several layers: scheduling, CPU operators, file forms and users' problems."""

from collections.abc import Callable, Iterator, Sequence

from npusim.golden import Target

from .builder import Tensor
from .case import EVERY_CONFIGURATION, EVERY_TARGET, Case
from .network import Network

_SMALL_ARENA = (
    *(Target(target.npu, optimise_size=True) for target in EVERY_CONFIGURATION),
    Target("u55-128", optimise_size=True, legacy=True),
    Target("u55-128"),
)


def _cascade(n: Network, dtype: str) -> Tensor:
    """The inner maps are the large ones, so a small arena needs rolling buffers."""
    x = n.conv(n.input((1, 40, 24, 3), dtype), 24, activation="RELU")
    x = n.conv(x, 24, depthwise=True, activation="RELU6")
    x = n.conv(x, 16, (1, 1))
    return n.pool("MAX", n.conv(x, 8, stride=(2, 2)), (2, 2), (2, 2))


def _conv_chain(n: Network) -> Tensor:
    x = n.input((1, 12, 12, 8))
    for depth in (16, 16, 24, 16, 8):
        x = n.conv(x, depth)
    return x


def _gated_residual(n: Network) -> Tensor:
    x = n.conv(n.input((1, 10, 10, 8)), 16, activation="RELU")
    gate = n.sigmoid(n.conv(n.mean(x, (1, 2)), 16, (1, 1)))
    return n.binary("ADD", n.binary("MUL", n.conv(x, 16, depthwise=True), gate), x)


def _inverted_residuals(n: Network) -> Tensor:
    x = n.conv(n.input((1, 24, 24, 3)), 16, stride=(2, 2), activation="RELU6")
    for _ in range(2):
        wide = n.conv(x, 48, (1, 1), activation="RELU6")
        wide = n.conv(wide, 48, depthwise=True, activation="RELU6")
        x = n.binary("ADD", x, n.conv(wide, 16, (1, 1)), n.quant("int8", 5))
    return n.dense(n.reshape(n.pool("AVERAGE", x, (3, 3), (3, 3)), (1, 256)), 32)


def _two_in_two_out(n: Network) -> list[Tensor]:
    a, b = n.input((1, 8, 8, 8)), n.input((1, 4, 4, 12))
    x = n.conv(a, 12, stride=(2, 2))
    return [n.binary("ADD", x, b), n.tanh(n.conv(x, 5, (1, 1)))]


def _float_ends(n: Network) -> Tensor:
    x = n.quantize(n.add_input((1, 6, 6, 4), "float32", None), "int8", n.quant("int8", 1))
    return n.dequantize(n.conv(x, 8))


def _on_cpu(operator: str, layer: Callable[[Network, Tensor], Tensor], *also: str) -> Case:
    """A convolution, an operator that Vela is told to leave alone, and another convolution."""

    def build(n: Network) -> Tensor:
        x = layer(n, n.conv(n.input((1, 6, 8, 5)), 12))
        return n.conv(x, 9, (1, 1)) if len(x.shape) == 4 else n.tanh(x)

    ignore = (f"--ignore-ops={operator}",)
    targets = [Target("u55-128", options=ignore), Target("u65-512", options=ignore)]
    return Case(f"mixed/{operator.lower()}", build, targets, cpu_operators=(operator, *also))


def _mixed() -> Iterator[Case]:
    def twin(n: Network, x: Tensor) -> Tensor:
        return n.pool("MAX", x, (2, 2), padding="SAME")

    yield _on_cpu("PAD", lambda n, x: n.pad(x, [(0, 0), (1, 2), (0, 1), (2, 1)]))
    yield _on_cpu("TRANSPOSE", lambda n, x: n.transpose(x, (0, 3, 1, 2)))
    yield _on_cpu("RESHAPE", lambda n, x: n.reshape(x, (1, 4, 9, 16)))
    yield _on_cpu("QUANTIZE", lambda n, x: n.quantize(x, "int8"))
    yield _on_cpu("DEQUANTIZE", lambda n, x: n.quantize(n.dequantize(x), "int8"), "QUANTIZE")
    yield _on_cpu("FULLY_CONNECTED", lambda n, x: n.dense(x, 10))
    yield _on_cpu(
        "BATCH_MATMUL",
        lambda n, x: n.batch_matmul(x, n.random_constant((1, 6, 12, 7), "int8", 0.5)),
    )
    yield _on_cpu("ADD", lambda n, x: n.binary("ADD", x, twin(n, x)))
    yield _on_cpu("MUL", lambda n, x: n.binary("MUL", x, twin(n, x)))
    yield _on_cpu("MEAN", lambda n, x: n.mean(x, (1,)))
    yield _on_cpu("SOFTMAX", Network.softmax)
    yield _on_cpu("CONCATENATION", lambda n, x: n.concatenate([x, twin(n, x)], 2))
    yield _on_cpu(
        "STRIDED_SLICE", lambda n, x: n.strided_slice(x, (0, 1, 0, 1), x.shape, (1, 2, 3, 2))
    )
    yield Case("mixed/float_ends", _float_ends, cpu_operators=("QUANTIZE", "DEQUANTIZE"))


def _forms() -> Sequence[Target]:
    cop2 = ("--cop-format=COP2",)
    return [
        Target("u55-128"),
        Target("u55-128", options=cop2, label="cop2"),
        Target("u55-128", options=(*cop2, "--separate-io-regions"), label="cop2-separate-io"),
        Target("u55-128", form="raw"),
        Target("u55-128", form="c-array"),
        Target("u65-512", form="raw"),
    ]


def _memory_modes() -> Sequence[Target]:
    def target(npu: str, system: str, mode: str) -> Target:
        options = ("--config=Arm/vela.ini", f"--system-config={system}", f"--memory-mode={mode}")
        return Target(npu, options=options, label=mode.lower().replace("_", "-"))

    return [
        target("u55-128", "Ethos_U55_High_End_Embedded", "Sram_Only"),
        target("u65-256", "Ethos_U65_High_End", "Shared_Sram"),
        Target("u55-128", optimise_size=True),
    ]


def _problems() -> Iterator[Case]:
    with_database = [
        Target("u55-128", debug_db=True),
        Target("u55-128", legacy=True, debug_db=True),
        Target("u55-32", optimise_size=True, debug_db=True),
        Target("u65-256", debug_db=True),
    ]
    yield Case("problems/conv_chain", _conv_chain, with_database)

    def channels(depth: int) -> Case:
        name = f"problems/conv_{depth}_channels"
        return Case(name, lambda n: n.conv(n.input((1, 16, 16, depth)), depth), EVERY_CONFIGURATION)

    yield from map(channels, (16, 17))
    two_ways = [Target("u55-128"), *_memory_modes()[:1], Target("u55-128", legacy=True)]
    yield Case("problems/dense_two_ways", lambda n: n.dense(n.input((16, 256)), 64), two_ways)


def cases() -> Iterator[Case]:
    yield Case("graphs/cascade_int8", lambda n: _cascade(n, "int8"), _SMALL_ARENA)
    yield Case("graphs/cascade_int16", lambda n: _cascade(n, "int16"), _SMALL_ARENA)
    yield Case("graphs/inverted_residuals", _inverted_residuals, [*EVERY_TARGET, *_memory_modes()])
    yield Case("graphs/gated_residual", _gated_residual, EVERY_TARGET)
    yield Case("formats/gated_residual", _gated_residual, _forms())
    yield Case("formats/two_in_two_out", _two_in_two_out, _forms())
    yield from _mixed()
    yield from _problems()
