"""Compiles each source by itself, without making code: check_unmerged.py BUILD.

The other builds merge sources, where one file's includes hide that another lacks them. BUILD is
configured with the "debug" preset.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def errors_of(entry: dict[str, str]) -> str:
    command = [*shlex.split(entry["command"]), "-fsyntax-only"]
    done = subprocess.run(
        command, cwd=entry["directory"], capture_output=True, text=True, check=False
    )
    return "" if done.returncode == 0 else done.stderr


def main() -> int:
    entries = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        errors = list(filter(None, pool.map(errors_of, entries)))
    print(*errors, sep="\n", end="")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
