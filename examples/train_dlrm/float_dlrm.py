"""The model of npu_dlrm.py in float64 on the host, to compare with."""

import numpy as np
from clicks import TABLES, WIDTH, Batch, Reals, Weights

PAIRS = np.tril_indices(TABLES + 1, -1)


class Lamb:
    def __init__(self, value: Reals) -> None:
        self.value, self._steps = value.copy(), 0
        self._mean, self._square = np.zeros_like(value), np.zeros_like(value)

    def step(self, grad: Reals, lr: float) -> None:
        self._steps += 1
        self._mean = 0.9 * self._mean + 0.1 * grad
        self._square = 0.999 * self._square + 0.001 * grad**2
        root = np.sqrt(self._square / (1 - 0.999**self._steps))
        update = self._mean / (1 - 0.9**self._steps) / (root + 1e-6)
        if update.any():
            self.value -= lr * np.linalg.norm(self.value) / np.linalg.norm(update) * update


class Mlp:
    def __init__(self, layers: list[tuple[Reals, Reals]], last_relu: bool) -> None:
        self._layers = [(Lamb(weight), Lamb(bias)) for weight, bias in layers]
        self._relus = [True] * (len(layers) - 1) + [last_relu]

    def forward(self, x: Reals) -> Reals:
        self._values = [x]
        for (weight, bias), relu in zip(self._layers, self._relus, strict=True):
            y = self._values[-1] @ weight.value.T + bias.value
            self._values.append(np.maximum(y, 0) if relu else y)
        return self._values[-1]

    def learn(self, grad: Reals, lr: float) -> Reals:
        for i, (weight, bias) in reversed(list(enumerate(self._layers))):
            if self._relus[i]:
                grad = grad * (self._values[i + 1] > 0)
            dx = grad @ weight.value
            weight.step(grad.T @ self._values[i], lr)
            bias.step(grad.sum(0), lr)
            grad = dx
        return grad


class FloatDlrm:
    def __init__(self, weights: Weights) -> None:
        self._bottom, self._top = Mlp(weights.bottom, True), Mlp(weights.top, False)
        self._tables = [table.copy() for table in weights.tables]

    def logits(self, batch: Batch) -> Reals:
        bags = [
            np.add.reduceat(table[indices], offsets)
            for table, (indices, offsets) in zip(self._tables, batch.bags, strict=True)
        ]
        self._stack = np.stack([self._bottom.forward(batch.dense), *bags], 1)
        products = self._stack @ self._stack.swapaxes(1, 2)
        return self._top.forward(np.hstack([self._stack[:, 0], products[:, *PAIRS]]))

    def learn(self, batch: Batch, lr: float, table_lr: float) -> Reals:
        logits = self.logits(batch)
        grad = self._top.learn(1 / (1 + np.exp(-logits)) - batch.labels, lr)
        matrix = np.zeros((len(grad), TABLES + 1, TABLES + 1))
        matrix[:, *PAIRS] = grad[:, WIDTH:]
        grads = (matrix + matrix.swapaxes(1, 2)) @ self._stack
        self._bottom.learn(grads[:, 0] + grad[:, :WIDTH], lr)
        for i, (indices, offsets) in enumerate(batch.bags):
            rows = np.repeat(grads[:, i + 1], np.diff(offsets, append=len(indices)), 0)
            np.add.at(self._tables[i], indices, -table_lr * rows)
        return logits
