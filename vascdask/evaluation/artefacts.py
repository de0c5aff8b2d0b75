"""What real images hold besides vessels. Each function takes arrays in z, y, x order and voxel sizes in µm."""

import numpy as np
from scipy import ndimage

from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths

ARTEFACTS = ("empty-space", "bright-edge", "stripes", "seams", "specks", "saturation", "zeroed", "nans")

SPECIMEN_SHARE = 0.9  # of the volume's width along each axis
EDGE_DEPTH_UM = 4.0  # antibody piles up in the outermost cell layer
EDGE_BRIGHTNESS = 1.0  # as bright as a vessel
STRIPE_WIDTH_UM = 2.5  # standard deviation across the shadow of a particle in the light sheet
STRIPE_CONTRAST = 0.25  # standard deviation of the logarithm of the light
TILES = 2  # along y and along x
TILE_GAINS = (0.7, 1.3)  # bleaching and drift between one tile and the next
VIGNETTE = 0.2  # share of the light lost at a tile's edge, along each axis
SPECKS_PER_UM3 = 6e-6  # some forty in a default phantom
SPECK_RADIUS_UM = (1.0, 3.0)  # clumps of antibody and lipofuscin
SPECK_BRIGHTNESS = (2.0, 6.0)  # relative to a vessel
SATURATION_LEVEL = 0.4  # of a full voxel's signal: clips the core of most capillaries
ZEROED_NOISE_LEVELS = 1.0  # standard deviations above the median, as a background subtraction might leave it
NAN_SHARE = 1e-3  # of voxels, scattered
NAN_BORDER_VOXELS = 2  # at the low faces of y and x, as a shift leaves them; thin enough to hide no vessel


def specimen_depth(z: np.ndarray, y: np.ndarray, x: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """About how many µm below the surface of the ellipsoid that nearly fills the box; exact near the surface."""
    half = SPECIMEN_SHARE * extent / 2
    scaled = [
        ((value - size / 2) / h).astype(np.float32) for value, size, h in zip((z, y, x), extent, half, strict=True)
    ]
    level = np.sqrt(sum(value**2 for value in scaled)) + 1e-6
    slope = np.sqrt(sum((value / float(h)) ** 2 for value, h in zip(scaled, half, strict=True))) + 1e-6 / float(
        half.min()
    )
    return (1 - level) * level / slope


def bright_edge(depth: np.ndarray) -> np.ndarray:
    """Dye at the specimen's surface."""
    return EDGE_BRIGHTNESS * np.exp(-np.abs(depth) / EDGE_DEPTH_UM) * (depth > 0)


def specks(shape: tuple[int, ...], voxel: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Dye in small bright balls."""
    size = np.array(shape) * voxel
    count = int(np.ceil(size.prod() * SPECKS_PER_UM3))
    centres, radii = rng.random((count, 3)) * size, rng.uniform(*SPECK_RADIUS_UM, count)
    balls = graph_from_paths([(radius, centre, centre) for radius, centre in zip(radii, centres, strict=True)])
    return render(balls, shape, voxel.tolist(), brightness=np.repeat(rng.uniform(*SPECK_BRIGHTNESS, count), 2))


def stripes(shape: tuple[int, ...], voxel: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A gain with streaks along x, both dark and bright."""
    streaks = ndimage.gaussian_filter(rng.normal(size=shape[:2]), STRIPE_WIDTH_UM / voxel[:2], mode="wrap")
    return np.exp(STRIPE_CONTRAST * (streaks - streaks.mean()) / streaks.std())[:, :, None]


def seams(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A gain that steps from tile to tile, and falls towards each tile's edges."""
    (row, y), (column, x) = (np.divmod((np.arange(size) + 0.5) * TILES / size, 1) for size in shape[1:])
    gains = rng.permutation(np.linspace(*TILE_GAINS, TILES**2)).reshape(TILES, TILES)
    vignette = np.outer(*(1 - VIGNETTE * (2 * share - 1) ** 2 for share in (y, x)))
    return gains[np.ix_(row.astype(int), column.astype(int))] * vignette


def subtract_background(image: np.ndarray) -> np.ndarray:
    """With the background taken off and what fell below zero clipped, so that most voxels are exactly 0."""
    median, above = np.percentile(image, [50, 84.1])  # one standard deviation apart, for Gaussian noise
    floor = image.dtype.type(median + ZEROED_NOISE_LEVELS * (above - median))
    return np.maximum(image, floor) - floor


def add_nans(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As float32, with NaN in scattered voxels and along two faces."""
    image = image.astype(np.float32)
    image.flat[rng.integers(image.size, size=round(image.size * NAN_SHARE))] = np.nan
    image[:, :NAN_BORDER_VOXELS] = image[:, :, :NAN_BORDER_VOXELS] = np.nan
    return image
