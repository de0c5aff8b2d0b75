"""Almasi's own critical points (4.1): a hull filter, agglomerative clustering, and a shell test.

The filter is taken only on the medial axis, which also gives the candidate edges and the boundary points.
"""

from math import gcd

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import fclusterdata

from vascdask.core.boxes import Box
from vascdask.core.jit import kernel
from vascdask.graph.proximity import near_groups
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.extraction.junctions import collapse_chains
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

CUBE_WALL_DISTANCES = 2.5  # the filter's cube reaches this far each way
WIDEST_CUBE = 16  # voxels each way; wider vessels keep the medial axis's junctions
CONCAVE = 1.25  # hull volume over vessel volume; a straight tube's voxels give up to about 1.2
SHELL_WALL_DISTANCES = (2.0, 3.0)  # inner radii at which the shell test is tried
SHELL_VOXELS = 2.0  # its thickness, the thesis's value
UNDETECTED_COST = 6.0  # of a junction where the filter found no critical point

# The hull is bounded by planes with these normals, and their opposites.
_NORMALS = np.array(
    [n for n in np.array(list(np.ndindex(3, 5, 5))) - (0, 2, 2) if gcd(*n) == 1 and tuple(n) > (0, 0, 0)]
)


def add_convexity_points(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """Make one junction of the forks that belong to each junction found, and price a junction anywhere else."""
    vertices = np.flatnonzero((skeleton.degree > 0) & context.box.holds(skeleton.voxel))
    sizes = np.maximum(skeleton.wall_distance, context.unit * 1.5)
    vertices = vertices[CUBE_WALL_DISTANCES * sizes[vertices] <= WIDEST_CUBE * context.unit]
    reaches = np.ceil(CUBE_WALL_DISTANCES * sizes[vertices, None] / context.calibration.spacing).astype(np.int64)
    concave = vertices[
        hull_ratios(context.codes_in(context.box), skeleton.voxel[vertices] - context.box.start, reaches) > CONCAVE
    ]
    cost, point_of = skeleton.fork_cost.copy(), np.full(len(skeleton.key), -1)
    cost[vertices] = UNDETECTED_COST
    for number, members in enumerate(cluster_points(skeleton.position[concave], sizes[concave])):
        members = concave[members]
        centre, size = skeleton.position[members].mean(0), sizes[members].max()
        if max(shell_count(context, centre, share * size) for share in SHELL_WALL_DISTANCES) >= 3:
            cost[members], point_of[members] = 0, number
        else:
            cost[members] = UNDETECTED_COST / 2  # a waypoint, where the program may still find a faint branch
    ends = skeleton.chains.ends
    same = (
        (skeleton.degree[ends] > 2).all(1)
        & (point_of[ends[:, 0]] == point_of[ends[:, 1]])
        & (point_of[ends[:, 0]] >= 0)
    )
    return collapse_chains(skeleton.replace_values(fork_cost=cost), same & (skeleton.lengths < 2 * sizes[ends].max(1)))


def cluster_points(points: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """Average-linkage clusters, cut at the vessel's diameter. Points further apart than that are never compared."""
    if not len(points):
        return []
    found = []
    for group in near_groups(points, 2 * sizes):
        cut = 2 * sizes[group].max()
        split = fclusterdata(points[group], cut, "distance", method="average") if len(group) > 1 else np.ones(1)
        found += [group[split == number] for number in np.unique(split)]
    return found


def shell_count(context: BlockContext, centre: np.ndarray, radius: float) -> int:
    """How many times the vessel at `centre` crosses a spherical shell. Other vessels that cross it do not count."""
    spacing = context.calibration.spacing
    outer = radius + SHELL_VOXELS * spacing.max()
    box = Box.of((1, 1, 1), np.rint(centre / spacing)).grown(np.ceil(outer / spacing)) & context.box
    apart = np.linalg.norm((np.moveaxis(np.indices(box.shape), 0, -1) + box.start) * spacing - centre, axis=-1)
    touching = np.ones((3, 3, 3))
    pieces = ndimage.label((context.codes_in(box) >= VESSEL) & (apart <= outer), touching)[0]
    own = pieces.ravel()[np.where(pieces > 0, apart, np.inf).argmin()]
    return ndimage.label((pieces == own) & (pieces > 0) & (apart >= radius), touching)[1]


@kernel
def hull_ratios(contrast_map: np.ndarray, voxels: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """In a box around each voxel, the voxels in the convex hull of the vessel over those in the vessel."""
    ratios, lowest, highest = np.ones(len(voxels)), np.empty(len(_NORMALS)), np.empty(len(_NORMALS))
    for i in range(len(voxels)):
        low = np.maximum(voxels[i] - reaches[i], 0)
        box = contrast_map[low[0] : voxels[i, 0] + reaches[i, 0] + 1, low[1] : voxels[i, 1] + reaches[i, 1] + 1]
        box = box[:, :, low[2] : voxels[i, 2] + reaches[i, 2] + 1]
        lowest[:], highest[:], vessel, hull = np.inf, -np.inf, 0, 0.0
        for z, y in np.ndindex(box.shape[:2]):
            first, last = -1, -1
            for x in range(box.shape[2]):
                if box[z, y, x] >= VESSEL:
                    first, last, vessel = x if first < 0 else first, x, vessel + 1
            for k in range(len(_NORMALS) if first >= 0 else 0):
                for x in (first, last):
                    height = _NORMALS[k, 0] * z + _NORMALS[k, 1] * y + _NORMALS[k, 2] * x
                    lowest[k], highest[k] = min(lowest[k], height), max(highest[k], height)
        for z, y in np.ndindex(box.shape[:2]):
            start, stop = 0.0, box.shape[2] - 1.0
            for k in range(len(_NORMALS)):
                base, slope = _NORMALS[k, 0] * z + _NORMALS[k, 1] * y, _NORMALS[k, 2]
                if slope:
                    one, other = (lowest[k] - base) / slope, (highest[k] - base) / slope
                    start, stop = max(start, min(one, other)), min(stop, max(one, other))
                elif not lowest[k] <= base <= highest[k]:
                    stop = -1.0
            hull += max(np.floor(stop) - np.ceil(start) + 1, 0)
        if vessel:
            ratios[i] = hull / vessel
    return ratios
