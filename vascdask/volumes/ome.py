"""Writing OME-Zarr 0.5."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.levels import CHUNK_VOXELS
from vascdask.volumes.units import check_voxel_size

OUR_KEY = "vascdask"  # among the attributes, for what OME-Zarr 0.5 cannot say, such as a rotation


def create_ome_zarr(
    place: StorePath,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    voxel_size: Sequence[float],
    origin: Sequence[float],
    chunks: tuple[int, ...],
) -> StoredArray:
    """An image of zeros with one level, at path "0". `voxel_size` and `origin` are z, y, x in micrometres."""
    array = StoredArray.create(place / "0", shape, dtype, chunks)
    describe_ome_zarr(place, voxel_size, origin)
    return array


def describe_ome_zarr(
    place: StorePath,
    voxel_size: Sequence[float],
    origin: Sequence[float],
    factors: Sequence[np.ndarray] = (np.ones(3),),
    notes: dict[str, Any] | None = None,
    name: str | None = None,
) -> None:
    """Make an image of the arrays "0", "1", ..., which are coarser by `factors`. Until then, no viewer opens it.

    `name` is that of the image's folder, if it is yet to be moved there.
    """
    size, datasets = np.array(check_voxel_size(voxel_size)), []
    for level, factor in enumerate(factors):
        transformations = [
            {"type": "scale", "scale": (size * factor).tolist()},
            {"type": "translation", "translation": (origin + size * (factor - 1) / 2).tolist()},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": transformations})
    multiscale = {
        "name": (name or place.name).removesuffix(".zarr").removesuffix(".ome"),
        "axes": [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "zyx"],
        "datasets": datasets,
    }
    attributes = {"ome": {"version": "0.5", "multiscales": [multiscale]}} | ({OUR_KEY: notes} if notes else {})
    with explain_failure(f"cannot create {place}"):
        (place / "zarr.json").write_json({"zarr_format": 3, "node_type": "group", "attributes": attributes})


def write_ome_zarr(
    place: StorePath, array: np.ndarray, voxel_size: Sequence[float], origin: Sequence[float] = (0, 0, 0)
) -> StoredArray:
    """Save a z, y, x array that is in memory."""
    chunks = tuple(min(size, CHUNK_VOXELS) for size in array.shape)
    stored = create_ome_zarr(place, array.shape, array.dtype, voxel_size, origin, chunks)
    stored[...] = array
    return stored
