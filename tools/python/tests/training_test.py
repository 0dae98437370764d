"""The transformer and training kernels against PyTorch's goldens, and how they are called."""

import json
import operator
import os
import subprocess
import sys

import numpy as np
import pytest
from examples import ROOT

import npusim
from npusim import Quantizer, training
from npusim import kernels as k

_, *GOLDENS = map(
    json.loads, (ROOT / "conformance/golden/tensors/training.ndjson").read_text().splitlines()
)


@pytest.fixture
def device():
    device = npusim.Device(mode="fast", sanitize=True)
    yield device
    assert device.take_findings() == []


def uploaded(device, value):
    if isinstance(value, list):
        return [uploaded(device, each) for each in value]
    if not isinstance(value, dict):
        return value
    quantizer = Quantizer(value["scale"], value["zero_point"])
    return device.tensor(value["codes"], quantizer, dtype=value["dtype"])


def reals(tensor):
    return (tensor.numpy().astype(float) - tensor.quantizer.zero_point) * tensor.quantizer.scale


def goldens(prefix):
    chosen = [case for case in GOLDENS if case["function"].startswith(prefix)]
    assert chosen
    return pytest.mark.parametrize("case", chosen, ids=operator.itemgetter("function"))


def results_of(device, case):
    function = operator.attrgetter(case["function"])(npusim)
    keywords = {name: uploaded(device, value) for name, value in case["keywords"].items()}
    results = function(*uploaded(device, case["arguments"]), **keywords)
    return [results] if isinstance(results, npusim.Tensor) else results


def error_share(actual, expected):
    assert actual.shape == np.shape(expected)
    return np.abs(actual - expected).max() / np.abs(expected).max()


@goldens("kernels.")
def test_a_kernel_is_close_to_pytorch(device, case):
    (result,), (expected,) = results_of(device, case), case["results"]
    codes = error_share(reals(result), expected) * np.abs(expected).max() / result.quantizer.scale
    # An int16 layer has a multiplier of 15 bits, and an int16 GELU interpolates.
    rounds_twice = result.dtype == "int16" and case["function"].startswith(
        ("kernels.conv", "kernels.gelu")
    )
    assert codes <= (2 if rounds_twice else 1)


@goldens("training.")
def test_a_gradient_is_close_to_autograd(device, case):
    for result, expected in zip(results_of(device, case), case["results"], strict=True):
        # The dense feature's own gradient is rounded to the product of the scales.
        bound = 1e-4 if "interaction" in case["function"] else 1e-6
        assert error_share(reals(result), expected) < bound


@goldens("mlp")
def test_an_mlp_s_gradients_are_close_to_autograd(device, case):
    x, grad, weights, scale = uploaded(device, case["arguments"])
    mlp = k.Mlp([(k.Weights(w), {"scale": scale, "clamp": "relu"}) for w in weights])
    results = [
        each for layer in training.mlp_backward(mlp, x, mlp.activations(x), grad) for each in layer
    ]
    for result, expected in zip(results, case["results"], strict=True):
        assert error_share(reals(result), expected) < 1e-6


@goldens("lamb")
def test_lamb_is_close_to_float64(device, case):
    param, grads, lr, weight_decay = uploaded(device, case["arguments"])
    start = reals(param)
    mean, square = (device.tensor(np.zeros(param.shape, "int32")) for _ in range(2))
    for step, grad in enumerate(grads, 1):
        training.lamb_step_(param, grad, mean, square, step, lr, weight_decay=weight_decay)
    results = reals(param) - start, mean.numpy() / 2**24, square.numpy() / 2**30
    # From zero the first step is all of the move, and its squared gradients are as few as 92 codes.
    bounds = 1e-4 if start.any() else 1e-3, 1e-4, 1e-4
    for result, expected, bound in zip(results, case["results"], bounds, strict=True):
        assert error_share(result, expected) < bound


def test_small_steps_add_up_only_in_a_master_copy(device):
    grad = device.tensor([1.0, -1.0], scale=1 / 64)
    moved = {}
    for precision in "int8", "int16", "mixed":
        weights = training.Parameter(device, [0.5, 0.25], reach=1, precision=precision)
        for _ in range(16):
            weights.add_(grad, -(2**-10))
        moved[precision] = weights.value.dtype.name, weights.value.dequantize().tolist()
    there = [0.5 - 1 / 64, 0.25 + 1 / 64]
    assert moved == {
        "int8": ("int8", [0.5, 0.25]),
        "int16": ("int16", there),
        "mixed": ("int8", there),
    }


