"""Trim the hook that thinning leaves in the blunt end of a wide vessel, where the axis runs on to a bump."""

from dataclasses import replace

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph.vectors import distance
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

NARROWEST_HOOKED = 4.0  # voxels of wall distance; the fit of a tip's direction skips the hook of a thinner vessel
END_WALL_DISTANCES = 1.9  # the blunt end reaches this far from the last point of the true axis
FULL_WIDTH = 0.85  # of the wall distance there; the hook ends where the axis is this far from the wall


def trim_hooks(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    if not len(skeleton.links):
        return skeleton
    chains = skeleton.chains
    is_free = (skeleton.degree[chains.ends] == 1) & ~context.is_on_window_edge(skeleton.voxel[chains.ends])
    rows = np.column_stack([chains.end_rows[is_free], chains.end_rows[:, ::-1][is_free]])
    hooked = _find_hooks(skeleton.position, skeleton.wall_distance, chains.vertices, rows, context.unit)
    return replace(skeleton, links=skeleton.links[~hooked[skeleton.links].any(1)]) if hooked.any() else skeleton


@kernel
def _find_hooks(
    position: np.ndarray, wall_distance: np.ndarray, vertices: np.ndarray, rows: np.ndarray, unit: float
) -> np.ndarray:
    """Which vertices are in a hook. `rows` has the chain entry of each tip, and that of its chain's other end."""
    hooked = np.zeros(len(position), np.bool_)
    for first, last in rows:
        step, tip, widest = 1 if last > first else -1, vertices[first], 0.0
        for row in range(first + step, first + step * (abs(last - first) // 2), step):
            apart, wall = distance(position, tip, vertices[row]), wall_distance[vertices[row]]
            if apart > 2 * END_WALL_DISTANCES * max(wall, NARROWEST_HOOKED * unit):
                break
            if apart + wall_distance[tip] < END_WALL_DISTANCES * wall:
                widest = max(widest, wall)
        while widest >= NARROWEST_HOOKED * unit and wall_distance[vertices[first]] < FULL_WIDTH * widest:
            hooked[vertices[first]], first = True, first + step
    return hooked
