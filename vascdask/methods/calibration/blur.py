"""The blur along each axis, from the shape of the vessels' profiles in the image, smoothed as little as it can be.

Sections of like width are pooled, and the pooled profiles are fitted by discs of any radius under one blur.
"""

from dataclasses import dataclass

import numpy as np

from vascdask.methods.extraction.discs import disc_profile
from vascdask.methods.image_model import INTERPOLATION_VARIANCE, Calibration

FEWEST_SECTIONS = 20  # in a pool
POOLS = 6
ALONG_AXIS = 0.7  # the share of a diameter's direction that must lie on an axis for it to count for that axis
PROFILE_OFFSETS = np.linspace(-2.4, 2.4, 25)  # where a diameter is sampled, in half-widths
CHORD_OFFSETS = [-0.6, -0.4, -0.2, 0.0, 0.2, 0.4, 0.6]  # from the diameter, in half-widths across it
OFFSET_BINS = 14
UNCLIPPED_SHARE = 0.8  # of a clipped peak; below it, noise rarely takes a voxel to the clipping level
SEARCH_STEPS = 24  # how many blurs, and how many radii, are tried
LEAST_RADIUS = 1.0  # in units of the blur; the profile of a thinner vessel is the blur's own, and tells nothing
ALIKE_WIDTHS = 1.15  # y and x share one blur if vessels look this alike in width along both, which halves the error


