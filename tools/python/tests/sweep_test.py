"""Sweeps, with the real Vela and with stand-ins that fail."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import npusim

VELA = Path(sys.executable).with_name("vela")
needs_vela = pytest.mark.skipif(not VELA.exists(), reason="needs Vela")


@pytest.fixture
def stand_in(tmp_path):
    """A program that is called as Vela is, with the output folder in $3."""

    def make(script):
        path = tmp_path / "vela"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return make


@needs_vela
def test_each_row_has_the_figures_of_its_own_file(command, cases, tmp_path):
    source, report = cases / "digits/model.tflite", tmp_path / "sweep.json"
    images = tmp_path / "images.npy"
    np.save(images, np.load(cases / "digits/held_out/images.npy")[:3])
    targets = "--npu", "u55-64,u65-256", "--memory-mode", "sram-only,dedicated-sram"
    files = "--report", report, "--html", tmp_path / "sweep.html", "--output-dir", tmp_path / "out"
    done = command("sweep", source, "-i", images, "--vela", VELA, *targets, *files)
    rows = json.loads(report.read_text())["rows"]
    # The U55 cannot keep its arena outside SRAM.
    assert [row["exact"] for row in rows] == [True, None, True, True]
    assert done.returncode == 1 and "Vela failed" in rows[1]["problem"]
    assert "3 of 4 exact against the reference kernels, on 3 samples" in done.stdout
    assert "ethos-u65-256" in (tmp_path / "sweep.html").read_text()
    for row in filter(lambda row: row["exact"], rows):
        alone = npusim.run(row["file"], system=row["system"], memory_mode=row["memory_mode"])
        assert row["cycles"] == alone.cycles
        assert row["flash_bytes"] == Path(row["file"]).stat().st_size
        assert row["arena_bytes"] == npusim.load(row["file"]).info["arena_bytes"]

    ours = npusim.sweep(source, npu="u55-64", memory_mode="sram-only", input=images)
    assert ours and ours.rows[0] | {"file": rows[0]["file"]} == rows[0]


def test_a_wrong_result_is_a_mismatch(cases, stand_in, tmp_path):
    compiled = bytearray((cases / "problems/conv_chain/u55-128.tflite").read_bytes())
    # NPU_SET_OFM_ZERO_POINT of the last operation.
    compiled[compiled.rindex(b"\x18\x01") + 2] ^= 4
    (tmp_path / "wrong.tflite").write_bytes(compiled)
    vela = stand_in(f'cp "{tmp_path}/wrong.tflite" "$3/model_vela.tflite"')
    result = npusim.sweep(cases / "problems/conv_chain/model.tflite", npu="u55-128", vela=vela)
    assert not result
    assert result.rows[0]["exact"] is False
    assert "MISMATCH" in str(result)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'ValueError: no room'; exit 1", "no room"),
        ("kill -SEGV $$", "crashed"),
        (":", "reason"),
    ],
)
def test_a_compiler_that_makes_nothing_is_an_error(cases, stand_in, script, cause):
    with pytest.raises(npusim.Error, match=cause):
        npusim.sweep(cases / "digits/model.tflite", npu="u55-128", vela=stand_in(script))


def test_bad_arguments_are_refused(command, cases):
    source = cases / "digits/model.tflite"
    for arguments, cause in [
        ((source, "--vela", "no-such-vela"), "pip install ethos-u-vela"),
        ((source, "--npu", "u55-128,ethos-u55-128"), "twice"),
        ((source, "--npu", "u55-128,,u55-64"), "--npu"),
        ((source, "--system", "nowhere"), "nowhere"),
        ((cases / "digits/u55-128.tflite",), "already compiled"),
    ]:
        done = command("sweep", *arguments)
        assert done.returncode == 2 and cause in done.stderr


def test_python_takes_sources_labels_and_bare_streams(cases, tmp_path):
    digits = cases / "digits"
    compiled, source = digits / "u55-128.tflite", digits / "model.tflite"
    scores = np.load(digits / "held_out/scores.npy")
    labels = np.load(digits / "held_out/labels.npy")
    files = {"input": digits / "held_out/images.npy", "labels": digits / "held_out/labels.npy"}
    report = npusim.run(compiled, mode="fast", source=source, **files).report
    assert report["accuracy"]["top1"] == np.mean(scores.argmax(-1).ravel() == labels)

    whole = npusim.load(compiled, source_model=source)
    image = np.load(digits / "input0.npy")
    result = whole.run(image)
    assert [layer["name"] for layer in result.report["layers"]] == [
        layer["name"] for layer in report["layers"]
    ]

    words = ", ".join(map(str, whole.streams[0]))
    (tmp_path / "stream.c").write_text(f"int other[] = {{0}}; uint32_t words[] = {{{words}}};")
    bare = f"{tmp_path}/stream.c:words"
    with pytest.raises(npusim.Error, match="without its weights"):
        npusim.load(bare, npu="u55-128")
