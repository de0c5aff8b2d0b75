"""OME-TIFF's metadata, and the sets of files that it ties together."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import find_companion
from vascdask.volumes.readers.tiff_stack import HEADER_THREADS, open_tiff, stack_of_pages
from vascdask.volumes.units import micrometres

_OWN_UUID = re.compile(r"""<(?:\w+:)?OME\b[^>]*\sUUID=["']([^"']+)""")  # quicker than parsing a list of every file


def read(place: StorePath, choice: Choice) -> Contents:
    """From the file that holds a set's metadata: a companion file, or one of the TIFFs."""
    return read_set(place, fromstring(read_metadata(place)), choice)


def read_metadata(place: StorePath) -> str | bytes:
    if place.name.lower().endswith((".ome", ".xml")):
        return place.read()
    with explain_failure(f"cannot read {place}"), open_tiff(place) as tiff:
        return tiff.ome_metadata or ""


def is_set(ome: Element) -> bool:
    return ome.find("{*}BinaryOnly") is not None or len({u.get("FileName") for u in ome.iterfind(".//{*}UUID")}) > 1


def identify_files(ome: Element, files: Sequence[StorePath]) -> dict[str, StorePath] | None:
    """These files by the names that a set gives them, if all belong to it. A renamed file is known by its UUID."""
    names = {uuid.get("FileName", ""): uuid.text for uuid in ome.iterfind(".//{*}UUID")}
    if all(file.name in names for file in files):
        return {file.name: file for file in files}
    by_uuid = {uuid: name for name, uuid in names.items()}

    def stated_name(file: StorePath) -> str | None:
        found = _OWN_UUID.search(str(read_metadata(file)))
        return by_uuid.get(found[1]) if found else None

    with ThreadPoolExecutor(HEADER_THREADS) as pool:
        present = {name: file for name, file in zip(pool.map(stated_name, files), files, strict=True) if name}
    return present if len(present) == len(files) else None


def read_set(place: StorePath, ome: Element, choice: Choice, present: dict[str, StorePath] | None = None) -> Contents:
    """`present` has the files of a folder, by their names in the set. Those may be an evenly spaced part of a stack."""
    # tifffile follows no companion file and no URL, and gives zeros for a file that is missing.
    if (pointer := ome.find("{*}BinaryOnly")) is not None:
        return read(find_companion(place, pointer.attrib["MetadataFile"]), choice)
    images = ome.findall("{*}Image")
    image = images[choice.pick(str(place), "series", len(images), [image.get("Name") for image in images])]
    (pixels,) = image.findall("{*}Pixels")
    axes = pixels.attrib["DimensionOrder"][::-1]
    shape = [int(pixels.attrib[f"Size{axis}"]) for axis in axes]
    view = choose_view(str(place), shape, axes, choice, channel_names(pixels))

    numbers = np.arange(np.prod(shape[:3])).reshape(shape[:3])
    pages: dict[int, tuple[str, int]] = {}
    for data in pixels.findall("{*}TiffData"):
        uuid = data.find("{*}UUID")
        name = place.name if uuid is None else uuid.get("FileName", place.name)
        first = int(np.ravel_multi_index([int(data.get(f"First{axis}", 0)) for axis in axes[:3]], shape[:3]))
        count = int(data.get("PlaneCount", data.get("NumPlanes", 1 if "IFD" in data.attrib else numbers.size)))
        pages |= {first + k: (name, int(data.get("IFD", 0)) + k) for k in range(count)}
    wanted = np.moveaxis(numbers, view.axes[0], -1)[view.index].tolist()
    if lacking := [z for z, number in enumerate(wanted) if number not in pages]:
        raise VascdaskError(f"{place} names no file for plane {lacking[0]}: the set is incomplete")
    present, size = present or {}, voxel_size(pixels)
    if len(here := [z for z, number in enumerate(wanted) if pages[number][0] in present]) > 1:
        step = int(np.gcd.reduce(np.diff(here)))
        wanted, size = wanted[here[0] : here[-1] + 1 : step], (size[0] and size[0] * step, *size[1:])
    names = dict.fromkeys(pages[number][0] for number in wanted)
    files = {name: present.get(name) or find_companion(place, name) for name in names}
    stack = stack_of_pages(place, [(files[pages[number][0]], pages[number][1]) for number in wanted])
    return Contents(stack, size, files=tuple(dict.fromkeys([place, *files.values()])))


def channel_names(pixels: Element) -> list[str | None]:
    return [channel.get("Name") for channel in pixels.findall("{*}Channel")]


def voxel_size(pixels: Element) -> tuple[float | None, ...]:
    return tuple(
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"
    )
