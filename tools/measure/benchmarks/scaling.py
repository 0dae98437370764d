"""Shows what ten times the pixels, the stream or the inputs cost in time and memory.

It builds its models with the golden suite's generator, and so needs the same packages. From the
top of the tree:

    PYTHONPATH=tools/python:conformance/golden python3 tools/measure/benchmarks/scaling.py
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measure import Npusim, add_common_arguments, cpu_name, median_ratio, print_table

from generator.network import Network
from npusim.golden import compile_model

DEPTH = 32


def write_chain(path: Path, height: int, width: int, layers: int) -> Path:
    """Compiles 3x3 convolutions, every second one depthwise."""
    network = Network(seed=1)
    x = network.input((1, height, width, DEPTH))
    for layer in range(layers):
        x = network.conv(x, DEPTH, activation="RELU", depthwise=layer % 2 == 1)
    path.write_bytes(compile_model(network.serialize([x]), "u55-128").model)
    return path


def write_inputs(path: Path, count: int, side: int) -> Path:
    shape = (count, 1, side, side, DEPTH)
    np.save(path, np.random.default_rng(1).integers(-128, 128, shape, dtype=np.int8))
    return path


def row(
    npusim: Npusim,
    name: str,
    pair: list[list[str]],
    seconds: Callable[[list[str]], float],
    tensor_bytes: int,
    rounds: int,
) -> list[str]:
    ratios = []
    for mode in ("fast", "timed"):
        turns = [[seconds([*run, f"--mode={mode}"]) for run in pair] for _ in range(rounds)]
        short_turns, long_turns = zip(*turns, strict=True)
        ratios.append(f"{median_ratio(long_turns, short_turns):.1f}")
    small, large = (npusim.peak_megabytes(run) for run in pair)
    return [name, *ratios, f"{small:.0f} to {large:.0f}", f"{tensor_bytes / 1e6:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    options = parser.parse_args()
    npusim = Npusim(options.npusim)

    def inference(arguments: list[str]) -> float:
        return statistics.median(npusim.warm_seconds(arguments, 9))

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wide = [write_chain(folder / f"wide{n}", n, 160, 6) for n in (80, 800)]
        long = [write_chain(folder / f"long{n}", 24, 24, n) for n in (40, 400)]
        small = write_chain(folder / "small", 24, 24, 10)
        sets = [write_inputs(folder / f"inputs{n}.npy", n, 24) for n in (300, 3000)]
        experiments = [
            ("pixels", [[str(model)] for model in wide], inference, 2 * 720 * 160 * DEPTH),
            (
                "stream length",
                [[str(model)] for model in long],
                inference,
                long[1].stat().st_size - long[0].stat().st_size,
            ),
            (
                "inputs",
                [[str(small), f"--input={inputs}"] for inputs in sets],
                npusim.process_seconds,
                sets[1].stat().st_size - sets[0].stat().st_size,
            ),
        ]
        rows = [row(npusim, *experiment, options.rounds) for experiment in experiments]
    print(f"{cpu_name()}\n")
    print_table(["ten times the", "fast time", "timed time", "peak MB", "added data, MB"], rows)


if __name__ == "__main__":
    main()
