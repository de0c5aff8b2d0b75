"""NumPy's .npy files, and its .npz archives, in which each array of three axes or more is a series."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from vascdask.core.npy_lock import NPY_HEADER_LOCK
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import AxisView, choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import open_file
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.readers.raw import Layout, RawArray


@dataclass(frozen=True)
class ZippedArray(RawArray):
    member: str

    def describe(self) -> Description:
        return Description("ZippedArray", {"array": super().describe(), "member": self.member})

    @contextmanager
    def _open_stream(self, file: IO[bytes]) -> Iterator[IO[bytes]]:
        with ZipFile(file) as archive, archive.open(self.member) as stream:
            yield stream


def read(place: StorePath, choice: Choice) -> Contents:
    if place.name.lower().endswith(".npz"):
        return _read_archive(place, choice)
    with open_file(place) as file:
        shape, is_fortran, dtype, start = _read_header(file)
    shape, view = _choose_view(place, shape, is_fortran, choice)
    return Contents(RawArray.of(place, Layout(shape, dtype, start=start), view), files=(place,))


def _read_archive(place: StorePath, choice: Choice) -> Contents:
    headers = {}
    with open_file(place) as file, ZipFile(file) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                if member.endswith(".npy") and len((header := _read_header(stream))[0]) >= 3:
                    headers[member] = header
    if not headers:
        raise VascdaskError(f"{place} holds no array of three axes or more")
    labels = [member.removesuffix(".npy") for member in headers]
    member = [*headers][choice.pick(str(place), "series", len(labels), labels)]
    shape, is_fortran, dtype, start = headers[member]
    shape, view = _choose_view(place, shape, is_fortran, choice)
    array = RawArray.of(place, Layout(shape, dtype, "zip", skip=start), view)
    return Contents(ZippedArray(**vars(array), member=member), files=(place,))


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    """The shape, whether the order is Fortran's, the type, and where the values start."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    with NPY_HEADER_LOCK:
        return *read_header(file), file.tell()


def _choose_view(
    place: StorePath, shape: tuple[int, ...], is_fortran: bool, choice: Choice
) -> tuple[tuple[int, ...], AxisView]:
    """The shape in C order, and the volume in that."""
    view = choose_view(str(place), shape, None, choice)
    if is_fortran:
        return shape[::-1], AxisView(tuple(len(shape) - 1 - axis for axis in view.axes), view.index[::-1])
    return shape, view
