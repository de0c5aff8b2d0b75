"""GraphML: one edge for each segment, with its centreline as text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import Graph
from vascdask.results.formats import foreign
from vascdask.results.formats.batches import Batch, BatchedGraph
from vascdask.results.formats.coordinates import XYZR, Coordinates
from vascdask.results.formats.texts import TEXT, concatenate, join_rows, spell_numbers, spell_values

TYPES = {"i": "long", "u": "long", "f": "double", "b": "boolean"}  # by NumPy's kind
ATTRIBUTES = {"node": {"id": "node_id"}, "edge": {"source": "source", "target": "target"}}  # and their columns
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # XML 1.0 has no way to write these
PATH = "points"  # x, y, z and radius of each point in turn, between spaces
FIRST = "source_node"  # for readers that forget which way round an undirected edge was written


def stream(graph: BatchedGraph, coordinates: Coordinates, file: StorePath) -> list[str]:
    nodes = map(coordinates.move_table, graph.nodes())
    edges = (_edge_table(batch, coordinates) for batch in graph.batches())
    first_nodes, first_edges = next(nodes), next(edges)
    head = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        '<key id="unit" for="graph" attr.name="unit" attr.type="string"/>',
        *_declare_keys("node", first_nodes),
        *_declare_keys("edge", first_edges),
        f'<graph edgedefault="undirected"><data key="unit">{coordinates.unit or "unknown"}</data>\n',
    ]
    with file.open_to_write() as output:
        output.write("\n".join(head).encode())
        output.writelines(_format_elements("node", table) for table in chain([first_nodes], nodes))
        output.writelines(_format_elements("edge", table) for table in chain([first_edges], edges))
        output.write(b"</graph></graphml>\n")
    return []


def _edge_table(batch: Batch, coordinates: Coordinates) -> pd.DataFrame:
    numbers = pa.array(coordinates.to_world(batch.points).ravel()).cast(TEXT)
    paths = pc.binary_join(pa.LargeListArray.from_arrays(len(XYZR) * batch.offsets, numbers), pa.scalar(" ", TEXT))
    return batch.segments.assign(**{FIRST: batch.segments.source, PATH: pd.arrays.ArrowExtensionArray(paths)})


def _list_data(tag: str, table: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    """The key, name and type of each column that is not an attribute of the element itself."""
    for number, (name, dtype) in enumerate(table.dtypes.drop(list(ATTRIBUTES[tag].values())).items()):
        yield f"{tag[0]}{number}", name, TYPES.get(dtype.kind, "string")


def _declare_keys(tag: str, table: pd.DataFrame) -> Iterator[str]:
    for key, name, kind in _list_data(tag, table):
        yield f'<key id="{key}" for="{tag}" attr.name={quoteattr(_check_text(str(name)))} attr.type="{kind}"/>'


def _format_elements(tag: str, table: pd.DataFrame) -> bytes:
    """A line for each row. A value that is missing is left out."""
    pieces: list[Any] = [f"<{tag}"]
    for attribute, name in ATTRIBUTES[tag].items():
        pieces += [f' {attribute}="', spell_numbers(table[name]), '"']
    pieces.append(">")
    for key, name, kind in _list_data(tag, table):
        is_text = kind == "string" and (tag, name) != ("edge", PATH)
        values = spell_values(table[name], _escape_text) if is_text else spell_numbers(table[name])
        pieces.append(concatenate(f'<data key="{key}">', values, "</data>").fill_null(""))
    return join_rows(concatenate(*pieces, f"</{tag}>\n"))


def _escape_text(value: object) -> str:
    return escape(_check_text(str(value)), {"\r": "&#13;"})  # a reader would take a bare return for a newline


def _check_text(text: str) -> str:
    if found := NOT_XML.search(text):
        raise VascdaskError(f"GraphML cannot hold the character {found[0]!r} in {text[:40]!r}; remove it, or use CSV")
    return text


def read(file: StorePath, unit: str | None) -> Graph:
    try:
        root = ElementTree.fromstring(file.read())
    except ElementTree.ParseError as error:
        raise VascdaskError(f"{file} is not GraphML: {error}") from None
    if (graph := root.find("{*}graph")) is None:
        raise VascdaskError(f"{file} is not GraphML: it has no graph")
    table = partial(_table, root.findall("{*}key"))
    nodes = table(graph.findall("{*}node"), "node", ATTRIBUTES["node"])
    edges = table(graph.findall("{*}edge"), "edge", ATTRIBUTES["edge"])
    stated, points = table([graph], "graph", {}).get("unit", [None])[0], None
    if FIRST in edges:  # another tool may have written the ends the other way round
        first, turned = edges.pop(FIRST).astype(str), ["target", "source"]
        edges.loc[first == edges.target, ["source", "target"]] = edges.loc[first == edges.target, turned].to_numpy()
    if PATH in edges and "segment_id" in edges:
        try:
            words = pc.utf8_split_whitespace(pa.array(edges.pop(PATH).str.strip(), TEXT))
            rows = words.flatten().cast(pa.float64()).to_numpy().reshape(-1, len(XYZR))
            points = foreign.points_table(rows, edges.segment_id.to_numpy(), np.diff(words.offsets) // len(XYZR))
        except ValueError:
            raise VascdaskError(f"in {file}, an edge's {PATH} must be x, y, z and radius for each point") from None
    return foreign.graph_of(nodes, edges, points, file, stated, unit)


def _table(
    keys: list[ElementTree.Element], elements: list[ElementTree.Element], tag: str, attributes: dict[str, str]
) -> pd.DataFrame:
    """A row for each element, with the columns that are declared for it."""
    data = [{item.get("key"): item.text for item in element.iterfind("{*}data")} for element in elements]
    columns: dict[str, pd.Series] = {}
    for key in keys:
        if key.get("for", "all") in (tag, "all"):
            default, kind = key.findtext("{*}default"), key.get("attr.type", "string")
            values = pd.Series([row.get(key.get("id"), default) for row in data], dtype=object)
            if kind == "boolean":
                values = values.str.lower().isin(["true", "1"])
            elif kind != "string":
                with suppress(ValueError):  # the columns that matter are checked later
                    values = pd.to_numeric(values)
            name = key.get("attr.name") or str(key.get("id"))  # networkx declares a name once for each type it has
            columns[name] = values.where(values.notna(), columns[name]) if name in columns else values
    ends = {
        name: pd.Series([e.get(attribute) for e in elements], dtype=object) for attribute, name in attributes.items()
    }
    return pd.DataFrame(ends | {name: values for name, values in columns.items() if name not in ends})
