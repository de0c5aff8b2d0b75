"""Which of a folder's files are volumes, for whoever walks many folders. Only a few headers are read."""

from contextlib import suppress
from xml.etree.ElementTree import fromstring

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.readers import dicom, ome_xml, tiff
from vascdask.volumes.readers.dicom_headers import read_headers
from vascdask.volumes.readers.registry import reader_of
from vascdask.volumes.readers.slice_names import most_numbered
from vascdask.volumes.readers.tiff_stack import is_one_plane, open_tiff

_STORE_MARKERS = {"zarr.json", ".zarray", ".zattrs", ".zgroup", "attributes.json"}
_DATA_ENDINGS = {"mhd": ("raw", "zraw"), "nhdr": ("raw", "raw.gz", "raw.bz2"), "xml": ("h5",)}  # by their header's


def datasets_in(folder: StorePath, names: list[str]) -> dict[str, list[str]]:
    """Of a folder's files, each that `run` can be given, with the files that it is made of.

    A folder that is itself one volume gives `{"": names}`. A file that cannot be read counts as a volume of its own.
    """
    readers = {name: reader for name in sorted(names) if (reader := reader_of(name)) and not name.startswith(".")}
    if _STORE_MARKERS & {*names} or folder.name.lower().endswith(".n5") or _is_slices(folder, names, readers):
        return {"": names}
    if {*readers.values()} <= {"dicom"} and _is_dicom_series(folder, names):
        return {"": names}
    by_lower_case, found, taken = {name.lower(): name for name in names}, dict[str, list[str]](), set[str]()
    for name, reader in sorted(readers.items(), key=lambda item: item[1] != "ome_xml"):  # companion files lead
        stem, _, ending = name.lower().rpartition(".")
        data = [
            by_lower_case[key] for end in _DATA_ENDINGS.get(ending, ()) if (key := f"{stem}.{end}") in by_lower_case
        ]
        if name in taken or (reader == "bigdataviewer" and not data):  # an N5 folder finds its own XML
            continue
        if reader == "ome_xml" or (reader == "tiff" and stem.endswith(".ome")):
            data = _files_of_set(folder / name, reader)
        found[name] = [name, *(part for part in data if part != name and part.lower() in by_lower_case)]
        taken.update(found[name][1:])
    return {name: parts for name, parts in found.items() if name not in taken}


def _is_slices(folder: StorePath, names: list[str], readers: dict[str, str]) -> bool:
    """Are most of the images numbered, and the first of those a single plane?"""
    numbered = most_numbered(names)
    if len(numbered) <= len(readers.keys() - {*numbered}):
        return False
    if numbered[0] not in readers:  # PNG or BMP
        return True
    with suppress(VascdaskError), explain_failure(""), open_tiff(folder / numbered[0]) as opened:
        return is_one_plane(opened)
    return False


def _is_dicom_series(folder: StorePath, names: list[str]) -> bool:
    """Are the DICOM files slices, and not each a volume? Without the library, that is the likelier."""
    first = None
    with suppress(VascdaskError), explain_failure(""):
        first = dicom.find_dicom_file(folder, names)
        return first is not None and len(read_headers(first)) <= 1
    return first is not None


def _files_of_set(place: StorePath, reader: str) -> list[str]:
    """The files that an OME-TIFF or a companion file names."""
    with suppress(VascdaskError), explain_failure(""):
        if reader == "tiff":
            with open_tiff(place) as opened:
                ome = tiff.ome_of(opened)
        else:
            ome = fromstring(place.read())
        return sorted({uuid.attrib["FileName"] for uuid in ome.iterfind(".//{*}UUID")}) if ome_xml.is_set(ome) else []
    return []
