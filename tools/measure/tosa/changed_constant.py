"""Changes one constant of a .tosa at a time, and checks that `npusim verify` names its reader.

Takes folders of cases, each with one .tosa and its compiled files. Needs tosa-tools.
"""

import argparse
import collections
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tosa.DType import DType
from tosa.Op import Op
from tosa.TosaGraph import TosaGraph

CONVOLUTIONS = (Op.CONV2D, Op.CONV3D, Op.DEPTHWISE_CONV2D, Op.TRANSPOSE_CONV2D)
# Operators that a compiler can merge into a neighbour, so that naming them too costs nothing.
MERGING = "CAST CLAMP CONCAT GATHER PAD RESCALE RESHAPE REVERSE SLICE TABLE TILE TRANSPOSE"


def _change(data: Any, dtype: int, code: int, position: int) -> bool:
    """Changes a weight, bias, multiplier, table or operand in place, if it is one."""
    width = {DType.INT16: 2, DType.INT32: 4, DType.INT48: 6}.get(dtype, 1)
    if code == Op.RESCALE and position == 1:
        data[width - 1] ^= 0x10
    elif code in CONVOLUTIONS and position == 2:
        data[1 if width == 4 else 2] ^= 0x10
    elif code == Op.TABLE and position == 1:
        data[width - 1 :: width] ^= 0x04
    elif (
        position == 1 if code in CONVOLUTIONS else position < 2 and code in (Op.ADD, Op.SUB, Op.MUL)
    ):
        data[0] ^= 0x44
    else:
        return False
    return True


def changed_graphs(graph: bytes) -> Iterator[tuple[bytes, list[int]]]:
    """Each with the operators that read the changed constant."""
    original = TosaGraph.GetRootAs(graph).Regions(0).Blocks(0)
    readers = collections.defaultdict(list)
    for index in range(original.OperatorsLength()):
        op = original.Operators(index)
        for position in range(op.InputsLength()):
            readers[op.Inputs(position)].append((index, op.Op(), position))
    for index in range(original.TensorsLength()):
        copy = bytearray(graph)
        tensor = TosaGraph.GetRootAs(copy).Regions(0).Blocks(0).Tensors(index)
        uses = readers[tensor.Name()]
        if (
            uses
            and tensor.DataLength()
            and _change(tensor.DataAsNumpy(), tensor.Type(), *uses[0][1:])
        ):
            yield bytes(copy), [use[0] for use in uses]


def outcome(npusim: str, graph: bytes, readers: list[int], compiled: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, report = Path(folder, "changed.tosa"), Path(folder, "report.json")
        source.write_bytes(graph)
        inputs = [f"--input={path}" for path in sorted(compiled.parent.glob("input*.npy"))]
        command = [npusim, "verify", str(source), str(compiled), f"--report={report}", *inputs]
        if subprocess.run(command, capture_output=True, check=False).returncode > 1:
            return "refused"
        first = json.loads(report.read_text())["first_mismatch"]
    if first is None:
        return "no result changed"
    if not set(readers) & set(first["operators"]):
        return "named another"
    pairs = zip(first["operators"], first["kinds"], strict=True)
    computing = [index for index, kind in pairs if kind not in MERGING.split()]
    return "named with its fused neighbours" if len(computing) <= 1 else "named among several"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--npusim", default="build/release/bin/npusim")
    arguments = parser.parse_args()
    counts: collections.Counter[str] = collections.Counter()
    for source in sorted(path for folder in arguments.folders for path in folder.rglob("*.tosa")):
        compiled = sorted(set(source.parent.glob("u[0-9]*")) - set(source.parent.glob("*.xml")))
        if not compiled or len(list(source.parent.glob("*.tosa"))) > 1:
            continue
        for graph, readers in changed_graphs(source.read_bytes()):
            result = outcome(arguments.npusim, graph, readers, compiled[0])
            counts[result] += 1
            if result in ("refused", "named another", "named among several"):
                print(f"{source}: operator {readers[0]}: {result}")
    print(", ".join(f"{result}: {count}" for result, count in counts.most_common()))
    return 1 if counts["refused"] or counts["named another"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
