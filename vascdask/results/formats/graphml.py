"""GraphML: one edge for each segment, with its centreline as text."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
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
from vascdask.results.formats.coordinates import XYZR, WorldGraph

TYPES = {"i": "long", "u": "long", "f": "double", "b": "boolean"}  # by NumPy's kind
BATCH_SEGMENTS = 4096  # made into text at once, which takes several copies of it
PATH = "points"  # x, y, z and radius of each point in turn, between spaces
FIRST = "source_node"  # for readers that forget which way round an undirected edge was written


def write(world: WorldGraph, file: StorePath) -> list[str]:
    keys, rows = _elements("node", world.table("nodes"), {"id": "node_id"})
    graph, pieces = world.graph, ["\n".join(rows).encode()]
    for start in range(0, max(len(graph.segments), 1), BATCH_SEGMENTS):
        segments, offsets = graph.segments[start : start + BATCH_SEGMENTS], graph.offsets[start:][: BATCH_SEGMENTS + 1]
        numbers = pa.array(world.to_world(graph.points[offsets[0] : offsets[-1]]).ravel()).cast(pa.large_string())
        lists = pa.LargeListArray.from_arrays(len(XYZR) * (offsets - offsets[0]), numbers)
        paths = pc.binary_join(lists, pa.scalar(" ", pa.large_string())).to_numpy(zero_copy_only=False)
        edges = segments.assign(**{FIRST: segments.source, PATH: paths})
        edge_keys, rows = _elements("edge", edges, {"source": "source", "target": "target"})
        pieces.append("\n".join(rows).encode())
    head = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        '<key id="unit" for="graph" attr.name="unit" attr.type="string"/>',
        *keys,
        *edge_keys,
        f'<graph edgedefault="undirected"><data key="unit">{world.unit or "unknown"}</data>',
    ]
    file.write(b"\n".join([*map(str.encode, head), *pieces, b"</graph></graphml>\n"]))
    return []


def _elements(tag: str, table: pd.DataFrame, attributes: dict[str, str]) -> tuple[list[str], Iterable[str]]:
    """The declarations of a table's columns, and its rows. A value that is missing is left out."""
    keys, rows = [], pd.Series(f"<{tag}", table.index, dtype=str)
    for attribute, name in attributes.items():
        rows += f' {attribute}="' + table[name].astype(str) + '"'
    rows += ">"
    for number, (name, column) in enumerate(table.drop(columns=list(attributes.values())).items()):
        key, kind = f"{tag[0]}{number}", TYPES.get(column.dtype.kind, "string")
        keys.append(f'<key id="{key}" for="{tag}" attr.name={quoteattr(str(name))} attr.type="{kind}"/>')
        text = column.astype(str)
        text = text.map(escape, na_action="ignore").astype(str) if kind == "string" else text.str.lower()
        rows += (f'<data key="{key}">' + text + "</data>").where(column.notna(), "")
    return keys, rows + f"</{tag}>"


def read(file: StorePath, unit: str | None) -> Graph:
    try:
        root = ElementTree.fromstring(file.read())
    except ElementTree.ParseError as error:
        raise VascdaskError(f"{file} is not GraphML: {error}") from None
    if (graph := root.find("{*}graph")) is None:
        raise VascdaskError(f"{file} is not GraphML: it has no graph")
    table = partial(_table, root.findall("{*}key"))
    nodes = table(graph.findall("{*}node"), "node", {"id": "node_id"})
    edges = table(graph.findall("{*}edge"), "edge", {"source": "source", "target": "target"})
    stated, points = table([graph], "graph", {}).get("unit", [None])[0], None
    if FIRST in edges:  # another tool may have written the ends the other way round
        first, turned = edges.pop(FIRST).astype(str), ["target", "source"]
        edges.loc[first == edges.target, ["source", "target"]] = edges.loc[first == edges.target, turned].to_numpy()
    if PATH in edges and "segment_id" in edges:
        try:
            words = pc.utf8_split_whitespace(pa.array(edges.pop(PATH).str.strip(), pa.large_string()))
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
