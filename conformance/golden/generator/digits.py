"""The demo: a small convolutional classifier of 8x8 handwritten digits, trained with NumPy.

The images and labels are scikit-learn's copy of "Optical Recognition of Handwritten Digits" by
E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits

from npusim import golden

from .builder import Array, Quant, Tensor, options
from .case import EVERY_CONFIGURATION
from .network import Network

SEED = 8
HELD_OUT = 360
EPOCHS = 25
BATCH = 32
INPUT_QUANT = Quant(1 / 255, -128)
# Weights in TFLite's order (output, height, width, input). Both convolutions are unpadded, so the
# maps shrink from 8x8 to 6x6 and 4x4.
SHAPES = ((16, 3, 3, 1), (24, 3, 3, 16), (10, 4 * 4 * 24))

Layer = tuple[Array, Array]


def _patches(maps: Array) -> Array:
    windows = sliding_window_view(maps, (3, 3), axis=(1, 2)).transpose(0, 1, 2, 4, 5, 3)
    return windows.reshape(*windows.shape[:3], -1)


def _forward(layers: list[Layer], images: Array) -> list[Array]:
    """The input and each layer's output."""
    maps = [images]
    for weights, bias in layers[:2]:
        maps.append(np.maximum(_patches(maps[-1]) @ weights.reshape(len(bias), -1).T + bias, 0))
    weights, bias = layers[2]
    return [*maps, maps[-1].reshape(len(images), -1) @ weights.T + bias]


def _gradients(layers: list[Layer], images: Array, labels: Array) -> list[Array]:
    """Of the mean cross-entropy, for each layer's weights and then its bias."""
    *maps, logits = _forward(layers, images)
    error = np.exp(logits - logits.max(1, keepdims=True))
    error = (error / error.sum(1, keepdims=True) - np.eye(10)[labels]) / len(labels)
    gradients = [error.T @ maps[2].reshape(len(labels), -1), error.sum(0)]
    error = (error @ layers[2][0]).reshape(maps[2].shape)
    for index in (1, 0):
        weights = layers[index][0]
        error = error * (maps[index + 1] > 0)
        change = np.tensordot(error, _patches(maps[index]), ((0, 1, 2), (0, 1, 2)))
        gradients[:0] = [change.reshape(weights.shape), error.sum((0, 1, 2))]
        flipped = weights[:, ::-1, ::-1].transpose(1, 2, 0, 3).reshape(-1, weights.shape[3])
        error = _patches(np.pad(error, ((0, 0), (2, 2), (2, 2), (0, 0)))) @ flipped
    return gradients


def _train(images: Array, labels: Array, rng: np.random.Generator) -> list[Layer]:
    layers = [(rng.normal(0, np.sqrt(2 / np.prod(s[1:])), s), np.zeros(s[0])) for s in SHAPES]
    parameters = [array for layer in layers for array in layer]
    velocities = [np.zeros_like(array) for array in parameters]
    for epoch in range(EPOCHS):
        rate = 0.04 * (1 - epoch / EPOCHS)
        for batch in np.array_split(rng.permutation(len(labels)), len(labels) // BATCH):
            gradients = _gradients(layers, images[batch], labels[batch])
            for array, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
                velocity[...] = 0.9 * velocity - rate * (gradient + 1e-3 * array)
                array += velocity
    return layers


def _covering(values: Array) -> Quant:
    low = min(values.min(), 0)
    scale = (values.max() - low) / 255
    return Quant(scale, round(-128 - low / scale))


def _parameters(n: Network, x: Tensor, layer: Layer) -> list[Tensor]:
    weights, bias = layer
    if x.quant is None:
        return [n.constant(weights.astype("f4")), n.constant(bias.astype("f4"))]
    channel_axes = (1, 2, 3) if weights.ndim == 4 else None
    scales = np.abs(weights).max(channel_axes, keepdims=True) / 127
    bias_scales = scales.ravel() * x.scale
    return [
        n.constant(np.round(weights / scales).astype("i1"), Quant(scales.ravel()), "weights"),
        n.constant(np.round(bias / bias_scales).astype("i4"), Quant(bias_scales), "bias"),
    ]


def _export(layers: list[Layer], calibration: Array | None) -> bytes:
    """The int8 model, with ranges from the calibration images, or without them the float model."""
    quants: list[Quant | None] = [None] * 4
    if calibration is not None:
        quants = [INPUT_QUANT, *map(_covering, _forward(layers, calibration)[1:])]
    n = Network(SEED)
    x = n.add_input((1, 8, 8, 1), "float32" if calibration is None else "int8", quants[0])
    relu = options("Conv2D", padding=1, strideH=1, strideW=1, fusedActivationFunction=1)
    for layer, quant in zip(layers[:2], quants[1:3], strict=True):
        result = (1, x.shape[1] - 2, x.shape[2] - 2, len(layer[1])), x.dtype, quant
        x = n.operator("CONV_2D", [x, *_parameters(n, x, layer)], result, relu)
    x = n.reshape(x, (1, SHAPES[2][1]))
    inputs = [x, *_parameters(n, x, layers[2])]
    x = n.operator(
        "FULLY_CONNECTED", inputs, ((1, 10), x.dtype, quants[3]), options("FullyConnected")
    )
    return n.serialize([n.softmax(x)])


def write(folder: Path) -> None:
    data = load_digits()
    rng = np.random.default_rng(SEED)
    order = rng.permutation(len(data.target))
    images, labels = data.images[order, :, :, None] / 16, data.target[order]
    layers = _train(images[HELD_OUT:], labels[HELD_OUT:], rng)
    model, float_model = _export(layers, images[HELD_OUT:]), _export(layers, None)

    images, labels = images[:HELD_OUT, None].astype(np.float32), labels[:HELD_OUT]
    codes = (np.round(images * 255) - 128).astype(np.int8)
    outputs = np.array([golden.reference_outputs(model, [image])[0] for image in codes])
    first = [int(np.argmax(labels == digit)) for digit in range(10)]
    golden.make_case(model, folder, EVERY_CONFIGURATION, inputs=[codes[first[3]]])

    (folder / "samples").mkdir()
    for digit, index in enumerate(first):
        np.save(folder / "samples" / f"digit{digit}.npy", codes[index])
        np.save(folder / "samples" / f"scores{digit}.npy", outputs[index])
    (folder / ".npusim-exclude").write_text(
        "# Data for the demo and the tests, and no part of the case.\nheld_out\nsamples\n"
    )
    (folder / "held_out").mkdir()
    float_outputs = [golden.reference_outputs(float_model, [image])[0] for image in images]
    np.save(folder / "held_out" / "images.npy", codes)
    np.save(folder / "held_out" / "labels.npy", labels.astype(np.uint8))
    np.save(folder / "held_out" / "scores.npy", outputs)
    np.save(folder / "held_out" / "float_scores.npy", float_outputs)
    correct = np.sum(outputs.argmax(-1).ravel() == labels)
    print(f"digits: the int8 model gets {correct} of {HELD_OUT} held-out images right")
