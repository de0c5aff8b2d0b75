"""What a DICOM file says of each of its planes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from vascdask.core.failures import explain_failure
from vascdask.core.storage import StorePath
from vascdask.volumes.files import import_extra, open_file

_MAGIC, _MAGIC_AT = b"DICM", 128


class Plane(NamedTuple):
    """A frame of a file. A value is `stored * slope + intercept`."""

    file: StorePath
    frame: int
    slope: float
    intercept: float


class Header(NamedTuple):
    """What DICOM says of a plane, in millimetres. `directions` are those of a step along x and along y."""

    plane: Plane
    series: tuple[int, str]  # its number and its UID
    label: str
    shape: tuple[int, ...]
    dtype: np.dtype
    position: tuple[float, ...]
    directions: tuple[float, ...]
    spacing: tuple[float, ...]  # y, x
    step: float | None  # between the frames of a file that gives no positions
    order: tuple[float, ...]  # among the planes at one position
    is_film: bool  # its frames are times


def is_dicom(file: StorePath) -> bool:
    if not file.is_file():
        return False
    with open_file(file, _MAGIC_AT + len(_MAGIC)) as stream:
        return stream.read(_MAGIC_AT + len(_MAGIC))[_MAGIC_AT:] == _MAGIC


@contextmanager
def open_dicom(file: StorePath) -> Iterator[IO[bytes]]:
    """pydicom warns of every departure from the standard, and scanners make many harmless ones."""
    with explain_failure(f"cannot read {file}"), open_file(file) as stream, warnings.catch_warnings(action="ignore"):
        yield stream


def read_headers(file: StorePath) -> list[Header]:
    """There are none in a report or a directory."""
    pydicom = import_extra("pydicom", "dicom")
    with open_dicom(file) as stream:
        data = pydicom.dcmread(stream, stop_before_pixels=True)
        is_image = "Image Storage" in pydicom.uid.UID(data.file_meta.get("MediaStorageSOPClassUID", "")).name
        if is_image and not stream.read(1) and not data.file_meta.TransferSyntaxUID.is_deflated:
            raise EOFError("the file is truncated")
        return [_read_header(file, data, frame) for frame in range(_count_frames(data))] if "Rows" in data else []


def _count_frames(data: Any) -> int:
    return int(data.get("NumberOfFrames") or 1)


def _read_header(file: StorePath, data: Any, frame: int) -> Header:
    """A file of many frames keeps these facts in groups, each either of one frame or shared."""
    groups = [*data.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]]
    groups += data.get("SharedFunctionalGroupsSequence", [])

    def numbers(group_name: str, name: str) -> tuple[float, ...]:
        owners = [item for group in groups for item in group.get(group_name, [])] + [data]
        value: Any = next((owner.get(name) for owner in owners if owner.get(name) is not None), [])
        return tuple(np.array(value, float).ravel().tolist())

    is_colour = data.get("SamplesPerPixel", 1) > 1 or data.get("PhotometricInterpretation") == "PALETTE COLOR"
    is_unplaced = _count_frames(data) > 1 and not groups  # any position is that of the first frame
    (slope,) = numbers("PixelValueTransformationSequence", "RescaleSlope") or (1.0,)
    (intercept,) = numbers("PixelValueTransformationSequence", "RescaleIntercept") or (0.0,)
    return Header(
        Plane(file, frame, slope, intercept),
        (int(data.get("SeriesNumber") or 0), str(data.get("SeriesInstanceUID"))),
        str(data.get("SeriesDescription") or ""),
        (data.Rows, data.Columns, *[3] * is_colour),
        import_extra("pydicom.pixels.utils", "dicom").pixel_dtype(data, as_float="BitsStored" not in data),
        () if is_unplaced else numbers("PlanePositionSequence", "ImagePositionPatient"),
        numbers("PlaneOrientationSequence", "ImageOrientationPatient"),
        numbers("PixelMeasuresSequence", "PixelSpacing"),
        next(iter(numbers("PixelMeasuresSequence", "SpacingBetweenSlices")), None),
        (*numbers("FrameContentSequence", "TemporalPositionIndex"), int(data.get("InstanceNumber") or 0), frame),
        is_unplaced and ("FrameTime" in data or "FrameTimeVector" in data) and "SpacingBetweenSlices" not in data,
    )
