import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import vascdask

PACKAGE = Path(vascdask.__file__).parent
PLAIN = ["calibration", "extraction", "orientation", "registration", "segmentation", "trees"]


def imported_by(*modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())


def test_the_methods_are_plain_functions_of_arrays():
    modules = [f"vascdask.{folder}.{file.stem}" for folder in PLAIN for file in (PACKAGE / folder).glob("[a-z]*.py")]
    assert not {"dask", "zarr"} & imported_by(*modules)


def test_help_needs_no_heavy_library():
    assert not {"numpy", "pandas", "dask"} & imported_by("vascdask.cli")


@pytest.mark.parametrize("name", vascdask.__all__)
def test_public_names_are_documented(name):
    assert getattr(vascdask, name).__doc__


def test_imports_between_folders_run_one_way():
    def part(module):
        return module.partition(".")[0]

    sorter = TopologicalSorter()
    for file in PACKAGE.rglob("*.py"):
        own = part(".".join(file.relative_to(PACKAGE).parts))
        sorter.add(own, *set(map(part, re.findall(r"(?:from|import) vascdask\.([\w.]+)", file.read_text()))) - {own})
    assert len(list(sorter.static_order())) > 20  # a cycle raises, and is named
