"""Seeded synthetic clicks, and the first weights of a small DLRM for them."""

import dataclasses
import itertools

import numpy as np
from numpy.typing import NDArray

DENSE, TABLES, ROWS, WIDTH = 6, 3, 24, 8
BOTTOM = DENSE, 16, WIDTH
TOP = WIDTH + (TABLES + 1) * TABLES // 2, 24, 1

Reals = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclasses.dataclass
class Batch:
    dense: Reals  # [samples, DENSE]
    bags: list[tuple[Indices, Indices]]  # the indices and offsets for each table
    labels: Reals  # [samples, 1]


class Clicks:
    """A click depends on the dense features, on each category, and on how two categories fit."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._slopes = self._random.normal(0, 0.5, DENSE)
        self._traits = self._random.normal(0, 1, (TABLES, ROWS, 3))

    def batch(self, samples: int) -> Batch:
        dense = self._random.normal(0, 1, (samples, DENSE)).clip(-3.9, 3.9)
        bags, traits = [], []
        for table in self._traits:
            lengths = self._random.integers(1, 3, samples)
            indices = self._random.integers(0, ROWS, lengths.sum())
            offsets = np.cumsum(lengths) - lengths
            bags.append((indices, offsets))
            traits.append(np.add.reduceat(table[indices], offsets))
        fit = (traits[0][:, 1:] * traits[1][:, 1:]).sum(1)
        logits = dense @ self._slopes + 0.7 * sum(each[:, 0] for each in traits) + 0.5 * fit
        clicks = self._random.logistic(size=samples) < logits
        return Batch(dense, bags, clicks[:, None].astype(float))


@dataclasses.dataclass
class Weights:
    bottom: list[tuple[Reals, Reals]]  # the weight and the bias of each layer
    tables: list[Reals]
    top: list[tuple[Reals, Reals]]


def first_weights(seed: int) -> Weights:
    random = np.random.default_rng(seed)

    def layers(widths: tuple[int, ...]) -> list[tuple[Reals, Reals]]:
        return [
            (
                random.uniform(-1, 1, (outputs, inputs)) * (3 / inputs) ** 0.5,
                random.uniform(0, 0.2, outputs),
            )
            for inputs, outputs in itertools.pairwise(widths)
        ]

    tables = [random.uniform(-0.3, 0.3, (ROWS, WIDTH)) for _ in range(TABLES)]
    return Weights(layers(BOTTOM), tables, layers(TOP))
