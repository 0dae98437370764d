"""The options of whole programs: methods, external data and callbacks for CPU operators."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from . import _core
from ._arrays import Array, as_numpy
from ._files import StrPath, existing, path_text

Cpu = Literal["run", "skip"]
Operators = Mapping[str, Callable[..., Any]]


def load_options(
    method: str | None,
    external: StrPath | Sequence[StrPath],
    constants: StrPath | None = None,
    layout: StrPath | None = None,
    npu: str | None = None,
) -> _core.LoadOptions:
    files = [external] if isinstance(external, str | os.PathLike) else external
    return _core.LoadOptions(
        method=method or "",
        external=[existing(file) for file in files],
        constants=path_text(constants),
        layout=path_text(layout),
        npu=npu or None,
    )


def host_executor(operators: Operators | None) -> _core.HostExecutor | None:
    if not operators:
        return None
    return _core.callback_executor({name: _adapted(name, f) for name, f in operators.items()})


def _adapted(name: str, function: Callable[..., Any]) -> Callable[[Sequence[Any]], list[Array]]:
    if not callable(function):
        raise TypeError(f"operators[{name!r}] must be a function, not {type(function).__name__}")

    def call(arguments: Sequence[Any]) -> list[Array]:
        results = function(*arguments)
        listed = results if isinstance(results, list | tuple) else [results]
        return [as_numpy(result) for result in listed]

    return call
