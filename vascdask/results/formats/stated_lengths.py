"""Make sure that a graph's nodes are in the unit of the lengths that its edges state."""

import numpy as np
import pandas as pd

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POINT, Graph

POSITION = POINT[:3]
VESSELVIO_COLUMNS = {"tortuosity", "radius_max"}  # its tortuosity is length over chord
ROUNDING = 1e-3  # relative; more than that of figures that a program has written
FEWEST_EDGES = 10  # among which some are nearly straight
# Lengths over chords. No vessel is shorter than its chord, but one measured between the rims of its junctions can be.
LEAST_MEDIAN, MOST_OF_STRAIGHTEST = 0.7, 1.4
STRAIGHTEST = 0.1  # this share of the edges


def scale_to_lengths(graph: Graph, file: StorePath) -> Graph:
    """For a graph of straight segments. VesselVio gives lengths and radii in the image's unit, but nodes in voxels."""
    positions = graph.nodes[POSITION].to_numpy()
    spans, lengths = np.diff(positions[graph.ends], axis=1)[:, 0], graph.segments.length_um.to_numpy()
    if set(graph.segments) >= VESSELVIO_COLUMNS:
        tortuosity = pd.to_numeric(graph.segments.tortuosity, errors="coerce").to_numpy(float)
        usable = (tortuosity > 0) & (lengths > 0)  # VesselVio gives a loop 0
        if (size := _solve_voxel_size(spans[usable], lengths[usable] / tortuosity[usable])) is not None:
            for table in (graph.nodes, graph.points):
                table[POSITION] *= size
            return graph
    chords = np.linalg.norm(spans, axis=1)
    if len(ratios := lengths[chords > 0] / chords[chords > 0]) >= FEWEST_EDGES:
        straightest, median = np.quantile(ratios, [STRAIGHTEST, 0.5])
        if median < LEAST_MEDIAN or straightest > MOST_OF_STRAIGHTEST:
            raise VascdaskError(
                f"in {file}, a typical edge's length is {median:.2g} times the distance between its nodes, so they "
                "cannot be in one unit. If the nodes are in voxels, multiply them by the voxel size"
            )
    return graph


def _solve_voxel_size(spans: np.ndarray, chords: np.ndarray) -> np.ndarray | None:
    """The scale of each axis at which the spans have these chords, if there is just one. An unused axis keeps 1."""
    used, size = spans.any(0), np.ones(3)
    weights = (spans[:, used] / chords[:, None]) ** 2
    if not used.any() or np.linalg.matrix_rank(weights) < used.sum():
        return None
    squares = np.linalg.lstsq(weights, np.ones(len(weights)))[0]
    if (squares <= 0).any() or np.quantile(np.abs(weights @ squares - 1), 0.9) > ROUNDING:
        return None
    size[used] = np.sqrt(squares)
    return np.where(np.abs(size - 1) < ROUNDING, 1, size)
