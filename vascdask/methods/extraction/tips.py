"""The free ends of a skeleton graph: where they point, and whether the vessel really ends there."""

from dataclasses import dataclass

import numpy as np

from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.profiles import WIDEST_PROFILE
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

TIP_SKIP = 1.0  # wall distances; thinning bends the axis this close to an end
TIP_SPAN = 3.0  # wall distances over which the direction is fitted...
LEAST_SPAN = 6.0  # ...and at least this many voxels
BEYOND_VOXELS = (2, 4)  # past a tip; if both are outside the specimen, its surface cuts the vessel
LEAST_LUMEN = 4  # voxels; a tip this far from the wall, yet outside the segmented mask, is in a filled lumen


@dataclass(frozen=True)
class Tips:
    """One row per chain end of degree one."""

    vertex: np.ndarray
    chain: np.ndarray
    side: np.ndarray
    skipped: np.ndarray  # rows next to the end that the fit did not trust
    outward: np.ndarray
    wall_distance: np.ndarray
    end: np.ndarray  # where the centreline ends: a radius short of the mask's edge, or on the volume's face
    on_face: np.ndarray  # a boundary point: the volume's face, or the specimen's surface, cuts the vessel
    on_window_edge: np.ndarray  # the window cuts the vessel


def values_near_ends(skeleton: SkeletonGraph, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of values at the vertices: each chain's, this many rows in from each end, or halfway along if it is short."""
    ends = skeleton.chains.end_rows
    inward = np.minimum(rows.astype(int), np.diff(ends) // 2)
    return values[skeleton.chains.vertices[ends + inward * (1, -1)]]


def wall_distances_near_ends(skeleton: SkeletonGraph, rows: np.ndarray) -> np.ndarray:
    return values_near_ends(skeleton, skeleton.wall_distance, rows)


def find_tips(skeleton: SkeletonGraph, context: BlockContext) -> Tips:
    chains, (first, last) = skeleton.chains, context.bounds
    wall_distances = np.maximum.reduce([wall_distances_near_ends(skeleton, np.array(rows)) for rows in (0, 2, 4)])
    spans = np.maximum(TIP_SPAN * wall_distances, LEAST_SPAN * context.unit)
    chain, side = np.nonzero(skeleton.degree[chains.ends] == 1)
    _, outward, skipped = (
        a[chain, side] for a in lines.fit_arms(skeleton.path, chains.end_rows, TIP_SKIP * wall_distances, spans)
    )
    vertex, wall_distance = chains.ends[chain, side], wall_distances[chain, side]
    base = skeleton.path[chains.end_rows[chain, side] + (1 - 2 * side) * skipped]
    with np.errstate(divide="ignore", invalid="ignore"):
        to_face = np.where(outward == 0, np.inf, (np.where(outward > 0, last, first) - base) / outward).min(1).clip(0)
    ahead = np.einsum("ij,ij->i", skeleton.position[vertex] - base, outward)
    limit = ahead + 2 * wall_distance + LEAST_SPAN * context.unit
    run = probes.run_in_mask(context.sampler, base, outward, limit)
    wide = (wall_distance >= WIDEST_PROFILE * context.unit) | (
        (run == 0) & (wall_distance > LEAST_LUMEN * context.unit)
    )
    run = np.where(wide, ahead + 1.5 * wall_distance, run)
    on_face = to_face <= run + context.unit / 2
    reach = np.where(on_face, to_face, np.where(wide, ahead, np.maximum(run - wall_distance + context.unit / 2, 0)))
    beyond = (base + (run + voxels * context.unit)[:, None] * outward for voxels in BEYOND_VOXELS)
    at_surface = np.logical_and.reduce([probes.are_outside(context.sampler, points) for points in beyond]) & ~on_face
    reach, on_face = np.where(at_surface, np.maximum(run - context.unit, 0), reach), on_face | at_surface
    end = np.clip(base + reach[:, None] * outward, first, last)
    touching = ~context.faces.grown(-1).holds(skeleton.voxel[vertex])
    return Tips(
        vertex,
        chain,
        side,
        skipped,
        outward,
        wall_distance,
        end,
        on_face | touching,
        context.is_on_window_edge(skeleton.voxel[vertex]),
    )
