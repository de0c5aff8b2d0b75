"""What the microscope makers' formats and DICOM have in common: named axes, and voxels that are read frame by frame."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from vascdask.volumes.axes import AxisView, choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.lazy import LazyArray
from vascdask.volumes.regions import Region, shape_of

_WITHIN_A_SERIES = ("T", "C", "Z", "Y", "X")

ReadFrame = Callable[[int, Region], np.ndarray]  # from a frame's number, and the part of it that is wanted


class Image(NamedTuple):
    """One image of a file. `sizes` has the length of each axis, by its letter, from the slowest to the fastest."""

    name: str
    sizes: Mapping[str, int]
    channel_names: Sequence[str | None] = ()


def choose_volume(name: str, images: Sequence[Image], choice: Choice) -> tuple[int, AxisView]:
    """The chosen image's number, and the volume in it. Each tile, stage position, angle and the like is a series."""
    series = [(number, fixed) for number, image in enumerate(images) for fixed in _other_positions(image.sizes)]
    labels = [
        " ".join([images[number].name, *(f"{axis}{i}" for axis, i in fixed.items() if images[number].sizes[axis] > 1)])
        for number, fixed in series
    ]
    number, fixed = series[choice.pick(name, "series", len(series), labels)]
    _, sizes, channel_names = images[number]
    inner = [axis for axis in sizes if axis not in fixed]
    view = choose_view(name, [sizes[axis] for axis in inner], inner, choice, channel_names)
    positions = fixed | dict(zip([axis for axis in inner if axis not in view.of(inner)], view.index, strict=True))
    axes = tuple([*sizes].index(axis) for axis in view.of(inner))
    return number, AxisView(axes, tuple(positions[axis] for axis in sizes if axis in positions))


def _other_positions(sizes: Mapping[str, int]) -> list[dict[str, int]]:
    others = [axis for axis in sizes if axis not in _WITHIN_A_SERIES]
    return [dict(zip(others, at, strict=True)) for at in product(*(range(sizes[axis]) for axis in others))]


@dataclass(frozen=True)
class FrameArray(LazyArray):
    """A view of an image whose first axes count its frames, in the shape `frames`. Those include z."""

    frames: tuple[int, ...]
    view: AxisView

    def _open(self) -> AbstractContextManager[ReadFrame]:
        raise NotImplementedError

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        numbers = np.arange(np.prod(self.frames)).reshape(self.frames)
        for region in regions:
            block, spans = np.empty(shape_of(region), self.dtype), self.view.stored_region(region)
            with self._open() as read_frame:
                for plane, number in zip(block, numbers[spans[: numbers.ndim]].ravel().tolist(), strict=True):
                    plane[...] = read_frame(number, spans[numbers.ndim :]).reshape(plane.shape)
            yield block
