"""Writes the whole programs in programs/: control flow, state, signatures and a detector.

Each folder gets the source model, what Vela makes of it, and stacks of inputs with the outputs of
LiteRT's reference kernels, which keep their state from sample to sample.

Run it with tools/python and conformance/golden on PYTHONPATH.
"""

import importlib.metadata
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from make_operator_samples import LITERT_VERSION, Samples, detection_options

from generator.builder import Quant, Tensor, options
from npusim.golden import Target, compile_model

SAMPLES = 4
MAP = (1, 6, 5, 8)
UNIT = Quant(0.02, 7)


class Subgraph(Samples):
    """One subgraph. The first of a program also holds the buffers and codes of the others."""

    def __init__(self, main: "Subgraph | None" = None) -> None:
        self.all: list[Subgraph] = main.all if main else []
        self.index = len(self.all)
        super().__init__(seed=self.index)
        self.all.append(self)
        self._graph.name = f"graph{self.index}"
        if main:
            self._buffers, self._codes = main._buffers, main._codes

    def like(self, x: Tensor) -> Tensor:
        return self.add_input(x.shape, x.dtype, x.quant)

    def number(self, value: float) -> Tensor:
        return self.constant(np.array([value], np.float32))

    def gives(self, *outputs: Tensor) -> None:
        self._graph.outputs = [tensor.index for tensor in outputs]

    def filter(self, x: Tensor) -> Tensor:
        """A convolution that keeps the shape and the quantization."""
        y = self.conv(x, x.shape[3])
        self._graph.tensors[y.index].quantization = self._graph.tensors[x.index].quantization
        return Tensor(y.index, y.shape, y.dtype, x.quant)

    def call(
        self, name: str, inputs: Sequence[Tensor], like: Sequence[Tensor], settings: Any = None
    ) -> list[Tensor]:
        """An operator with any number of outputs."""
        self.operator(name, inputs, ((), "int8", None), settings)
        self._graph.tensors.pop()
        prefix = f"{name.lower()}_{len(self._graph.operators) - 1}"
        outputs = [
            self.tensor(f"{prefix}:{i}", x.shape, x.dtype, x.quant) for i, x in enumerate(like)
        ]
        self._graph.operators[-1].outputs = [tensor.index for tensor in outputs]
        return outputs

    def handle(self, name: str) -> Tensor:
        settings = options("VarHandle", container="", sharedName=name)
        tensor = self.operator("VAR_HANDLE", [], ((), "int32", None), settings)
        self._graph.tensors[tensor.index].type = schema.TensorType.RESOURCE
        return tensor

    def file(self, signatures: Sequence[str] = ()) -> bytes:
        outputs = [Tensor(index, (), np.dtype("int8"), None) for index in self._graph.outputs]
        model = schema.ModelT.InitFromPackedBuf(self.serialize(outputs), 0)
        model.subgraphs, model.buffers = [each._graph for each in self.all], self._buffers
        model.signatureDefs = []
        for name, each in zip(signatures, self.all, strict=False):
            signature = schema.SignatureDefT()
            signature.signatureKey, signature.subgraphIndex = name, each.index
            signature.inputs = [_named("x", each._graph.inputs[0])]
            signature.outputs = [_named("y", each._graph.outputs[0])]
            model.signatureDefs.append(signature)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def _named(name: str, index: int) -> Any:
    entry = schema.TensorMapT()
    entry.name, entry.tensorIndex = name, index
    return entry


def loop() -> bytes:
    """Filters as often as the second input says."""
    main = Subgraph()
    x, rounds = main.input(MAP, quant=UNIT), main.add_input((1,), "float32", None)
    values = [rounds, main.filter(x)]
    test, body = Subgraph(main), Subgraph(main)
    left, _ = map(test.like, values)
    test.gives(test.operator("GREATER", [left, test.number(0)], ((1,), "bool", None)))
    left, state = map(body.like, values)
    body.gives(body.binary("SUB", left, body.number(1)), body.filter(state))
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    main.gives(main.conv(main.call("WHILE", values, values, settings)[1], 4))
    return main.file()


