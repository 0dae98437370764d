"""Runs the examples of the README and the docs.

The `python` and `sh` blocks of a page run in order in one scratch folder, and the blocks of one
language share their variables. A Python block that starts with a comment such as `# test_x.py` is
saved under that name instead. Mark what cannot run here as `shell` or `py`. C++ programs are built
by install_test.py.
"""

import re
import shutil
import subprocess

import pytest
from examples import PAGES, blocks

OPTIONAL_PACKAGES = {"ai_edge_litert", "distributed", "ethosu", "executorch", "torch"}
FIRMWARE_PROGRAMS = ("qemu-system-arm", "arm-none-eabi-gcc")


@pytest.fixture
def checkout(root, build_dir, tmp_path, monkeypatch):
    for folder in ("conformance", "examples", "sim", "traces"):
        shutil.copytree(root / folder, tmp_path / folder)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/release").symlink_to(build_dir)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_PLUGINS", "npusim.pytest_plugin")
    return tmp_path


@pytest.mark.filterwarnings("ignore::npusim.golden.OracleWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python", "sh")], ids=lambda page: page.name
)
def test_examples_run(page, checkout):
    variables, missing = {}, set()
    if page.name == "firmware.md" and not all(map(shutil.which, FIRMWARE_PROGRAMS)):
        pytest.skip(f"needs {' and '.join(FIRMWARE_PROGRAMS)}")
    saved_shell = checkout / ".variables"
    saved_shell.touch()
    for block in blocks(page, "python", "sh"):
        if block.language == "sh":
            script = [
                "bash",
                "-ec",
                f"set -a; source {saved_shell}\n{block.text}\nexport -p >{saved_shell}",
            ]
            done = subprocess.run(script, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, f"{page.name}:{block.line}\n{done.stdout}{done.stderr}"
        elif saved := re.match(r"# (\w+\.py)\n", block.text):
            (checkout / saved[1]).write_text(block.text)
        else:
            try:
                exec(compile("\n" * (block.line - 1) + block.text, page, "exec"), variables)
            except ModuleNotFoundError as error:
                if error.name.split(".")[0] not in OPTIONAL_PACKAGES:
                    raise
                missing.add(error.name)
    if missing:
        pytest.skip(f"all examples ran but those that need {', '.join(sorted(missing))}")
