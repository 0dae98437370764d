"""Checks npusim's weight encoder against Vela's codec.

Every weight stream of the given Vela-compiled models is encoded again by npusim. Vela's own decoder
must read the same weights from both, and each model's weights must be within 10% of Vela's size.
"""

import argparse
import importlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SIZE_LIMIT = 1.10


def records(data: bytes) -> Iterator[bytes]:
    position = 0
    while position < len(data):
        start = position + 4
        position = start + int.from_bytes(data[position:start], "little")
        yield data[start:position]


def check(recoder: Path, model: Path) -> bool:
    decode = importlib.import_module("ethosu.mlw_codec").decode
    output = subprocess.run([recoder, model], check=True, stdout=subprocess.PIPE).stdout
    streams = list(records(output))
    pairs = list(zip(streams[::2], streams[1::2], strict=True))
    differing = sum(decode(bytearray(theirs)) != decode(bytearray(ours)) for theirs, ours in pairs)
    their_bytes = sum(map(len, streams[::2]))
    ratio = sum(map(len, streams[1::2])) / max(their_bytes, 1)
    print(f"{ratio:.3f} of {their_bytes:8} bytes, {differing} of {len(pairs):3} differ  {model}")
    return differing == 0 and ratio <= SIZE_LIMIT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--recoder", type=Path, default=Path("build/release/bin/recode_weights"))
    arguments = parser.parse_args()
    passed = [check(arguments.recoder, model) for model in arguments.models]
    print(f"{sum(passed)} of {len(passed)} models passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