def branches(skip: bool = False) -> bytes:
    main = Subgraph()
    x, choice = main.input(MAP, quant=UNIT), main.add_input((1,), "float32", None)
    x = main.filter(x)
    condition = main.operator("GREATER", [choice, main.number(1)], ((1,), "bool", None))
    then, otherwise = Subgraph(main), Subgraph(main)
    then.gives(then.filter(then.filter(then.like(x))))
    otherwise.gives(otherwise.pool("MAX", otherwise.like(x), (2, 2), padding="SAME"))
    settings = options("If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
    y = main.call("IF", [condition, x], [x], settings)[0]
    main.gives(main.binary("ADD", y, x) if skip else main.conv(y, 4))
    return main.file()


def overwritten() -> bytes:
    """Vela lets the branches overwrite a tensor that is read after them."""
    return branches(skip=True)


def streaming() -> bytes:
    """A convolution over the last three frames, of which a resource variable keeps two."""
    main = Subgraph()
    start = Subgraph(main)
    silence = start.constant(np.full((1, 2, 1, 8), UNIT.zero_point, np.int8), UNIT)
    start.call("ASSIGN_VARIABLE", [start.handle("frames"), silence], [])
    start.gives()
    frame = main.input((1, 1, 1, 8), quant=UNIT)
    main.call("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    handle = main.handle("frames")
    frames = main.concatenate([*main.call("READ_VARIABLE", [handle], [silence]), frame], 1)
    main.gives(main.conv(frames, 8, (3, 1), padding="VALID"))
    kept = main.strided_slice(frames, (0, 1, 0, 0), frames.shape, (1, 1, 1, 1))
    main.call("ASSIGN_VARIABLE", [handle, kept], [])
    return main.file()


def signatures() -> bytes:
    first = Subgraph()
    first.gives(first.conv(first.input(MAP), 4))
    second = Subgraph(first)
    second.gives(second.dense(second.input((1, 24)), 6))
    return first.file(["encode", "classify"])


def detector() -> bytes:
    """As old converters write it: the post-processing's outputs have no shapes."""
    main = Subgraph()
    x = main.input((1, 4, 4, 8))
    boxes = main.dequantize(main.reshape(main.conv(x, 4), (1, 16, 4)))
    scores = main.dequantize(main.sigmoid(main.reshape(main.conv(x, 3), (1, 16, 3))))
    anchors = main.constant(main.rng.uniform(0.3, 0.7, (16, 4)).astype(np.float32))
    settings = detection_options(classes=2, most=4, regular=True)
    main.gives(*main.detect([boxes, scores, anchors], settings, [()] * 4))
    return main.file()


def write_samples(folder: Path, model: bytes, signature: str | None) -> None:
    oracle = Interpreter(
        model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    oracle.allocate_tensors()
    runner = oracle.get_signature_runner(signature) if signature else None
    details = runner.get_input_details().values() if runner else oracle.get_input_details()
    rng = np.random.default_rng(1)
    stacks = [
        np.arange(SAMPLES, dtype=np.float32)[::-1, None]
        if entry["dtype"] == np.float32
        else rng.integers(-128, 128, (SAMPLES, *entry["shape"]), np.int8)
        for entry in details
    ]
    results = []
    for inputs in zip(*stacks, strict=True):
        if runner:
            results.append(list(runner(x=inputs[0]).values()))
            continue
        for entry, values in zip(details, inputs, strict=True):
            oracle.set_tensor(entry["index"], values)
        oracle.invoke()
        results.append([oracle.get_tensor(entry["index"]) for entry in oracle.get_output_details()])
    folder.mkdir(exist_ok=True)
    for stem, arrays in (("input", stacks), ("expected", zip(*results, strict=True))):
        for number, stack in enumerate(arrays):
            np.save(folder / f"{stem}{number}.npy", np.stack(list(stack)))


def main() -> None:
    if importlib.metadata.version("ai-edge-litert") != LITERT_VERSION:
        sys.exit(f"the oracle is ai-edge-litert {LITERT_VERSION}")
    makers: list[Callable[[], bytes]] = [
        loop,
        branches,
        overwritten,
        streaming,
        signatures,
        detector,
    ]
    for make in makers:
        folder = Path(__file__).with_name("programs") / make.__name__
        folder.mkdir(parents=True, exist_ok=True)
        model = make()
        (folder / "model.tflite").write_bytes(model)
        # Vela 5.2's default core fails on a loop's condition.
        target = Target("u55-128", legacy=make is loop)
        (folder / "u55-128.tflite").write_bytes(compile_model(model, target).model)
        write_samples(folder, model, None)
        if make is streaming:
            (folder / "u85-128.tflite").write_bytes(compile_model(model, Target("u85-128")).model)
        if make is signatures:
            write_samples(folder / "classify", model, "classify")


if __name__ == "__main__":
    main()
