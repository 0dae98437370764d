"""The assertions, the pytest fixtures and the quality report."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npusim
from npusim import quality
from npusim.testing import assert_bit_exact, assert_cycles_within


@pytest.fixture
def digits(cases):
    return npusim.load(cases / "digits/u55-128.tflite")


def test_a_mismatch_is_explained_as_by_the_command(command, tmp_path):
    expected = np.arange(12, dtype="int8").reshape(3, 4)
    actual = expected.copy()
    actual[1, 2:] += np.array([1, -3], "int8")
    np.save(tmp_path / "expected.npy", expected)
    np.save(tmp_path / "actual.npy", actual)
    with pytest.raises(AssertionError, match=r"2 of 12 .* \[1, 2\]: expected 6, got 7") as raised:
        assert_bit_exact(actual, expected)
    printed = command("diff", tmp_path / "expected.npy", tmp_path / "actual.npy").stdout
    assert str(raised.value).split()[-6:] == printed.split()[-6:]


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.int8([1, 2]), np.int16([1, 2])),
        (np.int8([1, 2]), np.int8([1, 2, 3])),
        (np.int8([[1, 2], [1, 2]]), np.int8([1, 2])),
        (np.int8([1, 2]), [257, 2]),
        (np.int8([1, 2]), [1.5, 2]),
        (np.float32([0.0]), np.float32([-0.0])),
    ],
)
def test_near_misses_fail(actual, expected):
    with pytest.raises(AssertionError):
        assert_bit_exact(actual, expected)


def test_quantizers_and_output_counts_matter(device, digits):
    assert_bit_exact(device.tensor([1, 2], dtype="int8"), [1, 2])
    with pytest.raises(AssertionError, match="Quantizer"):
        assert_bit_exact(device.tensor([1], scale=1), device.tensor([1], scale=2))
    result = digits.run(digits.random_inputs())
    with pytest.raises(AssertionError, match="1 output"):
        assert_bit_exact(result, result.outputs * 2)
    with pytest.raises(AssertionError, match="BUILTIN_REF"):
        assert_bit_exact(result, ~result.outputs[0])


def test_a_cycle_budget(digits):
    result = digits.run(digits.random_inputs())
    assert_cycles_within(result, result.cycles)
    with pytest.raises(AssertionError, match=r"1 over the budget[\s\S]*conv at offset"):
        assert_cycles_within(result, result.cycles - 1)


def test_fixtures_run_on_the_chosen_configurations(pytester):
    pytester.makepyfile("""
        import pytest, npusim

        def test_all(npu_device, npu):
            assert npu_device.npu == "ethos-" + npu

        @pytest.mark.npu("u55-32", "Ethos-U65-512", mode="both")
        def test_some(npu_device):
            assert npu_device.npu in ("ethos-u55-32", "ethos-u65-512")

        @pytest.mark.npu("u55-64")
        def test_sanitized(npu_device):
            npusim.kernels.tanh(npu_device.empty(8))
    """)
    result = pytester.runpytest_subprocess("-p", "npusim.pytest_plugin")
    result.assert_outcomes(passed=11, errors=1)
    result.stdout.fnmatch_lines(["*uninitialized-read*"])
    result = pytester.runpytest_subprocess(
        "-p", "npusim.pytest_plugin", "--npu=u55-32", "--npu-mode=fast"
    )
    result.assert_outcomes(passed=2, skipped=1)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), max_size=30))
def test_roc_auc_counts_pairs_and_half_of_the_ties(samples):
    scores, labels = np.array([*samples, (2, False), (1, True)]).T
    differences = np.subtract.outer(scores[labels == 1], scores[labels == 0])
    assert quality.roc_auc(scores, labels) == pytest.approx(np.mean((np.sign(differences) + 1) / 2))


def test_error_statistics():
    report = quality.compare([[1, 0], [0, 1], [2, 1]], [[1, 0], [0, 3], [0, 1]], [0, 1, 1])
    assert (report.samples, report.mean_error, report.max_absolute_error) == (3, 0, 2)
    assert report.mean_absolute_error == pytest.approx(4 / 6)
    assert report.rms_error == pytest.approx((8 / 6) ** 0.5)
    assert report.sqnr_db == pytest.approx(10 * np.log10(11 / 8))
    assert (report.top1_agreement, report.accuracy, report.float_accuracy) == (2 / 3, 2 / 3, 1)
    json.dumps(quality.compare([1], [1]).to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([], []), "no samples"),
        (([1, 2], [1]), "2 samples"),
        (([1], [np.nan]), "NaN"),
        (([1, 2], [1, 2], [0]), "1 labels"),
        (([[1, 2]], [[1, 2]], [2]), "0 to 1"),
    ],
)
def test_bad_data_is_refused(arguments, words):
    with pytest.raises(npusim.Error, match=words):
        quality.compare(*arguments)


def test_the_digit_classifier_against_its_float_model(cases, digits):
    held_out = {path.stem: np.load(path) for path in (cases / "digits/held_out").iterdir()}
    report = quality.evaluate(
        digits, held_out["images"], held_out["float_scores"], held_out["labels"]
    )
    reals = digits.outputs[0].quantizer.dequantize(held_out["scores"])
    assert report == quality.compare(reals, held_out["float_scores"], held_out["labels"])
    assert report.accuracy == 353 / 360
    metrics = pytest.importorskip("sklearn.metrics")
    one_hot = np.eye(10)[held_out["labels"]]
    assert report.roc_auc == pytest.approx(metrics.roc_auc_score(one_hot, reals[:, 0]))
