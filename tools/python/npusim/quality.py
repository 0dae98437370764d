"""How much a quantized model on the NPU loses against its float original, over a data set."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, as_numpy
from ._errors import Error
from ._model import Model
from ._quantizer import Quantizer

__all__ = ["QualityReport", "compare", "evaluate", "roc_auc"]


@dataclasses.dataclass(frozen=True)
class QualityReport:
    """Errors are the NPU's real values minus the float model's.

    Attributes:
        sqnr_db: The float outputs' power over the errors', in decibels.
        top1_agreement: The share of samples for which both choose the same class. The first of
            tied scores wins. None if a sample has only one score.
        accuracy: The share of labels that the NPU's top class gets right; None without labels, or
            with only one score. `float_accuracy` is the float model's.
        roc_auc: See `roc_auc`; None unless the labels have two classes. `float_roc_auc` is the
            float model's.
    """

    samples: int
    mean_error: float
    mean_absolute_error: float
    rms_error: float
    max_absolute_error: float
    sqnr_db: float
    top1_agreement: float | None = None
    accuracy: float | None = None
    float_accuracy: float | None = None
    roc_auc: float | None = None
    float_roc_auc: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The fields for JSON, with a format version. An infinite SQNR becomes None."""
        fields = dataclasses.asdict(self)
        if math.isinf(self.sqnr_db):
            fields["sqnr_db"] = None
        return {"format_version": 1, **fields}

    def __str__(self) -> str:
        fields = dataclasses.asdict(self).items()
        return "\n".join(f"{name:<20}{value:.6g}" for name, value in fields if value is not None)


def roc_auc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The area under the ROC curve. Tied scores, which 8-bit outputs are full of, count half.

    With one score per sample, the larger of two labels is the positive one. With one per class it
    is the mean, over the classes that occur, of each class against the rest.
    """
    table = _score_table(scores, "scores")
    classes = _labels(labels, table)
    present = np.unique(classes)
    if len(present) < 2 or (table.shape[1] == 1 and len(present) > 2):
        raise Error(f"ROC AUC needs two classes, but the labels have {len(present)}")
    if table.shape[1] == 1:
        return _binary_auc(table[:, 0], classes == present[1])
    return float(np.mean([_binary_auc(table[:, each], classes == each) for each in present]))


def compare(
    outputs: ArrayLike, float_outputs: ArrayLike, labels: ArrayLike | None = None
) -> QualityReport:
    """Compares real (dequantized) outputs with float ones. The first dimension is the sample."""
    actual, wanted = _score_table(outputs, "outputs"), _score_table(float_outputs, "float outputs")
    if actual.shape != wanted.shape:
        raise Error(
            f"the outputs are {len(actual)} samples of {actual.shape[1]} values, "
            f"but the float outputs are {len(wanted)} of {wanted.shape[1]}"
        )
    error = actual - wanted
    noise, signal = np.mean(error**2), np.mean(wanted**2)
    with np.errstate(divide="ignore"):
        sqnr_db = 10 * np.log10(signal / noise) if noise else math.inf
    fields = {
        "mean_error": np.mean(error),
        "mean_absolute_error": np.mean(np.abs(error)),
        "rms_error": np.sqrt(noise),
        "max_absolute_error": np.max(np.abs(error)),
        "sqnr_db": sqnr_db,
    }
    has_classes = actual.shape[1] > 1
    if has_classes:
        fields["top1_agreement"] = np.mean(actual.argmax(1) == wanted.argmax(1))
    if labels is not None:
        classes = _labels(labels, actual)
        for prefix, table in (("", actual), ("float_", wanted)):
            if has_classes:
                fields[f"{prefix}accuracy"] = np.mean(table.argmax(1) == classes)
            if len(np.unique(classes)) > 1:
                fields[f"{prefix}roc_auc"] = roc_auc(table, classes)
    return QualityReport(len(actual), **{name: float(value) for name, value in fields.items()})


def evaluate(
    model: Model,
    samples: Iterable[Any],
    float_model: Callable[..., ArrayLike] | ArrayLike,
    labels: ArrayLike | None = None,
    *,
    output: int = 0,
    quantizer: Quantizer | None = None,
) -> QualityReport:
    """Runs `model` on each sample, from its initial state, and compares one of its outputs.

    Args:
        samples: Each is the model's input, or a tuple of its inputs. Floats are quantized.
        float_model: A function that takes a sample's inputs, or its outputs for all samples.
        labels: The class of each sample.
        output: Which of the model's outputs to compare.
        quantizer: That output's, for a file that does not state it (.npz, .pte).
    """
    described = model.outputs[output]
    quantizer = quantizer or described.quantizer
    if quantizer is None and described.dtype.kind != "f":
        raise Error(f"the file gives no scale for output {output}; pass its quantizer")
    outputs, computed = [], []
    for sample in samples:
        inputs = sample if isinstance(sample, tuple) else (sample,)
        model.reset()
        values = model.run(*inputs).outputs[output]
        outputs.append(values if quantizer is None else quantizer.dequantize(values))
        if callable(float_model):
            computed.append(as_numpy(float_model(*inputs)))
    return compare(outputs, computed if callable(float_model) else float_model, labels)


def _score_table(scores: ArrayLike, name: str) -> Array:
    """One row per sample."""
    table = as_numpy(scores).astype(np.float64)
    if table.ndim == 0 or table.size == 0:
        raise Error(f"the {name} hold no samples")
    if not np.isfinite(table).all():
        raise Error(f"the {name} hold NaN or infinity")
    return table.reshape(len(table), -1)


def _labels(labels: ArrayLike, table: Array) -> Array:
    classes = as_numpy(labels).ravel()
    if len(classes) != len(table):
        raise Error(f"there are {len(classes)} labels for {len(table)} samples")
    if table.shape[1] == 1:
        return classes
    if not np.isin(classes, range(table.shape[1])).all():
        raise Error(f"labels must be class numbers from 0 to {table.shape[1] - 1}")
    return classes.astype(np.intp)


def _binary_auc(scores: Array, positive: Array) -> float:
    """The Mann-Whitney statistic, with the mean rank for each group of equal scores."""
    _, group, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[group]
    positives = int(positive.sum())
    wins = ranks[positive].sum() - positives * (positives + 1) / 2
    return float(wins / (positives * (len(scores) - positives)))
