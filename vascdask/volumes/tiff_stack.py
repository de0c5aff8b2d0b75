"""The voxels of a TIFF stack, read a plane at a time in whichever process asks."""

import io
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import obstore
import tifffile

from vascdask.storage import Place
from vascdask.volumes.failures import explained
from vascdask.volumes.regions import describe, region_of, shape_of

_READ_AHEAD_BYTES = 2**16  # enough for a directory entry and its tags in one request


@dataclass(frozen=True)
class TiffStack:
    """A z, y, x view of a TIFF file that holds only its name and where in it each plane is.

    `offsets` are those of each plane's bare pixels if `raw`, and otherwise of its directory entry.
    """

    place: Place
    shape: tuple[int, ...]
    dtype: np.dtype
    offsets: tuple[int, ...]
    raw: bool

    ndim = 3

    @property
    def chunks(self) -> tuple[int, ...]:
        return (1, *self.shape[1:])

    def __getitem__(self, key: Any) -> np.ndarray:
        region, dropped = region_of(key, self.shape)
        planes, rows, columns = region
        block = np.empty(shape_of(region), self.dtype)
        with explained(f"cannot read {describe(region)} of {self.place}"), open_tiff(self.place) as tiff:
            for plane, offset in zip(block, self.offsets[planes], strict=True):
                plane[:] = self._band(tiff, offset, rows.start, rows.stop)[:: rows.step, columns]
        return block.squeeze(dropped)

    def _band(self, tiff: tifffile.TiffFile, offset: int, start: int, stop: int) -> np.ndarray:
        """Rows `start` to `stop` of one plane."""
        width = self.shape[2]
        if not self.raw:
            tiff.filehandle.seek(offset)
            return tifffile.TiffPage(tiff, 0).asarray(maxworkers=1).reshape(self.shape[1:])[start:stop]
        tiff.filehandle.seek(offset + start * width * self.dtype.itemsize)
        pixels = tiff.filehandle.read((stop - start) * width * self.dtype.itemsize)
        if len(pixels) < (stop - start) * width * self.dtype.itemsize:
            raise EOFError("the file is truncated")
        return np.frombuffer(pixels, self.dtype.newbyteorder(tiff.byteorder)).reshape(-1, width)


@contextmanager
def open_tiff(place: Place, **flags: Any) -> Iterator[tifffile.TiffFile]:
    """Open a file or URL, with tifffile's log silenced in this thread: faults are found and reported by the caller."""
    thread = threading.get_ident()

    def from_elsewhere(_record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    tifffile.logger().addFilter(from_elsewhere)
    try:
        with (
            place.path.open("rb") if place.path else io.BufferedReader(_RemoteFile(place), _READ_AHEAD_BYTES) as file,
            tifffile.TiffFile(file, name=place.name, **flags) as tiff,
        ):
            yield tiff
    finally:
        tifffile.logger().removeFilter(from_elsewhere)


class _RemoteFile(io.RawIOBase):
    """An object in a store as a file: each read is one range request."""

    def __init__(self, place: Place) -> None:
        self._store, self._key = place.located()
        self._size = obstore.head(self._store, self._key)["size"]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._size - self._position))
        if count:
            buffer[:count] = memoryview(obstore.get_range(self._store, self._key, start=self._position, length=count))
        self._position += count
        return count
