"""Zeiss's LSM: a TIFF with all the channels of a plane on one page, and quirks that tifffile mends."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import native_dtype
from vascdask.volumes.readers.frames import FrameArray, Image, ReadFrame, choose_volume
from vascdask.volumes.readers.tiff_stack import check_page, open_tiff, truncated_error
from vascdask.volumes.units import micrometres


@dataclass(frozen=True)
class LsmArray(FrameArray):
    def describe(self) -> Description:
        return self._describe_as("LsmArray", {"view": self.view.describe()})

    @contextmanager
    def _open(self) -> Iterator[ReadFrame]:
        with open_tiff(self.place) as tiff:
            pages = list(tiff.series[0])
            yield lambda number, part: pages[number].asarray(maxworkers=1)[part]  # type: ignore[union-attr]


def read(place: StorePath, choice: Choice) -> Contents:
    with open_tiff(place) as tiff:
        if not (header := tiff.lsm_metadata):
            raise VascdaskError(f"{place} is a TIFF with no LSM header; give it the ending .tif")
        series, names = tiff.series[0], header.get("ChannelColors", {}).get("ColorNames", ())
        sizes = dict(zip(series.axes, series.shape, strict=True))
        _, view = choose_volume(str(place), [Image("", sizes, names)], choice)
        if len(series) * series.keyframe.size != series.size:
            raise truncated_error(place)
        for page in filter(None, series):
            check_page(place, page)
        shape, frames = view.of(series.shape), series.shape[: -series.keyframe.ndim]
        array = LsmArray(place, shape, native_dtype(series.dtype), (1, *shape[1:]), frames, view)
    return Contents(array, tuple(micrometres(header[f"VoxelSize{axis}"], "m") for axis in "ZYX"), files=(place,))
