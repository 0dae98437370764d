"""Takes tests from TOSA's conformance generator through Vela and npusim.

The TOSA reference model gives the expected outputs. Needs tosa-tools and ethos-u-vela.
"""

import argparse
import collections
import json
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from ethosu.vela import vela

TOOLS = Path(sys.executable).parent
EXTENSIONS = [f"tosa-ext-{name}" for name in ("int16", "int4", "doubleround", "controlflow")]
# The generator also makes tests of operators that came after TOSA 1.0.
LATER_OPERATORS = re.compile(r"^dim$|_shape$|_adaptive$|_block_scaled$")
VELA_SECONDS = 60


def generate(folder: Path, seed: int) -> None:
    command = [str(TOOLS / "tosa_verif_build_tests"), "-o", str(folder), "--seed", str(seed)]
    command += ["--tosa-version", "1.0.1", "--profile", "tosa-pro-int", "--extension", *EXTENSIONS]
    command += ["--test-type", "positive", "--no-special-tests", "--tensor-dim-range", "1,12"]
    subprocess.run([*command, "--test-selection-criteria", "default"], check=True)


def prepare(test: Path) -> tuple[Path, list[Path], list[Path]]:
    """The graph, its inputs, and the reference model's outputs."""
    description = json.loads((test / "desc.json").read_text())
    command = [str(TOOLS / "tosa_reference_model"), "--test_desc", str(test / "desc.json")]
    subprocess.run(command, check=True, capture_output=True)
    inputs, outputs = (
        [test / name for name in description[key]] for key in ("ifm_file", "ofm_file")
    )
    return test / description["tosa_file"], inputs, outputs


def _vela(graph: Path, npu: str, output: Path) -> None:
    with (output / "vela.log").open("w") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
        flags = [
            f"--accelerator-config=ethos-{npu}",
            "--output-format=raw",
            f"--output-dir={output}",
        ]
        sys.exit(vela.main([str(graph), *flags]))


def compiled(graph: Path, npu: str) -> Path | None:
    """Vela runs in a child, since some graphs crash it. The raw format has no CPU operators."""
    output = graph.parent / npu
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    child = multiprocessing.get_context("fork").Process(target=_vela, args=(graph, npu, output))
    child.start()
    child.join(VELA_SECONDS)
    child.kill()
    return next(output.glob("*.npz"), None)


def outcome(
    npusim: str, graph: Path, inputs: list[Path], expected: list[Path], npu: str
) -> tuple[str, str]:
    model = compiled(graph, npu)
    if model is None:
        return "refused by Vela", ""
    if len(np.load(model)["input_offset"]) < len(inputs):
        return "compiled without an input", ""
    command = [npusim, "verify", str(graph), str(model), f"--dump={model.parent / 'layers'}"]
    done = subprocess.run(
        [*command, *(f"--input={path}" for path in inputs)], capture_output=True, text=True
    )
    if done.returncode > 1:
        return ("faults" if done.returncode == 3 else "refused by npusim"), done.stderr.strip()
    results = [np.load(path) for path in (model.parent / "layers/reference").glob("*.npy")]
    for wanted in map(np.load, expected):
        if results and not any(np.array_equal(wanted, result) for result in results):
            return "npusim's reference differs", ""
    return (
        ("exact", "")
        if done.returncode == 0
        else ("miscompiled", " ".join(done.stdout.split("\n")[:3]))
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the tests; they are generated if it is new")
    parser.add_argument("--npus", default="u55-128,u85-256")
    parser.add_argument("--per-operator", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--npusim", default="build/release/bin/npusim")
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        generate(arguments.folder, arguments.seed)

    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for operator in sorted(arguments.folder.iterdir()):
        if LATER_OPERATORS.search(operator.name):
            continue
        tests = sorted(path.parent for path in operator.rglob("desc.json"))
        for test in random.Random(arguments.seed).sample(
            tests, min(len(tests), arguments.per_operator)
        ):
            case = prepare(test)
            for npu in arguments.npus.split(","):
                result, detail = outcome(arguments.npusim, *case, npu)
                counts[npu][result] += 1
                if result != "exact":
                    print(f"{test.name} on {npu}: {result} {detail}", flush=True)
    for npu, count in counts.items():
        print(
            f"{npu}: {count.total()} tests; "
            + ", ".join(f"{n} {name}" for name, n in count.most_common())
        )
    return 1 if any("npusim" in name for count in counts.values() for name in count) else 0


if __name__ == "__main__":
    raise SystemExit(main())
