"""A folder of numbered TIFF, PNG or BMP slices."""

from xml.etree.ElementTree import Element, fromstring

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.readers import ome_xml, tiff
from vascdask.volumes.readers.pictures import stack_pictures
from vascdask.volumes.readers.slice_names import PICTURES, Slices, group_slice_names, sort_slices, split_tiles
from vascdask.volumes.readers.tiff_stack import open_tiff, stack_of_pages


def read(place: StorePath, choice: Choice) -> Contents | None:
    if not (groups := group_slice_names(place.names())):
        return None
    stacks = {label: tile for group in groups for label, tile in split_tiles(group).items()}
    if len(groups) == 1 and (contents := _read_ome_set(place, groups[0], len(stacks), choice)):
        return contents
    slices = [*stacks.values()][choice.pick(str(place), "series", len(stacks), [*stacks])]
    files = [place / name for name in sort_slices(str(place), slices, choice)]
    if slices.ending.endswith(PICTURES):
        return Contents(stack_pictures(place, files), files=(place,))
    stack = stack_of_pages(place, [(file, 0) for file in files], only_page=True)
    return Contents(stack, _voxel_size(place, place / slices.names[0], len(files)), files=(place,))


def _read_ome_set(folder: StorePath, slices: Slices, stack_count: int, choice: Choice) -> Contents | None:
    """By the OME metadata, if that accounts for every slice and every tile. Otherwise the names must tell."""
    if slices.ending.endswith(PICTURES):
        return None
    source, ome = _find_metadata(folder / slices.names[0])
    if not ome_xml.is_set(ome) or len(ome.findall("{*}Image")) < stack_count:
        return None
    if not (identified := ome_xml.identify_files(ome, [folder / name for name in slices.names])):
        return None
    # A file of the set may be named unlike the rest, as the first that Micro-Manager writes is.
    others = {name: folder / name for name in sorted({*folder.names()} - {*slices.names})}
    return ome_xml.read_set(source, ome, choice, others | identified)


def _find_metadata(file: StorePath) -> tuple[StorePath, Element]:
    """A slice's OME metadata, and the file that holds it, which may be another."""
    with explain_failure(f"cannot read {file}"), open_tiff(file) as opened:
        ome = tiff.ome_of(opened)
    pointer = ome.find("{*}BinaryOnly")
    if pointer is None or not (holder := file.parent / pointer.attrib["MetadataFile"]).is_file():
        return file, ome
    return holder, fromstring(ome_xml.read_metadata(holder))


def _voxel_size(folder: StorePath, first: StorePath, count: int) -> tuple[float | None, ...]:
    """The z step of an OME set holds only if all its planes are here, since every other one may have been left out."""
    _, ome = _find_metadata(first)
    pixels = ome.find("{*}Image/{*}Pixels")
    with open_tiff(first) as opened:
        z, y, x = tiff.voxel_size(opened, pixels)
    if pixels is None or not ome_xml.is_set(ome):
        return z, y, x
    if count > (depth := int(pixels.attrib["SizeZ"])):
        raise VascdaskError(
            f"{folder} has {count} slices, but their OME metadata says {depth} planes; if they are of several channels "
            "or times, restore the names of the files"
        )
    return z if count == depth else None, y, x
