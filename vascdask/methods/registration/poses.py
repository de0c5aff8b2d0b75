"""Candidates for the similarity that takes one graph onto another, with no landmarks."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.spatial.transform import Rotation

from vascdask.methods.registration.networks import (
    CentrelineSamples,
    Network,
    evenly_spaced_rows,
    norms,
    tree_of,
    unit_vectors,
)
from vascdask.methods.registration.transforms import fit_similarities

SCALES = (0.42, 2.4)  # 0.5 to 2, and the error of a scale taken from one junction
POSE_TOLERANCE = 0.15  # spacings within which a well-placed vessel finds its match
ARM_ORDERS = np.array(list(permutations(range(3))))
# Each stage tries so many samples around the junction, and keeps so many candidates.
SCREENING_STAGES = ((12, 400), (32, 60), (64, 20))
WHOLE_SAMPLES = 200
WHOLE_TOLERANCES = (2, 2, 1.5, 1.5, 1, 1, 0.7, 0.7, 0.5, 0.5, 0.35, 0.35)  # in spacings, step by step


@dataclass(frozen=True)
class Poses:
    """Similarities, the likeliest first. Each holds best near its centre, a point of the source."""

    matrices: np.ndarray
    shifts: np.ndarray
    centres: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Poses":
        return Poses(self.matrices[rows], self.shifts[rows], self.centres[rows])

    @property
    def scales(self) -> np.ndarray:
        return np.cbrt(np.linalg.det(self.matrices))


def poses_from_junctions(
    source: Network, target: Network, lines: tuple[CentrelineSamples, CentrelineSamples], count: int, whole_arms: bool
) -> Poses:
    """Lay junctions of the source on those of like shape in the target, and keep those whose surroundings agree.

    With `whole_arms`, the shape is that of a junction and three neighbours, at any scale. Without, it is the three
    headings alone, at scale 1: less telling, but unchanged where a side branch was missed or a vessel cut short.
    """
    reach = min(source.spacing, target.spacing)
    mine, theirs = (_stars(network, None if whole_arms else reach) for network in (source, target))
    if not len(mine) or not len(theirs):
        return Poses(np.empty((0, 3, 3)), np.empty((0, 3)), np.empty((0, 3)))
    # The more junctions the target has, the more of them resemble each of ours by chance.
    each = int(np.clip(max(count / 6 / len(mine), len(theirs) / 10_000), 1, len(theirs)))
    mine = mine[evenly_spaced_rows(len(mine), max(count // (3 * each), 1))]
    turned = mine[:, np.column_stack([np.zeros(6, int), ARM_ORDERS + 1])].reshape(-1, 4, 3)
    unlike, alike = tree_of(_star_invariants(theirs)).query(_star_invariants(turned), list(range(1, each + 1)))
    chosen = np.argsort(unlike.ravel())[:count]
    turned, theirs = turned[chosen // each], theirs[alike.ravel()[chosen]]
    poses = Poses(*fit_similarities(turned, theirs, np.ones(turned.shape[:2])), turned[:, 0])
    for stage, (samples, kept) in enumerate(SCREENING_STAGES):
        poses = poses[(poses.scales > SCALES[0]) & (poses.scales < SCALES[1])]
        centres, which = np.unique(poses.centres, axis=0, return_inverse=True)
        near = lines[0].tree.query(centres, list(range(1, min(2 * samples, len(lines[0])) + 1)))[1][:, 1::2]
        tolerance = POSE_TOLERANCE * np.minimum(source.spacing * poses.scales, target.spacing)[:, None]
        poses = _refine_poses(poses, lines[0][near[which]], lines[1], [1.5 * tolerance] * stage + [tolerance], kept)
    return poses


def poses_from_principal_axes(source: CentrelineSamples, target: CentrelineSamples) -> Poses:
    """Lay the whole of one graph on the whole of the other in many orientations, and refine each.

    This needs no junction in common, so it serves for two subjects.
    """
    clouds = [lines.points[evenly_spaced_rows(len(lines), 10_000)] for lines in (source, target)]
    (my_variances, my_axes), (their_variances, their_axes) = (np.linalg.eigh(np.cov(cloud.T)) for cloud in clouds)
    their_axes[:, 0] *= np.linalg.det(my_axes @ their_axes)
    turns = their_axes @ np.vstack([Rotation.create_group(group).as_matrix() for group in "OI"]) @ my_axes.T
    ratio = np.clip(np.sqrt(their_variances.sum() / my_variances.sum()), *SCALES)
    matrices = np.vstack([turns, ratio * turns])
    centre = clouds[0].mean(0)
    poses = Poses(matrices, clouds[1].mean(0) - matrices @ centre, np.tile(centre, (len(matrices), 1)))
    samples = source[np.tile(evenly_spaced_rows(len(source), WHOLE_SAMPLES), (len(matrices), 1))]
    tolerances = [np.array(share * target.spacing) for share in WHOLE_TOLERANCES]
    return _refine_poses(poses, samples, target, tolerances, SCREENING_STAGES[-1][1], poses.scales)


def _stars(network: Network, reach: float | None) -> np.ndarray:
    """Each junction, then a point on each of its three longest arms: the far end, or one `reach` along its heading."""
    junctions = np.flatnonzero(network.degree >= 3)
    arms, centres = network.arms[network.first_arm[junctions, None] + np.arange(3)], network.nodes[junctions, None]
    if reach is None:
        return np.concatenate([centres, network.nodes[network.ends.ravel()[arms ^ 1]]], axis=1)
    return np.concatenate(
        [centres, centres + reach * unit_vectors(network.headings.reshape(-1, 3)[arms] - centres)], axis=1
    )


def _star_invariants(stars: np.ndarray) -> np.ndarray:
    """What no similarity changes: the six distances in a star and its signed volume, over its size."""
    arms = stars[:, 1:] - stars[:, :1]
    arms /= norms(arms).mean(1)[:, None, None] + 1e-12
    return np.column_stack([norms(arms), norms(arms - np.roll(arms, 1, axis=1)), np.linalg.det(arms) / 2])


def _refine_poses(
    poses: Poses,
    samples: CentrelineSamples,
    target: CentrelineSamples,
    tolerances: list[np.ndarray],
    kept: int,
    scales: np.ndarray | None = None,
) -> Poses:
    """Fit each pose's samples (poses, k) to the target's centrelines, and keep the poses that end closest."""
    for left, tolerance in enumerate(tolerances, 1 - len(tolerances)):
        turn = poses.matrices.swapaxes(1, 2)
        _, closest, misfit = target.nearest(
            samples.points @ turn + poses.shifts[:, None], samples.chords @ turn, tolerance, count=1
        )
        weights = np.exp(-misfit / 2)
        if left:
            poses = Poses(*fit_similarities(samples.points, closest, weights, scales), poses.centres)
    return poses[np.argsort(-weights.sum(1))[:kept]]
