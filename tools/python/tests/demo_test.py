import numpy as np
import pytest

import npusim


def test_the_demo_tells_each_digit_as_the_command_does(command, capsys, cases):
    for digit in range(10):
        result = npusim.demo(digit)
        assert result.passed
        assert (result.outputs[0] == np.load(cases / f"digits/samples/scores{digit}.npy")).all()
        printed = capsys.readouterr().out
        assert f"It is a {digit} " in printed
    assert command("demo", 9).stdout == printed
    assert command("demo", 10).returncode == 2
    with pytest.raises(npusim.Error, match="from 0 to 9"):
        npusim.demo(-1)


def test_the_demo_leaves_files_to_go_on_with(command, tmp_path):
    assert command("demo", "--output-dir", tmp_path).returncode == 0
    files = {"input": tmp_path / "digit3.npy", "expect": tmp_path / "scores3.npy"}
    assert npusim.run(tmp_path / "digits.tflite", **files).passed
    assert (tmp_path / "profile.html").exists()
