"""How far a chain protrudes from its neighbours. The rest of it lies inside another vessel.

Thinning a flat or rough vessel leaves redundant branches: spurs across it, and loops along it. A point of one lies in
the vessel's cross-section: the radial line from it to the main axis never leaves the vessel, and the vessel runs on
sideways from that line. Around a true branch it does not.
"""

import numpy as np

from vascdask.core.jit import kernel, leaf
from vascdask.graph import polylines
from vascdask.graph.vectors import ORIGIN, distance, dot, point_at, scaled_length, translate
from vascdask.methods.extraction import probes
from vascdask.methods.extraction.routes import are_bypassed, link_graph, vertices_within
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import wall_distances_near_ends

REDUNDANT_VOXELS = 36  # the longest redundant branch, in voxels or else...
REDUNDANT_WALL_DISTANCES = 6  # ...wall distances of its junctions; the halo must hold it
LONGEST_DETOUR = 2.0  # times a branch's length: the longest way round through the main axis
EXCESS_BLURS = 3.0  # times the blur along a radial line, less the least: this close to a vessel is inside it
RADIAL_WALL_DISTANCES = 4.0  # a radial line reaches this many wall distances past the wall distance of the main axis...
THICKEST_FLAT = 4.0  # ...of at most this many voxels, as that of a thicker flat vessel is already its half-width...
RADIAL_BLURS = 3.0  # ...and this many blurs along the line
OPEN_WALL_DISTANCES = 2.0  # the vessel runs on sideways if a ray stays in it for this many wall distances...
OPEN_BLURS = 2.0  # ...and blurs along the ray
WALL_SHARE = 0.6  # of the contrast at a radial line's fainter end; anything dimmer is outside the vessel
PINHOLE_SHARE = 0.25  # of a radial line may be that dim
RAYS = 8
_COSINES, _SINES = (turn(2 * np.pi * np.arange(RAYS) / RAYS) for turn in (np.cos, np.sin))
LEAST_ARM_WIDTH = 0.7  # of a spur's wall distance; a thinner arm cannot contain it


def protruding_lengths(
    skeleton: SkeletonGraph, context: BlockContext, loops: bool = True, enough: np.ndarray | float = np.inf
) -> np.ndarray:
    """The length of each chain that lies outside the sections of stronger chains nearby.

    It is infinite for those that cannot be redundant: long chains, and all that the graph needs to stay in one piece.
    Without `loops`, only spurs can be redundant. A chain is measured only until its length is `enough`.
    """
    chains, lengths = skeleton.chains, skeleton.lengths
    degree, widest = skeleton.degree[chains.ends], skeleton.wall_distance[chains.ends].max(1)
    short = (lengths < np.maximum(REDUNDANT_VOXELS * context.unit, REDUNDANT_WALL_DISTANCES * widest)) & (
        degree.max(1) > 2
    )
    short &= ~context.is_on_window_edge(skeleton.voxel[chains.ends]).any(1)
    spur = short & (degree.min(1) == 1)
    loop = short & ~spur & loops
    merit = np.zeros(len(chains))
    vertices, offsets = _entries_of(skeleton, spur)
    merit[spur] = polylines.sums(skeleton.wall_distance[vertices] ** 2, offsets)
    vertices, offsets = _entries_of(skeleton, loop)
    contrasts = probes.contrasts_at(context.sampler, skeleton.position.take(vertices, axis=0))
    merit[loop] = np.minimum.reduceat(skeleton.wall_distance[vertices] * contrasts, offsets[:-1])
    rank = np.empty(len(chains), np.int64)
    rank[np.lexsort((-lengths, merit, ~spur, ~short))] = np.arange(len(chains))
    loop[loop] = are_bypassed(
        skeleton, loop, (LONGEST_DETOUR * lengths + REDUNDANT_WALL_DISTANCES * widest)[loop], rank
    )
    chosen, out = (spur & _has_two_stronger(skeleton, context, rank, spur)) | loop, np.full(len(chains), np.inf)
    graph = link_graph(skeleton.position, skeleton.links, skeleton.by_link(rank))
    rows, reach, total_blur = chains.end_rows[chosen], (lengths + widest)[chosen], tuple(context.calibration.total_blur)
    rows = np.where(degree[chosen, 1:] == 1, rows[:, ::-1], rows)  # a tip is the likeliest to protrude
    limits = np.column_stack([reach, np.broadcast_to(enough, len(chains))[chosen]])
    out[chosen] = _measure_protrusions(
        context.sampler, graph, skeleton.wall_distance, chains.vertices, rows, rank[chosen], limits, total_blur
    )
    return out


