"""Points on the centrelines, with tangents and sizes, from vesselness at several scales (Zhang, 2.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import lambertw

from vascdask.core.boxes import Box, Index, voxel_keys
from vascdask.core.devices import CPU, Array, Device
from vascdask.core.jit import kernel
from vascdask.methods.image_model import VOXEL_VARIANCE, Calibration
from vascdask.methods.trees import frangi
from vascdask.methods.trees.search import pairs_within
from vascdask.methods.trees.smoothing import gaussian_taps, smooth_planes

RIDGE = np.dtype(
    [
        ("key", np.int64),  # of its voxel
        ("position", float, 3),
        ("tangent", np.float32, 3),
        ("total_blur", np.float32),  # the standard deviation of all the blur at its scale
        ("height", np.float32),  # that blur squared times the curvature across it: the peak of a thin vessel
        ("rank", np.float32),  # height times vesselness, which chooses between scales
        ("signal_to_noise", np.float32),  # that curvature over its noise
        ("radius", np.float32),  # from the shape of its profile alone, until `estimate_radii`
    ]
)
FINEST = 0.5  # voxels of smoothing, as in the thesis
COARSEST_BLUR = (1.7, 8.0)  # voxels; the bounds on the coarsest scale
MASK_RADIUS = 7.0  # voxels; stands in for the largest radius, which is not estimated for a mask
CONTRAST_NOISES = 6.5  # Frangi's gamma, in standard deviations of the noise of a second derivative...
CONTRAST_TEXTURE = 0.1  # ...or in a clear image as a share of a typical vessel's height
SUPPRESSION_BLURS = 2.0  # total blurs; how far across itself a point competes with others
COINCIDENT, ABREAST = 0.4, 0.8  # voxels between two points, and between them along a tangent
HEIGHT_STEP = 0.02  # of the logarithm, between the bins in which heights are counted
BRIGHTEST = 0.99  # the quantile of the heights that is taken to come from vessels that fill their voxels
THINNEST = 0.1  # of the total blur


@dataclass(frozen=True)
class Scales:
    """Each scale has twice the variance of the one before. The last only helps to measure widths."""

    spacing: np.ndarray
    smoothing: np.ndarray
    total_blur: np.ndarray
    contrast: np.ndarray

    @classmethod
    def of(cls, calibration: Calibration) -> "Scales":
        spacing, unit = calibration.spacing, min(calibration.voxel_size)
        own = np.mean(np.square(calibration.blur) + (VOXEL_VARIANCE + frangi.SPLINE_VARIANCE) * spacing**2)
        widest = MASK_RADIUS * unit if calibration.is_mask else calibration.largest_radius
        first, last = own + (FINEST * unit) ** 2, np.clip(widest**2 / 2, *np.multiply(COARSEST_BLUR, unit) ** 2)
        variance = first * 2.0 ** np.arange(max(np.ceil(np.log2(last / first)), 0) + 2)
        smoothing, floor = (
            np.sqrt(variance - own),
            CONTRAST_TEXTURE * (1 if calibration.is_mask else calibration.contrast),
        )
        white = calibration.noise / np.prod([np.linalg.norm(calibration.smoothing_taps(axis)) for axis in range(3)])
        noise = white * (not calibration.is_mask) * np.array([_noise_gain(sigma, spacing) for sigma in smoothing])
        return cls(spacing, smoothing, np.sqrt(variance), np.maximum(CONTRAST_NOISES * noise, floor / variance))

    @property
    def halo(self) -> Index:
        return tuple(len(gaussian_taps(self.smoothing[-1] / side)) // 2 + frangi.RIM for side in self.spacing)


def _noise_gain(sigma: float, spacing: np.ndarray) -> float:
    """What white noise of unit spread leaves in a second derivative along the finest axis."""
    stencils = [np.array([1, 4, 1]) / 6] * 3
    stencils[spacing.argmin()] = np.array([1, -2, 1]) / spacing.min() ** 2
    taps = [gaussian_taps(sigma / side) for side in spacing]
    return float(np.prod([np.linalg.norm(np.convolve(*pair)) for pair in zip(taps, stencils, strict=True)]))


def subtract_background(image: Array, calibration: Calibration, device: Device = CPU) -> Array:
    """The image as float32 on the device, with its vessels above 0, and with tissue in place of what is missing."""
    xp, image = device.xp, device.xp.asarray(image)
    values = image.astype(np.float32, order="C")
    values -= np.float32(calibration.background)
    if image.dtype.kind == "f":
        xp.nan_to_num(values, copy=False, posinf=0, neginf=0)
    if calibration.zero_is_missing:
        values *= image != 0
    return xp.negative(values, out=values) if calibration.dark_vessels else values


def find_ridge_points(
    image: Array, window: Box, core: Box, shape: Index, scales: Scales, least: float, device: Device = CPU
) -> np.ndarray:
    """RIDGE records at every scale, for the voxels of `core` with a vesselness of at least `least`.

    `image` is float32 on the device, and its vessels are bright. It fills `window`, which is the core with as much of
    the scales' halo as a volume of this `shape` has.
    """
    xp, spacing, corner, box = device.xp, tuple(scales.spacing.tolist()), scales.halo, core.grown(scales.halo)
    if window != box:
        image = xp.pad(image[(window & box).within(window)], (window & box).margins_in(box), "edge")
    planes = range(corner[0] - frangi.RIM, corner[0] + core.shape[0] + frangi.RIM)
    smooth, marks, parts = xp.empty_like(image), xp.empty(core.shape, bool), []
    smooth_planes(image, scales.smoothing[0] / spacing, planes, smooth, device)
    for k, (blur, contrast) in enumerate(zip(scales.total_blur[:-1].tolist(), scales.contrast.tolist(), strict=False)):
        norm, reach = frangi.least_norm(least, contrast), max(0.6 * max(spacing), 0.4 * blur)
        device.launch(frangi.mark_candidates, marks.size, smooth, spacing, corner, norm, reach, marks)
        voxels = xp.stack(xp.unravel_index(xp.flatnonzero(marks), marks.shape), axis=1) + xp.asarray(corner)
        found = xp.zeros((len(voxels), 8))
        device.launch(frangi.find_ridges, len(voxels), smooth, spacing, voxels, contrast, norm, found)
        kept = xp.flatnonzero(found[:, frangi.VESSELNESS] >= least)
        voxels, found, coarser = voxels.take(kept, axis=0), found.take(kept, axis=0), xp.empty(len(kept))
        smooth_planes(image, scales.smoothing[k + 1] / spacing, planes, smooth, device)
        device.launch(frangi.measure_curvatures, len(voxels), smooth, spacing, voxels, found, coarser)
        voxels += xp.asarray(box.start)
        curvature, part = found[:, frangi.CURVATURE], np.empty(len(voxels), RIDGE)
        columns = {
            "position": (voxels + found[:, frangi.POSITION]) * xp.asarray(spacing),
            "tangent": found[:, frangi.TANGENT],
            "height": blur**2 * curvature,
            "rank": blur**2 * curvature * found[:, frangi.VESSELNESS],
            "signal_to_noise": CONTRAST_NOISES * curvature / contrast,
            # At the centre of a blurred disc, curvature goes as exp(-radius² / (2 blur²)) / blur⁴.
            "radius": 2 * blur * xp.sqrt(xp.log(xp.clip(4 * coarser / curvature, 1, 4))),
        }
        for name, values in columns.items():
            part[name] = device.download(values.astype(RIDGE[name].base))
        part["key"], part["total_blur"] = voxel_keys(device.download(voxels), shape), blur
        parts.append(part)
    return join_points(parts)


def join_points(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate RIDGE records as bytes, which is several times as quick as field by field."""
    return np.concatenate([part.view(f"V{RIDGE.itemsize}") for part in parts]).view(RIDGE)


