"""The model of a vessel's cross-section: an evenly filled disc under Gaussian blur."""

from functools import cache

import numpy as np
from scipy.special import ndtr

_ANGLES = (np.arange(8) + 0.5) * np.pi / 16
_RADII = np.geomspace(0.1, 40, 48)  # in units of the blur along the diameter
_STRETCHES = np.geomspace(0.125, 8, 13)  # the blur across the diameter, over that along it


def disc_profile(offset: np.ndarray, radius: np.ndarray, along: np.ndarray, aside: np.ndarray) -> np.ndarray:
    """The brightness, to a factor, `offset` along a diameter, under blur `along` and `aside` it. All broadcast."""
    offset, radius, along, aside = (np.asarray(value)[..., None] for value in (offset, radius, along, aside))
    angles = np.arcsin(np.minimum(3.5 * aside / radius, 1)) * 2 / np.pi * _ANGLES  # chords further out add nothing
    half = radius * np.cos(angles)
    weights = np.cos(angles) * np.exp(-0.5 * (radius * np.sin(angles) / aside) ** 2)
    return (weights * (ndtr((offset + half) / along) - ndtr((offset - half) / along))).sum(-1)


def disc_radius(half_width: np.ndarray, along: np.ndarray, aside: np.ndarray) -> np.ndarray:
    """The radius of the disc that has this half-width at half height."""
    width, place = half_width / along, np.interp(np.log(aside / along), np.log(_STRETCHES), np.arange(len(_STRETCHES)))
    row, radius = np.minimum(place.astype(int), len(_STRETCHES) - 2), np.empty(len(width))
    for i in np.flatnonzero(np.bincount(row)):
        chosen = row == i
        low, high = (np.interp(width[chosen], _half_widths()[k], _RADII) for k in (i, i + 1))
        radius[chosen] = low + (place[chosen] - i) * (high - low)
    return np.where(width > _RADII[-2], width, radius) * along


@cache
def _half_widths() -> np.ndarray:
    """By stretch and radius."""
    offsets = np.column_stack([0 * _RADII, np.linspace(0.85 * _RADII, _RADII + 1.2, 24).T])
    profiles = disc_profile(offsets, _RADII[:, None], np.ones(1), _STRETCHES[:, None, None])
    return np.array([[np.interp(-0.5, -p / p[0], x) for p, x in zip(row, offsets, strict=True)] for row in profiles])


def directions_across(tangents: np.ndarray) -> np.ndarray:
    """Two diameters at right angles for each unit tangent, shape (n, 2, 3).

    The first has no z, so it lies where a microscope is sharpest.
    """
    tz, ty, tx = tangents.T
    level = np.hypot(ty, tx)
    upright = level < 1e-6
    uy, ux = np.where(upright, 1, tx / (level + upright)), np.where(upright, 0, -ty / (level + upright))
    return np.stack([0 * uy, uy, ux, ty * ux - tx * uy, -tz * ux, tz * uy], axis=1).reshape(-1, 2, 3)


def blur_along(directions: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.sqrt(sum((directions[..., axis] * spread[axis]) ** 2 for axis in range(3)))
