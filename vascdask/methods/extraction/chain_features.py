"""What the learned model is told of each chain: its size, its contrast, and the chains that meet it.

Lengths count in the vessel's own width or in voxels, and are capped so that none depends on what lies past the halo.
"""

import numpy as np

from vascdask.methods.extraction import lines, probes
from vascdask.methods.extraction.protrusion import protruding_lengths
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import Tips, values_near_ends, wall_distances_near_ends
from vascdask.methods.extraction.utilities import junction_wall_distances, mean_outside_junctions

LONGEST_OPTIONAL = 30  # voxels, or else...
OPTIONAL_WALL_DISTANCES = 4  # ...wall distances; a longer chain is certain, so that no decision reaches past the halo
GHOST_STEPS = (2, 3, 4.5, 6)  # wall distances along z, of a vessel of at most...
WIDEST_GHOST = 3  # ...this many voxels
ARM_ROWS = np.array(6)  # from a chain's end, where its contrast and radius are taken as the arm's


def capped_lengths(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """As seen from each end of each chain."""
    most = OPTIONAL_WALL_DISTANCES * skeleton.wall_distance[skeleton.chains.ends]
    return np.minimum(skeleton.lengths[:, None], np.maximum(LONGEST_OPTIONAL * context.unit, most))


def are_long(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """Which chains cannot be judged from within the halo."""
    is_cut = context.is_on_window_edge(skeleton.voxel[skeleton.chains.ends]).any(1)
    return is_cut | (skeleton.lengths > capped_lengths(skeleton, context).max(1))


def chain_features(skeleton: SkeletonGraph, tips: Tips, context: BlockContext) -> np.ndarray:
    """A row for each chain. It is the same whichever way the chain runs."""
    chains, unit, lengths = skeleton.chains, context.unit, np.maximum(skeleton.lengths, 1e-3 * context.unit)
    parents, first = junction_wall_distances(skeleton), chains.offsets[:-1]
    protruding_mean = mean_outside_junctions(skeleton)
    walls, radii = np.log(skeleton.wall_distance[chains.vertices] / unit), skeleton.radius[chains.vertices] / unit
    contrast = np.log1p(probes.contrasts_at(context.sampler, skeleton.path))
    chords = np.diff(skeleton.position[chains.ends], axis=1)[:, 0]
    straight = np.maximum(np.linalg.norm(chords, axis=1), 1e-9)
    width, free = unit * np.exp(protruding_mean(walls)), lengths - parents.sum(1)
    reach = np.einsum("ij,ij->i", tips.end - skeleton.position[tips.vertex], tips.outward)
    protruding = np.minimum(protruding_lengths(skeleton, context, loops=False), lengths)
    is_link = (parents > 0).all(1)
    own = [
        np.log(lengths / unit),
        np.arcsinh(free / width),
        np.arcsinh(free / np.maximum(parents.max(1), unit)),
        np.arcsinh(free / context.calibration.spacing.max()),
        np.arcsinh(protruding / width),
        protruding / lengths,
        np.bincount(tips.chain, reach, len(chains)) / width,
        np.bincount(tips.chain, tips.on_face, len(chains)),
        (parents > 0).sum(1),
        is_link,
        straight / lengths,
        np.log(np.linalg.norm(chords * context.calibration.spacing, axis=1) / straight / unit + 1e-9).clip(0),
        np.full(len(chains), np.log(context.calibration.spacing.max() / unit)),
        np.log(width / unit),
        np.minimum.reduceat(walls, first),
        protruding_mean(np.log(radii.clip(0.1))),
        protruding_mean(contrast),
        np.minimum.reduceat(contrast, first),
        np.maximum.reduceat(contrast, first),
        protruding_mean(skeleton.shapeless[chains.vertices]),
        np.full(len(chains), np.log1p(context.calibration.contrast / context.calibration.noise_floor)),
        protruding_mean(_brightest_along_z(skeleton, context) - contrast),
    ]
    ends = _end_features(skeleton, context)
    return np.column_stack([*own, ends.min(1), ends.max(1)])


def _brightest_along_z(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """Above or below each chain entry, clear of its own blur. A ghost or a tail lies in line with a brighter vessel."""
    step = np.minimum(skeleton.wall_distance[skeleton.chains.vertices], WIDEST_GHOST * context.unit)
    step, brightest = np.maximum(step, context.calibration.spacing[0]), np.zeros(len(step))
    for count in (*GHOST_STEPS, *np.negative(GHOST_STEPS)):
        places = skeleton.path + np.outer(count * step, (1, 0, 0))
        np.maximum(brightest, probes.contrasts_at(context.sampler, places), out=brightest)
    return np.log1p(brightest)


def _end_features(skeleton: SkeletonGraph, context: BlockContext) -> np.ndarray:
    """For each end of each chain, what meets it there. A tip takes the values of the chain's other end."""
    chains, unit = skeleton.chains, context.unit
    nodes, wall = chains.ends.ravel(), np.maximum(skeleton.wall_distance[chains.ends], unit)
    outward = lines.fit_arms(skeleton.path, chains.end_rows, wall, 2 * wall + 2 * unit)[1].reshape(-1, 3)
    arms = np.stack(
        [
            np.log(capped_lengths(skeleton, context) / wall + 0.1),
            np.log(wall_distances_near_ends(skeleton, wall / unit + 2) / unit),
            np.log(values_near_ends(skeleton, skeleton.radius, ARM_ROWS).clip(0.1 * unit) / unit),
            np.log1p(values_near_ends(skeleton, skeleton.contrast, ARM_ROWS)),
            skeleton.degree[chains.ends[:, ::-1]] == 1,
        ],
        axis=-1,
    ).reshape(len(nodes), -1)
    order, degree = np.argsort(nodes, kind="stable"), skeleton.degree[nodes]
    first, others = np.searchsorted(nodes[order], nodes), np.zeros((len(nodes), 3))
    least, most = np.full((len(nodes), arms.shape[1] + 1), np.inf), np.full((len(nodes), arms.shape[1] + 1), -np.inf)
    for k in range(degree.max()):
        rows = np.flatnonzero(k < degree)
        other = order[first[rows] + k]
        rows, other = rows[other != rows], other[other != rows]
        values = np.column_stack([arms[other], np.einsum("ij,ij->i", outward[rows], outward[other])])
        least[rows], most[rows] = np.minimum(least[rows], values), np.maximum(most[rows], values)
        others[rows] += outward[other]
    bend = np.linalg.norm(others, axis=1) / np.maximum(degree - 1, 1)  # 0 where the other arms run straight through
    contrast = np.log1p(skeleton.contrast[nodes])
    shared = np.column_stack([least, most, bend, np.minimum(degree, 5), np.log(wall.ravel() / unit), contrast])
    shared = shared.reshape(len(chains), 2, -1)
    shared = np.where((degree == 1).reshape(-1, 2, 1), shared[:, ::-1], shared)
    return np.nan_to_num(shared, posinf=0, neginf=0)
