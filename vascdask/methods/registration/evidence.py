"""Whether two graphs agree more than chance would have them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from vascdask.methods.registration.networks import CentrelineSamples, norms, unit_vectors

TOLERANCES = np.array([0.05, 0.1, 0.2, 0.4])  # in spacings: from a repeated scan to another subject
AGREEING_MISFIT = 2.0  # a sample agrees within this; see `CentrelineSamples.nearest`
DECOY_SHIFTS = (1.0, 3.0)  # in spacings: far enough to part matches, near enough to stay among like vessels
DECOY_SAMPLES, MOST_DECOYS = 9000, 30  # a small graph is shifted more often
FITTED_VESSELS = 4  # an affine map can lay this many vessels on any others, so as many hits prove nothing
RELIABLE_STRENGTH = 35.0  # see docs/registration.md for what unrelated graphs reach
PRIOR_CHANCE, PRIOR_VESSELS = 0.05, 5  # keeps a small graph's chance agreement from being estimated as nil


@dataclass(frozen=True)
class Evidence:
    """Of the source's centreline that lies among the target's vessels, the share that runs along one."""

    agreement: float = 0.0
    chance: float = 0.0  # the same share, with the source shifted aside
    tolerance: float = 0.0  # the distance in µm at which the two differ most
    strength: float = 0.0  # minus the log of the probability of so much agreement by chance

    @property
    def is_reliable(self) -> bool:
        return self.strength >= RELIABLE_STRENGTH


def weigh_evidence(samples: CentrelineSamples, target: CentrelineSamples) -> Evidence:
    """Judge samples that are in the target's frame already."""
    spacing = min(samples.spacing, target.spacing)
    points, middle_tolerance = samples.points + _shifts(samples.points, spacing), np.median(TOLERANCES) * spacing
    _, closest, misfit = target.nearest(points, np.broadcast_to(samples.chords, points.shape), middle_tolerance)
    distance = norms(closest - points)
    misfits = misfit + distance**2 * (1 / (TOLERANCES[:, None, None] * spacing) ** 2 - 1 / middle_tolerance**2)
    # Samples of one vessel agree or not together, so all of it counts once, or each two spacings of a long one.
    _, owner, counts = np.unique(samples.segment, return_inverse=True, return_counts=True)
    weight = np.maximum(1 / counts[owner], norms(samples.chords) / (2 * samples.spacing)) * (distance < spacing)
    hits, vessels = ((misfits < AGREEING_MISFIT) * weight).sum(2), weight.sum(1)
    agreement = hits[:, 0] / (vessels[0] + 1e-9)
    chance = (hits[:, 1:].sum(1) + PRIOR_CHANCE * PRIOR_VESSELS) / (vessels[1:].sum() + PRIOR_VESSELS)
    trials = max(vessels[0] - FITTED_VESSELS, 1e-9)
    earned = np.clip((hits[:, 0] - FITTED_VESSELS) / trials, chance, 1)
    strength = trials * (rel_entr(earned, chance) + rel_entr(1 - earned, 1 - chance))
    best = strength.argmax()
    strength = np.maximum(strength - np.log(max(len(target) / len(samples), 1)), 0)  # a larger target has more places
    return Evidence(*(float(values[best]) for values in (agreement, chance, TOLERANCES * spacing, strength)))


def _shifts(points: np.ndarray, spacing: float) -> np.ndarray:
    """No shift, and then those of the decoys, which keep to any sheet or slab that the points lie in."""
    rng, shape = np.random.default_rng(0), (1 + min(DECOY_SAMPLES // len(points), MOST_DECOYS), len(points))
    variances, axes = np.linalg.eigh(np.cov(points.T))
    extents = np.minimum(np.sqrt(np.abs(variances)) / (DECOY_SHIFTS[1] * spacing), 1)
    shifts = (
        unit_vectors(rng.normal(size=(*shape, 3)) * extents)
        @ axes.T
        * rng.uniform(*DECOY_SHIFTS, (*shape, 1))
        * spacing
    )
    shifts[0] = 0
    return shifts
