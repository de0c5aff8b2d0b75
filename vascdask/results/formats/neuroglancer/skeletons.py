"""Neuroglancer's precomputed skeletons: one for each connected part of the graph, the longest first."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.graph import polylines
from vascdask.graph.proximity import find_components
from vascdask.results.formats.batches import Batch
from vascdask.results.formats.coordinates import Coordinates, find_ends, is_inner, link_vertices, number_vertices
from vascdask.results.formats.spool import GROUP_BYTES, Spool

MOST_SKELETONS = 1000  # each is a file and a request; the last holds all the parts that remain
VERTEX_BYTES = 16  # x, y, z and radius
INFO = {
    "@type": "neuroglancer_skeletons",
    "transform": np.eye(3, 4).ravel().tolist(),
    "vertex_attributes": [{"id": "radius", "data_type": "float32", "num_components": 1}],
    "segment_properties": "properties",
}


class Skeletons:
    """The nodes and the segments' ends are held. The spool has a record for each segment, of its other vertices."""

    def __init__(self, nodes: Iterator[pd.DataFrame], coordinates: Coordinates, spool: Spool) -> None:
        self._coordinates, self._spool = coordinates, spool
        ids, rows = zip(*((t.node_id.to_numpy(copy=True), self._in_nanometres(t)) for t in nodes), strict=True)
        self._node_ids, self._nodes = pd.Index(np.concatenate(ids)), np.concatenate(rows)
        self._ends, self._lengths = list[np.ndarray](), list[np.ndarray]()

    def add(self, batch: Batch) -> None:
        inner = self._in_nanometres(batch.points)[is_inner(batch.offsets)]
        self._spool.add(inner.tobytes(), VERTEX_BYTES * (np.diff(batch.offsets) - 2))
        self._ends.append(find_ends(batch.segments, self._node_ids).astype(np.int32))
        self._lengths.append(batch.segments.length_um.to_numpy(float, copy=True))

    def write(self, folder: StorePath) -> None:
        ends = np.concatenate(self._ends)
        count, part = find_components(ends, len(self._nodes))
        lengths = np.bincount(part[ends[:, 0]], np.concatenate(self._lengths), count)
        skeleton = np.minimum(np.argsort(np.argsort(-lengths, kind="stable")), MOST_SKELETONS - 1)[part]
        ids = [str(number + 1) for number in range(min(count, MOST_SKELETONS))]
        vertex = np.empty(len(self._nodes), np.int32)  # of each node, within its skeleton
        groups = (_group(of, len(ids)) for of in (skeleton, skeleton[ends[:, 0]]))
        for name, nodes, segments in zip(ids, *groups, strict=False):
            vertex[nodes] = np.arange(len(nodes))
            with (folder / name).open_to_write() as file:
                file.writelines(self._encode(self._nodes[nodes], segments, vertex[ends[segments]]))
        labels = {"id": "label", "type": "label", "values": [f"part {name}" for name in ids]}
        listing = {"@type": "neuroglancer_segment_properties", "inline": {"ids": ids, "properties": [labels]}}
        (folder / "properties" / "info").write_json(listing)
        (folder / "info").write_json(INFO)

    def _in_nanometres(self, table: pd.DataFrame) -> np.ndarray:
        return (self._coordinates.to_world(table) * (1000 / self._coordinates.scale)).astype("<f4")

    def _encode(self, nodes: np.ndarray, segments: np.ndarray, ends: np.ndarray) -> Iterator[bytes]:
        """The counts, the positions, the edges and the radii. The nodes are the first vertices."""
        inner = self._spool.sizes(segments) // VERTEX_BYTES
        firsts = len(nodes) + polylines.offsets_of(inner)

        def columns(which: slice) -> Iterator[bytes]:
            yield nodes[:, which].tobytes()
            for data in self._spool.read(segments):
                yield np.frombuffer(data, "<f4").reshape(-1, 4)[:, which].tobytes()

        yield np.array([firsts[-1], inner.sum() + len(segments)], "<u4").tobytes()
        yield from columns(slice(3))
        step = max(GROUP_BYTES // VERTEX_BYTES * len(segments) // (inner.sum() + 2 * len(segments) + 1), 1)
        for start in range(0, len(segments), step):
            offsets = polylines.offsets_of(inner[start : start + step] + 2)
            paths = number_vertices(offsets, ends[start : start + step], firsts[start])
            yield link_vertices(paths, offsets)[0].astype("<u4").tobytes()
        yield from columns(slice(3, 4))


def _group(numbers: np.ndarray, count: int) -> list[np.ndarray]:
    """For each number below `count`, the rows that have it."""
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers, minlength=count).cumsum()[:-1])
