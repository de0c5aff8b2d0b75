"""Refuse an input that plainly is not what the options say, since tracing it would give a wrong graph and no error.

Each check looks at a sample of the voxels, and keeps quiet unless the evidence is clear.
"""

import numpy as np
from scipy import ndimage

from vascdask.errors import VascdaskError
from vascdask.settings import Settings
from vascdask.volumes.masks import count_borders, mask_of
from vascdask.volumes.sampling import sample_slabs
from vascdask.volumes.source import Source

_MOST_VESSEL_SHARE = 0.6  # of a mask; a field of pial veins has 0.42
_MOST_LABELS = 64  # in a volume that is taken for a mask
_TOUCHING_LABELS = 0.1  # the most that labels border on each other, as a share of their borders with the background
_LISTED_LABELS = 6
_LEAST_UNPADDED_SHARE = 0.25  # of a plane
_LEAST_CORRELATION = 0.1  # between neighbouring voxels, where there is more than noise
_LEAST_SPECKLE = 0.02  # of a mask; as much pure noise is far slower to trace than vessels are...
_SPECKLE_CORRELATION = 0.02  # ...and is known by less correlation than this

# Vessels are the sparse extremes of a band-passed image. Its tails are measured from the median to these quantiles.
_BANDS_VOXELS = ((1, 6), (3, 18))  # the Gaussians whose difference is taken, for thin vessels and for wide ones
_TAIL_SHARES = (0.001, 0.01)
_LEAST_TAIL = 4.5  # standard deviations, for the first band and share; that of noise is 3.1
# How much longer the tail on the wrong side must be, on average and at least. Real stacks with the right flag have
# at most 0.9 on average, and empty tiles with seams 1.25.
_MEAN_TAIL_RATIO, _LEAST_TAIL_RATIO = 1.6, 1.2


def check_input(source: Source, settings: Settings) -> None:
    has_labels = settings.segmented and settings.label is not None
    if has_labels and isinstance(source.chosen.get("channel"), list):
        raise VascdaskError("--label chooses among the labels of one channel; give one --channel")
    if not settings.check_input or has_labels:
        return
    slabs = sample_slabs(source.array)
    if fault := find_mask_fault(slabs, settings) if settings.segmented else _find_image_fault(slabs, settings):
        raise VascdaskError(f"{source.name} {fault}. To trace it as it is, give --no-check-input")


def find_mask_fault(slabs: np.ndarray, settings: Settings, channel_option: str = "--channel") -> str | None:
    """A wide vessel may fill most of a tight crop, but not its edges too."""
    planes = slabs.reshape(-1, *slabs.shape[2:])
    inside = np.nan_to_num(planes) != 0 if settings.threshold is None else mask_of(planes, settings.threshold)
    edges = np.concatenate([inside[:, [0, -1]].ravel(), inside[..., [0, -1]].ravel()])
    if min(share := inside.mean(), edges.mean()) <= _MOST_VESSEL_SHARE:
        if not _is_speckle(inside.reshape(slabs.shape)):
            return None
        return f"looks like noise: {share:.0%} of a sample is vessel, scattered voxel by voxel. Smooth the image first"
    if settings.threshold is not None:
        return (
            f"is above {settings.threshold:g} in {share:.0%} of a sample, too much for vessels; raise --threshold, or "
            f"if this is the background's probability, choose the vessels' with {channel_option}"
        )
    mask_of(planes, None)  # an image is refused as such
    values, counts = np.unique(np.nan_to_num(planes), return_counts=True)
    if len(values) == 1:
        return f"has no background: every voxel of a sample is {float(values[0]):.10g}. It may be an image, or empty"
    listed = sorted(np.argsort(-counts)[:_LISTED_LABELS])
    shares = ", ".join(f"{float(values[i]):.10g} ({counts[i] / planes.size:.0%})" for i in listed)
    if len(values) == 2 and 0 in values:
        return f"looks inverted: a sample has the values {shares}. If the vessels are 0, give --label 0"
    return f"has a background that is not 0: a sample has the values {shares}. Choose the vessels with --label N"


