"""The vessels in a block of an input that the user calls a mask."""

from collections.abc import Sequence

import numpy as np

from vascdask.errors import VascdaskError

_SAMPLE_PLANES = 16  # one plane in this many is examined; a probability map is graded wherever it has a vessel
_FEWEST_GREYS = 16  # an image or an 8-bit probability map has more distinct values than this
_ROUNDING = 1e-4  # relative; a label that was scaled by a float32 is this near a whole number


def mask_of(values: np.ndarray, threshold: float | None, labels: Sequence[int] | None = None) -> np.ndarray:
    """Booleans in C order: the voxels that have one of `labels`, or are above `threshold`, or are neither 0 nor NaN."""
    if labels is not None:
        whole, inside = np.rint(values) if values.dtype.kind == "f" else values, np.zeros(values.shape, bool)
        for label in labels:
            inside |= whole == label
        return inside
    if threshold is not None:
        return np.greater(values, threshold, order="C")
    _refuse_graded(values)
    return _nonzero(values)


def bits_of(values: np.ndarray, threshold: float | None, labels: Sequence[int] | None = None) -> np.ndarray:
    """The same, packed along x."""
    if threshold is not None or labels is not None or values.itemsize > 1:
        return np.packbits(mask_of(values, threshold, labels), axis=2)
    _refuse_graded(values)
    return np.packbits(values, axis=2)


def _refuse_graded(values: np.ndarray) -> None:
    if values.dtype != bool and _is_graded(values[min(len(values), _SAMPLE_PLANES) // 2 :: _SAMPLE_PLANES]):
        raise VascdaskError(
            f"the input is graded from {np.nanmin(values):g} to {np.nanmax(values):g}, like a probability map or an"
            " image, so it is no mask; give --threshold LEVEL, or leave out --segmented"
        )


def _nonzero(values: np.ndarray) -> np.ndarray:
    inside = np.not_equal(values, 0, order="C")
    return np.logical_and(inside, np.equal(values, values), out=inside) if values.dtype.kind == "f" else inside


def _is_graded(planes: np.ndarray) -> bool:
    """Labels are whole numbers, and border on the background more than on each other."""
    inside = _nonzero(planes)
    found = planes[inside]
    if not found.size or found.min() == found.max():
        return False
    if planes.dtype.kind == "f" and not np.allclose(found, found.round(), _ROUNDING, 0):
        return True
    walls, between_labels = count_borders(np.where(inside, planes, 0), inside)
    return bool(between_labels > walls and len(np.unique(found)) > _FEWEST_GREYS)


def count_borders(planes: np.ndarray, inside: np.ndarray) -> tuple[int, int]:
    """How often, along y and x, what is inside borders on a flat background, and on another value inside."""
    steps = np.count_nonzero(planes[:, 1:] != planes[:, :-1]) + np.count_nonzero(planes[..., 1:] != planes[..., :-1])
    walls = np.count_nonzero(np.diff(inside, axis=1)) + np.count_nonzero(np.diff(inside, axis=2))
    return int(walls), int(steps - walls)
