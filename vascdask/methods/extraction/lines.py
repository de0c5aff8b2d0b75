"""Filters and fits along chains. Each has a finite reach, and gives the same answer from either end."""

import numpy as np

from vascdask.core.jit import kernel, leaf
from vascdask.graph.vectors import distance, point_at

STEEPEST_SIGMA = 0.35  # from one row to the next; rows that are smoothed much more than their neighbours zigzag


@kernel
def smooth_lines(values: np.ndarray, offsets: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Rows of z, y, x under a Gaussian of `sigmas` rows. The ends stay put."""
    out, sigmas = values.copy(), sigmas.copy()
    for line in range(len(offsets) - 1):
        first, last = offsets[line], offsets[line + 1] - 1
        for i in range(first, last):
            sigmas[i + 1] = min(sigmas[i + 1], sigmas[i] + STEEPEST_SIGMA)
        for i in range(last, first, -1):
            sigmas[i - 1] = min(sigmas[i - 1], sigmas[i] + STEEPEST_SIGMA)
        sigma = fall = 0.0
        for i in range(first + 1, last):
            reach = min(int(2.5 * sigmas[i]), last - first)
            if reach == 0:
                continue
            if sigmas[i] != sigma:
                sigma, fall = sigmas[i], np.exp(-0.5 / sigmas[i] ** 2)
            weight, ratio, total = 1.0, fall, 1.0
            z, y, x = point_at(values, i)
            for k in range(1, reach + 1):
                weight *= ratio
                ratio *= fall * fall
                total += 2 * weight
                low, high = _mirrored_row(values, i - k, first, last), _mirrored_row(values, i + k, first, last)
                z += weight * (low[0] + high[0])
                y += weight * (low[1] + high[1])
                x += weight * (low[2] + high[2])
            out[i, 0], out[i, 1], out[i, 2] = z / total, y / total, x / total
    return out


@leaf
def _mirrored_row(values: np.ndarray, i: int, first: int, last: int) -> tuple:
    """Past an end, the line is mirrored through it."""
    if first <= i <= last:
        return point_at(values, i)
    end = first if i < first else last
    pivot, inside = point_at(values, end), point_at(values, 2 * end - i)
    return 2 * pivot[0] - inside[0], 2 * pivot[1] - inside[1], 2 * pivot[2] - inside[2]


@kernel
def steps_along(position: np.ndarray, vertices: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`polylines.steps` of lines through these vertices, without gathering their positions first."""
    out = np.zeros(len(vertices))
    for line in range(len(offsets) - 1):
        for i in range(offsets[line] + 1, offsets[line + 1]):
            out[i] = distance(position, vertices[i], vertices[i - 1])
    return out


@kernel
def tangents(points: np.ndarray, offsets: np.ndarray, reach: int) -> np.ndarray:
    """Unit vectors along the chord from `reach` rows before to `reach` rows after."""
    out = np.empty((len(points), 3))
    for line in range(len(offsets) - 1):
        for i in range(offsets[line], offsets[line + 1]):
            a, b = max(i - reach, offsets[line]), min(i + reach, offsets[line + 1] - 1)
            size = distance(points, a, b)
            for axis in range(3):
                out[i, axis] = (points[b, axis] - points[a, axis]) / size if size > 0 else axis == 0
    return out


@kernel
def running_midmean(values: np.ndarray, trusted: np.ndarray, offsets: np.ndarray, reach: int) -> np.ndarray:
    """The mean of the middle half of the trusted values within `reach` rows.

    Where there are none the reach grows, up to four times; after that the value stays as it is.
    """
    out, window, wider = np.empty(len(values)), np.empty(2 * reach + 3), np.empty(8 * reach + 2)
    for line in range(len(offsets) - 1):
        first, stop, count, mean = offsets[line], offsets[line + 1], 0, np.nan
        for i in range(first - reach, stop):  # `window` slides along the line, and is kept sorted
            if i - reach > first and trusted[i - reach - 1]:
                count, mean = _remove(window, count, values[i - reach - 1]), np.nan
            if i + reach < stop and trusted[i + reach]:
                count, mean = _insert(window, count, values[i + reach]), np.nan
            if i >= first and count:
                out[i] = mean = _midmean(window, count) if np.isnan(mean) else mean
            elif i >= first:
                found = 0
                for span in (2 * reach, 4 * reach):
                    for j in range(max(i - span, first), 0 if found else min(i + span + 1, stop)):
                        if trusted[j]:
                            found = _insert(wider, found, values[j])
                out[i] = _midmean(wider, found) if found else values[i]
    return out


@leaf
def _insert(window: np.ndarray, count: int, value: float) -> int:
    """Into the first `count` values, which are sorted. Neither this nor `_remove` has a branch to mispredict."""
    for j in range(np.uint64(count)):
        window[j], value = min(window[j], value), max(window[j], value)
    window[count] = value
    return count + 1


@leaf
def _remove(window: np.ndarray, count: int, value: float) -> int:
    for j in range(np.uint64(count - 1)):
        here, ahead = window[j], window[j + np.uint64(1)]
        window[j] = here if here < value else ahead
    return count - 1


@leaf
def _midmean(window: np.ndarray, count: int) -> float:
    skip, total = (count + 1) // 4, 0.0
    for j in range(skip, count - skip):
        total += window[np.uint64(j)]
    return total / (count - 2 * skip)


@kernel
def fit_arms(points: np.ndarray, end_rows: np.ndarray, skip: np.ndarray, span: np.ndarray) -> tuple:
    """Fit a straight line near each end of each chain, to the stretch `span` long that starts `skip` from the end.

    A short chain gives up its skip first. Returns, for each end, a point on the line, the unit vector that points out
    of the chain, and the number of rows skipped.
    """
    centre, outward = np.zeros((len(end_rows), 2, 3)), np.zeros((len(end_rows), 2, 3))
    skipped = np.zeros((len(end_rows), 2), np.int64)
    for line in range(len(end_rows)):
        size = end_rows[line, 1] - end_rows[line, 0]
        for side in range(2):
            end, step, first, run = end_rows[line, side], 1 - 2 * side, 0, 0.0
            while run < skip[line, side] and first < (size - 1) // 2:
                run += distance(points, end + step * first, end + step * (first + 1))
                first += 1
            last, run = first, 0.0
            while run < span[line, side] and last < size:
                run += distance(points, end + step * last, end + step * (last + 1))
                last += 1
            for k in range(first, last + 1):
                for a in range(3):
                    centre[line, side, a] += points[end + step * k, a] / (last - first + 1)
                    outward[line, side, a] += ((first + last) / 2 - k) * (points[end + step * k, a] - points[end, a])
            norm = np.sqrt(outward[line, side, 0] ** 2 + outward[line, side, 1] ** 2 + outward[line, side, 2] ** 2)
            for a in range(3):
                outward[line, side, a] /= max(norm, 1e-12)
            skipped[line, side] = first
    return centre, outward, skipped
