"""Every way to install npusim, each used from outside the checkout. Run with `pytest -m install`.

The wheels are compiled with the build tree's settings, so that ccache already has their objects.
"""

import os
import re
import subprocess
import sys

import pytest
from examples import PAGES, blocks

import npusim

pytestmark = pytest.mark.install

DEMO = """
import sys, numpy as np, npusim
assert npusim.__file__.startswith(sys.prefix)
result = npusim.load(sys.argv[1]).run(np.load(sys.argv[2]))
npusim.testing.assert_bit_exact(result, np.load(sys.argv[3]))
print(result.outputs[0].argmax(), result.cycles > 0, npusim.__version__, npusim.git_revision)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def outside_the_checkout(build_dir, tmp_path, monkeypatch):
    cache = (build_dir / "CMakeCache.txt").read_text()
    settings = dict(re.findall(r"^(\w+):\w+=(.*)$", cache, re.MULTILINE))
    shared = ("CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS", "NPUSIM_WARNINGS_AS_ERRORS")
    defines = [f"{name}={settings[name]}" for name in shared if settings[name]]
    monkeypatch.setenv("SKBUILD_CMAKE_DEFINE", ";".join([*defines, "NPUSIM_BUILD_TESTS=OFF"]))
    monkeypatch.setenv("CMAKE_GENERATOR", settings["CMAKE_GENERATOR"])
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", "2")
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def demo(cases):
    names = ("u55-128.tflite", "samples/digit7.npy", "samples/scores7.npy")
    return [cases / "digits" / name for name in names]


def run_demo_command(program, demo):
    model, image, scores = demo
    assert "cycles" in run(program, "run", model, "--input", image, "--expect", scores)
    assert "It is a 7" in run(program, "demo", 7)


def run_demo_in_new_environment(requirement, demo, **variables):
    """Returns the installed package's git revision."""
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-compile", requirement, env=os.environ | variables)
    run_demo_command("venv/bin/npusim", demo)
    *seen, revision = run("venv/bin/python", "-c", DEMO, *demo).split()
    assert seen == ["7", "True", npusim.__version__]
    return revision


def test_a_wheel(root, demo, tmp_path):
    environment = os.environ | {"CCACHE_BASEDIR": str(root)}
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", root, env=environment)
    (wheel,) = tmp_path.glob(f"npusim-{npusim.__version__}-*.whl")
    run_demo_in_new_environment(wheel, demo)
    (package,) = tmp_path.glob("venv/lib/*/site-packages/npusim")
    assert (package / "py.typed").exists()
    assert (package / "_core.pyi").exists()
    run("venv/bin/pip", "install", "--no-compile", "pytest")
    (tmp_path / "test_fixture.py").write_text("def test_it(npu_device): assert npu_device.npu\n")
    assert "6 passed" in run("venv/bin/pytest", "test_fixture.py")


def test_the_source_folder(root, demo):
    run_demo_in_new_environment(root, demo, CCACHE_BASEDIR=str(root))


def test_the_git_url(root, demo, tmp_path):
    if not (root / ".git").exists():
        pytest.skip("this is not a git checkout")
    commit = run("git", "-C", root, "rev-parse", "HEAD").strip()
    # pip clones into TMPDIR.
    revision = run_demo_in_new_environment(
        f"git+{root.as_uri()}@{commit}", demo, TMPDIR=str(tmp_path), CCACHE_BASEDIR=str(tmp_path)
    )
    assert commit.startswith(revision)


def test_an_outside_cmake_project(root, build_dir, demo, tmp_path):
    run("cmake", "--install", build_dir, "--prefix", "staging")
    prefix = (tmp_path / "staging").rename(tmp_path / "moved")
    run_demo_command(prefix / "bin/npusim", demo)
    assert not [path for path in prefix.rglob("*.cmake") if str(root) in path.read_text()]

    guide = root / "docs/install.md"
    (lists,), (program,) = blocks(guide, "cmake"), blocks(guide, "cpp")
    (tmp_path / "main.cpp").write_text(program.text)
    others = {
        f"{page.stem}_{block.line}": block.text
        for page in PAGES
        for block in blocks(page, "cpp")
        if page != guide and "int main(" in block.text
    }
    headers = sorted(
        path.relative_to(prefix / "include") for path in prefix.rglob("include/**/*.h")
    )
    (tmp_path / "headers.cpp").write_text("".join(f"#include <{path}>\n" for path in headers))
    text = lists.text + "add_library(headers OBJECT headers.cpp)\n"
    text += "target_link_libraries(headers npusim::conformance)\n"
    text += f"add_subdirectory({root}/examples/check_models check_models)\n"
    for name, source in others.items():
        (tmp_path / f"{name}.cpp").write_text(source)
        text += f"add_executable({name} {name}.cpp)\n"
        text += f"target_link_libraries({name} npusim::conformance)\n"
    (tmp_path / "CMakeLists.txt").write_text(text)
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert run("build/my_kernel").startswith("0 5 in ")
    (tmp_path / "conformance").symlink_to(root / "conformance")
    for name in others:
        run(f"build/{name}")
    case = "conformance/golden/cases/mixed/transpose"
    assert "with 1 CPU operator(s): exact" in run("build/check_models/check_models", case)


def test_the_debian_package(build_dir, demo, tmp_path):
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob(f"npusim_{npusim.__version__}_*.deb")
    assert "libsystemc" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, "files")
    run_demo_command("files/usr/bin/npusim", demo)
    assert list(tmp_path.glob("files/usr/lib/**/npusimConfig.cmake"))


@pytest.mark.parametrize(("hidden", "named"), [("fmt", "libfmt-dev"), ("Python", "python3-dev")])
def test_a_missing_system_package_is_named(root, hidden, named):
    options = ["-DNPUSIM_PYTHON=ON", f"-DCMAKE_DISABLE_FIND_PACKAGE_{hidden}=ON"]
    done = subprocess.run(
        ["cmake", "-S", root, "-B", ".", *options], capture_output=True, text=True
    )
    assert done.returncode != 0
    assert f"apt-get install {named}" in done.stderr
