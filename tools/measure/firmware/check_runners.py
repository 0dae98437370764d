"""Runs golden cases through Arm's prebuilt runners, and compares outputs and cycles.

Outputs are compared with the case's expected ones, and the cycles that the runner prints with those
of `npusim run`. A model that the runner refuses is listed. Exits with 1 if anything differs.
"""

import argparse
import collections
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from runners import DEFAULT_NPUSIM, ROOT, Outcome, npu_of, run_case, runner

BOARDS = {"u55": (300, 310), "u65": (300, 310), "u85": (320,)}
RUNTIMES = {".tflite": "tflm", ".pte": "executorch"}


def cycles_of_run(npusim: Path, model: Path, outcome: Outcome) -> int:
    with tempfile.TemporaryDirectory() as folder:
        setup = ["--system=no-adapter", f"--memory-mode={outcome.report['memory_mode']}"]
        inputs = [f"--input={path}" for path in sorted(model.parent.glob("input[0-9].npy"))]
        command = [str(npusim), "run", str(model), *setup, *inputs, f"--report={folder}/report"]
        subprocess.run(command, capture_output=True, check=True)
        return int(json.loads(Path(folder, "report").read_text())["cycles"]["active"])


def verdict(npusim: Path, model: Path, outcome: Outcome) -> tuple[str, str]:
    if outcome.refusal and not outcome.report["fault"]:
        return "refused by the runner", outcome.refusal
    if not outcome.exact or outcome.failure:
        return "WRONG", outcome.failure or "other outputs"
    if outcome.report["firmware"]["streams"] == 0:
        return "exact, on the CPU alone", ""
    if outcome.printed_cycles != outcome.report["cycles"]["active"]:
        return "WRONG", f"printed {outcome.printed_cycles} cycles, unlike the report"
    cycles = cycles_of_run(npusim, model, outcome)
    if cycles == outcome.printed_cycles:
        return "exact, with equal cycles", ""
    detail = f"{outcome.printed_cycles} against {cycles}"
    if outcome.other_bus_limits:
        return "exact, with the cycles of other bus limits", detail
    return "WRONG", f"exact, but with cycles {detail}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="*", default=[ROOT / "conformance/golden/cases"]
    )
    parser.add_argument("--npusim", type=Path, default=DEFAULT_NPUSIM)
    parser.add_argument("--match", default="", help="only models whose path has this pattern")
    parser.add_argument("--every", type=int, default=1, help="only every Nth model")
    parser.add_argument("--all-boards", action="store_true", help="also the Corstone-310")
    options = parser.parse_args()
    models = [
        path
        for folder in options.folders
        for path in sorted(folder.rglob("u[0-9]5-*"))
        if path.suffix in RUNTIMES
        and (path.parent / "expected0.npy").exists()
        and re.search(options.match, str(path))
    ]
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for model in models[:: options.every]:
        product = npu_of(model)[:3]
        for board in BOARDS[product][: None if options.all_boards else 1]:
            group = f"{RUNTIMES[model.suffix]} on {product}, corstone-{board}"
            image = runner(board, product, RUNTIMES[model.suffix])
            kind, detail = "without a runner", ""
            if any(model.parent.glob("*.ptd")):
                kind = "left out, since the runner loads no .ptd"
            elif image:
                outcome = run_case(options.npusim, image, board, model)
                kind, detail = verdict(options.npusim, model, outcome)
            counts[group, kind] += 1
            if detail:
                print(f"{model}, corstone-{board}: {kind}: {detail}", flush=True)
    for (group, kind), count in sorted(counts.items()):
        print(f"{group}: {count} {kind}")
    kinds = {kind for _, kind in counts}
    return 1 if "WRONG" in kinds or not any(kind.startswith("exact") for kind in kinds) else 0


if __name__ == "__main__":
    sys.exit(main())
