"""Filters and fits along chains. Each has a finite reach, and gives the same answer from either end."""

import numpy as np

from vascdask.core.jit import kernel, leaf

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
        for i in range(first + 1, last):
            reach = min(int(2.5 * sigmas[i]), last - first)
            fall = np.exp(-0.5 / sigmas[i] ** 2)
            weight, ratio, total = 1.0, fall, 1.0
            for k in range(1, reach + 1):
                weight *= ratio
                ratio *= fall * fall
                total += 2 * weight
                for a in range(3):  # past an end, the line is mirrored through it
                    low = values[i - k, a] if i - k >= first else 2 * values[first, a] - values[2 * first - i + k, a]
                    high = values[i + k, a] if i + k <= last else 2 * values[last, a] - values[2 * last - i - k, a]
                    out[i, a] += weight * (low + high)
            for a in range(3):
                out[i, a] /= total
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


@leaf
def distance(points: np.ndarray, a: int, b: int) -> float:
    dz, dy, dx = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
    return np.sqrt(dz * dz + dy * dy + dx * dx)


@kernel
def running_midmean(values: np.ndarray, trusted: np.ndarray, offsets: np.ndarray, reach: int) -> np.ndarray:
    """The mean of the middle half of the trusted values within `reach` rows.

    Where there are none the reach grows, up to four times; after that the value stays as it is.
    """
    out, window = np.empty(len(values)), np.empty(8 * reach + 1)
    for line in range(len(offsets) - 1):
        for i in range(offsets[line], offsets[line + 1]):
            count = 0
            for span in (reach, 2 * reach, 4 * reach):
                for j in range(max(i - span, offsets[line]), min(i + span + 1, offsets[line + 1])):
                    if trusted[j]:
                        slot = count
                        while slot and window[slot - 1] > values[j]:
                            window[slot] = window[slot - 1]
                            slot -= 1
                        window[slot] = values[j]
                        count += 1
                if count:
                    break
            skip, total = (count + 1) // 4, 0.0
            for j in range(skip, count - skip):
                total += window[j]
            out[i] = total / (count - 2 * skip) if count else values[i]
    return out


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
