"""Reading NumPy, Dask and xarray arrays."""

import math
from typing import Any

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.volumes.axes import ZYX, choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.units import micrometres

_SPACING_TOLERANCE = 0.01  # of a voxel; float32 coordinates are this far off some 10^5 voxels from zero


def read(source: Any, choice: Choice) -> Contents:
    # Types are told by their attributes, so that a NumPy array costs no import of xarray or Dask.
    labelled = hasattr(source, "dims") and hasattr(source, "dtype")
    array = source.data if labelled else source
    if isinstance(array, np.ndarray):
        array = np.asarray(array)
    elif not (hasattr(array, "dask") and hasattr(array, "chunks")):
        raise VascdaskError(
            f"a volume must be a path, a URL, or a NumPy, Dask or xarray array, not {type(source).__name__}"
        )
    if any(math.isnan(size) for size in array.shape):
        raise VascdaskError("the Dask array's shape is unknown; call its compute_chunk_sizes() first")

    view = choose_view("array", array.shape, source.dims if labelled else None, choice)
    if view != ZYX:
        others = [axis for axis in range(array.ndim) if axis not in view.axes]
        array = array.transpose(*others, *view.axes)[view.index]
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if not labelled or all(_is_index(source, source.dims[axis]) for axis in view.axes):
        return Contents(array)

    steps, starts = zip(*(_spacing(source, source.dims[axis]) for axis in view.axes), strict=True)
    # A falling axis is turned round, which leaves every voxel at its coordinates.
    falling = tuple(axis for axis, step in enumerate(steps) if step and step < 0)
    return Contents(np.flip(array, falling), tuple(step and abs(step) for step in steps), starts)


def _is_index(source: Any, dimension: Any) -> bool:
    """Do a dimension's coordinates only count its voxels?"""
    along = source[dimension]
    return along.dtype.kind in "ui" and "units" not in along.attrs and np.array_equal(along, np.arange(len(along)))


def _spacing(source: Any, dimension: Any) -> tuple[float | None, float | None]:
    """The step of a dimension's coordinate, if it is even, and its lowest value."""
    if dimension not in source.coords or source[dimension].dtype.kind not in "uif":
        return None, None
    unit = source[dimension].attrs.get("units", "micrometer")
    positions = np.asarray(source[dimension], np.float64)
    if not np.isfinite(positions).all():
        return None, None
    even, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    is_even = np.abs(positions - even).max() <= _SPACING_TOLERANCE * abs(step)
    rounded = f"{step:.10g}"  # without the noise of the subtraction
    return micrometres(rounded, unit) if is_even else None, micrometres(positions.min(), unit)
