"""A DLRM whose forward pass, backward pass and updates all run on the simulated NPU.

The layers learn with LAMB. The tables learn by gradient descent on split 32-bit weights.
"""

import collections
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from clicks import ROWS, Batch, Reals, Weights

from npusim import Device, Tensor, kernels, training

# Fixed point needs a range for each kind of value. What lies beyond it saturates.
WEIGHT_REACH, VALUE_REACH, LOGIT_REACH, GRADIENT_REACH = 4, 6, 12, 2

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Npu:
    """A device under a precision policy, which counts the cycles of each kernel."""

    def __init__(self, device: Device, precision: training.Precision, batch: int) -> None:
        self.device, self._precision, self._batch = device, precision, batch
        self._dtype = "int16" if precision == "int16" else "int8"
        self.cycles: collections.Counter[str] = collections.Counter()

    def run(
        self, kernel: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        before = self.device.cycles or 0
        result = kernel(*args, **kwargs)
        self.cycles[kernel.__name__] += (self.device.cycles or 0) - before
        return result

    def within(self, reach: float) -> Any:
        """The keywords for a result that spreads its codes over -reach to reach."""
        return {"dtype": self._dtype, "scale": reach / -np.iinfo(self._dtype).min}

    def parameter(self, reals: Reals) -> training.Parameter:
        # Gradients are summed over the batch and not averaged, as LAMB ignores their size.
        return training.Parameter(self.device, reals, WEIGHT_REACH, self._precision, self._batch)


class Mlp:
    def __init__(self, npu: Npu, layers: list[tuple[Reals, Reals]], gives_logits: bool) -> None:
        self._npu = npu
        self._layers = [(npu.parameter(weight), npu.parameter(bias)) for weight, bias in layers]
        self._relus = [True] * (len(layers) - 1) + [not gives_logits]

    def forward(self, x: Tensor) -> Tensor:
        npu, self._values = self._npu, [x]
        for (weight, bias), relu in zip(self._layers, self._relus, strict=True):
            assert x.quantizer and weight.value.quantizer
            unit = x.quantizer.scale * weight.value.quantizer.scale
            units = npu.run(kernels.identity, bias.master, dtype="int32", scale=unit)
            output = (
                npu.within(VALUE_REACH) | {"clamp": "relu"} if relu else npu.within(LOGIT_REACH)
            )
            x = npu.run(kernels.linear, x, weight.value, units, **output)
            self._values.append(x)
        return x

    def learn(self, grad: Tensor, lr: float) -> Tensor:
        npu = self._npu
        for i, (weight, bias) in reversed(list(enumerate(self._layers))):
            if self._relus[i]:
                grad = npu.run(training.relu_backward, grad, self._values[i + 1])
            operands = self._values[i], grad, weight.value
            dx, dw, db = npu.run(training.linear_backward, *operands, dx=npu.within(GRADIENT_REACH))
            assert dx is not None and dw is not None and db is not None
            npu.run(weight.lamb_step_, dw, lr)
            npu.run(bias.lamb_step_, db, lr)
            grad = dx
        return grad


class NpuDlrm:
    def __init__(self, npu: Npu, weights: Weights) -> None:
        self._npu, upload = npu, npu.device.tensor
        self._bottom, self._top = Mlp(npu, weights.bottom, False), Mlp(npu, weights.top, True)
        self._tables = [
            (
                upload(table, scale=WEIGHT_REACH / 2**15, dtype="int16"),
                upload(np.zeros_like(table, "int16")),
            )
            for table in weights.tables
        ]

    def _forward(self, batch: Batch) -> Tensor:
        npu, values = self._npu, self._npu.within(VALUE_REACH)
        self._features = [self._bottom.forward(npu.device.tensor(batch.dense, **values))]
        for (top, _), (indices, offsets) in zip(self._tables, batch.bags, strict=True):
            self._features.append(npu.run(kernels.embedding_bag, top, indices, offsets, **values))
        return self._top.forward(npu.run(kernels.interaction, self._features, **values))

    def logits(self, batch: Batch) -> Reals:
        return self._forward(batch).dequantize().astype(float)

    def learn(self, batch: Batch, lr: float, table_lr: float) -> Reals:
        npu, logits = self._npu, self._forward(batch)
        labels = npu.device.tensor(batch.labels, **npu.within(2))
        errors = npu.run(kernels.sub, npu.run(kernels.sigmoid, logits), labels, **npu.within(1))
        grad = self._top.learn(errors, lr)
        dense, *bags = npu.run(
            training.interaction_backward, grad, self._features, **npu.within(GRADIENT_REACH)
        )
        self._bottom.learn(dense, lr)
        for halves, (indices, offsets), bag in zip(self._tables, batch.bags, bags, strict=True):
            rows = npu.run(training.embedding_bag_backward, bag, indices, offsets, ROWS)
            npu.run(training.packed_add_, halves[0], halves[1], rows, -table_lr)
        return logits.dequantize().astype(float)
