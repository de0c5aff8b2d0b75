"""Slices that are PNG or BMP files."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageMode

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.volumes.files import open_file
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, native_dtype
from vascdask.volumes.readers.tiff_stack import HEADER_THREADS, clear_transparent, common_plane
from vascdask.volumes.regions import Region


@dataclass(frozen=True)
class Pictures(LazyArray):
    """A palette's indices are the values, as in ImageJ. If the slices' palettes differ, their brightness is."""

    files: tuple[StorePath, ...]
    by_brightness: bool

    def describe(self) -> Description:
        return self._describe_as("Pictures", {"files": self.files})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        for planes, rows, columns in regions:
            yield np.stack([self._read_plane(file)[rows, columns].copy() for file in self.files[planes]])

    def _read_plane(self, file: StorePath) -> np.ndarray:
        with _open_picture(file) as picture:
            pixels = np.asarray(picture.convert("LA") if self.by_brightness else picture)
        return clear_transparent(file, *np.moveaxis(pixels, -1, 0)) if pixels.ndim == 3 else pixels


def stack_pictures(place: StorePath, files: list[StorePath]) -> Pictures:
    with ThreadPoolExecutor(HEADER_THREADS) as pool:
        shapes, dtypes, palettes = zip(*pool.map(_read_header, files), strict=True)
    if by_brightness := len({*palettes}) > 1:  # a program that shrinks PNGs may also store a slice in one bit
        dtypes = tuple(np.promote_types(dtype, np.uint8) for dtype in dtypes)
    shape, dtype = common_plane(files, shapes, dtypes)
    return Pictures(place, (len(files), *shape), native_dtype(dtype), (1, *shape), tuple(files), by_brightness)


def _read_header(file: StorePath) -> tuple[tuple[int, ...], np.dtype, bytes | None]:
    with _open_picture(file) as picture:
        mode = ImageMode.getmode(picture.mode)
        colours = [len(mode.bands)] if len(mode.bands) > 2 else []
        palette = bytes(picture.palette.palette) if picture.mode == "P" and picture.palette else None
        return (picture.height, picture.width, *colours), np.dtype(mode.typestr), palette


@contextmanager
def _open_picture(file: StorePath) -> Iterator[Image.Image]:
    with explain_failure(f"cannot read {file}"), open_file(file) as stream, Image.open(stream) as picture:
        yield picture
