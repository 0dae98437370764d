"""Runs clang-tidy on every C++ file, from the top of the tree: run_clang_tidy.py BUILD [WORD].

BUILD is configured with the "lint" preset, which merges each folder's sources, so that library
headers are parsed less often. Version 22 does not also search those headers for faults, as older
ones do. With WORD, only the translation units whose paths hold it are checked.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
MERGED_SOURCE = re.compile(r'^#include "(.+\.cpp)"', re.MULTILINE)


def sources_of(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in MERGED_SOURCE.findall(unit.read_text())}


def tidy(build: Path, unit: Path) -> str:
    ours = f"^{re.escape(str(ROOT))}/(model|sim|driver|traces|conformance|tools|examples)/"
    done = subprocess.run(
        [
            "clang-tidy-22",
            "--quiet",
            f"-p={build}",
            f"--config-file={ROOT / '.clang-tidy'}",
            f"--header-filter={ours}",
            "--extra-arg=-w",  # the compiler's warnings are the build's business
            unit,
        ],
        capture_output=True,
        text=True,
        check=False,
    )
    return "" if done.returncode == 0 else done.stdout or done.stderr


def main() -> int:
    build = Path(sys.argv[1])
    word = sys.argv[2] if len(sys.argv) > 2 else ""
    names = subprocess.check_output(["git", "ls-files", "*.cpp"], text=True).splitlines()
    tracked = {ROOT / name for name in names}
    commands = json.loads((build / "compile_commands.json").read_text())
    units = {Path(command["file"]) for command in commands}
    sources = {unit: sources_of(unit) & tracked for unit in units}
    unchecked = tracked.difference(*sources.values())
    for file in sorted(unchecked):
        print(f"{file.relative_to(ROOT)} is in no target of the lint preset")

    chosen = [unit for unit in units if sources[unit] and word in str(unit)]
    chosen.sort(key=lambda unit: len(sources[unit]), reverse=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = list(pool.map(lambda unit: tidy(build, unit), chosen))
    print(*filter(None, reports), sep="\n", end="")
    return 1 if unchecked or any(reports) else 0


if __name__ == "__main__":
    sys.exit(main())
