"""From dye to what a microscope records, or to what a segmenter might make of it."""

import numpy as np
from scipy import ndimage

from vascdask.evaluation import artefacts
from vascdask.evaluation.recipes import Recipe

LIGHT_WAVELENGTH_UM = (250.0, 700.0)  # of the unevenness: far longer than any vessel is wide
COUNTS_PER_PHOTON = 4.0  # enough that rounding adds nothing to the noise
BRIGHTEST_MEAN_COUNTS = 50_000.0  # a long exposure lowers the gain, to leave room for noise in 16 bits
ROUGHNESS_GRAIN_UM = 1.2  # standard deviation of the bumps along a rough mask's wall
THRESHOLD_RANGE = (0.1, 0.9)  # of a rough mask: it has neither dust nor cavities


def simulate_image(dye: np.ndarray, recipe: Recipe, depth: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The image, as uint16 (float32 if it has NaNs). `depth` is each voxel's µm below the specimen's surface."""
    shape, voxel, wanted = dye.shape, np.array(recipe.voxel_size), recipe.artefacts
    # A stream for each part, so that switching one on leaves the others as they were.
    for_light, for_stripes, for_seams, for_specks, for_noise, for_nans = rng.spawn(6)

    light = _uneven_light(shape, voxel, recipe.unevenness, for_light)
    if "stripes" in wanted:
        light *= artefacts.stripes(shape, voxel, for_stripes)
    if "seams" in wanted:
        light *= artefacts.seams(shape, for_seams)

    tissue = np.full(shape, recipe.background_photons, np.float32)
    if "specks" in wanted:
        tissue += recipe.signal_photons * artefacts.specks(shape, voxel, for_specks)
    if depth is not None:
        tissue *= depth > 0
        if "bright-edge" in wanted:
            tissue += recipe.signal_photons * artefacts.bright_edge(depth)

    signal = recipe.signal_photons * dye
    for photons in (signal, tissue):
        ndimage.gaussian_filter(photons, np.array(recipe.blur_um) / voxel, output=photons, mode="nearest")
        photons *= light
    exposure = _exposure(float(signal.max()) or recipe.signal_photons, float(signal.mean() + tissue.mean()), recipe)
    expected = exposure * (recipe.stain * signal + tissue)

    gain = min(COUNTS_PER_PHOTON, BRIGHTEST_MEAN_COUNTS / max(float(expected.max()), 1))
    ceiling = float(np.iinfo(np.uint16).max)
    if "saturation" in wanted:
        clipped = recipe.background_photons + artefacts.SATURATION_LEVEL * recipe.signal_photons
        ceiling = min(ceiling, recipe.offset_counts + gain * exposure * clipped)
    image = np.empty(shape, np.uint16)
    for z, plane in enumerate(expected):  # plane by plane, since the draws are 64-bit
        photons = for_noise.poisson(plane) + for_noise.normal(0, recipe.read_noise_photons, plane.shape)
        image[z] = np.clip(recipe.offset_counts + gain * photons, 0, ceiling).round()

    if "zeroed" in wanted:
        image = artefacts.subtract_background(image)
    return artefacts.add_nans(image, for_nans) if "nans" in wanted else image


def rough_mask(dye: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """The voxels that are half full, as uint8, with a threshold that wanders by `recipe.roughness`."""
    if not recipe.roughness:
        return (dye >= 0.5).astype(np.uint8)
    grain = ROUGHNESS_GRAIN_UM / np.array(recipe.voxel_size)
    bumps = ndimage.gaussian_filter(rng.standard_normal(dye.shape, np.float32), grain, mode="wrap")
    threshold = np.clip(0.5 + recipe.roughness * bumps / bumps.std(), *THRESHOLD_RANGE)
    return (ndimage.gaussian_filter(dye, grain / 2, mode="nearest") >= threshold).astype(np.uint8)


def _uneven_light(shape: tuple[int, ...], voxel: np.ndarray, unevenness: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth gain around 1: a slow wave along each axis. Each has variance 1/2, hence the 2/3."""
    light = np.ones(shape, np.float32)
    for index, step in zip(np.indices(shape, sparse=True), voxel, strict=True):
        phase = index * step / rng.uniform(*LIGHT_WAVELENGTH_UM) + rng.random()
        light *= np.exp(unevenness * np.sqrt(2 / 3) * np.sin(2 * np.pi * phase)).astype(np.float32)
    return light


def _exposure(peak: float, mean: float, recipe: Recipe) -> float:
    """The factor e on all light for which (e peak)² / (e mean + read noise²) is the peak SNR (Almasi's 3.3)."""
    if recipe.snr_db is None:
        return 1.0
    ratio = 10 ** (recipe.snr_db / 10)
    linear = ratio * mean
    return (linear + (linear**2 + 4 * ratio * (peak * recipe.read_noise_photons) ** 2) ** 0.5) / (2 * peak**2)
