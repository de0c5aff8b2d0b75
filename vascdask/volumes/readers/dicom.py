"""DICOM, through pydicom: a folder of slices, or one file of many frames. Planes are ordered by their positions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import NoVolume
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.files import import_extra
from vascdask.volumes.fingerprints import Description
from vascdask.volumes.lazy import LazyArray
from vascdask.volumes.readers.dicom_headers import Header, Plane, is_dicom, open_dicom, read_headers
from vascdask.volumes.readers.tiff_stack import colour_error, common_plane
from vascdask.volumes.regions import Region, shape_of
from vascdask.volumes.units import micrometres
from vascdask.volumes.world import MOST_SHEAR_DEGREES, World

_PROBED_FILES = 8  # of a folder, to tell whether it holds DICOM
_SPACING_TOLERANCE = 0.1  # of a step; positions are stored with few decimals


@dataclass(frozen=True)
class DicomArray(LazyArray):
    planes: tuple[Plane, ...]

    def describe(self) -> Description:
        return self._describe_as("DicomArray", {"planes": self.planes})

    def _read_blocks(self, regions: list[Region]) -> Iterator[np.ndarray]:
        pixels = import_extra("pydicom.pixels", "dicom")
        for region in regions:
            block = np.empty(shape_of(region), self.dtype)
            for file, run in groupby(enumerate(self.planes[region[0]]), key=lambda item: item[1].file):
                wanted = dict(run)
                with open_dicom(file) as stream:
                    frames = pixels.iter_pixels(stream, indices=[plane.frame for plane in wanted.values()], raw=True)
                    for (z, plane), frame in zip(wanted.items(), frames, strict=True):
                        stored = frame[region[1:]]
                        block[z] = stored * plane.slope + plane.intercept if _is_scaled(plane) else stored
            yield block


def find_dicom_file(folder: StorePath, names: Sequence[str]) -> StorePath | None:
    """DICOM files often have no ending, so a few are looked into."""
    shown = [name for name in names if not name.startswith(".") and name.upper() != "DICOMDIR"]
    return next(filter(is_dicom, (folder / name for name in shown[:: len(shown) // _PROBED_FILES + 1])), None)


def read(place: StorePath, choice: Choice) -> Contents | None:
    if is_file := place.is_file():
        files = [place]
    elif find_dicom_file(place, names := place.names()):
        files = [place / name for name in names if not name.startswith(".")]
    else:
        return None
    if not (series := _group_series([file for file in files if is_dicom(file)])):
        return None
    labels, groups = zip(*series, strict=True)
    headers = groups[choice.pick(str(place), "series", len(groups), labels)]
    if len(headers) == 1:
        hint = "name the folder that holds its series" if is_file else "a 3-D volume is needed"
        raise NoVolume(f"{place} is one DICOM slice; {hint}")
    if headers[0].is_film:
        raise NoVolume(f"{place} is a film of one plane, and a 3-D volume is needed")
    if not all(header.position and header.directions for header in headers):
        return _read_unplaced(place, headers)
    headers = _sort_planes(place, headers, choice)
    world = _place_planes(place, headers)
    return Contents(_stack(place, headers), world.voxel_size, files=(place,), world=world if world.unit else None)


def _group_series(files: Sequence[StorePath]) -> list[tuple[str, list[Header]]]:
    """Each stack's label and planes. A series may also hold a localiser, in another orientation."""
    found = defaultdict(list)
    for file in files:
        for header in read_headers(file):
            found[header.series, tuple(np.round(header.directions, 2).tolist())].append(header)
    return [(found[key][0].label, found[key]) for key in sorted(found)]


def _read_unplaced(place: StorePath, headers: list[Header]) -> Contents:
    """With no positions, planes are in the order of their numbers. A slice's thickness need not be the step."""
    headers = sorted(headers, key=lambda header: header.order)
    if len({header.order for header in headers}) < len(headers):
        raise VascdaskError(
            f"the DICOM slices of {place} have neither positions nor numbers, so their order is unknown"
        )
    sizes = headers[0].step and abs(headers[0].step), *(headers[0].spacing or (None, None))
    return Contents(_stack(place, headers), tuple(micrometres(size, "mm") for size in sizes), files=(place,))


def _normal(header: Header) -> np.ndarray:
    return np.cross(header.directions[:3], header.directions[3:])


def _sort_planes(place: StorePath, headers: list[Header], choice: Choice) -> list[Header]:
    """One plane for each position. Where each position has several, such as phases or echoes, those are times."""
    normal, by_depth = _normal(headers[0]), defaultdict(list)
    for header in sorted(headers, key=lambda header: header.order):
        by_depth[round(float(normal @ header.position), 4)].append(header)
    stacks = [by_depth[depth] for depth in sorted(by_depth)]
    if len(stacks) == 1:
        raise NoVolume(f"{place} shows one plane {len(headers)} times, and a 3-D volume is needed")
    fewest, most = min(stacks, key=len), max(stacks, key=len)
    if len(fewest) < len(most):
        raise VascdaskError(
            f"{place} has {len(most)} slices at the position of {most[-1].plane.file.name}, but {len(fewest)} at that "
            f"of {fewest[0].plane.file.name}; one is repeated or missing"
        )
    time = choice.pick(str(place), "time", len(most))
    return [stack[time] for stack in stacks]


def _place_planes(place: StorePath, headers: list[Header]) -> World:
    """The world has no unit if the planes give no spacing of their own."""
    first, positions = headers[0], np.array([header.position for header in headers])
    step, gaps = (positions[-1] - positions[0]) / (len(headers) - 1), np.diff(positions @ _normal(first))
    if np.ptp(gaps) > _SPACING_TOLERANCE * np.median(gaps):
        odd = int(np.argmax(np.abs(gaps - np.sort(gaps)[(len(gaps) - 1) // 2])))
        raise VascdaskError(
            f"the slices of {place} are {gaps.min():g} to {gaps.max():g} mm apart; one is missing before "
            f"{headers[odd + 1].plane.file.name}, or the series must be resampled to even steps"
        )
    tilt = np.degrees(np.arccos(min(gaps.mean() / np.linalg.norm(step), 1)))
    if tilt > MOST_SHEAR_DEGREES:
        raise VascdaskError(f"{place} was scanned with a tilt of {tilt:.0f}°; resample it first, as dcm2niix does")
    y, x = first.spacing or (1, 1)
    steps = step, np.multiply(first.directions[3:], y), np.multiply(first.directions[:3], x)
    return World.of(steps, positions[0], "mm" if first.spacing else None, "LPS")


def _is_scaled(plane: Plane) -> bool:
    return (plane.slope, plane.intercept) != (1, 0)


def _stack(place: StorePath, headers: list[Header]) -> DicomArray:
    planes = tuple(header.plane for header in headers)
    if len(headers[0].shape) > 2:
        raise colour_error(planes[0].file)
    files = [plane.file for plane in planes]
    shape, dtype = common_plane(files, [header.shape for header in headers], [header.dtype for header in headers])
    dtype = np.result_type(dtype, np.float32) if any(map(_is_scaled, planes)) else dtype.newbyteorder("=")
    return DicomArray(place, (len(planes), *shape), dtype, (1, *shape), planes)
