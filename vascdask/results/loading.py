"""Whatever a user may give as a graph."""

import os
import re
from typing import Any

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.completion import complete_graph
from vascdask.graph.tables import TABLES, Graph, read_table
from vascdask.results.formats.csv_files import companions
from vascdask.results.formats.registry import read_file
from vascdask.results.result import WORK_NAME, Result, is_result, open_result

GraphLike = Graph | Result | Location | StorePath
NODE_SHEET = re.compile(r"nodes\.csv", re.IGNORECASE)


def load_graph(graph: GraphLike) -> Graph:
    """Read a whole graph into memory.

    Parameters
    ----------
    graph : Graph, Result, path or URL
        A result, a folder of the three tables or of nodes.csv and edges.csv, or a graph file. A file that states no
        unit of length needs one after its name, as in `tree.swc:mm`.

    Returns
    -------
    Graph
        The three tables, in micrometres.
    """
    if isinstance(graph, Graph):
        return graph
    if isinstance(graph, Result):
        return graph.graph
    place, unit = place_and_unit(graph)
    names = place.names()
    if not names and not place.is_file():
        raise VascdaskError(f"{place} is missing or empty")
    if not names:
        return read_file(place, unit)
    if not any(name.endswith(".parquet") for name in names) and (sheets := list(filter(NODE_SHEET.fullmatch, names))):
        return read_file(place / sheets[0], unit)
    if unit:
        raise VascdaskError(f"the tables in {place} are in micrometres; leave out ':{unit}'")
    if is_result(place) or WORK_NAME in names:
        return open_result(place).graph
    nodes, segments, points = (read_table(place, name) for name in TABLES)
    return complete_graph(nodes, segments, points, str(place))


def place_of(graph: GraphLike) -> StorePath | None:
    """Where a graph is stored, if it is."""
    return None if isinstance(graph, Graph) else graph.folder if isinstance(graph, Result) else place_and_unit(graph)[0]


def list_graph_files(graph: GraphLike) -> list[StorePath]:
    """The files and tables that a stored graph is read from, which no output may replace."""
    if not (place := place_of(graph)):
        return []
    if not (names := place.names()):
        return [place, *companions(place)]
    tables = [place / f"{name}.parquet" for name in TABLES if f"{name}.parquet" in names]
    return tables or [file for name in filter(NODE_SHEET.fullmatch, names) for file in companions(place / name)]


def summary_of(graph: GraphLike) -> dict[str, Any]:
    """Empty unless the graph is a result."""
    place = place_of(graph)
    return open_result(place).summary if place and is_result(place) else {}


def place_and_unit(graph: Location | StorePath) -> tuple[StorePath, str | None]:
    """Split a name such as `tree.swc:mm`."""
    match = re.fullmatch(r"(.+):([^\W\d_]+)", str(graph) if isinstance(graph, StorePath) else os.fspath(graph))
    if match is None or ((whole := StorePath.of(graph).path) and whole.exists()):
        return StorePath.of(graph), None
    return StorePath.of(match[1]), match[2]
