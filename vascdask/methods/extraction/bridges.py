"""Candidate edges across gaps in the mask, from a tip to another tip or to the side of a vessel."""

from dataclasses import dataclass

import numpy as np

from vascdask.core.jit import kernel
from vascdask.graph.vectors import dot, point_at, translate
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import Tips

LONGEST_BRIDGE = 28  # voxels; the halo must hold it
GAP_WALL_DISTANCES = 12  # a bridge is at most this many times the wall distance of its tip
WIDEST_ANGLE = 70  # degrees between a tip and its bridge
TARGETS_PER_TIP = 3  # the best aligned other tips, and as many sides of vessels
BRIDGE_SAMPLES = 16
WINDING_ROWS = 22  # behind a tip, over which its vessel's course is judged...
WINDING_WALL_DISTANCES = (3, 6)  # ...which takes at least the first of these, and may take the second
WINDING_SAMPLES = 9
STAIRCASE = 0.3  # of a voxel's longest side: how far the axis of a straight vessel in a mask strays


@dataclass(frozen=True)
class Bridges:
    """Each leaves `tip`, a row of Tips, for the vertex `target`. `facing` is the target's row in Tips, or -1."""

    tip: np.ndarray
    target: np.ndarray
    facing: np.ndarray
    paths: np.ndarray  # BRIDGE_SAMPLES points along each

    @property
    def chords(self) -> np.ndarray:
        return self.paths[:, -1] - self.paths[:, 0]

    def half_widths(self, skeleton: SkeletonGraph, tips: Tips, least: float) -> tuple[np.ndarray, ...]:
        """Of the vessel that each leaves, of the one that it reaches, and its own. None is under `least`."""
        to_tip = self.facing >= 0
        near = np.maximum(tips.wall_distance[self.tip], least)
        far = np.maximum(np.where(to_tip, tips.wall_distance[self.facing], skeleton.wall_distance[self.target]), least)
        return near, far, np.where(to_tip, (near + far) / 2, near)

    def turns(self, tips: Tips, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How each end turns from the unit vector along the chord. The side of a vessel repeats the tip's turn.

        On an arc the two tips turn in opposite ways. Turning the same way, they pass each other.
        """
        first = tips.outward[self.tip] - directions
        return first, np.where(self.facing[:, None] >= 0, -tips.outward[self.facing] - directions, first)


def find_bridges(skeleton: SkeletonGraph, tips: Tips, context: BlockContext, longest: float) -> Bridges:
    """`longest` is the user's limit, in micrometres."""
    free = ~(tips.on_face | tips.on_window_edge) & context.box.holds(skeleton.voxel[tips.vertex])
    row_of = np.full(len(skeleton.key), -1)
    row_of[tips.vertex[free]] = np.flatnonzero(free)
    reach = np.minimum(
        GAP_WALL_DISTANCES * np.maximum(tips.wall_distance, context.calibration.spacing.max()),
        LONGEST_BRIDGE * context.unit,
    )
    reach = np.where(free, np.minimum(reach, longest), 0)
    # Side targets leave out junctions and tips, so that where a bridge lands is a new junction.
    chain = np.where(skeleton.degree == 2, skeleton.chain_of, -1)
    plane = skeleton.voxel[:, 0] * context.calibration.voxel_size[0]
    slack = reach + 2 * context.calibration.voxel_size[0]
    bounds = np.column_stack([np.searchsorted(plane, tips.end[:, 0] + way * slack) for way in (-1, 1)])
    tip, target = _choose_targets(skeleton.position, chain, row_of, tips.end, tips.outward, reach, bounds).T
    facing = row_of[target]
    swap = (facing >= 0) & (target < tips.vertex[tip])
    pairs = np.column_stack([np.where(swap, facing, tip), np.where(swap, tips.vertex[tip], target)])
    tip, target = np.unique(pairs, axis=0).T
    facing = row_of[target]
    start, stop = tips.end[tip], np.where(facing[:, None] >= 0, tips.end[facing], skeleton.position[target])
    return Bridges(tip, target, facing, _curves(start, stop, tips.outward[tip], -tips.outward[facing], facing >= 0))


def winding_behind_tips(skeleton: SkeletonGraph, tips: Tips, context: BlockContext) -> np.ndarray:
    """How far the last stretch of each vessel strays from its chord, over that chord. Infinite if it is too short."""
    least, most = (count * tips.wall_distance for count in WINDING_WALL_DISTANCES)
    end_rows = skeleton.chains.end_rows[tips.chain]
    span = np.minimum(np.maximum(WINDING_ROWS, most / context.unit), np.diff(end_rows)[:, 0] - 2 * tips.skipped)
    inward = (tips.skipped[:, None] + span[:, None] * np.linspace(0, 1, WINDING_SAMPLES)).astype(int)
    points = skeleton.path[np.where(tips.side[:, None], end_rows[:, 1:] - inward, end_rows[:, :1] + inward)]
    points = points - points[:, :1]
    chord = np.linalg.norm(points[:, -1], axis=1)
    stray = np.linalg.norm(np.cross(points, points[:, -1:]), axis=2).max(1)
    stray -= STAIRCASE * context.calibration.spacing.max() * context.calibration.is_mask * chord
    return np.divide(stray, chord**2, out=np.full(len(chord), np.inf), where=chord > least)


def _curves(
    start: np.ndarray, stop: np.ndarray, leaving: np.ndarray, arriving: np.ndarray, both: np.ndarray
) -> np.ndarray:
    """Cubics that bend halfway from the chord towards the tips' directions, which are themselves uncertain."""
    chord = stop - start
    length = np.linalg.norm(chord, axis=1, keepdims=True)
    first, second = (leaving * length - chord) / 2, (arriving * length - chord) / 2 * both[:, None]
    t = np.linspace(0, 1, BRIDGE_SAMPLES)[:, None]
    return start[:, None] + t * chord[:, None] + t * (1 - t) * ((1 - t) * first[:, None] - t * second[:, None])


@kernel
def _choose_targets(
    position: np.ndarray,
    chain: np.ndarray,
    tip_of: np.ndarray,
    ends: np.ndarray,
    outward: np.ndarray,
    reach: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Rows of (tip, vertex): each tip's best aligned other tips, and best aligned vertex on each of a few chains."""
    found, count = np.empty((2 * TARGETS_PER_TIP * len(ends), 2), np.int64), 0
    costs, best = np.empty((2, TARGETS_PER_TIP)), np.empty((2, TARGETS_PER_TIP), np.int64)
    along_y, along_x = position[:, 1].copy(), position[:, 2].copy()
    is_near, is_tip = np.empty(len(position), np.bool_), tip_of >= 0
    narrowest = np.cos(np.radians(WIDEST_ANGLE))
    for tip in range(len(ends)):
        if reach[tip] == 0:
            continue
        costs[:], best[:] = np.inf, -1
        start, direction = point_at(ends, tip), point_at(outward, tip)
        first, stop, furthest = bounds[tip, 0], bounds[tip, 1], reach[tip]
        y, x, tips = along_y[first:stop], along_x[first:stop], is_tip[first:stop]
        for k in range(len(y)):  # a tip is aimed at by its end, which may be nearer along x than its vertex
            is_near[k] = (abs(y[k] - start[1]) <= furthest) & ((abs(x[k] - start[2]) <= furthest) | tips[k])
        for vertex in range(first, stop):
            if not is_near[np.uint64(vertex - first)]:
                continue
            kind = int(tip_of[vertex] >= 0)
            if (not kind and chain[vertex] < 0) or tip_of[vertex] == tip:
                continue
            point = point_at(ends, tip_of[vertex]) if kind else point_at(position, vertex)
            chord = translate(point, start, -1.0)
            length, ahead = np.sqrt(dot(chord, chord)), dot(chord, direction)
            if length > reach[tip] or (ahead < narrowest * length and not (kind and length < reach[tip] / 4)):
                continue
            cost, slot = length + 6 * (length - ahead), int(np.argmax(costs[kind]))
            for k in range(TARGETS_PER_TIP):
                if not kind and best[0, k] >= 0 and chain[best[0, k]] == chain[vertex]:
                    slot = k
            if cost < costs[kind, slot]:
                costs[kind, slot], best[kind, slot] = cost, vertex
        for target in best.ravel():
            if target >= 0:
                found[count, 0], found[count, 1] = tip, target
                count += 1
    return found[:count]
