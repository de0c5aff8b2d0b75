"""Leica's LIF. The library liffile reads its header, and each image's voxels lie bare in the file."""

from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import import_extra, open_file
from vascdask.volumes.readers.frames import Image, choose_volume
from vascdask.volumes.readers.raw import Layout, RawArray
from vascdask.volumes.readers.tiff_stack import colour_error, truncated_error
from vascdask.volumes.units import micrometres

_DIMENSION_IDS = (3, 2, 1)  # Leica's numbers for z, y and x


def read(place: StorePath, choice: Choice) -> Contents:
    liffile = import_extra("liffile", "lif")
    with open_file(place) as stream, liffile.LifFile(stream) as file:
        images = [image for image in file.images if isinstance(image, liffile.LifImage)]  # and no photon counts
        if not images:
            raise VascdaskError(f"{place} holds no image")
        described = [Image(image.path, image.sizes, _channel_names(image)) for image in images]
        number, view = choose_volume(str(place), described, choice)
        image = images[number]
        if "S" in image.sizes:
            raise colour_error(place)
        if image.memory_block.size < image.nbytes:
            raise truncated_error(place)
        layout = Layout(image.shape, np.dtype(image.dtype), start=image.memory_block.offset)
    axes = [image.xml_element.find(f"Data/Image//DimensionDescription[@DimID='{i}']").attrib for i in _DIMENSION_IDS]
    if any(int(axis["BytesInc"]) != stride for axis, stride in zip(axes, view.of(_strides(layout)), strict=True)):
        raise VascdaskError(f"{place} has gaps between its rows or planes; export the image from LAS X as TIFF")
    # A length runs from the centre of the first voxel to that of the last, and is negative for a stack taken downwards.
    steps = [(abs(float(axis["Length"])) / (int(axis["NumberOfElements"]) - 1), axis["Unit"]) for axis in axes]
    return Contents(RawArray.of(place, layout, view), tuple(micrometres(*step) for step in steps), files=(place,))


def _channel_names(image: Any) -> list[str]:
    """The colours in which LAS X shows them."""
    return [channel.get("LUTName") for channel in image.xml_element.iterfind("Data/Image//ChannelDescription")]


def _strides(layout: Layout) -> list[int]:
    return np.cumprod([layout.dtype.itemsize, *layout.shape[:0:-1]])[::-1].tolist()
