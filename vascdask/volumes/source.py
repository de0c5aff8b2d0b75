"""Any input as a z, y, x array with a known voxel size."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from vascdask.errors import VascdaskError
from vascdask.storage import Place
from vascdask.volumes import in_memory
from vascdask.volumes.axes import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.failures import explained
from vascdask.volumes.fingerprints import fingerprint
from vascdask.volumes.units import Triple, checked_voxel_size, is_size

# A format is a module here with `read(place, choice) -> Contents`, imported on use. Other names are taken for Zarr.
_FILE_FORMATS = {(".tif", ".tiff", ".btf", ".tf2", ".tf8"): "tiff"}


@dataclass(frozen=True)
class Source:
    """An opened input. Voxel `i` has its centre at `origin + i * voxel_size`, all z, y, x in micrometres.

    `array` has `shape`, `dtype` (in native byte order) and 3-D slicing, and can be pickled. It is a `StoredArray` for
    Zarr, a `TiffStack` for TIFF, and otherwise the caller's NumPy or Dask array.
    """

    array: Any
    voxel_size: Triple
    origin: Triple
    name: str
    files: tuple[Place, ...] = ()

    def identity(self) -> dict[str, Any]:
        """What tells this input from any other, and from itself after a change."""
        if self.files:
            with explained(f"cannot list {self.name}"):
                mark = fingerprint(self.files, self.array)
        else:
            from dask.tokenize import tokenize

            mark = tokenize(self.array)
        return {"name": self.name, "shape": list(self.array.shape), "dtype": str(self.array.dtype), "fingerprint": mark}


def open_source(
    source: Any, voxel_size: Sequence[float] | None = None, *, channel: int | None = None, time: int | None = None
) -> Source:
    """Open a path, a URL, or a NumPy, Dask or xarray array, reading no voxels. See `open_volume` for the arguments."""
    given = None if voxel_size is None else checked_voxel_size(voxel_size)
    choice = Choice(channel, time)
    if isinstance(source, str | os.PathLike | Place):
        place = Place.of(source)
        name, contents = str(place), _read(place, choice)
    else:
        name, contents = "array", in_memory.read(source, choice)

    dtype = contents.array.dtype
    if dtype.kind not in "buif":
        raise VascdaskError(f"{name} holds {dtype} values, and a volume must hold integers, real numbers or booleans")
    z, y, x = (position or 0.0 for position in contents.origin)
    return Source(contents.array, given or _stated_voxel_size(name, contents), (z, y, x), name, contents.files)


def _read(place: Place, choice: Choice) -> Contents:
    module = next((name for ends, name in _FILE_FORMATS.items() if place.name.lower().endswith(ends)), "zarr_images")
    reader = import_module(f"vascdask.volumes.{module}")
    with explained(f"cannot read {place}"):
        if place.path and not place.path.exists():
            raise VascdaskError(f"{place} does not exist")
        return reader.read(place, choice)


def _stated_voxel_size(name: str, contents: Contents) -> Triple:
    unknown = [axis for axis, size in zip("zyx", contents.voxel_size, strict=True) if not is_size(size)]
    if unknown:
        raise VascdaskError(
            f"{name} gives no voxel size along {', '.join(unknown)}; pass --voxel-size Z Y X, in micrometres"
        )
    return checked_voxel_size(contents.voxel_size)
