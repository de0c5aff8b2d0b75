"""A graph as CSV files: one of segments, one of nodes, and perhaps one of points."""

import re

from vascdask.core.sheets import read_sheet, write_sheet
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.results.formats import foreign
from vascdask.results.formats.coordinates import WorldGraph

KINDS = {"nodes": "nodes|vertices", "edges": "edges|segments", "points": "points"}


def files(file: StorePath) -> list[StorePath]:
    """Where the segments, the nodes and the points go."""
    stem, _, extension = file.url.rpartition(".")
    return [file, StorePath(f"{stem}.nodes.{extension}"), StorePath(f"{stem}.points.{extension}")]


def companions(file: StorePath) -> list[StorePath]:
    """The files that are read with this one, if it is one of a set."""
    return [*_set_of(file).values()] if file.name.lower().endswith(".csv") and file.is_file() else []


def write(world: WorldGraph, file: StorePath) -> list[str]:
    suffix = f"_{world.unit}" if world.unit else ""
    tables = world.graph.segments, world.table("nodes", suffix), world.table("points", suffix)
    for table, place in zip(tables, files(file), strict=True):
        write_sheet(table, place)
    return []


def read(file: StorePath, unit: str | None) -> Graph:
    """`file` is any one of the set."""
    found = _set_of(file)
    nodes = read_sheet(found["nodes"], (), foreign.spellings(foreign.NODE_IDS, foreign.POINT_LENGTHS))
    edges = read_sheet(found["edges"], (), foreign.spellings(foreign.SEGMENT_IDS, foreign.SEGMENT_LENGTHS))
    points = None
    if "points" in found:
        points = read_sheet(found["points"], (), foreign.spellings(foreign.POINT_IDS, foreign.POINT_LENGTHS))
    return foreign.graph_of(nodes, edges, points, file, None, unit)


def _set_of(file: StorePath) -> dict[str, StorePath]:
    """The files beside this one that `write` would make with it, or whose names differ only in their kind."""
    folder = file.parent
    names = [name for name in folder.names() if name.lower().endswith(".csv")]
    stem = file.name[: -len(".csv")]
    for base in (stem, re.sub(r"\.(nodes|points)$", "", stem)):
        ours = {
            kind: f"{base}{middle}{file.name[-4:]}"
            for kind, middle in (("edges", ""), ("nodes", ".nodes"), ("points", ".points"))
        }
        if ours["edges"] in names and ours["nodes"] in names:
            return {kind: folder / name for kind, name in ours.items() if name in names}
    found: dict[str, StorePath] = {}
    if match := re.fullmatch(f"(.*)(?:{'|'.join(KINDS.values())})(.*)", file.name, re.IGNORECASE):
        for kind, words in KINDS.items():
            pattern = re.compile(f"{re.escape(match[1])}(?:{words}){re.escape(match[2])}", re.IGNORECASE)
            fitting = list(filter(pattern.fullmatch, names))
            if len(fitting) > 1 and file.name not in fitting:
                raise VascdaskError(f"both {fitting[0]} and {fitting[1]} could go with {file}; move one away")
            found |= {kind: file if file.name in fitting else folder / fitting[0]} if fitting else {}
    if not {"nodes", "edges"} <= found.keys():
        raise VascdaskError(
            f"{file} is only part of a graph; it needs a pair of files, such as nodes.csv and edges.csv"
        )
    return found
