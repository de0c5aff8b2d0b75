"""Filters on the maps of the coarse statistics. None of them depends on where its array starts."""

from functools import cache

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Index

MEDIAN_CELLS = 5
FILL_CELLS = 5  # how far values are carried into cells with no data


def window_maximum(values: np.ndarray, size: int | Index) -> np.ndarray:
    """The maximum in a window of odd size. Doubling the reach at each step is several times as quick as SciPy."""
    for axis, width in enumerate(size if isinstance(size, tuple) else (size,) * 3):
        reach = 0
        while (step := min(reach + 1, width // 2 - reach)) > 0:
            before, values, reach = values, values.copy(), reach + step
            ahead, behind = _along(axis, step, None), _along(axis, 0, -step)
            np.maximum(values[ahead], before[behind], out=values[ahead])
            np.maximum(values[behind], before[ahead], out=values[behind])
    return values


def window_opening(values: np.ndarray, size: Index) -> np.ndarray:
    return window_maximum(-window_maximum(-values, size), size)


def window_mean(values: np.ndarray, chosen: np.ndarray, size: int) -> np.ndarray:
    """The mean of the chosen values in a window, or NaN if it has none."""
    total, count = np.where(chosen, values, 0).astype(np.float32), chosen.astype(np.float32)
    for axis in range(3):  # a running sum would be quicker, but its rounding depends on where it starts
        total, count = (ndimage.correlate1d(part, np.ones(size), axis, mode="nearest") for part in (total, count))
    return total / np.where(count > 0, count, np.nan)


def window_median(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """The median around each cell, axis by axis. Missing cells first take the mean of those beside them."""
    if missing.any():
        filled = np.where(missing, np.nan, values)
        for _ in range(FILL_CELLS):
            if (unknown := np.isnan(filled)).any():
                filled = np.where(unknown, window_mean(filled, ~unknown, 3), filled)
        values = np.where(np.isnan(filled), np.nan_to_num(values), filled)
    for axis in range(3):
        values = _median_of_five(values, axis)
    return values


def _median_of_five(values: np.ndarray, axis: int) -> np.ndarray:
    size = values.shape[axis]
    padded = values.take(_mirrored_indices(size), axis)
    a, b, c, d, e = (padded[_along(axis, k, k + size)] for k in range(MEDIAN_CELLS))
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))


@cache
def _mirrored_indices(size: int) -> np.ndarray:
    return np.pad(np.arange(size), MEDIAN_CELLS // 2, "symmetric")


def _along(axis: int, start: int, stop: int | None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))
