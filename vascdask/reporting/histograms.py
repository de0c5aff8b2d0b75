"""Histograms of segments, on fixed logarithmic bins so that those of a table's parts can be added."""

from typing import Any

import numpy as np

BINS_PER_DECADE, DECADES = 24, (-2, 7)
HISTOGRAM_COLUMNS = ["length_um", "mean_radius_um", "contrast_to_noise"]
HISTOGRAM_NAMES = ("diameters", "lengths", "contrasts")


def count_histograms(table: dict[str, np.ndarray], shares: np.ndarray | float = 1.0) -> np.ndarray:
    """A row for each of `HISTOGRAM_NAMES`. Lengths count segments, and the others count millimetres of vessel."""
    length, diameter = table["length_um"], 2 * table["mean_radius_um"]
    contrast, counts = table.get("contrast_to_noise", np.zeros(len(length))), np.broadcast_to(shares, len(length))
    millimetres = counts * length / 1000
    return np.array([_count(diameter, millimetres), _count(length, counts), _count(contrast, millimetres)])


def trim_histograms(rows: np.ndarray) -> dict[str, Any]:
    """By name, with None for one that is empty. Bar i starts at 10 ** (first + i * step)."""
    histograms: dict[str, Any] = dict.fromkeys(HISTOGRAM_NAMES)
    for name, heights in zip(HISTOGRAM_NAMES, rows, strict=True):
        if (used := np.flatnonzero(heights)).size:
            first, bars = DECADES[0] + used[0] / BINS_PER_DECADE, heights[used[0] : used[-1] + 1]
            histograms[name] = {"first": first, "step": 1 / BINS_PER_DECADE, "heights": bars.tolist()}
    return histograms


def _count(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    count, known = (DECADES[1] - DECADES[0]) * BINS_PER_DECADE, values > 0
    bins = np.clip((np.log10(values[known]) - DECADES[0]) * BINS_PER_DECADE, 0, count - 1).astype(int)
    return np.bincount(bins, weights[known], count)
