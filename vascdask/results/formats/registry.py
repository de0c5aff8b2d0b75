"""The format of a file, from its extension. Each is a module here, imported on use."""

from importlib import import_module
from types import ModuleType

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph

# A writer has `stream(batched_graph, coordinates, file) -> notes` or, if it needs the whole graph in memory,
# `write(world_graph, file) -> notes`. Each of these also has `read(file, unit) -> Graph`.
FILES = {".csv": "csv_files", ".graphml": "graphml", ".swc": "swc", ".vtp": "vtp"}
# Each has a writer or `paint`; a `MARK`, which is a file that a folder in its format holds and some of its text; and
# `CONTENTS`, the patterns (see `owned_files`) of all that it puts there.
FOLDERS = {".geff": "geff", ".precomputed": "neuroglancer", ".zarr": "label_volume"}


def module_for(file: StorePath, formats: dict[str, str], complaint: str) -> ModuleType:
    name = formats.get("." + file.name.rpartition(".")[2].lower()) if "." in file.name else None
    if name is None:
        raise VascdaskError(f"{complaint} {', '.join(formats)}")
    return import_module(f"vascdask.results.formats.{name}")


def find_writer(file: StorePath) -> ModuleType:
    return module_for(file, FILES | FOLDERS, f"the format of {file} is not known; end its name with one of")


def read_file(file: StorePath, unit: str | None) -> Graph:
    complaint = f"{file} is not a graph: give a result, a folder of tables, or a file that ends in one of"
    return module_for(file, FILES, complaint).read(file, unit)
