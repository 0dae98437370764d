"""Runs `npusim verify` on every case that has a source, with its own and with random inputs."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

COMPILED = (".pte", ".bpte", ".tflite", ".npz")


def reports(npusim: str, folders: list[Path]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A refusal or a fault gives an empty report."""
    sources = [
        path
        for folder in folders
        for pattern in ("*.tosa", "model.tflite")
        for path in folder.rglob(pattern)
    ]
    for source in sorted(sources):
        inputs = [f"--input={path}" for path in sorted(source.parent.glob("input*.npy"))]
        for compiled in sorted(p for p in source.parent.glob("u[0-9]*") if p.suffix in COMPILED):
            for given in (inputs, []):
                with tempfile.TemporaryDirectory() as scratch:
                    report = Path(scratch, "report.json")
                    command = [npusim, "verify", str(source), str(compiled), *given]
                    done = subprocess.run(
                        [*command, f"--report={report}"], capture_output=True, text=True
                    )
                    found = json.loads(report.read_text()) if done.returncode < 2 else {}
                yield f"{' '.join(command)}\n{done.stdout}{done.stderr}", found


def names_known_product(report: dict[str, Any]) -> bool:
    first = report.get("first_mismatch")
    return bool(first and first["known_difference"] and "MATMUL" in " ".join(first["kinds"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="cases on which it must be silent")
    parser.add_argument(
        "--miscompiled",
        nargs="+",
        type=Path,
        default=[],
        help="cases in which it must name a matrix product, as a known difference",
    )
    parser.add_argument("--npusim", default="build/release/bin/npusim")
    arguments = parser.parse_args()
    results = [
        (text, bool(report) and report["first_mismatch"] is None)
        for text, report in reports(arguments.npusim, arguments.folders)
    ]
    results += [
        (text, names_known_product(report))
        for text, report in reports(arguments.npusim, arguments.miscompiled)
    ]
    failures = [text for text, passed in results if not passed]
    print(
        *failures,
        f"verify: {len(results) - len(failures)} passed, {len(failures)} failed",
        sep="\n",
    )
    return 1 if failures or not results else 0


if __name__ == "__main__":
    raise SystemExit(main())
