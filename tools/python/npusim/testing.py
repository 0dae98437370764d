"""Assertions for tests. The `npu` and `npu_device` fixtures are in npusim.pytest_plugin."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _core
from ._arrays import as_numpy
from ._errors import Error
from ._model import Result
from ._quantizer import carried_by

__all__ = ["assert_bit_exact", "assert_cycles_within"]


class _Problem(NamedTuple):
    text: str
    in_values: bool = False


def assert_bit_exact(actual: Any, expected: Any) -> None:
    """Fails unless the two are equal bit for bit, and explains the mismatch as the command does.

    Types must be equal, and shapes too apart from dimensions of size 1. If both sides carry a
    quantizer, those must be equal as well.

    Args:
        actual: An array, a device or PyTorch tensor, or a `Result`.
        expected: The same; for a `Result`, an array or a list with one for each output.
    """
    __tracebackhide__ = True
    if isinstance(actual, Result):
        problems = _output_problems(actual.outputs, expected)
        if any(problem.in_values for problem in problems):
            problems.append(_Problem(actual._render("hint")))
    else:
        problems = _problems(actual, expected)
    if problems:
        raise AssertionError("\n".join(problem.text for problem in problems))


def assert_cycles_within(result: Result, budget: int) -> None:
    """Fails if a timed run took more than `budget` cycles, and names its costliest operations."""
    __tracebackhide__ = True
    if result.cycles is None:
        raise Error("fast mode counts no cycles; load the model with mode='timed'")
    if result.cycles <= budget:
        return
    costliest = sorted(result.report["operations"], key=lambda each: -each["cycles"])[:3]
    lines = [f"  {each['kind']} at offset {each['offset']}: {each['cycles']}" for each in costliest]
    headline = f"{result.cycles} cycles are {result.cycles - budget} over the budget of {budget}"
    raise AssertionError("\n".join([f"{headline}; the costliest operations:", *lines]))


def _output_problems(outputs: Sequence[Any], expected: Any) -> list[_Problem]:
    if isinstance(expected, Result):
        expected = expected.outputs
    elif not (isinstance(expected, list | tuple) and all(hasattr(e, "shape") for e in expected)):
        expected = [expected]
    if len(outputs) != len(expected):
        return [
            _Problem(f"the model has {len(outputs)} output(s), but {len(expected)} were expected")
        ]
    pairs = enumerate(zip(outputs, expected, strict=True))
    return [
        problem._replace(text=f"output {index}: {problem.text}")
        for index, pair in pairs
        for problem in _problems(*pair)
    ]


def _problems(actual: Any, expected: Any) -> list[_Problem]:
    problems = []
    quantizers = carried_by(expected), carried_by(actual)
    if None not in quantizers and quantizers[0] != quantizers[1]:
        problems.append(_Problem("expected {}, got {}".format(*quantizers)))
    actual = as_numpy(actual)
    if not hasattr(expected, "dtype"):
        # Python's numbers have no type of their own, so they take the array's if it holds them.
        typed = as_numpy(expected).astype(actual.dtype)
        expected = typed if (typed == as_numpy(expected)).all() else expected
    try:
        mismatch = _core.compare(expected, actual)
    except Error as error:
        return [*problems, _Problem(str(error))]
    return [*problems, _Problem(mismatch.message(), in_values=True)] if mismatch else problems
