"""Which reader opens a path or a URL."""

from importlib import import_module

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.readers.unread import explain_unread

# A reader is a module here, imported on use. Its `read(place, choice)` gives the contents, or another place to read
# instead, or None for a folder that is not its own.
_FILE_READERS = {
    "tiff": (".tif", ".tiff", ".btf", ".tf2", ".tf8"),
    "ome_xml": (".ome", ".ome.xml"),
    "imaris": (".ims",),
    "hdf5": (".h5", ".hdf5", ".hdf"),
    "bigdataviewer": (".xml",),
    "nifti": (".nii", ".nii.gz"),
    "nrrd_files": (".nrrd", ".nhdr"),
    "metaimage": (".mha", ".mhd"),
    "npy": (".npy", ".npz"),
    "czi": (".czi",),
    "lsm": (".lsm",),
    "lif": (".lif",),
    "nd2_files": (".nd2",),
    "dicom": (".dcm", ".dicom", ".ima"),
}
_FOLDER_READERS = ("zarr_images", "n5", "slices", "dicom")  # DICOM's files need no ending


def reader_of(file_name: str) -> str | None:
    return next((reader for reader, endings in _FILE_READERS.items() if file_name.lower().endswith(endings)), None)


def read_stored_volume(place: StorePath, choice: Choice) -> Contents:
    with explain_failure(f"cannot read {place}"):
        if place.path and not place.path.exists():
            raise VascdaskError(f"{place} does not exist")
        by_ending = None if place.path and place.path.is_dir() else reader_of(place.name)
        for reader in [by_ending] if by_ending else _FOLDER_READERS:
            if found := import_module(f"vascdask.volumes.readers.{reader}").read(place, choice):
                return read_stored_volume(found, choice) if isinstance(found, StorePath) else found
    raise VascdaskError(_explain_absence(place))


def _explain_absence(place: StorePath) -> str:
    names = [name for name in place.names() if not name.startswith(".")]
    if volumes := [name for name in names if reader_of(name)]:
        return f"{place} is not a set of numbered slices; name one file in it, such as {volumes[0]}"
    if reader_of(place.name) == "dicom":
        return f"{place} holds no DICOM image"
    for file in [place / name for name in names] or [place]:
        if explanation := explain_unread(file.name):
            return f"{file} {explanation}"
    if place.is_web:
        return f"there is no Zarr array or N5 dataset at {place}, or the server forbids reading it"
    listed = ", ".join(endings[0] for endings in _FILE_READERS.values())
    return (
        f"there is no Zarr array, N5 dataset, set of numbered slices or file of {listed} at {place}; "
        "convert other formats to TIFF with Fiji, or to OME-Zarr with bioformats2raw"
    )