@dataclass(frozen=True)
class Diameters:
    """Voxels along both diameters of some sections: arrays of shape (section, diameter, ...)."""

    direction: np.ndarray
    half_width: np.ndarray
    offset: np.ndarray  # from the centre, in micrometres
    value: np.ndarray  # as a share of the section's peak; NaN outside the image
    is_clipped: np.ndarray  # by section

    @classmethod
    def sample(
        cls,
        image: np.ndarray,
        centres: np.ndarray,
        direction: np.ndarray,
        widths: np.ndarray,
        peaks: np.ndarray,
        is_clipped: np.ndarray,
        calibration: Calibration,
    ) -> "Diameters":
        """A clipped profile tells far less of the blur, so in such an image chords beside each diameter count too."""
        spacing, chords = calibration.spacing, [0.0] if calibration.clipping_level is None else CHORD_OFFSETS
        along, across = (grid.reshape(-1, 1) for grid in np.meshgrid(PROFILE_OFFSETS, chords))
        semi_axes = (widths[..., None] * direction)[:, :, None]
        points = centres[:, None, None] + along * semi_axes + across * semi_axes[:, ::-1]
        voxels = np.rint(points / spacing).astype(int)
        inside = ((voxels >= 0) & (voxels < image.shape)).all(-1)
        value = np.where(inside, image[tuple(np.moveaxis(voxels * inside[..., None], -1, 0))], np.nan)
        moves = voxels * spacing - centres[:, None, None]
        offset = np.abs(np.einsum("ndsa,nda->nds", moves, direction))
        if len(chords) > 1:
            aside = np.einsum("ndsa,nda->nds", moves, direction[:, ::-1])
            offset = np.hypot(offset, aside * (widths / widths[:, ::-1])[..., None])
        return cls(direction, widths, offset, value / peaks[:, None, None], is_clipped)

    @classmethod
    def joined(cls, parts: list["Diameters"]) -> "Diameters":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def binned_profile(self, rows: np.ndarray, diameter: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean offset and the median value in each of a few bands of offset. A clipped top is left out."""
        known, is_clipped = np.isfinite(self.value[rows, diameter]), self.is_clipped[rows[0]]
        widths = self.half_width[rows, diameter, None]
        aligned = self.offset[rows, diameter] - is_clipped * (widths - np.median(widths))  # a clipped edge is steep
        offset, value = aligned[known], self.value[rows, diameter][known]
        bands = np.array_split(np.argsort(offset, kind="stable"), OFFSET_BINS * (1 + is_clipped))
        offset, value = np.transpose([(offset[band].mean(), np.median(value[band])) for band in bands])
        kept = value <= (UNCLIPPED_SHARE * value.max() if is_clipped else np.inf)
        return offset[kept], value[kept]


def estimate_blur(diameters: Diameters, sharp: Calibration) -> tuple[float, ...]:
    """`sharp` has the smoothing of the sampled image. With too few sections, the blur is taken as half a voxel."""
    spacing, usable = sharp.spacing, np.isfinite(diameters.value).mean((1, 2)) > 0.75
    added, along = sharp.added_variance - INTERPOLATION_VARIANCE * spacing**2, diameters.direction**2 > ALONG_AXIS
    if not _pool_sections(diameters, usable):
        return tuple((spacing / 2).tolist())
    groups = [usable & along[:, 0, axis] for axis in (1, 2)]
    widths = [np.median(diameters.half_width[group, 0]) for group in groups if _pool_sections(diameters, group)]
    if len(widths) < 2 or max(widths) < ALIKE_WIDTHS * min(widths):
        groups = [usable]
    anisotropy = max(float(np.median(diameters.half_width[:, 1] / diameters.half_width[:, 0])), 1.0)
    total_blur = np.empty(3)
    for _ in range(2):
        total_blur[1:] = [_lateral_blur(diameters, group, added[1:].min(), anisotropy) for group in groups]
        total_blur[0] = _axial_blur(diameters, usable & along[:, 1, 0], added[0], total_blur[1:].mean(), anisotropy)
        anisotropy = total_blur[0] / total_blur[1:].mean()
    return tuple(np.sqrt(np.maximum(total_blur**2 - added, 0)).tolist())


def _pool_sections(diameters: Diameters, chosen: np.ndarray) -> list[np.ndarray]:
    """Pools of like width. Sections that are clipped are pooled apart."""
    pools = []
    for kind in (diameters.is_clipped, ~diameters.is_clipped):
        rows = np.flatnonzero(chosen & kind)
        if count := min(-(-POOLS * len(rows) // max(chosen.sum(), 1)), len(rows) // FEWEST_SECTIONS):
            pools += np.array_split(rows[np.argsort(diameters.half_width[rows, 0], kind="stable")], count)
    return pools


def _misfit(
    offset: np.ndarray, value: np.ndarray, radius: np.ndarray, along: np.ndarray, across: np.ndarray
) -> np.ndarray:
    """The squared error of the best multiple of each disc's profile, on a level of its own."""
    model = disc_profile(offset, radius[..., None], along[..., None], across[..., None])
    model, value = model - model.mean(-1, keepdims=True), value - value.mean()
    return value @ value - (model @ value) ** 2 / np.maximum((model**2).sum(-1), 1e-30)


def _fit_discs(
    diameters: Diameters, rows: np.ndarray, blur: np.ndarray, added: float, anisotropy: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each blur, the radius that fits a pool's first diameters best, and its misfit."""
    least = LEAST_RADIUS * np.sqrt(np.maximum(blur**2 - added, 0))
    radii = np.maximum(np.median(diameters.half_width[rows, 0]) * np.linspace(0.4, 1.15, SEARCH_STEPS), least[:, None])
    misfit = _misfit(*diameters.binned_profile(rows, 0), radii, blur[:, None], anisotropy * blur[:, None])
    return radii[np.arange(len(blur)), misfit.argmin(1)], misfit.min(1)


def _candidate_blurs(half_widths: np.ndarray, added: float) -> np.ndarray:
    return np.geomspace(np.sqrt(added), max(np.median(half_widths), 2 * np.sqrt(added)), SEARCH_STEPS)


def _lateral_blur(diameters: Diameters, chosen: np.ndarray, added: float, anisotropy: float) -> float:
    blurs = _candidate_blurs(diameters.half_width[chosen, 0], added)
    return _best_blur(
        blurs, [_fit_discs(diameters, rows, blurs, added, anisotropy)[1] for rows in _pool_sections(diameters, chosen)]
    )


def _axial_blur(diameters: Diameters, chosen: np.ndarray, added: float, lateral: float, anisotropy: float) -> float:
    """The total blur along z. Vessels are taken to be round, so their radius is known from y and x."""
    if not (pools := _pool_sections(diameters, chosen)):
        return max(lateral, 2 * np.sqrt(added))
    blurs, misfits = _candidate_blurs(diameters.half_width[chosen, 1], added), []
    for rows in pools:
        radius = _fit_discs(diameters, rows, np.array([lateral]), np.inf, anisotropy)[0]
        misfits.append(_misfit(*diameters.binned_profile(rows, 1), radius, blurs, np.array([lateral])))
    axial_share = np.mean(diameters.direction[chosen, 1, 0] ** 2)
    return float(np.sqrt(max(_best_blur(blurs, misfits) ** 2 - (1 - axial_share) * lateral**2, added) / axial_share))


def _best_blur(blurs: np.ndarray, misfits: list[np.ndarray]) -> float:
    """The blur that fits all the pools best, interpolated."""
    misfit = np.log(np.array(misfits) + 1e-5).sum(0)
    weights = np.exp(-2 * (misfit - misfit.min()))
    return float(np.exp(weights @ np.log(blurs) / weights.sum()))
