"""Positions along polylines. Line i runs through `points[offsets[i]:offsets[i + 1]]`: z, y, x and radius."""

from collections.abc import Callable

import numpy as np

from vascdask.graph import polylines

POSITION_COLUMNS, RADIUS_COLUMN, ALL_COLUMNS = slice(3), slice(3, 4), slice(4)  # columns of the points


def make_interpolator(points: np.ndarray, offsets: np.ndarray) -> Callable[[np.ndarray, np.ndarray, slice], np.ndarray]:
    """A function of lines and distances along them, that gives some columns of `points` there."""
    # One axis for all lines, with a space after each so that none is interpolated into the next.
    travelled = np.cumsum(polylines.steps(points, offsets)) + polylines.owners(offsets)

    def along(lines: np.ndarray, distances: np.ndarray, columns: slice) -> np.ndarray:
        at = travelled[offsets[lines]] + distances
        return np.stack([np.interp(at, travelled, column) if len(at) else at for column in points.T[columns]], axis=-1)

    return along


def equal_pieces(lengths: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut each line into so many pieces: the line of each, where along that it starts, and its length."""
    first = polylines.offsets_of(counts)
    line = polylines.owners(first)
    piece = (lengths / counts)[line]
    return line, (np.arange(len(line)) - first[line]) * piece, piece
