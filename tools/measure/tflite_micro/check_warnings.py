"""Checks what `npusim info` says about TFLite Micro against that runtime itself.

Each operator of a file from make_operator_samples.py runs alone on TFLite Micro (PyPI:
tflite-micro). It must be refused if info says that there is no kernel, and must give TFLite's
result unless info warns of a difference.
"""

import argparse
import collections
import copy
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

OUTCOMES = ("same", "no kernel", "differs")


def alone(model: Any, operator: Any) -> bytes:
    """A model of that one operator, which passes for one that Vela left to the CPU."""
    used = list(dict.fromkeys(i for i in [*operator.inputs, *operator.outputs] if i >= 0))
    single, graph, only = schema.ModelT(), schema.SubGraphT(), copy.copy(operator)
    only.opcodeIndex = 0
    only.inputs = [used.index(i) if i >= 0 else -1 for i in operator.inputs]
    only.outputs = [used.index(i) for i in operator.outputs]
    graph.operators, graph.inputs, graph.outputs = [only], [], only.outputs
    graph.tensors = [copy.copy(model.subgraphs[0].tensors[i]) for i in used]
    single.version, single.description, single.subgraphs = 3, "Vela", [graph]
    single.operatorCodes = [model.operatorCodes[operator.opcodeIndex]]
    single.buffers = [schema.BufferT()]
    for tensor in graph.tensors:
        single.buffers.append(model.buffers[tensor.buffer])
        tensor.buffer = len(single.buffers) - 1
    builder = flatbuffers.Builder()
    builder.Finish(single.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def outcome_on_micro(runtime: Any, file: bytes, expected: list[Any]) -> str:
    """In a child process, since a kernel may abort."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return OUTCOMES[code] if code >= 0 else "no kernel"
    code = 1
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        interpreter = runtime.Interpreter.from_bytes(file, arena_size=1 << 20)
        interpreter.invoke()
        results = [interpreter.get_output(i).ravel() for i in range(len(expected))]
        pairs = zip(results, expected, strict=True)
        code = 0 if all(np.allclose(a, b.view(a.dtype), 1e-5, 1e-5) for a, b in pairs) else 2
    finally:
        os._exit(code)


def warning_of_info(npusim: str, file: bytes) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        model, report = Path(folder, "model.tflite"), Path(folder, "info.json")
        model.write_bytes(file)
        subprocess.run([npusim, "info", model, "--report", report], check=True, capture_output=True)
        entry = json.loads(report.read_text())["cpu_operators"][0]
    said = " ".join(entry.get("warnings", []))
    return entry["name"], next((outcome for outcome in OUTCOMES if outcome in said), "same")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path("conformance/sources/tflite/operator_samples.tflite")
    parser.add_argument("samples", type=Path, nargs="?", default=default)
    parser.add_argument("--npusim", default="build/release/bin/npusim")
    arguments = parser.parse_args()
    runtime = importlib.import_module("tflite_micro.python.tflite_micro.runtime")
    model = schema.ModelT.InitFromPackedBuf(arguments.samples.read_bytes(), 0)
    tensors = model.subgraphs[0].tensors
    data = {tensor.name.decode(): model.buffers[tensor.buffer].data for tensor in tensors}
    counts: collections.Counter[str] = collections.Counter()
    for index, operator in enumerate(model.subgraphs[0].operators):
        if any(i >= 0 and tensors[i].isVariable for i in operator.inputs):
            continue  # its result depends on the operators before it
        file = alone(model, operator)
        seen = outcome_on_micro(runtime, file, [data[f"expected {i}"] for i in operator.outputs])
        name, said = warning_of_info(arguments.npusim, file)
        # A difference need not show on every input.
        agrees = said == seen or (said, seen) == ("differs", "same")
        counts[seen if agrees else "wrong"] += 1
        if not agrees:
            print(f"operator {index} ({name}): info says '{said}', but the outcome is '{seen}'")
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
