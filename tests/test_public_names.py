"""What `help`, an editor and a type checker show of the public names."""

import ast
import dataclasses
import inspect
import re
import textwrap
from importlib import import_module
from importlib.resources import files

import pytest

import vascdask

PUBLIC = [getattr(vascdask, name) for name in vascdask.__all__]
CLASSES = list(filter(inspect.isclass, PUBLIC))
FUNCTIONS = list(filter(inspect.isfunction, PUBLIC)) + [
    method
    for owner in CLASSES
    for name in vars(owner)
    if not name.startswith("_") and inspect.isroutine(method := getattr(owner, name)) and callable(method)
]


def written_docstring(public):
    """From the source, as a dataclass that has none is given its signature for a `__doc__`."""
    return ast.get_docstring(ast.parse(textwrap.dedent(inspect.getsource(public))).body[0]) or ""


def names_in_section(public, title):
    """The names that a numpydoc section explains, in order."""
    section = re.search(rf"^{title}\n-+\n(.*?)(\n\n|\Z)", written_docstring(public), re.MULTILINE | re.DOTALL)
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: : .*)?\n    \S", section[1] if section else "", re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


@pytest.mark.parametrize("public", CLASSES + FUNCTIONS)
def test_each_starts_with_a_sentence(public):
    assert written_docstring(public).partition("\n")[0].endswith(".")


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_parameter_is_explained(function):
    parameters = [name for name in inspect.signature(function).parameters if name != "self"]
    assert sorted(names_in_section(function, "Parameters")) == sorted(parameters)


@pytest.mark.parametrize("function", list(filter(inspect.isfunction, PUBLIC)))
def test_what_a_function_returns_is_explained(function):
    assert "\nReturns\n-------\n" in written_docstring(function)


@pytest.mark.parametrize("record", list(filter(dataclasses.is_dataclass, CLASSES)))
def test_each_field_is_explained(record):
    assert {field.name for field in dataclasses.fields(record)} <= set(names_in_section(record, "Attributes"))


def test_a_type_checker_sees_the_names_that_python_gives():
    nodes = ast.walk(ast.parse(inspect.getsource(vascdask)))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("vascdask.")]
    seen = {alias.asname: getattr(import_module(node.module), alias.name) for node in imports for alias in node.names}
    assert seen == dict(zip(vascdask.__all__, PUBLIC, strict=True))
    assert (files(vascdask) / "py.typed").is_file()
