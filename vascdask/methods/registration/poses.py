"""Guesses at the similarity that takes one graph onto another, with no landmarks."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.spatial.transform import Rotation

from vascdask.methods.registration.networks import CentrelineSamples, Network, norms, spread_rows, tree_of, units
from vascdask.methods.registration.transforms import similarities

SCALES = (0.42, 2.4)  # 0.5 to 2, and the error of a scale taken from one junction
TOLERANCE = 0.15  # spacings within which a well-placed vessel finds its twin
ORDERS = np.array(list(permutations(range(3))))
# Each sieve tries so many samples around the junction, and keeps so many guesses.
SIEVES = ((12, 400), (32, 60), (64, 20))
OUTLINE_SAMPLES = 200
OUTLINE_TOLERANCES = (2, 2, 1.5, 1.5, 1, 1, 0.7, 0.7, 0.5, 0.5, 0.35, 0.35)  # in spacings, as the outlines close in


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


def from_junctions(
    source: Network, target: Network, lines: tuple[CentrelineSamples, CentrelineSamples], guesses: int, whole_arms: bool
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
    each = int(np.clip(max(guesses / 6 / len(mine), len(theirs) / 10_000), 1, len(theirs)))
    mine = mine[spread_rows(len(mine), max(guesses // (3 * each), 1))]
    turned = mine[:, np.column_stack([np.zeros(6, int), ORDERS + 1])].reshape(-1, 4, 3)
    unlike, alike = tree_of(_shapes(theirs)).query(_shapes(turned), list(range(1, each + 1)))
    chosen = np.argsort(unlike.ravel())[:guesses]
    turned, theirs = turned[chosen // each], theirs[alike.ravel()[chosen]]
    poses = Poses(*similarities(turned, theirs, np.ones(turned.shape[:2])), turned[:, 0])
    for sieve, (samples, kept) in enumerate(SIEVES):
        poses = poses[(poses.scales > SCALES[0]) & (poses.scales < SCALES[1])]
        centres, which = np.unique(poses.centres, axis=0, return_inverse=True)
        near = lines[0].tree.query(centres, list(range(1, min(2 * samples, len(lines[0])) + 1)))[1][:, 1::2]
        tolerance = TOLERANCE * np.minimum(source.spacing * poses.scales, target.spacing)[:, None]
        poses = _settled(poses, lines[0][near[which]], lines[1], [1.5 * tolerance] * sieve + [tolerance], kept)
    return poses


def from_outlines(source: CentrelineSamples, target: CentrelineSamples) -> Poses:
    """Lay the whole of one graph on the whole of the other in many orientations, and let each settle.

    This needs no junction in common, so it serves for two subjects.
    """
    clouds = [lines.points[spread_rows(len(lines), 10_000)] for lines in (source, target)]
    (my_spread, my_axes), (their_spread, their_axes) = (np.linalg.eigh(np.cov(cloud.T)) for cloud in clouds)
    their_axes[:, 0] *= np.linalg.det(my_axes @ their_axes)
    turns = their_axes @ np.vstack([Rotation.create_group(group).as_matrix() for group in "OI"]) @ my_axes.T
    ratio = np.clip(np.sqrt(their_spread.sum() / my_spread.sum()), *SCALES)
    matrices = np.vstack([turns, ratio * turns])
    centre = clouds[0].mean(0)
    poses = Poses(matrices, clouds[1].mean(0) - matrices @ centre, np.tile(centre, (len(matrices), 1)))
    samples = source[np.tile(spread_rows(len(source), OUTLINE_SAMPLES), (len(matrices), 1))]
    tolerances = [np.array(share * target.spacing) for share in OUTLINE_TOLERANCES]
    return _settled(poses, samples, target, tolerances, SIEVES[-1][1], poses.scales)


def _stars(network: Network, reach: float | None) -> np.ndarray:
    """Each junction, then a point on each of its three longest arms: the far end, or one `reach` along its heading."""
    junctions = np.flatnonzero(network.degree >= 3)
    arms, centres = network.arms[network.first_arm[junctions, None] + np.arange(3)], network.nodes[junctions, None]
    if reach is None:
        return np.concatenate([centres, network.nodes[network.ends.ravel()[arms ^ 1]]], axis=1)
    return np.concatenate([centres, centres + reach * units(network.headings.reshape(-1, 3)[arms] - centres)], axis=1)


def _shapes(stars: np.ndarray) -> np.ndarray:
    """What no similarity changes: the six distances in a star and its signed volume, over its size."""
    arms = stars[:, 1:] - stars[:, :1]
    arms /= norms(arms).mean(1)[:, None, None] + 1e-12
    return np.column_stack([norms(arms), norms(arms - np.roll(arms, 1, axis=1)), np.linalg.det(arms) / 2])


def _settled(
    poses: Poses,
    samples: CentrelineSamples,
    target: CentrelineSamples,
    tolerances: list[np.ndarray],
    kept: int,
    scales: np.ndarray | None = None,
) -> Poses:
    """Draw each pose's samples (poses, k) to the target's centrelines, and keep the poses that end closest."""
    for left, tolerance in enumerate(tolerances, 1 - len(tolerances)):
        turn = poses.matrices.swapaxes(1, 2)
        _, feet, misfit = target.nearest(
            samples.points @ turn + poses.shifts[:, None], samples.chords @ turn, tolerance, count=1
        )
        weights = np.exp(-misfit / 2)
        if left:
            poses = Poses(*similarities(samples.points, feet, weights, scales), poses.centres)
    return poses[np.argsort(-weights.sum(1))[:kept]]
