"""Points on the centrelines, with tangents and sizes, from vesselness at several scales (Zhang, 2.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import lambertw

from vascdask.core.boxes import Box, Index, voxel_keys
from vascdask.methods.image_model import VOXEL_VARIANCE, Calibration
from vascdask.methods.trees import frangi
from vascdask.methods.trees.smoothing import gaussian_taps, smooth_image

RIDGE = np.dtype(
    [
        ("key", np.int64),  # of its voxel
        ("position", float, 3),
        ("tangent", np.float32, 3),
        ("spread", np.float32),  # of all the blur at its scale
        ("height", np.float32),  # spread squared times the curvature across it: the peak of a thin vessel
        ("rank", np.float32),  # height times vesselness, which chooses between scales
        ("clarity", np.float32),  # that curvature over its noise
        ("radius", np.float32),  # from the shape of its profile alone, until `with_radii`
    ]
)
FINEST = 0.5  # voxels of smoothing, as in the thesis
SPREADS = (1.7, 8.0)  # voxels; the bounds on the coarsest scale
MASK_RADIUS = 7.0  # voxels; stands in for the largest radius, which is not estimated for a mask
CONTRAST_NOISES = 6.5  # Frangi's gamma, in standard deviations of the noise of a second derivative...
CONTRAST_TEXTURE = 0.1  # ...or in a clear image as a share of a typical vessel's height
SHADOW = 2.0  # spreads; how far across itself a point competes with others
HEIGHT_STEP = 0.02  # of the logarithm, between the bins in which heights are counted
BRIGHTEST = 0.99  # the quantile of the heights that is taken to come from vessels that fill their voxels
THINNEST = 0.1  # of the spread


@dataclass(frozen=True)
class Scales:
    """Each scale has twice the variance of the one before. The last only helps to measure widths."""

    spacing: np.ndarray
    smoothing: np.ndarray
    spread: np.ndarray
    contrast: np.ndarray

    @classmethod
    def of(cls, calibration: Calibration) -> "Scales":
        spacing, unit = calibration.spacing, min(calibration.voxel_size)
        own = np.mean(np.square(calibration.blur) + (VOXEL_VARIANCE + frangi.SPLINE_VARIANCE) * spacing**2)
        widest = MASK_RADIUS * unit if calibration.is_mask else calibration.largest_radius
        first, last = own + (FINEST * unit) ** 2, np.clip(widest**2 / 2, *np.multiply(SPREADS, unit) ** 2)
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


def ridges(image: np.ndarray, window: Box, core: Box, shape: Index, scales: Scales, least: float) -> np.ndarray:
    """RIDGE records at every scale, for the voxels of `core` with a vesselness of at least `least`.

    `image` fills `window`, in a volume of this `shape`, and its vessels are bright.
    """
    padded, spacing = np.pad(image.astype(np.float32, copy=False), frangi.RIM, "edge"), scales.spacing
    corner, parts = np.subtract(window.start, frangi.RIM), []
    smooth = smooth_image(padded, scales.smoothing[0] / spacing, np.empty_like(padded))
    weakest = np.sqrt(-2 * np.log1p(-min(least / frangi.BEST_SHAPE, 0.99)))  # the least norm of a Hessian that passes
    for k, (spread, contrast) in enumerate(zip(scales.spread[:-1], scales.contrast, strict=False)):
        voxels = frangi.candidates(smooth, spacing, weakest * contrast, max(0.6 * spacing.max(), 0.4 * spread))
        voxels = voxels[core.holds(voxels + corner)]
        found = frangi.crests(smooth, spacing, voxels, contrast)
        voxels, found = (rows[found[:, frangi.VESSELNESS] >= least] for rows in (voxels, found))
        smooth_image(padded, scales.smoothing[k + 1] / spacing, smooth)
        curvature, coarser = found[:, frangi.CURVATURE], frangi.curvatures(smooth, spacing, voxels, found)
        part = np.empty(len(voxels), RIDGE)
        part["key"], part["tangent"] = voxel_keys(voxels + corner, shape), found[:, frangi.TANGENT]
        part["position"], part["spread"] = (voxels + corner + found[:, frangi.POSITION]) * spacing, spread
        part["height"], part["clarity"] = spread**2 * curvature, CONTRAST_NOISES * curvature / contrast
        part["rank"] = part["height"] * found[:, frangi.VESSELNESS]
        # At the centre of a blurred disc, curvature goes as exp(-radius² / (2 spread²)) / spread⁴.
        part["radius"] = 2 * spread * np.sqrt(np.log(np.clip(4 * coarser / curvature, 1, 4)))
        parts.append(part)
    return np.concatenate(parts)


def strongest(points: np.ndarray, voxel: float) -> np.ndarray:
    """Suppress across scales: keep the points that no better one lies beside. Sorted by key, one for each voxel."""
    points = points[np.lexsort((-points["rank"], points["key"]))]
    points = points[np.diff(points["key"], prepend=-1) > 0]
    fine, coarse = pairs_within(points, np.arange(len(points)), np.maximum(SHADOW * points["spread"], voxel))
    apart = points["position"][fine] - points["position"][coarse]
    step = points["spread"][coarse] - points["spread"][fine]
    abreast = np.abs(np.einsum("ij,ij->i", apart, points["tangent"][coarse])) < 0.8 * voxel
    rivals = np.where(step == 0, np.linalg.norm(apart, axis=1) < 0.4 * voxel, abreast & (step > 0))
    fine, coarse = fine[rivals], coarse[rivals]
    return np.delete(points, np.where(points["rank"][fine] < points["rank"][coarse], fine, coarse))


def pairs_within(points: np.ndarray, chosen: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a `chosen` point and another point that has it within its `reach`, which takes a few values."""
    tree, found = KDTree(points["position"][chosen], balanced_tree=False), [np.empty((2, 0), np.int64)]
    for distance in np.unique(reach):
        rows = np.flatnonzero(reach == distance)
        others = KDTree(points["position"][rows], balanced_tree=False)
        near = tree.sparse_distance_matrix(others, distance, output_type="ndarray")
        found.append(np.stack([chosen[near["i"]], rows[near["j"]]]))
    first, second = np.concatenate(found, axis=1)
    return first[first != second], second[first != second]


def height_counts(points: np.ndarray) -> np.ndarray:
    """Rows of a bin and the number of points in it."""
    return np.column_stack(np.unique(np.rint(np.log(points["height"]) / HEIGHT_STEP).astype(int), return_counts=True))


def lumen_brightness(counts: list[np.ndarray]) -> float:
    """How far a filled voxel stands out, from all `height_counts`: e times the greatest height of a disc."""
    bins, sizes = np.concatenate(counts).T
    top = np.quantile(bins, BRIGHTEST, weights=sizes, method="inverted_cdf") if len(bins) else 0
    return float(np.exp(1 + HEIGHT_STEP * top))


def with_radii(points: np.ndarray, lumen: float) -> np.ndarray:
    """The shape of a profile cannot tell a radius below the blur; its height can, given the lumen's brightness."""
    sized, spread = points.copy(), points["spread"]
    by_height = spread * np.sqrt(-2 * lambertw(-np.minimum(points["height"] / lumen, 0.36)).real)
    resolved = np.clip((points["radius"] / spread) ** 2 - 1, 0, 1)
    sized["radius"] = np.maximum(by_height + resolved * (points["radius"] - by_height), THINNEST * spread)
    return sized
