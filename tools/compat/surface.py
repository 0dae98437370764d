"""Lists npusim's public interface, one fact a line: surface.py [SOURCE_TREE].

A release commits the list as release-N.txt, and compat_test.py requires that every line of every
such file still holds. So each line is chosen to survive a compatible change: an appended field, a
new enumerator, a further parameter with a default. It describes the `npusim` command on PATH and
the package that Python imports.
"""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cxxheaderparser.simple import ClassScope, NamespaceScope, parse_string
from cxxheaderparser.types import EnumDecl, Function

import npusim

Lines = Iterator[str]


def _name(typename: Any) -> str:
    return str(typename.segments[-1].format())


def _calls(scope: str, function: Function) -> Lines:
    """One line for each number of arguments that the function takes."""
    types = [parameter.type.format() for parameter in function.parameters]
    required = sum(parameter.default is None for parameter in function.parameters)
    result = f" -> {function.return_type.format()}" if function.return_type else ""
    const = " const" if getattr(function, "const", False) else ""
    for count in range(required, len(types) + 1):
        yield f"{scope}::{_name(function.name)}({', '.join(types[:count])}){const}{result}"


def _enumerators(scope: str, enum: EnumDecl) -> Lines:
    for index, value in enumerate(enum.values):
        number = value.value.format() if value.value else f"#{index}"
        yield f"{scope}::{_name(enum.typename)}::{value.name} = {number}"


def _is_public(declaration: Any) -> bool:
    return declaration.access in (None, "public") and not getattr(declaration, "deleted", False)


def _class_members(outer: str, body: ClassScope) -> Lines:
    scope = f"{outer}::{_name(body.class_decl.typename)}"
    yield scope
    for index, field in enumerate(filter(_is_public, body.fields)):
        place = "static" if field.static else f"#{index}"
        yield f"{scope}::{field.name}: {field.type.format()} {place}"
    for method in filter(_is_public, body.methods):
        yield from _calls(scope, method)
    yield from _nested(scope, body)


def _nested(scope: str, body: ClassScope | NamespaceScope) -> Lines:
    for alias in filter(_is_public, body.using_alias):
        yield f"{scope}::{alias.alias} = {alias.type.format()}"
    for enum in filter(_is_public, body.enums):
        yield from _enumerators(scope, enum)
    for inner in body.classes:
        if _is_public(inner.class_decl):
            yield from _class_members(scope, inner)


def _namespace_members(scope: str, body: NamespaceScope) -> Lines:
    for function in body.functions:
        yield from _calls(scope, function)
    for variable in body.variables:
        yield f"{scope}::{_name(variable.name)}: {variable.type.format()}"
    yield from _nested(scope, body)
    for name, inner in body.namespaces.items():
        yield from _namespace_members(f"{scope}::{name}", inner)


def cpp_surface(tree: Path) -> Lines:
    for header in sorted(tree.glob("*/include/npusim/**/*.h")):
        declarations = _namespace_members("", parse_string(header.read_text()).namespace)
        name = header.as_posix().rpartition("/include/npusim/")[2]
        yield from (f"c++ {name} {line.removeprefix('::npusim::')}" for line in declarations)


def _parameters(name: str, function: Any) -> Lines:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # The extension's functions have no signature.
        return
    variadic = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in variadic]
    yield f"{name} requires ({', '.join(required)})"
    for index, parameter in enumerate(parameters):
        if parameter.name.startswith("_"):
            continue
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f" #{index}"
        plain = isinstance(parameter.default, bool | int | float | str | tuple | None)
        yield f"{name} takes {parameter.name}{place}{f' = {parameter.default!r}' if plain else ''}"


def _python_object(name: str, value: Any) -> Lines:
    yield name
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from _python_object(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value):
        yield from _parameters(name, value)
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from (f"{name}.{field.name}" for field in fields if not field.name.startswith("_"))
        ours = [base for base in value.__mro__ if base.__module__.startswith("npusim")]
        members = {member: inner for base in ours[::-1] for member, inner in vars(base).items()}
        for member, inner in (members | dict(vars(value))).items():
            is_operator = member.startswith("__") and inspect.isfunction(inner)
            if not member.startswith("_"):
                yield from _python_object(f"{name}.{member}", inner)
            elif is_operator and inner.__module__.startswith("npusim") and not fields:
                yield f"{name}.{member}"
    elif inspect.isfunction(value):
        yield from _parameters(name, value)


def python_surface() -> Lines:
    yield from (f"python {line}" for line in _python_object("npusim", npusim))


def _command(*arguments: object) -> subprocess.CompletedProcess[str]:
    words = ["npusim", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def command_surface() -> Lines:
    listing = _command("--help").stdout.lower().partition("subcommands:")[2]
    for verb in re.findall(r"^ {2}([a-z][a-z-]*) {2}", listing, re.MULTILINE):
        yield f"command {verb}"
        for names in re.findall(r"^ {2,10}(-\w, *)?(--[\w-]+)", _help(verb), re.MULTILINE):
            yield from (f"command {verb} {name.strip(', ')}" for name in names if name)


def _help(verb: str) -> str:
    return _command(verb, "--help").stdout


def _fields(path: str, value: Any) -> Lines:
    if isinstance(value, dict):
        for key, inner in value.items():
            if "/" not in key:  # Coverage bins are data.
                yield from _fields(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(f"{path}[]", inner)
    elif value is not None:
        yield f"{path}: {type(value).__name__}"


def report_surface(tree: Path) -> Lines:
    """The exit code and the report's fields, for each verb as it passes and as it fails."""
    digits = tree / "conformance/golden/cases/digits"
    model, image = digits / "u55-128.tflite", digits / "samples/digit1.npy"
    race = tree / "traces/recorded/vela_race-u55-128.trace"
    calls: dict[str, list[object]] = {
        "run": ["run", model, "-i", image, "-e", digits / "samples/scores1.npy"],
        "run/wrong": ["run", model, "-i", image, "-e", digits / "samples/scores2.npy"],
        "run/budget": ["run", model, "--max-active-cycles", 1],
        "run/fault": ["run", model, "--cycle-limit", 100],
        "run/refused": ["run", image],
        "run/rtl": ["run", model, "--rtl", "mac"],
        "check": ["check", model, "--rtl", "mac"],
        "check/fault": ["check", model, "--cycle-limit", 100],
        "verify": ["verify", digits / "model.tflite", model],
        "replay": ["replay", tree / "traces/recorded/digits-u55-128.trace"],
        "replay/race": ["replay", race, "--sanitize", "--mode", "fast"],
        "fuzz": ["fuzz", "--count", 2, "--family", "commands"],
        "info": ["info", model],
    }
    for name, arguments in calls.items():
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.json"
            yield f"report {name} exits with {_command(*arguments, '--report', report).returncode}"
            if report.exists():
                fields = _fields(f"report {arguments[0]} ", json.loads(report.read_text()))
                # Which stalls an operation has is a result, not a field.
                yield from (line for line in fields if ".stall_cycles." not in line)


def surface(tree: Path) -> list[str]:
    parts = cpp_surface(tree), python_surface(), command_surface(), report_surface(tree)
    return list(dict.fromkeys(line for part in parts for line in part))


if __name__ == "__main__":
    print(*surface(Path(sys.argv[1] if len(sys.argv) > 1 else ".")), sep="\n")
