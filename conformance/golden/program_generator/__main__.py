"""Rewrites the golden programs whose paths match the patterns, or all of them."""

import argparse
import fnmatch
import importlib.metadata
import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import executorch_cases, executorch_samples, tosa_cases, tosa_samples

PACKAGES = ("ethos-u-vela", "executorch", "numpy", "torch", "torchao", "tosa-tools")
CONFORMANCE = Path(__file__).parents[2]
PROGRAMS = CONFORMANCE / "golden/programs"
SAMPLES = {
    "sources/executorch/operator_samples.bpte": executorch_samples.operator_samples,
    "sources/tosa/operator_samples.tosa": tosa_samples.operator_samples,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="program_generator", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as '*/tosa/*'")
    patterns = parser.parse_args().patterns

    writers: dict[str, Callable[[Path], None]] = {}
    writers |= {
        f"golden/programs/tosa/{name}": partial(tosa_cases.write, build)
        for name, build in tosa_cases.CASES.items()
    }
    writers["sources/tosa/sliced_product"] = tosa_cases.write_miscompiled
    writers["sources/tosa/look_alikes"] = tosa_cases.write_look_alikes
    writers |= {
        f"golden/programs/executorch/{name}": partial(executorch_cases.write, name)
        for name in executorch_cases.CASES
    }
    chosen = [n for n in (*writers, *SAMPLES) if any(fnmatch.fnmatch(n, p) for p in patterns)]
    if not chosen:
        parser.error("no case matches")
    for name in chosen:
        if name in SAMPLES:
            (CONFORMANCE / name).write_bytes(SAMPLES[name]())
            continue
        with tempfile.TemporaryDirectory() as temporary:
            (made := Path(temporary, "case")).mkdir()
            writers[name](made)
            shutil.rmtree(CONFORMANCE / name, ignore_errors=True)
            shutil.copytree(made, CONFORMANCE / name)

    modules = (executorch_cases, executorch_samples, tosa_cases, tosa_samples)
    manifest = {
        "versions": {package: importlib.metadata.version(package) for package in PACKAGES},
        "seeds": {module.__name__.rpartition(".")[2]: module.SEED for module in modules},
    }
    (PROGRAMS / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


main()
