"""Any input as a lazy xarray.DataArray in micrometres."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from vascdask.volumes.source import Channels, open_source

if TYPE_CHECKING:
    import xarray


def open_volume(
    source: Any,
    voxel_size: Sequence[float] | None = None,
    *,
    channel: Channels = None,
    time: int | None = None,
    series: int | str | None = None,
) -> "xarray.DataArray":
    """Open a volume lazily, with its coordinates in micrometres.

    Parameters
    ----------
    source : path, URL or array
        A 3-D image or mask: a file or folder in any supported format, or a NumPy, Dask or xarray array in z, y, x
        order.
    voxel_size : three floats, optional
        The z, y, x size of a voxel in micrometres. It overrides the input's, and is needed if the input has none.
    channel : int or list of int, optional
        The channel, counted from 0, if there are several. A list combines them, each scaled to the same noise.
    time : int, optional
        The time point, counted from 0, if there are several.
    series : int or str, optional
        The image within the file, by its number from 0 or by its name, if there are several.

    Returns
    -------
    xarray.DataArray
        A Dask-backed array with the dimensions z, y, x. Its attributes `voxel_size_um` and `origin_um` describe the
        volume as opened; only the coordinates follow slicing.
    """
    import dask.array as da
    import xarray

    opened = open_source(source, voxel_size, channel=channel, time=time, series=series)
    array = opened.array
    if opened.files:
        # The name is all that Dask knows of the content, so it has to change with the files.
        name = f"volume-{opened.identity()['fingerprint']}"
        chunks = da.core.normalize_chunks("auto", array.shape, dtype=array.dtype, previous_chunks=array.chunks)
        array = da.from_array(array, chunks, name=name, fancy=False, meta=np.empty((0, 0, 0), array.dtype))
    coordinates = {
        axis: (axis, start + step * np.arange(count), {"units": "micrometer"})
        for axis, start, step, count in zip("zyx", opened.origin, opened.voxel_size, array.shape, strict=True)
    }
    attributes = {"voxel_size_um": opened.voxel_size, "origin_um": opened.origin}
    return xarray.DataArray(da.asarray(array), coordinates, ("z", "y", "x"), name="volume", attrs=attributes)
