"""Times a model through Arm's TFLite Micro runner, as a whole process, beside `npusim run`.

The targets for MobileNetV2 are 2 seconds and 300 MB. Exits with 1 if one is missed.
"""

import argparse
import contextlib
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from runners import DEFAULT_NPUSIM, firmware_arguments, is_exact, npu_of, runner

MOST_SECONDS, MOST_MEGABYTES = 2, 300


def seconds_of(command: list[str]) -> tuple[float, float]:
    """Wall time, and the CPU time of the process and its children."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return time.perf_counter() - start, cpu


def peak_megabytes(command: list[str]) -> float:
    """The sum of the peaks of npusim and QEMU, which counts the memory that they share twice."""
    peaks: dict[str, int] = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        own = str(process.pid)
        while process.poll() is None:
            with contextlib.suppress(OSError):
                for each in [own, *Path(f"/proc/{own}/task/{own}/children").read_text().split()]:
                    if peak := re.search(
                        r"VmHWM:\s*(\d+)", Path(f"/proc/{each}/status").read_text()
                    ):
                        peaks[each] = int(peak[1])
            time.sleep(0.002)
    return sum(peaks.values()) * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as u55-128.tflite, in a case's folder")
    parser.add_argument("--npusim", type=Path, default=DEFAULT_NPUSIM)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    product = npu_of(options.model)[:3]
    board = 320 if product == "u85" else 300
    image = runner(board, product, "tflm")
    assert image is not None
    with tempfile.TemporaryDirectory() as work:
        arguments = firmware_arguments(image, board, options.model, Path(work))
        firmware = [str(options.npusim), "firmware", *arguments]
        alone = [str(options.npusim), "run", str(options.model), "--system=no-adapter"]
        rounds = [(*seconds_of(firmware), seconds_of(alone)[0]) for _ in range(options.rounds)]
        megabytes = peak_megabytes(firmware)
        if not is_exact(options.model, Path(work)):
            raise SystemExit("the runner's outputs are not the expected ones")
    wall, cpu, _ = (statistics.median(column) for column in zip(*rounds, strict=True))
    ratio = statistics.median(whole / bare for whole, _, bare in rounds)
    print(f"exact, in {wall:.2f} s ({cpu:.2f} s of CPU time) and {megabytes:.0f} MB")
    print(f"that is {ratio:.1f} times as long as `npusim run`")
    return 0 if wall <= MOST_SECONDS and megabytes <= MOST_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