def suppress_across_scales(points: np.ndarray, voxel: float) -> np.ndarray:
    """Keep the points that no better one lies beside. They are sorted by key, with one for each voxel."""
    points = points.take(
        _find_best_in_voxels(np.argsort(points["key"], kind="stable"), points["key"].copy(), points["rank"].copy())
    )
    position, tangent, blur, rank = (points[name].copy() for name in ("position", "tangent", "total_blur", "rank"))
    pairs = pairs_within(position, np.arange(len(points)), np.maximum(SUPPRESSION_BLURS * blur, voxel))
    return points.compress(_find_survivors(pairs, position, tangent, blur, rank, voxel))


@kernel
def _find_best_in_voxels(order: np.ndarray, key: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Of rows in `order` of key, the one of highest rank for each key."""
    best, count = np.empty_like(order), 0
    for row in order:
        if not count or key[row] != key[best[count - 1]]:
            best[count], count = row, count + 1
        elif rank[row] > rank[best[count - 1]]:
            best[count - 1] = row
    return best[:count]


@kernel
def _find_survivors(
    pairs: np.ndarray, position: np.ndarray, tangent: np.ndarray, blur: np.ndarray, rank: np.ndarray, voxel: float
) -> np.ndarray:
    """Points of one scale compete if they almost coincide, and a finer one with a coarser if it is abreast of it."""
    survives = np.ones(len(position), np.bool_)
    for pair in range(pairs.shape[1]):
        fine, coarse, squared, along = pairs[0, pair], pairs[1, pair], 0.0, 0.0
        for axis in range(3):
            apart = position[fine, axis] - position[coarse, axis]
            squared, along = squared + apart * apart, along + apart * tangent[coarse, axis]
        coincide, abreast = squared < (COINCIDENT * voxel) ** 2, abs(along) < ABREAST * voxel
        if coincide if blur[coarse] == blur[fine] else abreast and blur[coarse] > blur[fine]:
            survives[fine if rank[fine] < rank[coarse] else coarse] = False
    return survives


def height_counts(points: np.ndarray) -> np.ndarray:
    """Rows of a bin and the number of points in it."""
    return np.column_stack(np.unique(np.rint(np.log(points["height"]) / HEIGHT_STEP).astype(int), return_counts=True))


def lumen_brightness(counts: list[np.ndarray]) -> float:
    """How far a filled voxel stands out, from all `height_counts`: e times the greatest height of a disc."""
    bins, sizes = np.concatenate(counts).T
    top = np.quantile(bins, BRIGHTEST, weights=sizes, method="inverted_cdf") if len(bins) else 0
    return float(np.exp(1 + HEIGHT_STEP * top))


def estimate_radii(points: np.ndarray, lumen: float) -> np.ndarray:
    """The shape of a profile cannot tell a radius below the blur; its height can, given the lumen's brightness."""
    sized, total_blur = points.copy(), points["total_blur"]
    by_height = total_blur * np.sqrt(-2 * lambertw(-np.minimum(points["height"] / lumen, 0.36)).real)
    resolved = np.clip((points["radius"] / total_blur) ** 2 - 1, 0, 1)
    sized["radius"] = np.maximum(by_height + resolved * (points["radius"] - by_height), THINNEST * total_blur)
    return sized
