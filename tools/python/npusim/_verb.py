"""What holds for the arguments and files of every verb, whichever keywords it has."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

from . import _core
from ._errors import DeviceFault, Error

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Lists whose emptiness drops no comparison.
_EXTRAS = {"exclude", "arguments", "load", "dump"}


@contextlib.contextmanager
def file_ledger() -> Iterator[_core.FileLedger]:
    """Within it, a file that this thread has read is not replaced, and none is written twice."""
    ledger = _core.FileLedger()
    try:
        yield ledger
    finally:
        ledger.close()


def refuses_empty(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """An empty text or list comes from a variable that is not set, or a glob that found nothing.

    Taken for the default, it would drop a comparison or a report.
    """
    parameters = inspect.signature(function).parameters
    may_be_empty = {name for name, each in parameters.items() if each.default == ""} | _EXTRAS

    @functools.wraps(function)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        for name, value in keywords.items():
            if isinstance(value, str | list) and not value and name not in may_be_empty:
                raise Error(f"{name} is empty; give it a value, or leave it out")
        return function(*arguments, **keywords)

    return checked


def verb(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """As the command does, protects the files read, and withdraws older verdicts on an error."""
    checked = refuses_empty(function)

    @functools.wraps(function)
    def guarded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        given = (keywords.get(name) for name in ("report", "html", "junit"))
        verdicts: list[Any] = [
            os.fsencode(path) for path in given if isinstance(path, str | os.PathLike)
        ]
        with file_ledger() as ledger:
            try:
                for path in verdicts:
                    ledger.plan_verdict_file(path)
                return checked(*arguments, **keywords)
            except DeviceFault:
                raise  # A report of the fault is this run's own.
            except (Exception, KeyboardInterrupt) as error:
                why = str(error).encode(errors="backslashreplace") or b"it was interrupted"
                _core.withdraw_verdicts(function.__name__, verdicts, why)
                raise

    return guarded