def _is_speckle(inside: np.ndarray) -> bool:
    """Is a voxel of these slabs no likelier to be vessel for lying beside one, along any axis?"""
    share = inside.mean()
    if not _LEAST_SPECKLE <= share <= _MOST_VESSEL_SHARE or inside.size < (3 / _SPECKLE_CORRELATION) ** 2:
        return False
    along = (np.moveaxis(inside, axis, 0) for axis in (3, 2, 1) if inside.shape[axis] > 1)
    return all(
        abs((rows[1:] & rows[:-1]).mean() - share**2) < _SPECKLE_CORRELATION * share * (1 - share) for rows in along
    )


def _find_image_fault(slabs: np.ndarray, settings: Settings) -> str | None:
    filled = np.nan_to_num(slabs) != 0
    if not filled.any():
        return None
    (box,) = ndimage.find_objects(filled.any(axis=(0, 1)).view(np.uint8))
    if slabs[:, :, *box].size >= _LEAST_UNPADDED_SHARE * slabs.size:  # then the rest is padding, and no background
        slabs = slabs[:, :, *box]
    if count := _count_labels(slabs[filled.any(axis=(2, 3))]):
        remedy = (
            "the input must be the image, and --mask its mask" if settings.segmenter == "mask" else "give --segmented"
        )
        return f"looks like a mask, with only {count} values in a sample; {remedy}"
    ratios = _tail_ratios(slabs.mean(axis=1, dtype=np.float64), -1 if settings.dark_vessels else 1)
    if ratios.min() < _LEAST_TAIL_RATIO or np.exp(np.log(ratios).mean()) < _MEAN_TAIL_RATIO:
        return None
    if settings.dark_vessels:
        return "shows bright structures on a darker ground; if those are the vessels, leave out --dark-vessels"
    return "shows dark structures on a brighter ground; if those are the vessels, give --dark-vessels"


def _count_labels(planes: np.ndarray) -> int:
    """How many values there are, if they form flat regions on a flat background; and otherwise 0."""
    if len(np.unique(planes[:, ::8, ::8])) > _MOST_LABELS:  # which settles it quickly for most images
        return 0
    planes = np.nan_to_num(planes)
    values, counts = np.unique(planes, return_counts=True)
    inside = planes != values[counts.argmax()]
    if not 1 < len(values) <= _MOST_LABELS or not _is_structured(inside.astype(np.float32)):
        return 0
    walls, between_labels = count_borders(planes, inside)
    return len(values) if between_labels <= _TOUCHING_LABELS * walls else 0


def _is_structured(planes: np.ndarray) -> bool:
    """Are neighbours alike, along both y and x? In noise they are not, and in a camera's stripes only along one."""
    if min(planes.shape[1:]) < 2:
        return False
    centred, by_chance = planes - planes.mean(), 5 / np.sqrt(planes.size)
    along = (centred[:, 1:] * centred[:, :-1]).mean(), (centred[..., 1:] * centred[..., :-1]).mean()
    return bool(min(along) > max(_LEAST_CORRELATION, by_chance) * centred.var())


def _tail_ratios(planes: np.ndarray, sign: int) -> np.ndarray:
    """The tails opposite to `sign` over those on its side, or just 1 if there is nothing but noise."""
    is_valid = np.isfinite(planes)
    for axis in (1, 2):  # a row or a column of one value is padding
        is_valid &= np.fmin.reduce(planes, axis, keepdims=True) < np.fmax.reduce(planes, axis, keepdims=True)
    if not is_valid.any():
        return np.ones(1)
    planes = np.where(is_valid, sign * (planes - np.median(planes[is_valid])), 0)
    both = np.stack([planes / (np.abs(planes).max() or 1), is_valid]).astype(np.float32)

    def smooth(sigma: float) -> np.ndarray:
        sums, weights = ndimage.gaussian_filter(both, sigma, truncate=3, axes=(2, 3))
        return np.divide(sums, weights, out=np.zeros_like(sums), where=is_valid)

    ratios = list[np.ndarray]()
    for fine, coarse in _BANDS_VOXELS:
        ground = smooth(coarse)
        band = (smooth(fine) - ground)[is_valid]
        band -= np.median(band)
        wrong, right = -np.quantile(band, _TAIL_SHARES), -np.quantile(-band, _TAIL_SHARES)
        if not ratios:
            deviation = np.ptp(np.quantile(band, (0.16, 0.84))) / 2
            if wrong[0] <= max(_LEAST_TAIL * deviation, right[0]) or not _is_structured(both[0] - ground):
                return np.ones(1)
        ratios.append(np.maximum(wrong, 1e-6) / np.maximum(right, 1e-6))
    return np.ravel(ratios)
