"""Neuroglancer's precomputed skeletons: one for each connected part of the graph, the longest first."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from vascdask.core.storage import StorePath
from vascdask.graph import polylines
from vascdask.graph.proximity import adjacency
from vascdask.results.formats.coordinates import WorldGraph

MOST_SKELETONS = 1000  # each is a file and a request; the last holds all the parts that remain
MARK, UNIT = ("info", b"neuroglancer_skeletons"), "nm"
CONTENTS = ("info", r"\d+", "properties/info")
INFO = {
    "@type": "neuroglancer_skeletons",
    "transform": np.eye(3, 4).ravel().tolist(),
    "vertex_attributes": [{"id": "radius", "data_type": "float32", "num_components": 1}],
    "segment_properties": "properties",
}


def write(world: WorldGraph, folder: StorePath) -> list[str]:
    nanometres, (links, _) = world.vertices * (1000 / world.scale), world.links()
    count, part = connected_components(adjacency(links, len(nanometres)), directed=False)
    lengths = np.bincount(part[world.graph.ends[:, 0]], world.graph.segments.length_um, count)
    skeleton = np.minimum(np.argsort(np.argsort(-lengths, kind="stable")), MOST_SKELETONS - 1)[part]
    sizes, link_sizes = (
        np.bincount(of, minlength=min(count, MOST_SKELETONS)) for of in (skeleton, skeleton[links[:, 0]])
    )
    order, starts = np.argsort(skeleton, kind="stable"), polylines.offsets_of(sizes)
    local = np.argsort(order) - starts[skeleton]
    groups = np.split(local[links[np.argsort(skeleton[links[:, 0]], kind="stable")]], link_sizes.cumsum()[:-1])
    ids = [str(number + 1) for number in range(len(sizes))]
    for number, name in enumerate(ids):
        vertices, edges = nanometres[order[starts[number] : starts[number + 1]]].astype("<f4"), groups[number]
        arrays = np.array([len(vertices), len(edges)], "<u4"), vertices[:, :3], edges.astype("<u4"), vertices[:, 3]
        (folder / name).write(b"".join(array.tobytes() for array in arrays))
    labels = {"id": "label", "type": "label", "values": [f"part {name}" for name in ids]}
    listing = {"@type": "neuroglancer_segment_properties", "inline": {"ids": ids, "properties": [labels]}}
    (folder / "properties" / "info").write_json(listing)
    (folder / "info").write_json(INFO)
    return []
