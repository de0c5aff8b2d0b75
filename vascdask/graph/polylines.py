"""Many polylines in one array: line i is `points[offsets[i]:offsets[i + 1]]`, with z, y, x first in each row."""

import numpy as np


def owners(offsets: np.ndarray) -> np.ndarray:
    """The line that each point belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def end_rows(offsets: np.ndarray) -> np.ndarray:
    """The first and the last row of each line, shape (n, 2)."""
    return np.column_stack([offsets[:-1], offsets[1:] - 1])


def rows_of(
    offsets: np.ndarray, lines: np.ndarray, flipped: np.ndarray | bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of these lines, in this order, some of them backwards; and the offsets of the lines among those rows."""
    sizes = offsets[lines + 1] - offsets[lines]
    new = offsets_of(sizes)
    first = np.where(flipped, offsets[lines + 1] - 1, offsets[lines])
    step = np.where(flipped, -1, np.ones(len(lines), int))
    return np.repeat(first - step * new[:-1], sizes) + np.repeat(step, sizes) * np.arange(new[-1]), new


def steps(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each point's distance from the one before it on its line; 0 for the first."""
    step = np.zeros(len(points))
    for axis in range(3):
        step[1:] += np.diff(points[:, axis]) ** 2
    np.sqrt(step, out=step)
    step[offsets[:-1]] = 0
    return step


def sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, offsets[:-1]) if len(values) else values[:0]


def lengths(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return sums(steps(points, offsets), offsets)


def weights(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The length that each point stands for: half of the step on either side."""
    step = steps(points, offsets)
    return (step + np.roll(step, -1)) / 2


def means(values: np.ndarray, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The mean of a value per point along each line, by length."""
    weight = weights(points, offsets) + 1e-12
    return sums(values * weight, offsets) / sums(weight, offsets)