def test_the_automatic_layout_changes_no_value(device):
    random = np.random.default_rng(1)
    x = device.tensor(random.normal(size=(2, 6, 5, 3)), scale=0.03)
    w = device.tensor(random.normal(size=(20, 3, 3, 3)), scale=0.02)

    def network():
        y = k.conv2d(x, w, padding=1, scale=0.2, clamp="relu")
        z = k.max_pool2d(k.add(y, y), 2)
        return (
            y,
            z,
            training.max_pool2d_backward(z, y, 2),
            training.conv2d_backward(x, y, w, padding=1)[1],
        )

    with training.auto_layout(device):
        blocked = network()
    plain = network()
    assert [each.descriptor.format for each in (*blocked[:2], plain[0])] == [
        "nhcwb16",
        "nhcwb16",
        "linear",
    ]
    for a, b in zip(blocked, plain, strict=True):
        np.testing.assert_array_equal(a.numpy(), b.numpy())


def test_a_gradient_goes_where_and_how_it_is_asked(device):
    x, grad = device.tensor([[1.0, 2.0]], scale=0.5), device.tensor([[3.0]], scale=0.25)
    place = device.empty((1, 2), "int16", Quantizer(0.125))
    dx, dw, _ = training.linear_backward(x, grad, x, dx={"scale": 1}, dw={"out": place})
    assert (dx.dtype, dx.tolist(), place.tolist()) == ("int8", [[3, 6]], [[24, 48]])
    assert dw.aliases(place)


REFUSALS = {
    "grad must have shape": lambda x, m: training.linear_backward(x, x, x),
    "a flag for dx": lambda x, m: training.linear_backward(x, x, x, [True]),
    "needs the table": lambda x, m: training.embedding_bag_backward(x, [0], [0, 1], 2, "max"),
    r"indices\[0\] is 2": lambda x, m: training.embedding_bag_backward(x, [2], [0, 1], 2),
    "must be int16": lambda x, m: training.packed_add_(x, x.clone(), x, 1),
    "exp_avg must be int32": lambda x, m: training.lamb_step_(x, x, x, m, 1, 0.1),
    "overlap": lambda x, m: training.lamb_step_(x, x, m, m, 1, 0.1),
    "counts from 1": lambda x, m: training.lamb_step_(x, x, m, m.clone(), 0, 0.1),
    "below 1": lambda x, m: training.lamb_step_(x, x, m, m.clone(), 1, 0.1, (0.9, 1)),
    "must be finite": lambda x, m: training.lamb_step_(x, x, m, m.clone(), 1, float("nan")),
    "beyond the reach": lambda x, m: training.Parameter(x.device, [2.0], 1),
    r"indices\[1\] is -1": lambda x, m: k.gather(x, [0, -1]),
    "integers, not bool": lambda x, m: k.gather(x, x > 0),
    "bool": lambda x, m: k.cast(x, "bool"),
    "not the end of the shape": lambda x, m: k.layer_norm(x, 2),
    "eps must be": lambda x, m: k.rms_norm(x, eps=-1),
    "not both": lambda x, m: k.attention(x, x, x, [[1]], is_causal=True),
    "for the bilinear mode": lambda x, m: k.resize(x[None], 2, align_corners=True),
    "output_padding 1": lambda x, m: k.conv_transpose2d(
        x[None], x[:, None, None], output_padding=1
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refused_call_names_the_cause_and_changes_nothing(device, message):
    x, moment = (device.tensor(np.ones((2, 3), dtype)) for dtype in ("int8", "int32"))
    with pytest.raises(npusim.Error, match=message):
        REFUSALS[message](x, moment)
    assert x.tolist() == moment.tolist() == [[1] * 3] * 2


def test_the_example_learns(build_dir, tmp_path):
    script = ROOT / "examples/train_dlrm/train_dlrm.py"
    arguments = (
        "--steps",
        "12",
        "--batch",
        "48",
        "--held-out",
        "400",
        "--mode",
        "fast",
        "--plot",
        "loss.svg",
    )
    done = subprocess.run(
        [sys.executable, script, *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(build_dir / "python")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert float(done.stdout.split("NPU ")[1].split(",")[0]) > 0.6
    assert "<polyline" in (tmp_path / "loss.svg").read_text()
