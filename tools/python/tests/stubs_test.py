"""The stub file and the docstrings keep up with the code."""

import ast
import inspect
from pathlib import Path

import npusim
from npusim import _core


def declared(body):
    return {
        node.target.id if isinstance(node, ast.AnnAssign) else node.name: node
        for node in body
        if isinstance(node, ast.AnnAssign | ast.FunctionDef | ast.ClassDef)
    }


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_stub_lists_what_the_extension_has():
    stub = declared(ast.parse(Path(npusim.__file__).with_name("_core.pyi").read_text()).body)
    assert public(stub) == public(vars(_core))
    for name, node in stub.items():
        if isinstance(node, ast.ClassDef):
            assert public(declared(node.body)) == public(vars(getattr(_core, name))), name


def test_every_public_function_and_class_is_documented():
    modules = [npusim, *filter(inspect.ismodule, (getattr(npusim, n) for n in npusim.__all__))]
    objects = [getattr(module, name) for module in modules for name in module.__all__]
    classes = [each for each in objects if inspect.isclass(each)]
    members = [value for each in classes for name, value in vars(each).items() if name[0] != "_"]
    documented = [*classes, *filter(inspect.isfunction, [*objects, *members])]
    assert len(documented) > 150
    assert [each for each in documented if not each.__doc__] == []
