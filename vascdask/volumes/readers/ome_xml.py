"""OME-TIFF's metadata, and the sets of files that it ties together."""

from xml.etree.ElementTree import Element, fromstring

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import find_companion
from vascdask.volumes.readers.tiff_stack import open_tiff, stack_of_pages
from vascdask.volumes.units import micrometres


def read(place: StorePath, choice: Choice) -> Contents:
    """From the file that holds a set's metadata: a companion file, or one of the TIFFs."""
    if place.name.lower().endswith((".ome", ".xml")):
        return read_set(place, fromstring(place.read()), choice)
    with open_tiff(place) as tiff:
        return read_set(place, fromstring(tiff.ome_metadata or ""), choice)


def is_set(ome: Element) -> bool:
    return ome.find("{*}BinaryOnly") is not None or len({u.get("FileName") for u in ome.iterfind(".//{*}UUID")}) > 1


def read_set(place: StorePath, ome: Element, choice: Choice) -> Contents:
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
    files = {name: find_companion(place, name) for name in dict.fromkeys(pages[number][0] for number in wanted)}
    stack = stack_of_pages(place, [(files[pages[number][0]], pages[number][1]) for number in wanted])
    return Contents(stack, voxel_size(pixels), files=tuple(dict.fromkeys([place, *files.values()])))


def channel_names(pixels: Element) -> list[str | None]:
    return [channel.get("Name") for channel in pixels.findall("{*}Channel")]


def voxel_size(pixels: Element) -> tuple[float | None, ...]:
    return tuple(
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"
    )
