"""The Graph Exchange File Format, version 1: a Zarr group. It has no parallel edges, so every point is a node."""

from typing import Any

import numpy as np
import zarr

from vascdask.core.storage import StorePath
from vascdask.results.formats.coordinates import XYZR, WorldGraph, is_first

UNITS = {"nm": "nanometer", "um": "micrometer", "mm": "millimeter", "cm": "centimeter", "m": "meter"}
EDGE_COLUMNS = ("segment_id", "outward", "flow")
CHUNK_ROWS = 2**20
MARK = ".zattrs", b'"geff"'
CONTENTS = (
    r"\.zattrs",
    r"\.zgroup",
    r"nodes|edges/\.zattrs|\.zgroup",
    r"nodes|edges/ids/",
    r"nodes|edges/props/\.zattrs|\.zgroup",
    f"nodes|edges/props/{'|'.join([*XYZR, 'node_id', *EDGE_COLUMNS])}/",
)


def write(world: WorldGraph, folder: StorePath) -> list[str]:
    graph, vertices, (links, owners) = world.graph, world.vertices, world.links()
    kept, unit = is_first(links), UNITS.get(world.unit or "")
    nodes = dict(zip(XYZR, vertices.T, strict=True))
    nodes["node_id"] = np.pad(graph.nodes.node_id, (0, len(vertices) - len(graph.nodes)))
    edges = {name: graph.segments[name].to_numpy()[owners[kept]] for name in EDGE_COLUMNS}
    arrays = {
        "nodes/ids": np.arange(len(vertices), dtype=np.uint64),
        "edges/ids": links[kept].astype(np.uint64),
        "nodes/props/node_id/missing": np.arange(len(vertices)) >= len(graph.nodes),
        **{f"nodes/props/{name}/values": values for name, values in nodes.items()},
        **{f"edges/props/{name}/values": values for name, values in edges.items()},
    }

    def describe(columns: dict[str, np.ndarray]) -> dict[str, Any]:
        return {
            name: {"identifier": name, "dtype": values.dtype.name, "unit": unit if name in XYZR else None}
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
    for name, values in arrays.items():
        group.create_array(name, data=values, chunks=(int(np.clip(len(values), 1, CHUNK_ROWS)), *values.shape[1:]))
    for name, data in stored.items():
        (folder / name).write(data.to_bytes())
    return [] if kept.all() else [f"GEFF holds no repeated edges, so {(~kept).sum():,} steps were left out"]
