"""How much of a chain is a vessel of its own, and how much only another line through its neighbour's cross-section.

Thinning a flat or rough vessel leaves spurs across it and strands along it. From a point of one, a straight rung to the
main axis never leaves the vessel, and the vessel runs on sideways from that rung. Around a true branch it does not.
"""

import numpy as np

from vascdask.core.jit import kernel, leaf
from vascdask.graph import polylines
from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.routes import are_bypassed, link_graph, vertices_within
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import depths_near_ends

LONGEST_STRAND = 36  # voxels, or else...
STRAND_DEPTHS = 4  # ...depths of its junctions; the halo must hold it
DETOUR = 2.0  # times a strand's length: the longest way round through the main axis
SMEAR = 3.0  # times the blur along a rung in excess of the least: this close to a vessel is inside it
RUNG_DEPTHS = 2.5  # the longest rung, in depths of the main axis...
RUNG_BLURS = 3.0  # ...and blurs along it
OPEN_DEPTHS = 2.0  # the vessel runs on sideways if a ray stays in it for this many depths...
OPEN_BLURS = 2.0  # ...and blurs along the ray
EDGE = 0.6  # of the contrast at a rung's fainter end; anything dimmer is outside the vessel
PINHOLE = 0.25  # of a rung may be that dim
RAYS = 8
AS_WIDE = 0.7  # of a spur's depth; a thinner arm cannot hide it


def protruding_lengths(skeleton: SkeletonGraph, context: BlockContext, loops: bool = True) -> np.ndarray:
    """The length of each chain that lies outside the sections of stronger chains nearby.

    It is infinite for those that are not in doubt: long chains, and all that the graph needs to stay in one piece.
    Without `loops`, only spurs are in doubt.
    """
    chains, lengths = skeleton.chains, skeleton.lengths
    degree, widest = skeleton.degree[chains.ends], skeleton.depth[chains.ends].max(1)
    short = (lengths < np.maximum(LONGEST_STRAND * context.unit, STRAND_DEPTHS * widest)) & (degree.max(1) > 2)
    short &= ~context.cuts(skeleton.voxel[chains.ends]).any(1)
    spur = short & (degree.min(1) == 1)
    loop = short & ~spur & loops
    depths, doubtful = skeleton.depth[chains.vertices], loop[chains.owners]
    strength = np.zeros(len(depths))
    strength[doubtful] = depths[doubtful] * probes.contrasts_at(context.view, skeleton.path.compress(doubtful, axis=0))
    merit = np.where(
        spur, polylines.sums(depths**2, chains.offsets), np.minimum.reduceat(strength, chains.offsets[:-1])
    )
    rank = np.empty(len(chains), np.int64)
    rank[np.lexsort((-lengths, merit, ~spur, ~short))] = np.arange(len(chains))
    loop[loop] = are_bypassed(skeleton, loop, (DETOUR * lengths + STRAND_DEPTHS * widest)[loop], rank)
    chosen, out = (spur & _has_two_stronger(skeleton, context, rank, spur)) | loop, np.full(len(chains), np.inf)
    graph = link_graph(skeleton.position, skeleton.links, skeleton.by_link(rank))
    rows, reach, spread = chains.end_rows[chosen], (lengths + widest)[chosen], tuple(context.calibration.spread)
    out[chosen] = _exposed(context.view, graph, skeleton.depth, chains.vertices, rows, rank[chosen], reach, spread)
    return out


