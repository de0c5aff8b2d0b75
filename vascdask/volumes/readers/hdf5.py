"""HDF5 files. Each dataset of three axes or more is a series."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import AxisView, choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import find_companion, import_extra, open_file
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, native_dtype
from vascdask.volumes.regions import Region
from vascdask.volumes.units import micrometres


@dataclass(frozen=True)
class Hdf5Array(LazyArray):
    """Its shape may be less than the dataset's, and its type may be the unsigned twin of the dataset's."""

    path: str
    view: AxisView

    @classmethod
    def of(cls, place: StorePath, file: Any, path: str, view: AxisView) -> "Hdf5Array":
        dataset = file[path]
        chunks = dataset.chunks or [size if axis >= max(view.axes) else 1 for axis, size in enumerate(dataset.shape)]
        return cls(place, view.of(dataset.shape), native_dtype(dataset.dtype), view.of(chunks), path, view)

    def describe(self) -> Description:
        return self._describe_as("Hdf5Array", {"path": self.path, "view": self.view.describe()})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        for region in regions:
            with open_hdf5(self.place) as file:
                block = file[self.path][self.view.stored_region(region)]
            yield self.view.to_zyx(block)


@contextmanager
def open_hdf5(place: StorePath) -> Iterator[Any]:
    h5py = import_extra("h5py", "hdf5")
    import_extra("hdf5plugin", "hdf5")  # Imaris may compress with LZ4
    with ExitStack() as stack:
        # By path where there is one, so that links to other files are followed. Cluster disks refuse locks.
        file = place.path or stack.enter_context(open_file(place))
        yield stack.enter_context(h5py.File(file, "r", locking="best-effort"))


def read(place: StorePath, choice: Choice) -> Contents | StorePath:
    """A BigDataViewer file gives way to its XML, which has its voxel size and its true type."""
    with open_hdf5(place) as file:
        if "s00/resolutions" in file:
            return find_companion(place, f"{place.name.rpartition('.')[0]}.xml")
        names: list[str] = []
        file.visit_links(names.append)
        paths = [path for path in names if getattr(file.get(path), "ndim", 0) >= 3]
        if not paths:
            raise VascdaskError(f"{place} holds no dataset of three axes or more")
        path = paths[choice.pick(str(place), "series", len(paths), paths)]
        dataset = file[path]
        view = choose_view(str(place), dataset.shape, _axis_names(dataset), choice)
        sizes = np.ravel(dataset.attrs.get("element_size_um", []))  # z, y, x, as Fiji and ilastik write it
        voxel_size = tuple(micrometres(str(size), "um") for size in sizes) if len(sizes) == 3 else (None,) * 3
        return Contents(
            Hdf5Array.of(place, file, path, view), voxel_size, files=(place, *_source_files(place, dataset))
        )


def _source_files(place: StorePath, dataset: Any) -> list[StorePath]:
    """The other files that a virtual dataset is made of. HDF5 itself reads a source that it cannot open as zeros."""
    sources = dataset.virtual_sources() if dataset.is_virtual else []
    holder, found = StorePath.of(dataset.file.filename) if place.path else place, list[StorePath]()
    for name, path in dict.fromkeys((source.file_name, source.dset_name) for source in sources):
        source = holder if name == "." else _find_source(holder, name.replace("%%", "%"))
        with explain_failure(f"cannot read {source}, a source of {place}"), open_hdf5(source) as file:
            if (inner := file.get(path.replace("%%", "%"))) is None:
                raise VascdaskError(f"{place} is a virtual dataset that needs {path} in {source}, which is missing")
            found += [source, *_source_files(source, inner)]
    return [file for file in dict.fromkeys(found) if file != place]


def _find_source(holder: StorePath, name: str) -> StorePath:
    """Where HDF5 looks: at an absolute path, then beside the virtual dataset's file, then in the working folder."""
    if not holder.path:
        raise VascdaskError(f"{holder} is a virtual dataset of other files, which can be read only from a disk")
    stated = Path(name)
    relative = Path(stated.name) if stated.is_absolute() else stated
    for path in [stated] * stated.is_absolute() + [holder.path.parent / relative, relative]:
        if path.is_file():
            return StorePath.of(path)
    raise VascdaskError(f"{holder} is a virtual dataset that needs {name}, which is missing")


def _axis_names(dataset: Any) -> list[str]:
    if "axistags" in dataset.attrs:  # ilastik's
        return [axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]]
    return [axis.label for axis in dataset.dims]
