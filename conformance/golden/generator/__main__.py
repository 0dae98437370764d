"""Rewrites the golden cases whose names match the patterns, or all of them."""

import argparse
import fnmatch
import functools
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npusim import golden

from . import digits, graphs, lstm, operators, rules, u85
from .case import Case

_OLDER_VELA = "5.0.0"


def _cpu_operators(compiled: bytes) -> set[str]:
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    model = schema.ModelT.InitFromPackedBuf(compiled, 0)
    codes = (model.operatorCodes[entry.opcodeIndex] for entry in model.subgraphs[0].operators)
    return {names[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes} - {"CUSTOM"}


def _compile_with(vela: Path | None, folder: Path, target: golden.Target) -> None:
    """Adds a file that the Vela installed in the folder `vela` compiled."""
    if vela is None or not (vela / f"ethos_u_vela-{_OLDER_VELA}.dist-info").is_dir():
        raise ValueError(f"it needs --older-vela, a folder that holds Vela {_OLDER_VELA}")
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "ethosu.vela", str(folder / "model.tflite")]
        subprocess.run(
            [*command, f"--output-dir={output}", *target.vela_arguments()],
            env=os.environ | {"PYTHONPATH": str(vela)},
            check=True,
            capture_output=True,
        )
        shutil.copy(Path(output) / "model_vela.tflite", folder / target.file_name)


def _write(case: Case, older_vela: Path | None, folder: Path) -> None:
    """Makes the case, and refuses one that would not test what its name says."""
    golden.make_case(case.model(), folder, case.targets, inputs=case.inputs, seed=case.seed + 1)
    for target in case.older_targets:
        _compile_with(older_vela, folder, target)
    for target in (*case.targets, *case.older_targets):
        if target.form == "tflite":
            left = _cpu_operators((folder / target.file_name).read_bytes())
            if left != set(case.cpu_operators):
                raise ValueError(f"{target.stem} leaves {sorted(left)} to the CPU")
    for path in folder.glob("expected*.npy"):
        values = np.load(path)
        if len(np.unique(values)) < (2 if values.dtype == bool else 8):
            raise ValueError(f"{path.name} is nearly constant")


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'rules/*'")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "cases")
    parser.add_argument("--older-vela", type=Path, help=f"a folder with Vela {_OLDER_VELA}")
    arguments = parser.parse_args()
    warnings.simplefilter("error", golden.OracleWarning)

    writers: dict[str, Callable[[Path], None]] = {"digits": digits.write, "lstm": lstm.write}
    seeds = {"digits": digits.SEED, "lstm": lstm.SEED}
    for case in (*operators.cases(), *rules.cases(), *graphs.cases(), *u85.cases()):
        writers[case.name] = functools.partial(_write, case, arguments.older_vela)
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