def _has_two_stronger(skeleton: SkeletonGraph, context: BlockContext, rank: np.ndarray, spur: np.ndarray) -> np.ndarray:
    """Whether two arms at a spur's junction outrank it and are about as wide. Otherwise it is the vessel itself."""
    ends, rows = skeleton.chains.ends, np.arange(len(rank))
    widths = depths_near_ends(skeleton, skeleton.depth[ends] / context.unit)
    side = skeleton.degree[ends].argmax(1)
    arms = np.argsort(ends, axis=None, kind="stable")
    first = np.searchsorted(ends.ravel()[arms], ends[rows, side])
    count, degree = np.zeros(len(rank), int), skeleton.degree[ends[rows, side]]
    for k in range(degree.max()):
        arm = arms[first + k % degree]
        count += (
            (k < degree)
            & (rank[arm // 2] > rank)
            & (spur[arm // 2] | (widths.ravel()[arm] >= AS_WIDE * widths[rows, side]))
        )
    return count > 1


@kernel
def _exposed(
    view: tuple,
    graph: tuple,
    depth: np.ndarray,
    vertices: np.ndarray,
    end_rows: np.ndarray,
    rank: np.ndarray,
    reach: np.ndarray,
    spread: tuple,
) -> np.ndarray:
    position, out, seen = graph[0], np.zeros(len(rank)), np.full(len(depth), -1)
    for chain in range(len(rank)):
        first, last = end_rows[chain]
        near = np.array(vertices_within(graph, vertices[first], vertices[last], reach[chain], rank[chain], seen, chain))
        for row in range(first, last + 1):
            vertex = vertices[row]
            outside, other = _nearest_wall(position, depth, vertex, near)
            point = probes.row_of(position, vertex)
            if outside > 0 and not (
                other >= 0
                and _in_section(view, point, depth[vertex], probes.row_of(position, other), depth[other], spread)
            ):
                for beside in (max(row - 1, first), min(row + 1, last)):
                    out[chain] += lines.distance(position, vertex, vertices[beside]) / 2
    return out


@leaf
def _nearest_wall(position: np.ndarray, depth: np.ndarray, vertex: int, candidates: np.ndarray) -> tuple:
    """How far a vertex is outside the candidate whose wall is nearest, and that candidate or -1."""
    outside, other = np.inf, -1
    for candidate in candidates:
        gap = lines.distance(position, vertex, candidate) - depth[candidate]
        if gap <= outside and (gap < outside or candidate < other):
            outside, other = gap, candidate
    return outside, other


@leaf
def _in_section(view: tuple, point: tuple, depth: float, axis: tuple, axis_depth: float, spread: tuple) -> bool:
    rung = probes.moved(axis, point, -1.0)
    length = np.sqrt(probes.dot(rung, rung))
    rung, own = probes.moved(probes.ORIGIN, rung, 1 / length), probes.contrast_at(view, point)
    if length <= axis_depth + SMEAR * (_blur(rung, spread) - min(spread)):
        return True
    if length > RUNG_DEPTHS * axis_depth + RUNG_BLURS * _blur(rung, spread):
        return False
    if _is_dim(view, point, rung, length, EDGE * min(own, probes.contrast_at(view, axis)), PINHOLE):
        return False
    level = np.hypot(rung[1], rung[2])
    u = (0.0, rung[2] / level, -rung[1] / level) if level > 1e-6 else (0.0, 1.0, 0.0)
    v = rung[1] * u[2] - rung[2] * u[1], -rung[0] * u[2], rung[0] * u[1]
    for ray in range(RAYS):
        angle = 2 * np.pi * ray / RAYS
        way = probes.moved(probes.moved(probes.ORIGIN, u, np.cos(angle)), v, np.sin(angle))
        if not _is_dim(view, point, way, OPEN_DEPTHS * depth + OPEN_BLURS * _blur(way, spread), EDGE * own, 0.0):
            return True
    return False


@kernel
def _blur(way: tuple, spread: tuple) -> float:
    return np.sqrt((way[0] * spread[0]) ** 2 + (way[1] * spread[1]) ** 2 + (way[2] * spread[2]) ** 2)


@leaf
def _is_dim(view: tuple, start: tuple, way: tuple, length: float, level: float, share: float) -> bool:
    """Is more than this share of a ray under `level`? Its far end is the likeliest to be."""
    count, dim = int(length * max(view[2])) + 1, 0
    for k in range(count, 0, -1):
        dim += probes.contrast_at(view, probes.moved(start, way, length * k / count)) < level
        if dim / count > share:
            return True
    return False
