"""Zeiss's CZI, through Zeiss's library pylibCZIrw. It lays a scene's tiles at the positions that the file gives."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import fromstring

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import ZYX
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import import_extra
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.readers.frames import FrameArray, Image, ReadFrame, choose_volume
from vascdask.volumes.readers.tiff_stack import colour_error
from vascdask.volumes.regions import Region
from vascdask.volumes.units import micrometres

_TYPES = {"Gray8": np.uint8, "Gray16": np.uint16, "Gray32Float": np.float32}
_TILES_PER_READ = 4  # along y and x; a tile on the border between two reads is decoded for both

Position = tuple[tuple[str, int], ...]  # of a plane: its index on each axis but y and x, in the order of their letters


@dataclass(frozen=True)
class CziArray(FrameArray):
    """`first` is the position of the first plane, and `corner` the y and x of its first pixel in the file."""

    first: Position
    corner: tuple[int, int]

    def describe(self) -> Description:
        return self._describe_as("CziArray", {"first": self.first, "corner": self.corner})

    @contextmanager
    def _open(self) -> Iterator[ReadFrame]:
        first, (top, left) = dict(self.first), self.corner

        def read_frame(z: int, part: Region) -> np.ndarray:
            rows, columns = part
            box = left + columns.start, top + rows.start, columns.stop - columns.start, rows.stop - rows.start
            plane = file.read(box, first | {"Z": first["Z"] + z}, first.get("S"))
            return plane[:: rows.step, :: columns.step]

        with _open_czi(self.place) as file:
            yield read_frame


def read(place: StorePath, choice: Choice) -> Contents:
    with _open_czi(place) as file:
        scenes, header = _list_tiles(file), fromstring(file.raw_metadata)
    if not scenes:
        raise VascdaskError(f"{place} holds no image")
    scene_names = {int(scene.get("Index", -1)): scene.get("Name", "") for scene in header.iterfind(".//Scenes/Scene")}
    channel_names = [one.get("Name") for one in header.iterfind("Metadata/Information/Image/Dimensions/Channels/*")]
    planes = list(scenes.values())
    spans = [_spans(tiles) for tiles in planes]
    images = [
        Image(scene_names.get(scene, ""), {axis: len(span) for axis, span in own.items()}, channel_names)
        for scene, own in zip(scenes, spans, strict=True)
    ]
    number, view = choose_volume(str(place), images, choice)
    along, shape = spans[number], view.of([*images[number].sizes.values()])
    starts = zip(along.items(), view.stored_region([slice(0, 1)] * 3), strict=True)
    first = {axis: span[part.start] for (axis, span), part in starts if axis not in "YX"}

    stack = [planes[number].get(_position(first | {"Z": z})) for z in along["Z"]]
    if None in stack:  # which the library would read as zeros
        raise VascdaskError(f"{place} lacks plane {stack.index(None)} of this volume; its acquisition may have stopped")
    *_, rows, columns, pixel_type = stack[0][0]  # type: ignore[index]
    if pixel_type not in _TYPES:
        raise colour_error(place)
    chunks = 1, min(shape[1], _TILES_PER_READ * rows), min(shape[2], _TILES_PER_READ * columns)
    corner, dtype = (along["Y"].start, along["X"].start), np.dtype(_TYPES[pixel_type])
    array = CziArray(place, shape, dtype, chunks, shape[:1], ZYX, _position(first), corner)
    sizes = (header.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "ZYX")
    return Contents(array, tuple(micrometres(size or None, "m") for size in sizes), files=(place,))


Tiles = dict[Position, list[tuple[int, int, int, int, str]]]  # each tile's top, left, height, width and type


def _list_tiles(file: Any) -> dict[int, Tiles]:
    """The tiles at full resolution, by scene."""
    scenes = defaultdict[int, Tiles](lambda: defaultdict(list))

    def note(_index: int, tile: Any) -> bool:
        position, box = tile.coordinate.to_dict(), tile.logicalRect
        scenes[position.get("S", 0)][_position(position)].append((box.y, box.x, box.h, box.w, tile.pixelType.name))
        return True  # go on

    file.enumerate_subblocks_subset(note, only_layer0=True)
    return dict(sorted(scenes.items()))


def _spans(planes: Tiles) -> dict[str, range]:
    """The indices that a scene has on each axis."""
    indices = defaultdict(list)
    for position, tiles in planes.items():
        for axis, index in position:
            indices[axis].append(index)
        for top, left, height, width, _ in tiles:
            indices["Y"] += top, top + height - 1
            indices["X"] += left, left + width - 1
    return {axis: range(min(found), max(found) + 1) for axis, found in indices.items()}


def _position(indices: dict[str, int]) -> Position:
    return tuple(sorted(indices.items()))


def _open_czi(place: StorePath) -> AbstractContextManager[Any]:
    if not place.path:
        raise VascdaskError(f"{place} is a CZI file, which can be read only from a disk; download it first")
    return import_extra("pylibCZIrw.czi", "czi").open_czi(str(place.path))
