"""Nikon's ND2, through the library nd2."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import import_extra, open_file
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import native_dtype
from vascdask.volumes.readers.frames import FrameArray, Image, ReadFrame, choose_volume
from vascdask.volumes.readers.tiff_stack import colour_error

_WITHIN_A_FRAME = ("C", "Y", "X")


@dataclass(frozen=True)
class Nd2Array(FrameArray):
    def describe(self) -> Description:
        return self._describe_as("Nd2Array", {"view": self.view.describe()})

    @contextmanager
    def _open(self) -> Iterator[ReadFrame]:
        with _open_nd2(self.place) as file:
            yield lambda number, part: file.read_frame(number)[part].copy()  # a view would outlive the memory map


def read(place: StorePath, choice: Choice) -> Contents:
    with _open_nd2(place) as file:
        if file.is_rgb:
            raise colour_error(place)
        sizes, channels = dict(file.sizes), getattr(file.metadata, "channels", None) or []  # none in files before 2008
        _, view = choose_volume(str(place), [Image("", sizes, [one.channel.name for one in channels])], choice)
        frames = tuple(size for axis, size in sizes.items() if axis not in _WITHIN_A_FRAME)
        shape = view.of([*sizes.values()])
        last = [span.stop - 1 for span in view.stored_region([slice(0, size) for size in shape])[: len(frames)]]
        # The library reads a frame that was never taken as zeros.
        if np.ravel_multi_index(last, frames) >= (count := file.attributes.sequenceCount):
            raise VascdaskError(f"{place} was stopped after {count} of its {prod(frames)} frames, within this volume")
        array = Nd2Array(place, shape, native_dtype(file.dtype), (1, *shape[1:]), frames, view)
    if not channels:
        return Contents(array, files=(place,))
    stated = zip(channels[0].volume.axesCalibration, channels[0].volume.axesCalibrated, strict=True)  # x, y, z in µm
    return Contents(array, tuple(size if is_known else None for size, is_known in stated)[::-1], files=(place,))


@contextmanager
def _open_nd2(place: StorePath) -> Iterator[Any]:
    nd2 = import_extra("nd2", "nd2")
    with open_file(place) as stream, nd2.ND2File(stream) as file:
        yield file
