"""Checks every C++ file against the dependency rules of docs/architecture.md."""

import graphlib
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

PARTS = ("model", "sim", "driver", "traces", "conformance", "tools", "examples")
# The first folder that holds a file decides. Each lists the starts of the project's headers that
# it may use.
ALLOWED = {
    "model/base/": ("model/base/", "model/array.h", "model/error.h"),
    "model/": ("model/",),
    "sim/": ("model/", "sim/"),
    "driver/": ("model/", "driver/"),
    "traces/": ("model/", "traces/"),
    "conformance/reference/": ("conformance/reference/",),
    "conformance/": ("model/", "sim/", "driver/", "traces/", "conformance/"),
}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
TEST_CODE = re.compile(r"(_test|_libfuzzer|_bench)\.cpp$|/test_\w+\.h$|_fixture\.h$")
FAMILY_FOLDER = re.compile(r"/(u\d\d)/")
REGISTRIES = ("model/families.cpp", "sim/families.cpp", "driver/families.cpp")
# These released headers have a default or a constexpr function that names a product.
RELEASED_WITH_PRODUCTS = (
    "model/include/npusim/model/config.h",
    "model/include/npusim/model/registers.h",
)
# The fuzzer's programs and the calibration are written for one family on purpose.
MAY_USE_A_FAMILY = (*REGISTRIES, "conformance/fuzz/commands/", "tools/measure/")
LIBRARIES = ("model/", "sim/", "driver/", "traces/", "conformance/")
WRITE_COMMAND_LINES = ("conformance/fuzz/repeat_command.cpp", "conformance/sweep/vela.cpp")
FLAG = re.compile(r'"[^"\n]*(?<![\w-])--[a-z][\w-]+')
OTHER_PROGRAMS_FLAGS = (
    "--accelerator-config",
    "--enable-debug-db",
    "--optimise",
    "--separate-io-regions",
)


def violation(file: str, header: str) -> str | None:
    public = header.startswith("npusim/")
    name = header.removeprefix("npusim/")
    if name.split("/")[0] not in PARTS:
        return _library_violation(file, header)
    if not public and (file.startswith("examples/") or "/include/" in file):
        return "examples and installed headers may use only installed headers"
    if file.startswith("driver/") and name.startswith("model/datapath/"):
        return "the driver must not share the model's arithmetic"
    family = FAMILY_FOLDER.search(name)
    is_free = file.startswith(MAY_USE_A_FAMILY) or TEST_CODE.search(file)
    if family and family[0] not in file and not is_free:
        return "only its family's folders and the registry may use it"
    for folder, allowed in ALLOWED.items():
        if file.startswith(folder):
            # The tests of the two bottom layers use helpers from above.
            exempt = folder.count("/") > 1 and file.endswith("_test.cpp")
            return None if exempt or name.startswith(allowed) else f"{folder} must not use it"
    return None


def _library_violation(file: str, header: str) -> str | None:
    if header.startswith(("systemc", "tlm", "verilated")):
        return None if file.startswith(("sim/", "examples/")) else "only sim/ may use it"
    is_standard = "." not in header
    if file.startswith("conformance/reference/") and not file.endswith("_test.cpp"):
        return None if is_standard else "the reference uses the standard library alone"
    return None


def text_violations(file: str, text: str) -> list[str]:
    if TEST_CODE.search(file):
        return []
    found = []
    knows_products = FAMILY_FOLDER.search(file) or file in REGISTRIES + RELEASED_WITH_PRODUCTS
    if re.search(r"\bProduct::", text) and not knows_products:
        found.append("it names a product; ask the Family instead")
    if file.startswith(LIBRARIES) and file not in WRITE_COMMAND_LINES:
        flags = [match[0] for match in FLAG.finditer(text)]
        if any(not flag.endswith(OTHER_PROGRAMS_FLAGS) for flag in flags):
            found.append("a library must not name a flag; use option()")
    return found


def folder_cycle(sources: Mapping[str, str]) -> list[str]:
    """Folders whose files include each other in a ring, or nothing."""
    uses: dict[str, set[str]] = {}
    for file, text in sources.items():
        if TEST_CODE.search(file):
            continue
        folder = _folder_in_part(file)
        headers = [header for header in INCLUDE.findall(text) if header in sources]
        uses.setdefault(folder, set()).update({*map(_folder_in_part, headers)} - {folder})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return list(error.args[1])
    return []


def _folder_in_part(file: str) -> str:
    return "/".join(Path(file).parent.parts[:2])


def main() -> int:
    files = subprocess.check_output(["git", "ls-files", "*.cpp", "*.h"], text=True).splitlines()
    sources = {file: Path(file).read_text() for file in files}
    problems = [
        f"{file}: {header}: {reason}"
        for file, text in sources.items()
        for header in INCLUDE.findall(text)
        if (reason := violation(file, header))
    ]
    for file, text in sources.items():
        problems += [f"{file}: {reason}" for reason in text_violations(file, text)]
    if cycle := folder_cycle(sources):
        problems.append(f"these folders include each other: {', '.join(cycle)}")
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
