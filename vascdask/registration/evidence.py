"""Whether two graphs agree more than chance would have them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from vascdask.registration.networks import Centrelines, norms

TOLERANCES = np.array([0.05, 0.1, 0.2, 0.4])  # in spacings: from a repeated scan to another subject
AGREEING_MISFIT = 2.0  # a sample agrees within this; see `Centrelines.nearest`
DECOY_SHIFT = 1.0  # spacings: far enough to part twins, near enough to stay among vessels of the same kind
DECOYS = 3
PRIOR_CHANCE, PRIOR_VESSELS = 0.05, 5  # keeps a small graph's chance agreement from being estimated as nil


@dataclass(frozen=True)
class Evidence:
    """Of the source's centreline that lies among the target's vessels, the share that runs along one."""

    agreement: float = 0.0
    chance: float = 0.0  # the same share, with the source shifted aside
    tolerance: float = 0.0  # the distance in µm at which the two differ most
    strength: float = 0.0  # minus the log of the odds of so much agreement by chance, at one pose


def weigh(samples: Centrelines, target: Centrelines) -> Evidence:
    """Judge samples that are in the target's frame already."""
    spacing = min(samples.spacing, target.spacing)
    shifts = np.random.default_rng(0).normal(size=(1 + DECOYS, len(samples), 3))
    shifts *= (DECOY_SHIFT * spacing * (np.arange(1 + DECOYS) > 0)[:, None] / norms(shifts))[..., None]
    # Decoys keep to the sheet or slab that the samples lie in: leaving it is no fair test.
    spread, axes = np.linalg.eigh(np.cov(samples.points.T))
    shifts = (shifts @ axes * np.minimum(np.sqrt(np.abs(spread)) / spacing, 1)) @ axes.T
    shifts *= DECOY_SHIFT * spacing / (norms(shifts)[..., None] + 1e-9 * spacing)
    points, middling = samples.points + shifts, np.median(TOLERANCES) * spacing
    _, feet, misfit = target.nearest(points, np.broadcast_to(samples.chords, points.shape), middling)
    distance = norms(feet - points)
    misfits = misfit + distance**2 * (1 / (TOLERANCES[:, None, None] * spacing) ** 2 - 1 / middling**2)
    # Samples of one vessel agree or not together, so a spacing's length of it, or all of a shorter one, counts once.
    _, owner, counts = np.unique(samples.segment, return_inverse=True, return_counts=True)
    worth = np.maximum(1 / counts[owner], norms(samples.chords) / (2 * samples.spacing)) * (distance < spacing)
    hits, vessels = ((misfits < AGREEING_MISFIT) * worth).sum(2), worth.sum(1)
    agreement = hits[:, 0] / (vessels[0] + 1e-9)
    chance = (hits[:, 1:].sum(1) + PRIOR_CHANCE * PRIOR_VESSELS) / (vessels[1:].sum() + PRIOR_VESSELS)
    strength = vessels[0] * (rel_entr(agreement, chance) + rel_entr(1 - agreement, 1 - chance)) * (agreement > chance)
    best = strength.argmax()
    return Evidence(*(float(values[best]) for values in (agreement, chance, TOLERANCES * spacing, strength)))
