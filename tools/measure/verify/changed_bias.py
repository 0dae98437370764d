"""Checks that `npusim verify` is silent on right models, and names a layer with a changed bias.

Each folder holds model.tflite, input0.npy, ... and compiled files. One bias at a time is changed in
every layer that has one. LiteRT's reference kernels say whether the layer's result changes; if it
does, verify must name that layer, no other layer with weights, and the same first element.
"""

import argparse
import collections
import dataclasses
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from npusim import golden

# The position of the bias among each operator's inputs.
BIAS_INPUT = {
    schema.BuiltinOperator.CONV_2D: 2,
    schema.BuiltinOperator.DEPTHWISE_CONV_2D: 2,
    schema.BuiltinOperator.FULLY_CONNECTED: 2,
    schema.BuiltinOperator.TRANSPOSE_CONV: 3,
}


@dataclasses.dataclass(frozen=True)
class Layer:
    index: int
    result: int  # The output tensor.
    bias: NDArray[Any]  # A view of the model's bytes.


def layers_with_bias(model: bytearray) -> list[Layer]:
    root = schema.Model.GetRootAs(model, 0)
    graph = root.Subgraphs(0)
    layers = []
    for index in range(graph.OperatorsLength()):
        operator = graph.Operators(index)
        code = root.OperatorCodes(operator.OpcodeIndex())
        position = BIAS_INPUT.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()))
        if position is None or position >= operator.InputsLength() or operator.Inputs(position) < 0:
            continue
        tensor = graph.Tensors(operator.Inputs(position))
        dtype = np.int64 if tensor.Type() == schema.TensorType.INT64 else np.int32
        bias = root.Buffers(tensor.Buffer()).DataAsNumpy().view(dtype)
        layers.append(Layer(index, operator.Outputs(0), bias))
    return layers


def layer_results(model: bytes, inputs: Sequence[Path], layers: Sequence[Layer]) -> dict[int, Any]:
    oracle = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    oracle.allocate_tensors()
    for detail, path in zip(oracle.get_input_details(), inputs, strict=True):
        oracle.set_tensor(detail["index"], np.load(path).reshape(detail["shape"]))
    oracle.invoke()
    return {layer.index: oracle.get_tensor(layer.result) for layer in layers}


@dataclasses.dataclass(frozen=True)
class Change:
    description: str
    model: bytes
    culprits: set[int]  # The layers that use the bias.
    layer: int | None  # The first whose result changes.
    tensor: str
    coordinate: list[int]


class Case:
    def __init__(self, folder: Path, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch = arguments, scratch
        self.source = folder / "model.tflite"
        self.model = bytearray(self.source.read_bytes())
        self.layers = layers_with_bias(self.model)
        self.inputs = sorted(folder.glob("input*.npy"), key=lambda path: int(path.stem[5:]))
        self.compiled = [
            path
            for path in sorted(folder.glob(arguments.files))
            if path != self.source and path.suffix in (".tflite", ".npz", ".cc")
        ]

    def verify(self, source: Path, compiled: Path) -> Any:
        report = self.scratch / "report.json"
        command = [self.arguments.npusim, "verify", source, compiled, "--report", report]
        command += [f"--input={path}" for path in self.inputs]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode not in (0, 1):
            raise SystemExit(finished.stderr)
        return json.loads(report.read_text())

    def changes(self) -> Iterator[Change]:
        if not self.arguments.steps or not self.layers:
            return
        random = np.random.default_rng(self.arguments.seed)
        before = layer_results(bytes(self.model), self.inputs, self.layers)
        graph = schema.Model.GetRootAs(self.model, 0).Subgraphs(0)
        for layer in self.layers:
            for step in self.arguments.steps:
                channel = random.integers(len(layer.bias))
                layer.bias[channel] += step
                model = bytes(self.model)
                layer.bias[channel] -= step
                after = layer_results(model, self.inputs, self.layers)
                changed = (x for x in self.layers if (before[x.index] != after[x.index]).any())
                first = next(changed, layer)
                places = np.argwhere(before[first.index] != after[first.index])
                yield Change(
                    f"operator {layer.index}, channel {channel}, {step:+}",
                    model,
                    {x.index for x in self.layers if np.shares_memory(x.bias, layer.bias)},
                    first.index if len(places) else None,
                    graph.Tensors(first.result).Name().decode(),
                    places[0].tolist() if len(places) else [],
                )

    def pairs(self, change: Change) -> Iterator[tuple[Path, Path]]:
        """Sources and compiled files, with the change on one side."""
        changed = self.scratch / "changed.tflite"
        changed.write_bytes(change.model)
        yield from ((changed, compiled) for compiled in self.compiled)
        for name in self.arguments.recompile:
            npu, *flags = name.split(",")
            target = golden.Target(npu, legacy="legacy" in flags, optimise_size="size" in flags)
            compiled = self.scratch / f"{target.stem}.tflite"
            compiled.write_bytes(golden.compile_model(change.model, target).model)
            yield self.source, compiled

    def judge(self, change: Change, report: Any) -> str:
        first = report["first_mismatch"]
        if change.layer is None:
            return "no change, silent" if first is None else "FAILED: false alarm"
        if first is None:
            # A fused activation can hide a change, and then the device holds no wrong value.
            status = {entry["operator"]: entry["status"] for entry in report["layers"]}
            return "hidden by fusion" if status[change.layer] == "unseen" else "FAILED: missed"
        if [x.index for x in self.layers if x.index in first["operators"]] != [change.layer]:
            return "FAILED: wrong layer"
        if first["name"] == change.tensor and first["coordinate"] != change.coordinate:
            return "FAILED: wrong coordinate"
        if any(change.culprits.isdisjoint(later["operators"]) for later in report["mismatches"]):
            return "FAILED: also named a right layer"
        return "named"

    def outcomes(self) -> Iterator[tuple[str, str]]:
        for compiled in self.compiled:
            found = self.verify(self.source, compiled)["mismatches"]
            known = all(mismatch["known_difference"] for mismatch in found)
            outcome = "known difference" if known else "FAILED: false alarm"
            yield f"{compiled}: {found}", outcome if found else "unchanged, silent"
        for change in self.changes():
            for source, compiled in self.pairs(change):
                report = self.verify(source, compiled)
                where = f"{self.source}, {compiled.name}, {change.description}"
                yield f"{where}: {report['mismatches']}", self.judge(change, report)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="cases, or folders of them")
    parser.add_argument("--npusim", default="build/release/bin/npusim")
    parser.add_argument("--files", default="*", help="the compiled files to use, such as '*-size*'")
    parser.add_argument("--seed", type=int, default=1, help="chooses the channels")
    parser.add_argument(
        "--steps", type=int, nargs="*", default=[1, -40, 2000, -10_000_000], help="added to a bias"
    )
    parser.add_argument(
        "--recompile",
        nargs="*",
        default=[],
        metavar="NPU[,legacy][,size]",
        help="also put each change on the compiled side, with Vela",
    )
    arguments = parser.parse_args()
    sources = [
        path for folder in arguments.folders for path in sorted(folder.rglob("model.tflite"))
    ]
    if not sources:
        parser.error("no folder holds a model.tflite")

    totals: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for source in sources:
            for details, outcome in Case(source.parent, arguments, Path(scratch)).outcomes():
                totals[outcome] += 1
                if outcome.startswith(("FAILED", "known")):
                    print(f"{outcome}: {details}", flush=True)
    for outcome, count in sorted(totals.items()):
        print(f"{count:6} {outcome}")
    sys.exit(any(outcome.startswith("FAILED") for outcome in totals))


if __name__ == "__main__":
    main()
