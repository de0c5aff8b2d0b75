"""A graph as CSV files: one of segments, one of nodes, and perhaps one of points."""

import re
from codecs import BOM_UTF8
from contextlib import ExitStack
from typing import IO

import pandas as pd
import pyarrow as pa

from vascdask.core.sheets import escape_formula, format_numeric_rows, read_sheet
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.results.formats import foreign
from vascdask.results.formats.batches import BatchedGraph
from vascdask.results.formats.coordinates import Coordinates
from vascdask.results.formats.texts import concatenate, join_rows, spell_numbers, spell_values

KINDS = {"nodes": "nodes|vertices", "edges": "edges|segments", "points": "points"}
NEEDS_QUOTES = re.compile(r'[,"\r\n]')
SHIFT_BYTES = 2**22  # are moved at once to make room at the start of a file


def files(file: StorePath) -> list[StorePath]:
    """Where the segments, the nodes and the points go."""
    stem, _, extension = file.url.rpartition(".")
    return [file, StorePath(f"{stem}.nodes.{extension}"), StorePath(f"{stem}.points.{extension}")]


def companions(file: StorePath) -> list[StorePath]:
    """The files that are read with this one, if it is one of a set."""
    return [*_set_of(file).values()] if file.name.lower().endswith(".csv") and file.is_file() else []


def stream(graph: BatchedGraph, coordinates: Coordinates, file: StorePath) -> list[str]:
    suffix = f"_{coordinates.unit}" if coordinates.unit else ""
    with ExitStack() as stack:
        segments, nodes, points = (_Sheet(stack.enter_context(place.open_to_write())) for place in files(file))
        for table in graph.nodes():
            nodes.add(coordinates.move_table(table, suffix))
        for batch in graph.batches():
            segments.add(batch.segments)
            points.add(coordinates.move_table(batch.points, suffix))
    return []


class _Sheet:
    """A CSV file that grows by batches of rows. As with `write_sheet`, a spreadsheet runs none of its text."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._is_marked = file, False

    def add(self, table: pd.DataFrame) -> None:
        """Numbers alone, such as the points, go through Arrow's writer. That would quote every cell of text."""
        is_numeric = table.select_dtypes(exclude="number").columns.empty
        ending = "\n" if is_numeric else "\r\n"
        if not self._file.tell():
            self._write(f"{','.join(map(_spell_cell, table.columns))}{ending}".encode())
        if is_numeric:
            self._write(format_numeric_rows(table, ","))
        else:
            cells = concatenate(*(_spell_column(column).fill_null("") for _, column in table.items()), separator=",")
            self._write(join_rows(concatenate(cells, ending)))

    def _write(self, data: bytes) -> None:
        if not self._is_marked and not data.isascii():
            self._insert_mark()
        self._file.write(data)

    def _insert_mark(self) -> None:
        """Excel needs the mark for UTF-8, and R takes it for part of a name, so a file gets it only if it must."""
        self._file.seek(0)
        held, self._is_marked = BOM_UTF8, True
        while held:
            start, following = self._file.tell(), self._file.read(SHIFT_BYTES)
            self._file.seek(start)
            moved = held + following
            count = len(following) or len(moved)
            self._file.write(moved[:count])
            held = moved[count:]


def _spell_column(column: pd.Series) -> pa.Array:
    return spell_numbers(column) if column.dtype.kind in "iuf" else spell_values(column, _spell_cell)


def _spell_cell(value: object) -> str:
    text = str(escape_formula(value))
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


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
    """The files beside this one that `stream` would make with it, or whose names differ only in their kind."""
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
