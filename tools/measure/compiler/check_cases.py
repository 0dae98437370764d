"""Puts the source models of case folders through `npusim compile`, fused and unfused.

Each result must equal the case's expected outputs and be silent under the sanitizer. A case is
skipped if it has an operator or a type that the command does not take; any other refusal fails.
"""

import argparse
import collections
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

OUT_OF_SCOPE = re.compile(r"unsupported operator|only int8 is supported")


def compile_case(npusim: Path, case: Path, npus: Sequence[str], folder: Path) -> str | None:
    """Makes `folder` a case of our own streams, or returns the refusal."""
    folder.mkdir()
    for tensor in case.glob("*.npy"):
        shutil.copyfile(tensor, folder / tensor.name)
    for npu, flags in itertools.product(npus, ([], ["--no-fuse"])):
        output = folder / f"{npu}{''.join(flags)}.npz"
        command = [str(npusim), "compile", str(case / "model.tflite"), "-o", str(output)]
        result = subprocess.run([*command, "--npu", npu, *flags], capture_output=True, text=True)
        if result.returncode != 0:
            shutil.rmtree(folder)
            return result.stderr.strip() or f"exit code {result.returncode}"
    return None


def check_cases(npusim: Path, roots: Sequence[Path], npus: Sequence[str], mode: str) -> bool:
    cases = [model.parent for root in roots for model in sorted(root.rglob("model.tflite"))]
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate(cases):
            refusal = compile_case(npusim, case, npus, Path(scratch, f"{case.name}-{number}"))
            if refusal is None:
                counts["compiled"] += 1
            elif OUT_OF_SCOPE.search(refusal):
                counts["skipped"] += 1
            else:
                counts["refused"] += 1
                print(refusal)
        print(", ".join(f"{counts[key]} {key}" for key in ("compiled", "skipped", "refused")))
        sys.stdout.flush()
        checked = subprocess.run([str(npusim), "check", scratch, "--sanitize", "--mode", mode])
    return checked.returncode == 0 and counts["refused"] == 0


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--npusim", type=Path, default=Path("build/release/bin/npusim"))
    parser.add_argument("--npus", default="u55-128", help="separated by commas")
    parser.add_argument("--mode", default="both", help="timed, fast or both")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, metavar="FOLDER")
    add_options(parser)
    options = parser.parse_args()
    passed = check_cases(options.npusim, options.roots, options.npus.split(","), options.mode)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
