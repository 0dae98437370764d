"""Times npusim and LiteRT in turn on the same models, and prints their ratios.

Each case is a folder with the source model.tflite, a compiled file, and its inputs and expected
outputs. A case may also be named by its compiled file, such as one for a U85. Every npusim run must
be exact. Needs: pip install ai-edge-litert
"""

import argparse
import importlib.metadata
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from measure import Npusim, add_common_arguments, cpu_name, median_ratio, print_table

SECONDS_PER_TURN = 0.1


def repeats_for(seconds: float) -> int:
    return max(1, min(2000, round(SECONDS_PER_TURN / seconds)))


def litert_contender(case: Path, resolver: OpResolverType) -> Callable[[], list[float]]:
    interpreter = Interpreter(
        str(case / "model.tflite"), num_threads=1, experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    inputs = {
        detail["index"]: np.load(case / f"input{number}.npy")
        for number, detail in enumerate(interpreter.get_input_details())
    }

    # Only invoke() is timed, while npusim's time includes its inputs and outputs.
    def infer() -> float:
        for index, array in inputs.items():
            interpreter.set_tensor(index, array)
        start = time.perf_counter()
        interpreter.invoke()
        return time.perf_counter() - start

    infer()
    repeats = repeats_for(infer())
    return lambda: [infer() for _ in range(repeats)]


def run_arguments(compiled: Path) -> list[str]:
    inputs = [f"--input={path}" for path in sorted(compiled.parent.glob("input*.npy"))]
    expected = [f"--expect={path}" for path in sorted(compiled.parent.glob("expected*.npy"))]
    return [str(compiled), *inputs, *expected]


def measure_case(npusim: Npusim, compiled: Path, rounds: int) -> dict[str, list[float]]:
    """For each contender, the median seconds of each of its turns."""
    case, arguments = compiled.parent, run_arguments(compiled)

    def warm(*options: str) -> Callable[[], list[float]]:
        repeats = repeats_for(npusim.warm_seconds([*arguments, *options], 1)[0])
        return lambda: npusim.warm_seconds([*arguments, *options], repeats)

    contenders: dict[str, Callable[[], list[float]]] = {
        "xnnpack": litert_contender(case, OpResolverType.AUTO),
        "fast": warm("--mode=fast"),
        "timed": warm("--mode=timed"),
        "two threads": warm("--mode=fast", "--threads=2"),
        "reference": litert_contender(case, OpResolverType.BUILTIN_REF),
        "process": lambda: [npusim.process_seconds(arguments)],
    }
    turns = defaultdict(list)
    for _ in range(rounds):
        for name, contender in contenders.items():
            turns[name].append(statistics.median(contender()))
    return turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--compiled", default="u55-128.tflite", help="the file in each folder")
    parser.add_argument(
        "--also", nargs="+", type=Path, default=[], help="cases that stay out of the mean"
    )
    add_common_arguments(parser)
    options = parser.parse_args()
    npusim = Npusim(options.npusim)
    files = {
        case.name if case.is_dir() else f"{case.parent.name}, {case.stem}": (
            case / options.compiled if case.is_dir() else case
        )
        for case in [*options.cases, *options.also]
    }
    seconds = {case: measure_case(npusim, file, options.rounds) for case, file in files.items()}

    print(f"{cpu_name()}, LiteRT {importlib.metadata.version('ai-edge-litert')}\n")
    names = list(next(iter(seconds.values())))
    print_table(
        ["milliseconds", *names, "peak MB"],
        [
            [
                case,
                *(f"{1000 * statistics.median(row[name]):.3g}" for name in names),
                f"{npusim.peak_megabytes(run_arguments(files[case])):.0f}",
            ]
            for case, row in seconds.items()
        ],
    )
    pairs = [
        ("fast", "xnnpack"),
        ("reference", "fast"),
        ("timed", "fast"),
        ("fast", "two threads"),
        ("process", "reference"),
    ]
    ratios = [
        (case, [median_ratio(row[a], row[b]) for a, b in pairs]) for case, row in seconds.items()
    ]
    columns = zip(*(row for _, row in ratios[: len(options.cases)]), strict=True)
    means = [statistics.geometric_mean(column) for column in columns]
    ratios.insert(len(options.cases), ("geometric mean", means))
    print_table(
        ["ratio", *(f"{a} / {b}" for a, b in pairs)],
        [[name, *(f"{ratio:.2f}" for ratio in row)] for name, row in ratios],
    )


if __name__ == "__main__":
    main()
