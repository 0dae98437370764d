"""Rewrites the kernel and view goldens, or writes more view cases elsewhere."""

import argparse
import json
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch

from npusim import golden

from . import kernels, views


def _write_lines(path: Path, cases: Iterable[Mapping[str, object]]) -> None:
    path.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tensor_generator", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "tensors")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--views", type=int, default=240, help="how many view cases")
    arguments = parser.parse_args()
    warnings.simplefilter("error", golden.OracleWarning)
    warnings.filterwarnings("ignore", message=".*quantized.*deprecated")

    arguments.output.mkdir(parents=True, exist_ok=True)
    _write_lines(arguments.output / "views.jsonl", views.cases(arguments.seed, arguments.views))
    header = {
        "format_version": 1,
        "seed": arguments.seed,
        "versions": {
            "numpy": np.__version__,
            "torch": torch.__version__,
            "ai-edge-litert": kernels.litert_version(),
        },
    }
    # Not .jsonl, which `npusim check` would take for view cases.
    _write_lines(arguments.output / "kernels.ndjson", [header, *kernels.cases(arguments.seed)])


main()
