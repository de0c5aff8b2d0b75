"""Small graphs, typed out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vascdask.graph import polylines
from vascdask.graph.tables import Graph


def graph_from_paths(vessels: Sequence[Sequence[Any]]) -> Graph:
    """One segment for each `(radius, point, point, ...)`, with z, y, x points, all in µm.

    Segments whose ends are at the same position share a node.
    """
    points = np.array([(*point, radius) for radius, *path in vessels for point in path], float).reshape(-1, 4)
    offsets = polylines.offsets_of(np.array([len(vessel) - 1 for vessel in vessels], np.int64))
    end_rows = polylines.end_rows(offsets).ravel()
    _, ends = np.unique(points[end_rows, :3], axis=0, return_inverse=True)
    return Graph.from_arrays(ends, points, offsets)
