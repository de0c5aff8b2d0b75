"""Final positions and radii: junctions where the axes meet, tips at the vessels' ends, and no staircase."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vascdask.extraction import lines
from vascdask.extraction.profiles import straightened
from vascdask.extraction.sketch import Scene, Sketch
from vascdask.extraction.tips import depths_near_ends, find_tips
from vascdask.graph import polylines

MERGE_DEPTHS = 1.65  # junctions closer than this many depths are one
ARM_SKIP = 1.6  # depths of the junction; nearer than this, an arm's axis is drawn to its neighbours
ARM_SPAN = 3.0  # depths of the junction over which an arm's direction is fitted
JUNCTION_INERTIA = 0.25  # the weight of where thinning put a junction, against 1 for each arm
SMOOTHING_ROWS = 1.6  # enough to remove the voxels' staircase
NOISY_ROWS = 1.9  # times the image's smoothing, if that is more: the centres' errors are correlated over it
EVEN_BEND = 0.25  # curvature times half-width at which the model of an even bend holds as it is; fitted to phantoms
MOST_CORRECTION = 4.0  # times that model's
BEND_ROWS = 2.0  # the least smoothing by which a bend is measured
RADIUS_ROWS = 5  # on each side


def with_junctions_merged(sketch: Sketch) -> Sketch:
    """Make one junction of those that lie inside one another."""
    ends = sketch.chains.ends
    short = (sketch.degree[ends] > 2).all(1) & (sketch.lengths < MERGE_DEPTHS * sketch.depth[ends].min(1))
    return with_chains_collapsed(sketch, short)


def with_chains_collapsed(sketch: Sketch, short: np.ndarray) -> Sketch:
    """Draw the ends of these chains together, into the lowest vertex among them."""
    ends = sketch.chains.ends
    if not short.any():
        return sketch
    members, pairs = np.unique(ends[short], return_inverse=True)
    ties = coo_array((np.ones(short.sum()), pairs.reshape(-1, 2).T), shape=(len(members),) * 2)
    label = connected_components(ties, directed=False)[1]
    leaders = members[np.unique(label, return_index=True)[1]]
    position, leader_of = sketch.position.copy(), np.arange(len(sketch.key))
    position[leaders] = _sum_by(label, position[members]) / np.bincount(label)[:, None]
    leader_of[members] = leaders[label]
    links = leader_of[sketch.with_chains(~short).links]
    moved = np.isin(links, leaders).any(1)
    merged = np.unique(np.sort(links[moved], axis=1), axis=0)
    return replace(sketch, position=position, links=np.vstack([links[~moved], merged[merged[:, 0] != merged[:, 1]]]))


def with_ends_placed(sketch: Sketch, scene: Scene) -> tuple[Sketch, np.ndarray]:
    """Move junctions and tips, and run each chain straight to them. Also says which chain entries were left alone."""
    chains, position = sketch.chains, sketch.position.copy()
    at_junction = sketch.degree[chains.ends] > 2
    depth = np.maximum(sketch.depth[chains.ends], scene.unit)
    own = np.minimum(depth, depths_near_ends(sketch, ARM_SKIP * depth / scene.unit + 2))
    centre, outward, skipped = lines.arms(sketch.path, chains.end_rows, ARM_SKIP * depth, ARM_SPAN * own)
    junctions, arm_of = np.unique(chains.ends[at_junction], return_inverse=True)
    trust = np.clip(sketch.lengths[:, None] / ((2 * ARM_SKIP + 1) * depth), 0, 1)[at_junction] ** 2
    position[junctions] += _meeting_points(
        centre[at_junction] - position[junctions][arm_of], outward[at_junction], trust, arm_of, sketch.depth[junctions]
    )
    skipped[~at_junction] = 0
    tips = find_tips(sketch, scene)
    position[tips.vertex], skipped[tips.chain, tips.side] = tips.end, tips.skipped
    position = np.clip(position, 0, scene.last)

    path, untouched = position[chains.vertices], np.ones(len(chains.vertices), bool)
    counts = skipped.ravel()
    end = polylines.owners(polylines.offsets_of(counts))
    away = np.arange(len(end)) - polylines.offsets_of(counts)[end]
    first, step = chains.end_rows.ravel()[end], 1 - 2 * (end % 2)
    rows, share = first + step * away, (away / counts[end])[:, None]
    path[rows] = path[first] * (1 - share) + path[first + step * counts[end]] * share
    untouched[rows] = False
    return sketch.with_values(position=sketch.scattered(path, position)), untouched


def centrelines(sketch: Sketch, scene: Scene) -> np.ndarray:
    """Rows of z, y, x and radius for each entry of the sketch's chains."""
    placed, untouched = with_ends_placed(sketch, scene)
    chains = sketch.chains
    radius = lines.running_midmean(
        sketch.radius[chains.vertices], untouched & ~sketch.bridged[chains.vertices], chains.offsets, RADIUS_ROWS
    )
    path = straightened(placed, scene, max(SMOOTHING_ROWS, NOISY_ROWS * scene.optics.smoothing / scene.unit))
    return np.column_stack([np.clip(path + _bend_correction(path, radius, sketch, scene), 0, scene.last), radius])


def _bend_correction(path: np.ndarray, radius: np.ndarray, sketch: Sketch, scene: Scene) -> np.ndarray:
    """Blur and a vessel's own width both draw its apparent centre to the inside of a bend.

    On an even bend the shift is the curvature times half of a variance, as under smoothing, so taking away some of what
    smoothing does undoes it. A tight bend is sharper than it looks, and loses more.
    """
    variance = (scene.optics.spread.min() ** 2 + radius**2 / 4) / scene.unit**2
    sigmas = np.maximum(np.sqrt(variance), BEND_ROWS)
    curving = (path - lines.smoothed(path, sketch.chains.offsets, sigmas)) / sigmas[:, None] ** 2
    tightness = 4 * np.sqrt(np.einsum("ij,ij->i", curving, curving) * variance) / scene.unit  # curvature x half-width
    return curving * (variance * np.minimum(tightness / EVEN_BEND, MOST_CORRECTION))[:, None]


def _meeting_points(
    points: np.ndarray, directions: np.ndarray, trust: np.ndarray, owner: np.ndarray, depths: np.ndarray
) -> np.ndarray:
    """Per owner, the point nearest to its lines in least squares, within two depths of the origin."""
    aside = trust[:, None, None] * (np.eye(3) - directions[:, :, None] * directions[:, None])
    matrix = _sum_by(owner, aside) + JUNCTION_INERTIA * np.eye(3)
    shift = np.linalg.solve(matrix, _sum_by(owner, aside @ points[:, :, None]))[:, :, 0]
    return shift / np.maximum(np.linalg.norm(shift, axis=1) / (2 * depths), 1)[:, None]


def _sum_by(label: np.ndarray, values: np.ndarray) -> np.ndarray:
    total = np.zeros((label.max(initial=-1) + 1, *values.shape[1:]))
    np.add.at(total, label, values)
    return total
