"""Text files as people, editors and spreadsheets save them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import npusim

MODEL = "m/a/u55-128.tflite"
FORMS = {
    "mark": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "empty lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
}


@pytest.fixture
def readers(case, root, command):
    """For each format: a clean file, and what npusim makes of such a file."""
    shutil.copytree(root / "traces/recorded", ".", dirs_exist_ok=True)
    shutil.copy(root / "sim/system/testdata/vela.ini", ".")
    shutil.copy(root / "sim/system/testdata/system-v1.json", ".")
    shutil.copy(root / "tools/compat/stored-1/tuning.json", ".")
    views = (root / "conformance/golden/tensors/views.jsonl").read_text().splitlines(True)
    Path("v.jsonl").write_text("".join(views[:3]))
    command("disasm", MODEL, "-o", "s.txt")
    npusim.run(MODEL, report="r.json")
    shutil.copy("r.json", "clean.json")

    def assemble():
        done = command("asm", "s.txt", "-o", "s.bin")
        if done.returncode != 0:
            raise npusim.Error(done.stderr)
        return Path("s.bin").read_bytes()

    return {
        "vela.ini": lambda: npusim.run(MODEL, system="vela.ini:Board").cycles,
        "system-v1.json": lambda: npusim.run(MODEL, system="system-v1.json").cycles,
        "tuning.json": lambda: len(npusim.graph.TuningLog("tuning.json")),
        "board_log.txt": lambda: npusim.replay("board_log.txt").report,
        "board_log.txt.images/stream.hex": lambda: npusim.replay("board_log.txt").report,
        "v.jsonl": lambda: repr(npusim.check("v.jsonl", mode="fast")),
        "r.json": lambda: npusim.diff("clean.json", "r.json").text,
        "s.txt": assemble,
    }


def test_each_form_reads_as_the_clean_file_or_names_its_encoding(readers):
    for name, read in readers.items():
        text, clean = Path(name).read_text(), read()
        for form, save in FORMS.items():
            Path(name).write_bytes(save(text))
            if form.startswith("utf-16"):
                with pytest.raises(npusim.Error, match="UTF-16"):
                    read()
            else:
                assert read() == clean, (name, form)
        Path(name).write_text(text)


def test_a_table_of_cycles_as_spreadsheets_save_it(case, build_dir):
    if not (build_dir / "bin/npusim-timing").exists():
        pytest.skip("built without libcsv")
    cycles = json.dumps(npusim.run(MODEL).cycles)
    header = ["network", "npu", "system", "memory_mode", "cycles", "axi0_beats"]
    row = ["a", "u55-128", "u55-high-end", "shared-sram", cycles, "99999"]

    def timing(*rows, separator=","):
        Path("t.csv").write_text("".join(separator.join(cells) + "\r\n" for cells in rows))
        return subprocess.run(["npusim-timing", "t.csv", "m"], capture_output=True, text=True)

    clean = timing(header, row)
    assert clean.returncode == 1  # The beats are far off.
    typed = ["Network", " NPU", "System ", "Memory mode", "CYCLES", "AXI0-beats"]
    for done in (
        timing(header, row, separator=";"),
        timing(header, row, separator="\t"),
        timing(["sep=;"], ["Cycles, as measured"], [], typed, [""] * 6, row, [], separator=";"),
        timing(*([f'"{cell}"' for cell in cells] for cells in (header, row))),
        timing([*header, ""], [*row[:5], "99999.0", ""]),
    ):
        assert (done.returncode, done.stdout, done.stderr) == (1, clean.stdout, "")
    assert "'beats' is not compared" in timing([*header[:5], "beats"], row).stderr
    assert "'cycles' twice" in timing([*header[:5], "Cycles"], row).stderr
    assert "row 2: 'axi0_beats' is '99,999'" in timing(header, [*row[:5], '"99,999"']).stderr
