"""The model of a vessel's cross-section: an evenly filled disc under Gaussian blur."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from vascdask.core.jit import kernel

_ANGLES = (np.arange(8) + 0.5) * np.pi / 16
_RADII = np.geomspace(0.1, 40, 48)  # in units of the blur along the diameter
_ANISOTROPIES = np.geomspace(0.125, 8, 13)  # the blur across the diameter, over that along it


def disc_profile(offset: np.ndarray, radius: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The brightness, to a factor, `offset` along a diameter, under blur `along` and `across` it. All broadcast."""
    offset, radius, along, across = (np.asarray(value)[..., None] for value in (offset, radius, along, across))
    angles = np.arcsin(np.minimum(3.5 * across / radius, 1)) * 2 / np.pi * _ANGLES  # chords further out add nothing
    half = radius * np.cos(angles)
    weights = np.cos(angles) * np.exp(-0.5 * (radius * np.sin(angles) / across) ** 2)
    return (weights * (ndtr((offset + half) / along) - ndtr((offset - half) / along))).sum(-1)


def disc_radius(half_width: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The radius of the disc that has this half-width at half height."""
    width = half_width / along
    position = np.log(across / along / _ANISOTROPIES[0]) / np.log(_ANISOTROPIES[1] / _ANISOTROPIES[0])
    radius = _look_up_radii(width, position.clip(0, len(_ANISOTROPIES) - 1), _half_widths())
    return np.where(width > _RADII[-2], width, radius) * along


@kernel
def _look_up_radii(widths: np.ndarray, positions: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Interpolate in `_half_widths`. Each search starts where the last ended, as neighbours are alike."""
    radii, column = np.zeros(len(widths)), 0
    for i in range(len(widths)):
        row = max(min(int(positions[i]), len(table) - 2), 0)
        for k, weight in ((row, 1 - (positions[i] - row)), (row + 1, positions[i] - row)):
            while column < len(_RADII) - 2 and widths[i] >= table[k, column + 1]:
                column += 1
            while column > 0 and widths[i] < table[k, column]:
                column -= 1
            share = (widths[i] - table[k, column]) / (table[k, column + 1] - table[k, column])
            share = 0.0 if share < 0 else 1.0 if share > 1 else share
            radii[i] += weight * (_RADII[column] + share * (_RADII[column + 1] - _RADII[column]))
    return radii


@cache
def _half_widths() -> np.ndarray:
    """The half-width of a blurred disc at half its height, by anisotropy and radius."""
    offsets = np.column_stack([0 * _RADII, np.linspace(0.85 * _RADII, _RADII + 1.2, 24).T])
    profiles = disc_profile(offsets, _RADII[:, None], np.ones(1), _ANISOTROPIES[:, None, None])
    return np.array([[np.interp(-0.5, -p / p[0], x) for p, x in zip(row, offsets, strict=True)] for row in profiles])


def directions_across(tangents: np.ndarray) -> np.ndarray:
    """Two diameters at right angles for each unit tangent, shape (n, 2, 3).

    The first has no z, so it lies where a microscope is sharpest.
    """
    return _directions_across(np.ascontiguousarray(tangents, float))


@kernel
def _directions_across(tangents: np.ndarray) -> np.ndarray:
    out = np.empty((len(tangents), 2, 3))
    for i in range(len(tangents)):
        tz, ty, tx = tangents[i, 0], tangents[i, 1], tangents[i, 2]
        level = np.sqrt(ty * ty + tx * tx)
        uy, ux = (1.0, 0.0) if level < 1e-6 else (tx / level, -ty / level)
        out[i, 0, 0], out[i, 0, 1], out[i, 0, 2] = 0.0, uy, ux
        out[i, 1, 0], out[i, 1, 1], out[i, 1, 2] = ty * ux - tx * uy, -tz * ux, tz * uy
    return out


def blur_along(directions: np.ndarray, total_blur: np.ndarray) -> np.ndarray:
    return np.sqrt(sum((directions[..., axis] * total_blur[axis]) ** 2 for axis in range(3)))
