"""The blur along each axis, from the shape of the vessels' profiles in the image, smoothed as little as it can be.

Sections of like width are pooled, and the pooled profiles are fitted by discs of any radius under one blur.
"""

from dataclasses import dataclass

import numpy as np

from vascdask.methods.extraction.discs import disc_profile
from vascdask.methods.image_model import INTERPOLATION_VARIANCE, Calibration

FEWEST_SECTIONS = 20  # in a pool
POOLS = 6
ALONG_AXIS = 0.7  # the share of a diameter's direction that must lie on an axis for it to speak for that axis
STEPS = np.linspace(-2.4, 2.4, 25)  # where a diameter is sampled, in half-widths
BINS = 14
TRIALS = 24
LEAST_RADIUS = 1.0  # in units of the blur; the profile of a thinner vessel is the blur's own, and tells nothing
ALIKE = 1.15  # y and x are given one blur if vessels look this alike in width along both, as that halves the error


@dataclass(frozen=True)
class Diameters:
    """Voxels along both diameters of some sections: arrays of shape (section, diameter, ...)."""

    direction: np.ndarray
    half_width: np.ndarray
    offset: np.ndarray  # from the centre, in micrometres
    value: np.ndarray  # as a share of the section's peak; NaN outside the image

    @classmethod
    def sampled(
        cls,
        image: np.ndarray,
        centres: np.ndarray,
        direction: np.ndarray,
        widths: np.ndarray,
        peaks: np.ndarray,
        spacing: np.ndarray,
    ) -> "Diameters":
        points = centres[:, None, None] + (widths[:, :, None] * STEPS)[..., None] * direction[:, :, None]
        voxels = np.rint(points / spacing).astype(int)
        inside = ((voxels >= 0) & (voxels < image.shape)).all(-1)
        value = np.where(inside, image[tuple(np.moveaxis(voxels * inside[..., None], -1, 0))], np.nan)
        offset = np.abs(np.einsum("ndsa,nda->nds", voxels * spacing - centres[:, None, None], direction))
        return cls(direction, widths, offset, value / peaks[:, None, None])

    def pooled(self, rows: np.ndarray, diameter: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean offset and the median value in each of a few bands of offset."""
        known = np.isfinite(self.value[rows, diameter])
        offset, value = self.offset[rows, diameter][known], self.value[rows, diameter][known]
        bands = np.array_split(np.argsort(offset, kind="stable"), BINS)
        return np.array([offset[band].mean() for band in bands]), np.array([np.median(value[band]) for band in bands])


def estimate_blur(found: Diameters, probe: Calibration) -> tuple[float, ...]:
    """`probe` has the smoothing of the sampled image. With too few sections, the blur is taken as half a voxel."""
    spacing, usable = probe.spacing, np.isfinite(found.value).mean((1, 2)) > 0.75
    added, along = probe.added_variance - INTERPOLATION_VARIANCE * spacing**2, found.direction**2 > ALONG_AXIS
    if usable.sum() < FEWEST_SECTIONS:
        return tuple((spacing / 2).tolist())
    groups = [usable & along[:, 0, axis] for axis in (1, 2)]
    widths = [np.median(found.half_width[group, 0]) for group in groups if group.sum() >= FEWEST_SECTIONS]
    if len(widths) < 2 or max(widths) < ALIKE * min(widths):
        groups = [usable]
    stretch, spread = max(float(np.median(found.half_width[:, 1] / found.half_width[:, 0])), 1.0), np.empty(3)
    for _ in range(2):
        spread[1:] = [_sideways(found, group, added[1:].min(), stretch) for group in groups]
        spread[0] = _upright(found, usable & along[:, 1, 0], added[0], spread[1:].mean(), stretch)
        stretch = spread[0] / spread[1:].mean()
    return tuple(np.sqrt(np.maximum(spread**2 - added, 0)).tolist())


def _pools(found: Diameters, chosen: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(chosen)
    count = min(POOLS, len(rows) // FEWEST_SECTIONS)
    return np.array_split(rows[np.argsort(found.half_width[rows, 0], kind="stable")], count) if count else []


def _misfit(
    offset: np.ndarray, value: np.ndarray, radius: np.ndarray, along: np.ndarray, aside: np.ndarray
) -> np.ndarray:
    """The squared error of the best multiple of each disc's profile, on a level of its own."""
    model = disc_profile(offset, radius[..., None], along[..., None], aside[..., None])
    model, value = model - model.mean(-1, keepdims=True), value - value.mean()
    return value @ value - (model @ value) ** 2 / np.maximum((model**2).sum(-1), 1e-30)


def _discs(
    found: Diameters, rows: np.ndarray, blur: np.ndarray, added: float, stretch: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each blur, the radius that fits a pool's first diameters best, and its misfit."""
    least = LEAST_RADIUS * np.sqrt(np.maximum(blur**2 - added, 0))
    radii = np.maximum(np.median(found.half_width[rows, 0]) * np.linspace(0.4, 1.15, TRIALS), least[:, None])
    misfit = _misfit(*found.pooled(rows, 0), radii, blur[:, None], stretch * blur[:, None])
    return radii[np.arange(len(blur)), misfit.argmin(1)], misfit.min(1)


def _trials(half_widths: np.ndarray, added: float) -> np.ndarray:
    return np.geomspace(np.sqrt(added), max(np.median(half_widths), 2 * np.sqrt(added)), TRIALS)


def _sideways(found: Diameters, chosen: np.ndarray, added: float, stretch: float) -> float:
    trials = _trials(found.half_width[chosen, 0], added)
    return _lowest(trials, [_discs(found, rows, trials, added, stretch)[1] for rows in _pools(found, chosen)])


def _upright(found: Diameters, chosen: np.ndarray, added: float, sideways: float, stretch: float) -> float:
    """Along z, vessels are taken to be round, so their radius is known."""
    if not (pools := _pools(found, chosen)):
        return max(sideways, 2 * np.sqrt(added))
    trials, misfits = _trials(found.half_width[chosen, 1], added), []
    for rows in pools:
        radius = _discs(found, rows, np.array([sideways]), np.inf, stretch)[0]
        misfits.append(_misfit(*found.pooled(rows, 1), radius, trials, np.array([sideways])))
    lean = np.mean(found.direction[chosen, 1, 0] ** 2)
    return float(np.sqrt(max(_lowest(trials, misfits) ** 2 - (1 - lean) * sideways**2, added) / lean))


def _lowest(trials: np.ndarray, misfits: list[np.ndarray]) -> float:
    """The trial that fits all the pools best, interpolated."""
    misfit = np.log(np.array(misfits) + 1e-5).sum(0)
    weights = np.exp(-2 * (misfit - misfit.min()))
    return float(np.exp(weights @ np.log(trials) / weights.sum()))
