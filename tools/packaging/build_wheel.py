"""Builds a wheel that needs only Python and NumPy, on this Debian and on later ones.

It holds the shared libraries that npusim links, and the licences of all that went into it. Built on
Debian 12, it also holds a module for the Python of Debian 13.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NEXT_SUITE, NEXT_PYTHON = "trixie", (3, 13)
# Their code is compiled in, so no shared library shows it.
COMPILED_IN = (
    "libcli11-dev",
    "libflatbuffers-dev",
    "libhwy-dev",
    "libspdlog-dev",
    "nlohmann-json3-dev",
    "pybind11-dev",
    "verilator",
)


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def tool(name: str, *arguments: str | Path) -> None:
    output_of(sys.executable, "-m", name, *arguments)


def next_python_headers(folder: Path) -> Path:
    """Unpacks the next Debian's Python and pybind11 headers, without installing anything."""
    include = folder / "usr/include"
    if include.exists():
        return include
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    mirror = os.environ.get("NPUSIM_DEBIAN_MIRROR", "http://deb.debian.org/debian")
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (folder / "sources.list").write_text(f"deb [signed-by={keyring}] {mirror} {NEXT_SUITE} main\n")
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::Status": os.devnull,
        "Dir::Cache": folder,
    }
    apt = ["apt-get", "-qq", *(f"-o={name}={value}" for name, value in settings.items())]
    output_of(*apt, "update")
    output_of(
        *apt, "download", "libpython{}.{}-dev".format(*NEXT_PYTHON), "pybind11-dev", cwd=folder
    )
    for package in folder.glob("*.deb"):
        output_of("dpkg-deb", "--extract", package, folder / "unpacked")
    (folder / "unpacked/usr").rename(folder / "usr")
    return include


def package_of(bundled: Path) -> str:
    """The Debian package of a library that auditwheel copied, and renamed with a hash."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name)
    return output_of("dpkg-query", "--search", f"*/{name}").split(":")[0]


def add_notices(tree: Path) -> None:
    (info,) = tree.glob("*.dist-info")
    notices = info / "licenses"
    (notices / "third-party").mkdir(parents=True, exist_ok=True)
    linked = {package_of(library) for library in tree.glob("npusim.libs/*")}
    present = {name for name in COMPILED_IN if Path("/usr/share/doc", name).exists()}
    lines = [
        "This wheel holds code from these Debian packages, whose notices lie beside this file:"
    ]
    for package in sorted(linked | present):
        notice = Path("/usr/share/doc", package, "copyright").read_text()
        (notices / f"third-party/{package}.txt").write_text(notice)
        # Debian's notices refer to the common licences by path.
        for name in re.findall(r"common-licenses/([\w.+-]*\w)", notice):
            if (text := Path("/usr/share/common-licenses", name)).exists():
                shutil.copy(text, notices / f"third-party/{name}.txt")
        lines.append(output_of("dpkg-query", "--show", package).replace("\t", " ").strip())
    lines.append("Their sources are at https://sources.debian.org.")
    (notices / "third-party/README.txt").write_text("\n".join(lines) + "\n")


def only_wheel(folder: Path) -> Path:
    (wheel,) = folder.glob("*.whl")
    return wheel


def build(work: Path, destination: Path, with_next_python: bool) -> Path:
    pythons = [sys.version_info[:2]]
    settings = []
    if with_next_python:
        pythons.append(NEXT_PYTHON)
        headers = next_python_headers(ROOT / "build" / f"{NEXT_SUITE}-headers")
        settings = [
            f"--config-settings=cmake.define.NPUSIM_OTHER_PYTHON={'.'.join(map(str, NEXT_PYTHON))}",
            f"--config-settings=cmake.define.NPUSIM_OTHER_PYTHON_INCLUDE_DIR={headers}",
        ]
    tool("pip", "wheel", "--no-deps", "--wheel-dir", work / "plain", *settings, ROOT)
    tool("auditwheel", "repair", "--wheel-dir", work / "repaired", only_wheel(work / "plain"))
    tool("wheel", "unpack", "--dest", work / "tree", only_wheel(work / "repaired"))
    (tree,) = (work / "tree").iterdir()
    add_notices(tree)
    tool("wheel", "pack", "--dest-dir", work, tree)
    tags = ".".join(f"cp{major}{minor}" for major, minor in pythons)
    tool("wheel", "tags", "--remove", "--python-tag", tags, "--abi-tag", tags, only_wheel(work))
    destination.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(only_wheel(work), destination / only_wheel(work).name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, default=ROOT / "dist")
    parser.add_argument("--this-python-only", action="store_true", help="leave out Debian 13's")
    options = parser.parse_args()
    # auditwheel looks for patchelf, which pip has put beside this interpreter.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with_next_python = sys.version_info[:2] < NEXT_PYTHON and not options.this_python_only
    with tempfile.TemporaryDirectory() as work:
        print(build(Path(work), options.output_dir, with_next_python))


if __name__ == "__main__":
    main()
