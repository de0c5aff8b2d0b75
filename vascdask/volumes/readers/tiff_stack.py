"""The voxels of a TIFF stack, in one file or many, read a plane at a time in whichever process asks."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import numpy as np
import tifffile

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.files import open_file
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, native_dtype
from vascdask.volumes.regions import Region, shape_of

HEADER_THREADS = 16  # reading thousands of headers is a wait on the disk or the network
_ALPHA = ((tifffile.EXTRASAMPLE.ASSOCALPHA,), (tifffile.EXTRASAMPLE.UNASSALPHA,))


@dataclass(frozen=True)
class TiffStack(LazyArray):
    """`planes` has each plane's file and offset: that of its bare pixels if `raw`, or else of its directory entry."""

    planes: tuple[tuple[StorePath, int], ...]
    raw: bool

    @classmethod
    def of(
        cls,
        place: StorePath,
        plane_shape: Sequence[int],
        dtype: Any,
        planes: Sequence[tuple[StorePath, int]],
        raw: bool,
    ) -> "TiffStack":
        rows, columns = plane_shape
        return cls(
            place, (len(planes), rows, columns), native_dtype(dtype), (1, 1 if raw else rows, columns), (*planes,), raw
        )

    def describe(self) -> Description:
        return self._describe_as("TiffStack", {"planes": self.planes, "raw": self.raw})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        for planes, rows, columns in regions:
            block = np.empty(shape_of((planes, rows, columns)), self.dtype)
            for file, run in groupby(enumerate(self.planes[planes]), key=lambda plane: plane[1][0]):
                with (
                    explain_failure(f"cannot read {file}") if file != self.place else nullcontext(),
                    open_tiff(file) as tiff,
                ):
                    for z, (_, offset) in run:
                        block[z] = self._band(tiff, offset, rows.start, rows.stop)[:: rows.step, columns]
            yield block

    def _band(self, tiff: tifffile.TiffFile, offset: int, start: int, stop: int) -> np.ndarray:
        """Rows `start` to `stop` of one plane."""
        width = self.shape[2]
        if not self.raw:
            tiff.filehandle.seek(offset)
            page = tifffile.TiffPage(tiff, 0)
            plane = page.asarray(maxworkers=1)
            if has_alpha(page):
                plane = clear_transparent(self.place, *np.moveaxis(plane, page.axes.index("S"), 0))
            return plane.reshape(self.shape[1:])[start:stop]
        tiff.filehandle.seek(offset + start * width * self.dtype.itemsize)
        pixels = tiff.filehandle.read((stop - start) * width * self.dtype.itemsize)
        if len(pixels) < (stop - start) * width * self.dtype.itemsize:
            raise EOFError("the file is truncated")
        return np.frombuffer(pixels, self.dtype.newbyteorder(tiff.byteorder)).reshape(-1, width)


@contextmanager
def open_tiff(place: StorePath, **flags: Any) -> Iterator[tifffile.TiffFile]:
    """Open a file or URL, with tifffile's log silenced in this thread: faults are found and reported by the caller."""
    thread = threading.get_ident()

    def from_elsewhere(_record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    flags["is_scanimage"] = False  # tifffile knows too few of its layouts, and may drop the last page
    tifffile.logger().addFilter(from_elsewhere)
    try:
        with open_file(place) as file, tifffile.TiffFile(file, name=place.name, **flags) as tiff:
            yield tiff
    finally:
        tifffile.logger().removeFilter(from_elsewhere)


def stack_of_pages(place: StorePath, pages: Sequence[tuple[StorePath, int]], *, only_page: bool = False) -> TiffStack:
    """The stack whose planes are these (file, page number) pairs. Every header is checked now."""
    wanted = defaultdict(list)
    for file, number in pages:
        wanted[file].append(number)

    def headers(file: StorePath) -> dict[tuple[StorePath, int], tuple[Any, ...]]:
        with explain_failure(f"cannot read {file}"), open_tiff(file) as tiff:
            if len(tiff.pages) <= max(wanted[file]):
                raise truncated_error(file)
            if only_page and not is_one_plane(tiff):
                raise VascdaskError(f"{file} holds several planes, so it is no slice; name one stack")
            found = {number: tiff.pages.get(number).aspage() for number in wanted[file]}
            for page in found.values():
                check_page(file, page)
            return {(file, number): _describe_page(page) for number, page in found.items()}

    with ThreadPoolExecutor(HEADER_THREADS) as pool:
        known = {page: header for found in pool.map(headers, wanted) for page, header in found.items()}
    shapes, dtypes, bare, pixels, entries = zip(*(known[page] for page in pages), strict=True)
    files = [file for file, _ in pages]
    shape, dtype = common_plane(files, shapes, dtypes)
    return TiffStack.of(place, shape, dtype, list(zip(files, pixels if all(bare) else entries, strict=True)), all(bare))


def _describe_page(page: tifffile.TiffPage) -> tuple[Any, ...]:
    """Its shape and type, whether its pixels lie bare, where they do, and where its directory entry is."""
    shape = (page.imagelength, page.imagewidth) if has_alpha(page) else page.shape
    return shape, page.dtype, page.is_final and not has_alpha(page), page.dataoffsets[0], page.offset


def has_alpha(page: tifffile.TiffPage) -> bool:
    """Is this a greyscale page with an alpha channel?"""
    return page.samplesperpixel == 2 and tuple(page.extrasamples) in _ALPHA


def clear_transparent(place: StorePath, grey: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """What is fully transparent is 0."""
    plane = np.where(alpha, grey, grey.dtype.type(0))
    if alpha.any() and not alpha.all() and not plane.any():
        raise VascdaskError(f"{place} is drawn in black on a transparent layer; save its alpha channel as the mask")
    return plane


def is_one_plane(tiff: tifffile.TiffFile) -> bool:
    """Thumbnails do not count. ImageJ may put a whole stack behind one directory entry."""
    if (tiff.imagej_metadata or {}).get("images", 1) > 1 and tiff.filehandle.size > 2 * tiff.pages.first.nbytes:
        return False
    return all(page.aspage().is_reduced for page in islice(tiff.pages, 1, None))


def common_plane(
    files: Sequence[StorePath], shapes: Sequence[tuple[int, ...]], dtypes: Sequence[Any]
) -> tuple[Any, Any]:
    """The shape and type of the planes of a stack. One that differs from the rest is named."""
    kinds = list(zip(shapes, dtypes, strict=True))
    ((usual, _),) = Counter(kinds).most_common(1)
    for file, kind in zip(files, kinds, strict=True):
        if len(kind[0]) != 2:
            raise colour_error(file)
        if kind != usual:
            odd, rest = (f"{shape[0]} × {shape[1]} of {dtype}" for shape, dtype in (kind, usual))
            raise VascdaskError(f"{file} is {odd}, but the other slices are {rest}")
    return usual


def check_page(place: StorePath, page: tifffile.TiffPage | tifffile.TiffFrame) -> None:
    ends = np.add(page.dataoffsets, page.databytecounts)
    if not ends.size or ends.max() > page.parent.filehandle.size:
        raise truncated_error(place)


def truncated_error(place: StorePath) -> VascdaskError:
    return VascdaskError(f"{place} is truncated or damaged: part of it is missing")


def colour_error(place: StorePath) -> VascdaskError:
    return VascdaskError(f"{place} is a colour (RGB) image; save the vessels' channel as a greyscale stack")
