"""What the scripts in this folder know about the units, and how they build plug-ins of them."""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
HDL = ROOT / "sim/rtl/hdl"
GOLDEN = ROOT / "conformance/golden/cases"


@dataclass(frozen=True)
class Unit:
    name: str
    helpers: tuple[str, ...]
    sizes: tuple[str, ...]  # as PARAMETERS takes them; the U55-128's comes first

    @property
    def top(self) -> str:
        return f"npusim_{self.name}"

    def sources(self, folder: Path = HDL) -> list[Path]:
        modules = (self.top, *self.helpers, "npusim_handshake")
        return [folder / f"{module}.sv" for module in modules]


UNITS = {
    "mac": Unit(
        "mac",
        (),
        (
            "PIXELS=2,CHANNELS=8",
            "PIXELS=1,CHANNELS=4",
            "PIXELS=1,CHANNELS=8",
            "PIXELS=4,CHANNELS=8",
        ),
    ),
    "output": Unit("output", ("npusim_rescale",), ("LANES=2", "LANES=1", "LANES=4")),
    "dma": Unit("dma", ("npusim_dma_walker",), ("BEAT_BYTES=8", "BEAT_BYTES=16")),
}


@dataclass(frozen=True)
class Plugin:
    name: str
    unit: Unit
    folder: Path = HDL
    coverage: bool = False


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--build", type=Path, default=ROOT / "build/release", help="the build that holds bin/npusim"
    )
    return parser


def require(program: str, package: str) -> None:
    if shutil.which(program) is None:
        sys.exit(f"{program} is missing: sudo apt-get install {package}")


def npusim_of(build: Path) -> Path:
    program = build.resolve() / "bin/npusim"
    if not program.is_file():
        sys.exit(f"{program} is missing: cmake --preset release && cmake --build --preset release")
    return program


def run(command: Sequence[str | Path], cwd: Path | None = None) -> str:
    """Returns the command's output, or shows it and exits if the command fails."""
    result = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nfailed: {' '.join(map(str, command))}")
    return result.stdout


def write_if_changed(path: Path, text: str) -> None:
    """Keeps the time stamp of an unchanged file, so that nothing is built again."""
    if not path.is_file() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def build_plugins(project: Path, plugins: Sequence[Plugin]) -> dict[str, Path]:
    """Builds one size of each, in one CMake project so that they share Verilator's runtime."""
    require("verilator", "verilator")
    project = project.resolve()
    lines = [
        "cmake_minimum_required(VERSION 3.25)",
        "project(npusim_rtl_plugins LANGUAGES CXX)",
        f'include("{ROOT}/cmake/NpusimRtl.cmake")',
    ]
    for plugin in plugins:
        unit = plugin.unit
        sources = " ".join(f'"{source}"' for source in unit.sources(plugin.folder.resolve()))
        lines.append(
            f"npusim_add_rtl_plugin({plugin.name} UNIT {unit.name} TOP {unit.top} SOURCES {sources}"
            f" PARAMETERS {unit.sizes[0]} VERILATOR_ARGS -Wno-lint"
            f"{' COVERAGE' if plugin.coverage else ''})"
        )
    write_if_changed(project / "CMakeLists.txt", "\n".join(lines) + "\n")
    launcher = shutil.which("ccache") or ""
    binaries = project / "out"
    run(["cmake", "-S", project, "-B", binaries, f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}"])
    run(["cmake", "--build", binaries, "--parallel", "2"])
    return {plugin.name: binaries / f"{plugin.name}.so" for plugin in plugins}
