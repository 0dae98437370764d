"""Compiles each source by itself, without making code: check_unmerged.py BUILD.

The other builds merge sources, where one file's includes hide that another lacks them. BUILD is
configured with the "unmerged" preset. Clang does it, with cmake/common_headers.h precompiled as in
the "debug" preset, which takes a quarter of the time.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG = ["clang++-22", "-std=c++20", "-w"]
HEADER = Path(__file__).resolve().parents[2] / "cmake/common_headers.h"


def search_flags(command: str) -> list[str]:
    """The flags that decide what a source sees. The others would not fit the precompiled header."""
    words = shlex.split(command)
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word.startswith(("-I", "-D")) or "-isystem" in (before, word)
    ]


def errors_of(entry: dict[str, str], precompiled: Path) -> str:
    flags = [*search_flags(entry["command"]), "-include-pch", str(precompiled), "-fsyntax-only"]
    done = subprocess.run(
        [*CLANG, *flags, entry["file"]],
        cwd=entry["directory"],
        capture_output=True,
        text=True,
        check=False,
    )
    return "" if done.returncode == 0 else done.stderr


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    precompiled = build / "common_headers.pch"
    options = ["-fpch-instantiate-templates", "-xc++-header", str(HEADER), "-o", str(precompiled)]
    subprocess.run([*CLANG, *options], check=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        errors = list(filter(None, pool.map(lambda entry: errors_of(entry, precompiled), entries)))
    print(*errors, sep="\n", end="")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
