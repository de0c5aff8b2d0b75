"""Voxels that lie one after another behind a header, bare or as one compressed stream, as in NIfTI, NRRD or .npy."""

import bz2
import gzip
import io
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import AxisView
from vascdask.volumes.files import open_file
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray, native_dtype
from vascdask.volumes.regions import Region

AT_END = -1  # in place of an offset: the voxels are the last thing in the file
_PIECE_BYTES = 2**22  # of a stream, fetched or decoded at once


class _ZlibFile(io.RawIOBase):
    """What `gzip.open` is to a gzip stream."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._decoder, self._position = file, zlib.decompressobj(32 + zlib.MAX_WBITS), 0

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._decoder.eof:
            packed = self._decoder.unconsumed_tail or self._file.read(_PIECE_BYTES)
            if not (data := self._decoder.decompress(packed, len(buffer))) and not packed:
                raise EOFError("the file is truncated")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset < self._position:
            raise io.UnsupportedOperation("a zlib stream cannot be rewound")
        while self._position < offset and self.read(min(offset - self._position, _PIECE_BYTES)):
            pass
        return self._position


CODECS: dict[str, Callable[..., Any]] = {"raw": nullcontext, "gzip": gzip.open, "bzip2": bz2.open, "zlib": _ZlibFile}


@dataclass(frozen=True)
class Layout:
    """An array in C order, `skip` bytes into the stream that starts `start` bytes into a file."""

    shape: tuple[int, ...]
    dtype: np.dtype
    codec: str = "raw"
    start: int = 0
    skip: int = 0

    def describe(self) -> Description:
        facts = {"shape": self.shape, "dtype": self.dtype, "codec": self.codec, "start": self.start, "skip": self.skip}
        return Description("Layout", facts)


@dataclass(frozen=True)
class RawArray(LazyArray):
    """It is read in whole planes across the slowest of z, y and x. A value is `stored * slope + intercept`."""

    layout: Layout
    view: AxisView
    scaling: tuple[float, float] | None

    @classmethod
    def of(
        cls, place: StorePath, layout: Layout, view: AxisView, scaling: tuple[float, float] | None = None
    ) -> "RawArray":
        with open_file(place) as file:
            spare = file.seek(0, io.SEEK_END) - math.prod(layout.shape) * layout.dtype.itemsize
        if layout.codec == "raw" and spare < layout.start + max(layout.skip, 0):
            raise VascdaskError(f"{place} is truncated: it holds fewer voxels than its header says")
        if layout.skip == AT_END:
            if layout.codec != "raw":
                raise VascdaskError(f"{place} does not say where its compressed voxels start")
            layout = Layout(layout.shape, layout.dtype, start=spare)
        chunks = tuple(1 if axis == min(view.axes) else layout.shape[axis] for axis in view.axes)
        dtype = np.result_type(layout.dtype, np.float32) if scaling else layout.dtype
        return cls(place, view.of(layout.shape), native_dtype(dtype), chunks, layout, view, scaling)

    @property
    def is_stream(self) -> bool:
        return self.layout.codec != "raw"

    def describe(self) -> Description:
        facts = {"layout": self.layout.describe(), "view": self.view.describe(), "scaling": self.scaling}
        return self._describe_as("RawArray", facts)

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        with open_file(self.place, _PIECE_BYTES) as file, self._open_stream(file) as stream:
            for region in regions:
                block = self.view.to_zyx(self._read(stream, self.view.stored_region(region)))
                yield block.astype(self.dtype) * self.scaling[0] + self.scaling[1] if self.scaling else block

    def _open_stream(self, file: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
        file.seek(self.layout.start)
        return CODECS[self.layout.codec](file)

    def _read(self, stream: IO[bytes], spans: Sequence[slice]) -> np.ndarray:
        layout, outer = self.layout, min(self.view.axes) + 1
        numbers = np.arange(math.prod(layout.shape[:outer])).reshape(layout.shape[:outer])
        wanted, plane = numbers[(*spans[:outer],)], np.empty(layout.shape[outer:], layout.dtype)
        block = np.empty((wanted.size, *plane[(*spans[outer:],)].shape), native_dtype(layout.dtype))
        for target, number in zip(block, wanted.ravel().tolist(), strict=True):
            stream.seek(layout.skip + (0 if self.is_stream else layout.start) + number * plane.nbytes)
            rest = plane.reshape(-1).view(np.uint8).data
            while rest:
                if not (count := stream.readinto(rest)):  # type: ignore[attr-defined]
                    raise EOFError("the file is truncated")
                rest = rest[count:]
            target[...] = plane[(*spans[outer:],)]
        while self.is_stream and wanted.max() == numbers.size - 1 and stream.read(_PIECE_BYTES):
            pass  # a stream's checksum is tested at its end
        return block.reshape(*wanted.shape, *block.shape[1:])
