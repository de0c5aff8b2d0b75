"""Writing OME-Zarr 0.5."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from vascdask.storage import Place
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.failures import explained
from vascdask.volumes.units import checked_voxel_size

CHUNK_VOXELS = 128  # along each axis; 4 MB of uint16


def create_ome_zarr(
    place: Place,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    voxel_size: Sequence[float],
    origin: Sequence[float],
    chunks: tuple[int, ...],
) -> StoredArray:
    """An image of zeros with one level, at path "0". `voxel_size` and `origin` are z, y, x in micrometres."""
    transformations = [
        {"type": "scale", "scale": list(checked_voxel_size(voxel_size))},
        {"type": "translation", "translation": [float(position) for position in origin]},
    ]
    multiscale = {
        "name": place.name.removesuffix(".zarr").removesuffix(".ome"),
        "axes": [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "zyx"],
        "datasets": [{"path": "0", "coordinateTransformations": transformations}],
    }
    attributes = {"ome": {"version": "0.5", "multiscales": [multiscale]}}
    array = StoredArray.create(place / "0", shape, dtype, chunks)
    with explained(f"cannot create {place}"):
        (place / "zarr.json").write_json({"zarr_format": 3, "node_type": "group", "attributes": attributes})
    return array


def write_ome_zarr(
    place: Place, array: np.ndarray, voxel_size: Sequence[float], origin: Sequence[float] = (0, 0, 0)
) -> StoredArray:
    """Save a z, y, x array that is in memory."""
    chunks = tuple(min(size, CHUNK_VOXELS) for size in array.shape)
    stored = create_ome_zarr(place, array.shape, array.dtype, voxel_size, origin, chunks)
    stored[...] = array
    return stored
