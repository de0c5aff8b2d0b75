import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import vascdask
from vascdask.cli import COMMANDS

PACKAGE = Path(vascdask.__file__).parent
# Each line may import only from those below it.
LAYERS = [
    {"cli", "training"},
    {"commands"},
    {"pipeline"},
    {"reporting", "evaluation"},
    {"engine"},
    {"results"},
    {"volumes"},
    {"methods"},
    {"graph"},
    {"core"},
    {"settings"},
    {"errors"},
]
HEIGHT = {name: -row for row, names in enumerate(LAYERS) for name in names}
MODULES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): file
    for file in PACKAGE.rglob("*.py")
    if file != PACKAGE / "__init__.py"
}


def imports_of(module):
    """The package's modules that one imports anywhere, by their names within it. "" is the package itself."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            inner = {f"{node.module}.{alias.name}" for alias in node.names}
            found |= {name if name.removeprefix("vascdask.") in MODULES else node.module for name in inner}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
    return {name.partition(".")[2] for name in found if name.partition(".")[0] == "vascdask"}


def imported_by(*modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())


def test_the_methods_are_plain_functions_of_arrays():
    modules = [f"vascdask.{name}" for name in MODULES if name.startswith("methods.") and "__init__" not in name]
    assert not {"dask", "zarr"} & imported_by(*modules)


def test_help_needs_no_heavy_library():
    assert not {"numpy", "pandas", "dask"} & imported_by("vascdask.cli")


def test_the_root_holds_only_the_layers():
    assert {name.partition(".")[0] for name in MODULES} == set(HEIGHT)


def test_each_layer_imports_only_from_those_below_it():
    def is_allowed(module, imported):
        own, other = module.partition(".")[0], imported.partition(".")[0]
        return own == other or (HEIGHT[other] < HEIGHT[own] if other else own == "cli")

    assert [(name, other) for name in MODULES for other in imports_of(name) if not is_allowed(name, other)] == []


def test_no_modules_import_each_other_in_a_cycle():
    order = TopologicalSorter(
        {name: imports_of(name) for name in MODULES}
    ).static_order()  # a cycle raises, and is named
    assert set(order) >= set(MODULES)


def test_each_command_is_a_public_function_with_a_module_of_the_command_line():
    for name in COMMANDS:
        assert getattr(vascdask, name).__module__.startswith("vascdask.commands.")
        assert f"cli.{name}" in MODULES


def test_the_manual_names_only_modules_that_exist():
    root = Path(__file__).parents[1]
    pages = [root / "README.md", *root.glob("docs/*.md")]
    named = {name for page in pages for name in re.findall(r"[\w/]+\.py\b", page.read_text())}
    assert "pipeline/trace.py" in named
    assert [name for name in named if not any((top / name.lstrip("/")).is_file() for top in (root, PACKAGE))] == []
