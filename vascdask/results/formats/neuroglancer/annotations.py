"""Neuroglancer's precomputed annotations: a polyline for each segment, in micrometres, with a spatial index.

Neuroglancer reads the levels of the index from coarse to fine, and only the cells in view, until the screen is full.
The format suggests a random sample for each level. Here the widest vessels come first, so an overview shows the trunks.
"""

from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.graph import polylines
from vascdask.results.formats.batches import Batch
from vascdask.results.formats.grids import Level, fill_levels
from vascdask.results.formats.neuroglancer.shards import write_shards
from vascdask.results.formats.spool import Spool

ANNOTATIONS_NAME = "vessels"
DIMENSIONS = {axis: [1e-6, "m"] for axis in "xyz"}
PROPERTIES = ["mean_radius_um", "length_um"]
CELL_SEGMENTS = 5000  # of 30 points make a file of 2 MB


class Annotations:
    """The spool has each segment's encoding: its number of points, their x, y and z, and its properties."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._ids, self._radii, self._boxes = list[np.ndarray](), list[np.ndarray](), list[np.ndarray]()

    def add(self, batch: Batch) -> None:
        points, starts = batch.points[["x_um", "y_um", "z_um"]].to_numpy("<f4"), batch.offsets[:-1]
        properties, counts = batch.segments[PROPERTIES].to_numpy("<f4"), np.diff(batch.offsets)
        offsets = polylines.offsets_of(1 + 3 * counts + len(PROPERTIES))
        words, is_point = np.empty(offsets[-1], "<f4"), np.ones(offsets[-1], bool)
        tails = offsets[1:, None] + np.arange(-len(PROPERTIES), 0)
        is_point[offsets[:-1]] = is_point[tails] = False
        words[is_point], words[tails], words.view("<u4")[offsets[:-1]] = points.ravel(), properties, counts
        self._spool.add(words.tobytes(), words.itemsize * np.diff(offsets))
        self._ids.append(batch.segments.segment_id.to_numpy().astype("<u8"))
        self._radii.append(properties[:, 0].copy())
        self._boxes.append(np.stack([extreme.reduceat(points, starts) for extreme in (np.minimum, np.maximum)], 1))

    def write(self, folder: StorePath) -> None:
        ids, radii, boxes = (_drain(parts) for parts in (self._ids, self._radii, self._boxes))
        corners = (boxes[:, 0].min(0), boxes[:, 1].max(0)) if len(ids) else np.zeros((2, 3))
        bounds = np.floor(np.array(corners, float)) + np.array([[0], [1]])  # the upper bound is exclusive
        shuffled = np.random.default_rng(0).permutation(len(ids))  # so that equal radii are spread evenly
        levels = fill_levels(boxes, bounds, shuffled[np.argsort(-radii[shuffled], kind="stable")], CELL_SEGMENTS)
        spatial = [self._write_level(level, ids, bounds, folder / f"spatial{n}") for n, level in enumerate(levels)]
        info = {
            "@type": "neuroglancer_annotations_v1",
            "dimensions": DIMENSIONS,
            "lower_bound": bounds[0].tolist(),
            "upper_bound": bounds[1].tolist(),
            "annotation_type": "POLYLINE",
            "properties": [{"id": name, "type": "float32"} for name in PROPERTIES],
            "relationships": [],
            "by_id": {"key": "by_id", "sharding": write_shards(ids, self._spool, folder / "by_id")},
            "spatial": spatial,
        }
        (folder / "info").write_json(info)

    def _write_level(self, level: Level, ids: np.ndarray, bounds: np.ndarray, folder: StorePath) -> dict[str, Any]:
        """Returns the level's description. Neuroglancer takes a cell that has no file to be empty."""
        cells, starts, counts = np.unique(level.cells, return_index=True, return_counts=True)
        for cell, segments in zip(cells, np.split(level.segments, starts[1:]), strict=True):
            with (folder / "_".join(map(str, np.unravel_index(cell, level.shape)))).open_to_write() as file:
                file.write(len(segments).to_bytes(8, "little"))
                file.writelines(self._spool.read(segments.astype(np.int64)))
                file.write(ids[segments].tobytes())
        size, limit = (bounds[1] - bounds[0]) / level.shape, int(counts.max())
        return {"key": folder.name, "grid_shape": level.shape.tolist(), "chunk_size": size.tolist(), "limit": limit}


def _drain(parts: list[np.ndarray]) -> np.ndarray:
    """Join the arrays of a list, and free them."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole
