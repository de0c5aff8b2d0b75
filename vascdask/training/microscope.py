"""Image a specimen through a random instrument: its optics, its light, its detector, and what software does after."""

import numpy as np
from scipy.signal import lfilter

from vascdask.training.fields import Fields, soft_step


def apply_optics(
    dye: np.ndarray, vessel: np.ndarray, capillary: float, pitch: float, fields: Fields
) -> tuple[np.ndarray, np.ndarray]:
    """The blurred image, and the blur along each axis. `vessel` is the share of each voxel that is blood."""
    side, capillary = float(fields.spacing[0]), max(capillary, 0.8)
    if fields.has_flaw(0.22):  # blood absorbs the light, so wide vessels fade downwards and cast shadows
        depth = fields.blur(np.cumsum(vessel, 0) * side, np.array([0, 1, 1]) * fields.between(0.5, 4))
        dye = dye * (0.1 + 0.9 * np.exp(-depth / (capillary * fields.scale_between(5, 40))))
    if fields.has_flaw(0.08):  # projection tails, as in OCT angiography
        keep = np.exp(-side / (capillary * fields.scale_between(3, 16)))
        tail = lfilter([side / capillary * fields.between(0.15, 0.5)], [1, -keep], dye * vessel, 0).astype(np.float32)
        dye = np.maximum(dye, np.minimum(tail, fields.between(0.5, 0.9)))
    if fields.has_flaw(0.2):  # ghosts, from the side lobes of a light sheet
        shift, ghosts = int(min(capillary * fields.between(2.5, 7) / side + 1, len(dye) - 1)), np.zeros_like(dye)
        padded = np.pad(dye, ((shift, shift), (0, 0), (0, 0)), constant_values=np.median(dye[::3, ::3, ::3]))
        ghosts = padded[: -2 * shift] + padded[2 * shift :] * (1 if fields.chance(0.7) else fields.between(0, 1))
        dye = dye + fields.between(0.08, 0.3) * ghosts
    lateral = max(min(capillary * fields.scale_between(0.08, 1.0), 0.15 * pitch), fields.between(0.3, 0.7))
    longest = min(capillary * fields.between(1.2, 3), 0.33 * pitch) * (1.6 if fields.chance(0.2) else 1)
    axial = min(lateral * fields.scale_between(1, 5.5), longest) * fields.chance(0.8)
    blur = np.array([max(axial, lateral), lateral, lateral * (fields.between(0.7, 1.4) if fields.chance(0.2) else 1)])
    image = fields.blur(dye, blur)
    if fields.has_flaw(0.15):  # the blur grows with depth
        share = np.linspace(0, 1, len(dye), dtype=np.float32)[:, None, None]
        image += share * (fields.blur(image, blur * fields.between(0.7, 1.6)) - image)
    if fields.has_flaw(0.3):  # light from out of focus draws tails along z
        out_of_focus = np.array([blur[0] * fields.between(2, 5) + capillary, *blur[1:] * fields.between(1, 2.5)])
        image += fields.between(0.2, 2) * fields.blur(dye, out_of_focus)
    if fields.has_flaw(0.55):  # scattered haze
        image += fields.scale_between(0.1, 2) * fields.blur(dye, capillary * fields.scale_between(2.5, 12))
    return image, blur


def illuminate(fields: Fields) -> np.ndarray:
    """Uneven light, with a median of about 1."""
    rng, nz = fields.rng, fields.shape[0]
    log = fields.between(0, 0.5) * fields.grain(fields.between(18, 60))
    if fields.has_flaw(0.35):
        log += np.linspace(1, -1, nz, dtype=np.float32)[:, None, None] * fields.between(0, 1.1)
    if fields.has_flaw(0.15):  # a seam between tiles
        log += (fields.ramp(np.eye(3)[rng.integers(3)]) > 0) * np.float32(rng.normal() * fields.scale_between(0.2, 1.3))
    if fields.has_flaw(0.22):  # a light sheet's stripes
        across = fields.scale_between(0.6, 4)
        log += fields.scale_between(0.02, 0.2) * fields.grain(np.array([across, across, fields.scale_between(30, 900)]))
    if fields.has_flaw(0.15):  # the planes flicker
        log += fields.scale_between(0.02, 0.15) * fields.white((nz, 1, 1))
    return np.exp(log)


def detect(image: np.ndarray, contrast: float, area: float, fields: Fields) -> np.ndarray:
    """Add noise, and whatever software then does. A capillary has this `contrast`, over a section of `area` voxels."""
    faintest = max(4.2 / np.sqrt(area), 0.45)
    clarity = faintest * (fields.scale_between(0.85, 2.5) if fields.chance(0.27) else fields.scale_between(2, 40))
    background = max(float(np.median(image[::2, ::3, ::3])), 1e-3 * contrast)
    noise, smoothing = contrast / clarity, fields.scale_between(0.4, 1.3) * fields.chance(0.5)
    if fields.has_flaw(0.13):  # speckle
        looks = max(((background + contrast) / noise) ** 2, 3)
        image = image * fields.rng.standard_gamma(looks, image.shape, np.float32) / looks
    elif fields.chance(0.7):  # shot noise, which is in single photons if they are few
        photon = noise**2 / (background + contrast / 3)
        counts = np.maximum(image, 0) / photon
        counts = fields.rng.poisson(counts) if background < 10 * photon else counts + np.sqrt(counts) * fields.white()
        image = (
            photon * counts.astype(np.float32) + noise * fields.between(0, 0.4) * fields.chance(0.6) * fields.white()
        )
    else:
        image = image + noise * fields.white()
    if fields.has_flaw(0.08):
        image.flat[fields.rng.integers(image.size, size=int(fields.scale_between(3, 1000)))] += contrast * 6
    if smoothing:  # resampling or denoising, which may be in the planes alone
        widths = smoothing * max((area / 12) ** 0.35, 1) * np.array([fields.chance(0.5), 1, 1])
        widths *= np.array([1, 0.5, 2]) if fields.chance(0.25) else 1
        image = fields.blur(image, widths * fields.spacing)
    if fields.has_flaw(0.2) and clarity > 2:  # the background was subtracted, or the black level is too high
        floor = fields.blur(image, fields.between(8, 25)) if fields.chance(0.4) else background
        image = np.maximum(image - floor - fields.between(-0.1, 0.15) * contrast, 0)
        background = 0
    if fields.has_flaw(0.2):  # saturation
        image = np.minimum(image, background + contrast * fields.scale_between(0.6, 4) + 2 * noise)
    if fields.has_flaw(0.1):
        image = np.maximum(image, 0) ** fields.between(0.5, 0.9)
    elif fields.chance(0.25):  # few grey levels
        image = np.round(image / contrast * fields.scale_between(5, 50))
    return image.astype(np.float32)


def specimen_depth(fields: Fields) -> np.ndarray:
    """How far each voxel lies inside the specimen's surface."""
    direction = fields.rng.normal(size=3) + np.array([fields.scale_between(0.1, 10), 0, 0])
    return fields.ramp(direction) + 12 + fields.between(0, 12) * fields.grain(fields.between(12, 40))


def cut_surface(dye: np.ndarray, depth: np.ndarray, capillary: float, fields: Fields) -> np.ndarray:
    """Empty space beyond the surface, which may itself glow."""
    if fields.has_flaw(0.4):
        glow = fields.scale_between(0.1, 1.2) * np.exp(-np.abs(depth) / fields.scale_between(1, 8))
        dye = dye + min(capillary / 1.5, 1) ** 2 * glow * np.exp(0.25 * fields.grain(capillary * fields.between(1, 4)))
    return dye * soft_step(depth)
