"""Put each junction where the axes of its arms meet, and make one of those that meet at one place."""

from dataclasses import replace

import numpy as np

from vascdask.graph.proximity import find_components
from vascdask.methods.extraction import lines
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.tips import wall_distances_near_ends

MERGE_WALL_DISTANCES = 1.0  # junctions closer than this many wall distances are one
MEET_WALL_DISTANCES = 1.1  # so are those whose arms meet this close...
FURTHEST_MEET = 3.0  # ...if thinning put them within this many wall distances
WIDEST_CLUSTER = 1.2  # wall distances from its centre; a wider group keeps only its closer pairs...
TIGHTER_LIMITS = (0.7, 0.45, 0.2)  # ...within these shares of the limits above, in turn
ARM_SKIP = 1.4  # wall distances of the junction; nearer than this, an arm's axis is drawn to its neighbours
ARM_SPAN = 3.0  # wall distances of the junction over which an arm's direction is fitted
PRIOR_WEIGHT = 0.18  # the weight of where thinning put a junction, against 1 for each arm
TRUNK_WEIGHT = 8.0  # the same across an arm, per share of the junction's section that it has above the mean...
TRUNK_SHARE = 0.15  # ...and above this


def merge_junctions(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    """Make one junction of those that lie inside one another, or whose arms meet at one place."""
    ends = skeleton.chains.ends
    wall_distance, placed = skeleton.wall_distance[ends].min(1), place_junctions(skeleton, context)[0]
    before, after = (np.diff(position[ends], axis=1)[:, 0] for position in (skeleton.position, placed))
    apart = np.linalg.norm(after, axis=1) * (np.einsum("ij,ij->i", before, after) > 0)
    closeness = np.minimum(
        skeleton.lengths / MERGE_WALL_DISTANCES,
        np.maximum(apart / MEET_WALL_DISTANCES, skeleton.lengths / FURTHEST_MEET),
    )
    closeness = np.where((skeleton.degree[ends] > 2).all(1), closeness / wall_distance, np.inf)
    short = closeness < 1
    for limit in TIGHTER_LIMITS:  # branches that follow each other closely along a trunk are not all one junction
        members, pairs, label = _clusters(ends[short])
        off_centre = np.linalg.norm(placed[members] - _means_by(label, placed[members])[label], axis=1)
        too_wide = np.bincount(label, off_centre > WIDEST_CLUSTER * skeleton.wall_distance[members]) > 0
        short[short] = ~too_wide[label[pairs[:, 0]]] | (closeness[short] < limit)
    return collapse_chains(skeleton, short)


def _clusters(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices at these ends, each end's row among them, and a label for each group that they connect."""
    members, pairs = np.unique(ends, return_inverse=True)
    pairs = pairs.reshape(-1, 2)
    return members, pairs, find_components(pairs, len(members))[1]


def collapse_chains(skeleton: SkeletonGraph, short: np.ndarray) -> SkeletonGraph:
    """Draw the ends of these chains together, into the lowest vertex among them."""
    ends = skeleton.chains.ends
    if not short.any():
        return skeleton
    members, _, label = _clusters(ends[short])
    leaders = members[np.unique(label, return_index=True)[1]]
    position, leader_of = skeleton.position.copy(), np.arange(len(skeleton.key))
    position[leaders] = _means_by(label, position[members])
    leader_of[members] = leaders[label]
    links = leader_of[skeleton.keep_chains(~short).links]
    moved = np.isin(links, leaders).any(1)
    merged = np.unique(np.sort(links[moved], axis=1), axis=0)
    return replace(skeleton, position=position, links=np.vstack([links[~moved], merged[merged[:, 0] != merged[:, 1]]]))


def place_junctions(skeleton: SkeletonGraph, context: BlockContext) -> tuple[np.ndarray, np.ndarray]:
    """The positions with each junction where its arms meet, and how many rows of each chain end lie within one."""
    chains, position = skeleton.chains, skeleton.position.copy()
    at_junction = skeleton.degree[chains.ends] > 2
    wall_distance = np.maximum(skeleton.wall_distance[chains.ends], context.unit)
    own = np.minimum(wall_distance, wall_distances_near_ends(skeleton, ARM_SKIP * wall_distance / context.unit + 2))
    centre, outward, skipped = lines.fit_arms(skeleton.path, chains.end_rows, ARM_SKIP * wall_distance, ARM_SPAN * own)
    junctions, arm_of = np.unique(chains.ends[at_junction], return_inverse=True)
    reliability = np.clip(skeleton.lengths[:, None] / ((2 * ARM_SKIP + 1) * wall_distance), 0, 1)[at_junction] ** 2
    # A thin branch says where along a trunk it joins, but must not draw the trunk aside.
    share = (own / wall_distance)[at_junction] ** 2
    trunk_weight = TRUNK_WEIGHT * np.maximum(share - _means_by(arm_of, share[:, None])[arm_of, 0] - TRUNK_SHARE, 0)
    weight = reliability + trunk_weight
    offsets = (centre[at_junction] - position[junctions][arm_of]) * (reliability / weight.clip(1e-9))[:, None]
    position[junctions] += _meeting_points(
        offsets, outward[at_junction], weight, arm_of, skeleton.wall_distance[junctions]
    )
    return position, skipped * at_junction


def _meeting_points(
    points: np.ndarray, directions: np.ndarray, reliability: np.ndarray, owner: np.ndarray, wall_distances: np.ndarray
) -> np.ndarray:
    """Per owner, the point nearest to its lines in least squares, within two wall distances of the origin."""
    across = reliability[:, None, None] * (np.eye(3) - directions[:, :, None] * directions[:, None])
    matrix = _sum_by(owner, across) + PRIOR_WEIGHT * np.eye(3)
    shift = np.linalg.solve(matrix, _sum_by(owner, across @ points[:, :, None]))[:, :, 0]
    return shift / np.maximum(np.linalg.norm(shift, axis=1) / (2 * wall_distances), 1)[:, None]


def _means_by(label: np.ndarray, points: np.ndarray) -> np.ndarray:
    return _sum_by(label, points) / np.bincount(label)[:, None]


def _sum_by(label: np.ndarray, values: np.ndarray) -> np.ndarray:
    total = np.zeros((label.max(initial=-1) + 1, *values.shape[1:]))
    np.add.at(total, label, values)
    return total
