"""Rewrites the golden cases whose names match the patterns, or all of them."""

import argparse
import fnmatch
import functools
import importlib.metadata
import json
import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim import golden

from . import digits, graphs, lstm, operators, rules
from .case import Case


def _cpu_operators(compiled: bytes) -> set[str]:
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    model = schema.ModelT.InitFromPackedBuf(compiled, 0)
    codes = (model.operatorCodes[entry.opcodeIndex] for entry in model.subgraphs[0].operators)
    return {names[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes} - {"CUSTOM"}


def _write(case: Case, folder: Path) -> None:
    """Makes the case, and refuses one that would not test what its name says."""
    golden.make_case(case.model(), folder, case.targets, inputs=case.inputs, seed=case.seed + 1)
    for target in case.targets:
        if target.form == "tflite":
            left = _cpu_operators((folder / target.file_name).read_bytes())
            if left != set(case.cpu_operators):
                raise ValueError(f"{target.stem} leaves {sorted(left)} to the CPU")
    for path in folder.glob("expected*.npy"):
        if len(np.unique(np.load(path))) < 8:
            raise ValueError(f"{path.name} is nearly constant")


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'rules/*'")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "cases")
    arguments = parser.parse_args()
    warnings.simplefilter("error", golden.OracleWarning)

    writers: dict[str, Callable[[Path], None]] = {"digits": digits.write, "lstm": lstm.write}
    seeds = {"digits": digits.SEED, "lstm": lstm.SEED}
    for case in (*operators.cases(), *rules.cases(), *graphs.cases()):
        writers[case.name] = functools.partial(_write, case)
        seeds[case.name] = case.seed
    chosen = [n for n in writers if any(fnmatch.fnmatch(n, p) for p in arguments.patterns)]
    if not chosen:
        parser.error("no case matches")

    failures = []
    for name in chosen:
        with tempfile.TemporaryDirectory() as draft:
            try:
                writers[name](Path(draft) / "case")
            except (RuntimeError, ValueError) as error:
                failures.append(f"{name}: {error}")
                continue
            shutil.rmtree(arguments.output / name, ignore_errors=True)
            shutil.copytree(Path(draft) / "case", arguments.output / name)
    if failures:
        raise SystemExit("\n".join(failures))

    others = {name: importlib.metadata.version(name) for name in ("scikit-learn", "tflite-micro")}
    manifest = {"format_version": 1, "versions": golden.versions() | others, "seeds": seeds}
    (arguments.output / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


main()
