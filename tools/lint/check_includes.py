"""Checks every #include against the dependency rules of docs/architecture.md."""

import re
import subprocess
import sys
from pathlib import Path

PARTS = ("model", "sim", "driver", "traces", "conformance", "tools", "examples")
# The first folder that holds a file decides. Each lists the starts of the project's headers that
# it may use.
ALLOWED = {
    "model/": ("model/",),
    "sim/": ("model/", "sim/"),
    "driver/": ("model/", "driver/"),
    "traces/": ("model/", "traces/"),
    "conformance/reference/": ("conformance/reference/",),
    "conformance/": ("model/", "sim/", "driver/", "traces/", "conformance/"),
}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def violation(file: str, header: str) -> str | None:
    public = header.startswith("npusim/")
    name = header.removeprefix("npusim/")
    if name.split("/")[0] not in PARTS:
        return _library_violation(file, header)
    if not public and (file.startswith("examples/") or "/include/" in file):
        return "examples and installed headers may use only installed headers"
    if file.startswith("driver/") and name.startswith("model/datapath/"):
        return "the driver must not share the model's arithmetic"
    for folder, allowed in ALLOWED.items():
        if file.startswith(folder):
            # The reference's tests read golden files, through the adapter.
            exempt = folder == "conformance/reference/" and file.endswith("_test.cpp")
            return None if exempt or name.startswith(allowed) else f"{folder} must not use it"
    return None


def _library_violation(file: str, header: str) -> str | None:
    if header.startswith(("systemc", "tlm", "verilated")):
        return None if file.startswith(("sim/", "examples/")) else "only sim/ may use it"
    is_standard = "." not in header
    if file.startswith("conformance/reference/") and not file.endswith("_test.cpp"):
        return None if is_standard else "the reference uses the standard library alone"
    return None


def main() -> int:
    files = subprocess.check_output(["git", "ls-files", "*.cpp", "*.h"], text=True).splitlines()
    problems = [
        f"{file}: {header}: {reason}"
        for file in files
        for header in INCLUDE.findall(Path(file).read_text())
        if (reason := violation(file, header))
    ]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
