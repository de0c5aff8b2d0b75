"""The format of a file, from its extension."""

from vascdask.errors import VascdaskError
from vascdask.exchange import swc
from vascdask.graph.tables import Graph
from vascdask.storage import Place

READERS = {"swc": swc.read}


def read_file(file: Place, unit: str | None) -> Graph:
    reader = READERS.get(file.name.rpartition(".")[2].lower())
    if reader is None:
        raise VascdaskError(f"{file} is not a graph: give a result, a folder of tables, or a .swc file")
    return reader(file, unit)