def _entries_of(skeleton: SkeletonGraph, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices of the chosen chains, and the offsets of the chains among them."""
    rows, offsets = polylines.rows_of(skeleton.chains.offsets, np.flatnonzero(chosen))
    return skeleton.chains.vertices[rows], offsets


def _has_two_stronger(skeleton: SkeletonGraph, context: BlockContext, rank: np.ndarray, spur: np.ndarray) -> np.ndarray:
    """Whether two arms at a spur's junction outrank it and are about as wide. Otherwise it is the vessel itself."""
    ends, rows = skeleton.chains.ends, np.arange(len(rank))
    widths = wall_distances_near_ends(skeleton, skeleton.wall_distance[ends] / context.unit)
    side = skeleton.degree[ends].argmax(1)
    arms = np.argsort(ends, axis=None, kind="stable")
    first = np.searchsorted(ends.ravel()[arms], ends[rows, side])
    count, degree = np.zeros(len(rank), int), skeleton.degree[ends[rows, side]]
    for k in range(degree.max()):
        arm = arms[first + k % degree]
        count += (
            (k < degree)
            & (rank[arm // 2] > rank)
            & (spur[arm // 2] | (widths.ravel()[arm] >= LEAST_ARM_WIDTH * widths[rows, side]))
        )
    return count > 1


@kernel
def _measure_protrusions(
    sampler: tuple,
    graph: tuple,
    wall_distance: np.ndarray,
    vertices: np.ndarray,
    end_rows: np.ndarray,
    rank: np.ndarray,
    limits: np.ndarray,
    total_blur: tuple,
) -> np.ndarray:
    """`limits` has, for each chain, the reach of the search for its neighbours, and the length that is enough."""
    position, out, runs = graph[0], np.zeros(len(rank)), np.full(len(wall_distance), np.inf)
    for chain in range(len(rank)):
        (start, end), (reach, enough) = end_rows[chain], limits[chain]
        first, last, step = min(start, end), max(start, end), 1 if end > start else -1
        near = vertices_within(graph, vertices[first], vertices[last], reach, rank[chain], runs)
        for row in range(start, end + step, step):
            vertex = vertices[row]
            outside, other = _nearest_wall(position, wall_distance, vertex, near)
            point = point_at(position, vertex)
            if outside > 0 and not (
                other >= 0
                and _in_section(
                    sampler,
                    point,
                    wall_distance[vertex],
                    point_at(position, other),
                    wall_distance[other],
                    total_blur,
                )
            ):
                for beside in (max(row - 1, first), min(row + 1, last)):
                    out[chain] += distance(position, vertex, vertices[beside]) / 2
                if out[chain] >= enough:
                    break
    return out


@leaf
def _nearest_wall(position: np.ndarray, wall_distance: np.ndarray, vertex: int, candidates: np.ndarray) -> tuple:
    """How far a vertex is outside the candidate whose wall is nearest, and that candidate or -1.

    The search ends at any candidate that holds the vertex.
    """
    outside, other = np.inf, -1
    for candidate in candidates:
        gap = distance(position, vertex, candidate) - wall_distance[candidate]
        if gap <= outside and (gap < outside or candidate < other):
            outside, other = gap, candidate
            if gap <= 0:
                break
    return outside, other


@leaf
def _in_section(
    sampler: tuple, point: tuple, wall_distance: float, axis: tuple, axis_wall_distance: float, total_blur: tuple
) -> bool:
    radial = translate(axis, point, -1.0)
    length = np.sqrt(dot(radial, radial))
    radial, own = translate(ORIGIN, radial, 1 / length), probes.contrast_at(sampler, point)
    if length <= axis_wall_distance + EXCESS_BLURS * (scaled_length(radial, total_blur) - min(total_blur)):
        return True
    flange = RADIAL_WALL_DISTANCES * min(axis_wall_distance, THICKEST_FLAT / max(sampler[2]))
    if length > axis_wall_distance + flange + RADIAL_BLURS * scaled_length(radial, total_blur):
        return False
    if _is_dim(sampler, point, radial, length, WALL_SHARE * min(own, probes.contrast_at(sampler, axis)), PINHOLE_SHARE):
        return False
    level = np.hypot(radial[1], radial[2])
    u = (0.0, radial[2] / level, -radial[1] / level) if level > 1e-6 else (0.0, 1.0, 0.0)
    v = radial[1] * u[2] - radial[2] * u[1], -radial[0] * u[2], radial[0] * u[1]
    for ray in range(RAYS):
        direction = translate(translate(ORIGIN, u, _COSINES[ray]), v, _SINES[ray])
        if not _is_dim(
            sampler,
            point,
            direction,
            OPEN_WALL_DISTANCES * wall_distance + OPEN_BLURS * scaled_length(direction, total_blur),
            WALL_SHARE * own,
            0.0,
        ):
            return True
    return False


@leaf
def _is_dim(sampler: tuple, start: tuple, direction: tuple, length: float, level: float, share: float) -> bool:
    """Is more than this share of a ray under `level`? Its far end is the likeliest to be."""
    count, dim = int(length * max(sampler[2])) + 1, 0
    for k in range(count, 0, -1):
        dim += probes.contrast_at(sampler, translate(start, direction, length * k / count)) < level
        if dim / count > share:
            return True
    return False
