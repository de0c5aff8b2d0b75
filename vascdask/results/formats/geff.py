"""The Graph Exchange File Format, version 1: a Zarr group. It has no parallel edges, so every point is a node."""

import re
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import zarr

from vascdask.core.storage import StorePath
from vascdask.results.formats.coordinates import XYZR, WorldGraph, is_first

UNITS = {"nm": "nanometer", "um": "micrometer", "mm": "millimeter", "cm": "centimeter", "m": "meter"}
EDGE_NAME = r"\w+"  # a column of segments with any other name could not be a folder
CHUNK_ROWS = 2**20
MARK = ".zattrs", b'"geff"'
CONTENTS = (
    r"\.zattrs",
    r"\.zgroup",
    r"nodes|edges/\.zattrs|\.zgroup",
    r"nodes|edges/ids/",
    r"nodes|edges/props/\.zattrs|\.zgroup",
    f"nodes/props/{'|'.join([*XYZR, 'node_id'])}/",
    f"edges/props/{EDGE_NAME}/",
)


def write(world: WorldGraph, folder: StorePath) -> list[str]:
    graph, vertices, (links, owners) = world.graph, world.vertices, world.links()
    kept, unit = is_first(links), UNITS.get(world.coordinates.unit or "")
    nodes = dict(zip(XYZR, vertices.T, strict=True))
    nodes["node_id"] = np.pad(graph.nodes.node_id, (0, len(vertices) - len(graph.nodes)))
    names = [name for name in graph.segments.columns.drop(["source", "target"]) if re.fullmatch(EDGE_NAME, str(name))]
    edges = {name: _plain(graph.segments[name]) for name in names}
    arrays = {
        "nodes/ids": np.arange(len(vertices), dtype=np.uint64),
        "edges/ids": links[kept].astype(np.uint64),
        "nodes/props/node_id/missing": np.arange(len(vertices)) >= len(graph.nodes),
        **{f"nodes/props/{name}/values": values for name, values in nodes.items()},
    }

    def describe(columns: dict[str, np.ndarray]) -> dict[str, Any]:
        return {
            name: {
                "identifier": name,
                "dtype": "str" if values.dtype.kind == "U" else values.dtype.name,
                "unit": unit if name in XYZR else None,
            }
            for name, values in columns.items()
        }

    metadata = {
        "geff_version": "1.0",
        "directed": False,
        "axes": [{"name": axis, "type": "space", "unit": unit} for axis in "zyx"],
        "sphere": "radius",
        "node_props_metadata": describe(nodes),
        "edge_props_metadata": describe(edges),
    }
    stored: dict[str, Any] = {}
    group = zarr.create_group(stored, zarr_format=2, attributes={"geff": metadata})
    by_step = ((f"edges/props/{name}/values", values[owners[kept]]) for name, values in edges.items())
    for name, values in chain(arrays.items(), by_step):
        group.create_array(name, data=values, chunks=(int(np.clip(len(values), 1, CHUNK_ROWS)), *values.shape[1:]))
    for name, data in stored.items():
        (folder / name).write(data.to_bytes())
    return [] if kept.all() else [f"GEFF holds no repeated edges, so {(~kept).sum():,} steps were left out"]


def _plain(column: pd.Series) -> np.ndarray:
    """Numbers, or else text of a fixed width."""
    values = column.to_numpy()
    return np.where(column.isna(), "", values).astype(str) if values.dtype.kind == "O" else values
