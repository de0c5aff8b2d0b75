"""Opening a TIFF stack: plain, BigTIFF, ImageJ, ScanImage or OME-TIFF."""

import math
import struct
from xml.etree.ElementTree import Element, fromstring

import numpy as np
from tifffile import RESUNIT, TiffFile, TiffPageSeries

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes.axes import choose_view
from vascdask.volumes.choices import Choice
from vascdask.volumes.contents import Contents
from vascdask.volumes.readers import ome_xml, scanimage
from vascdask.volumes.readers.tiff_stack import (
    TiffStack,
    check_page,
    colour_error,
    has_alpha,
    open_tiff,
    truncated_error,
)
from vascdask.volumes.units import micrometres

_SCREEN_DPI = 72  # what writers put in the resolution tags when they know nothing
_DESCRIPTION_TAG = 270


def read(place: StorePath, choice: Choice) -> Contents:
    with open_tiff(place) as tiff:
        if not _is_whole(tiff):
            raise truncated_error(place)
        if ome_xml.is_set(ome := ome_of(tiff)):
            return ome_xml.read_set(place, ome, choice)
        saved_by_plane = tiff.is_shaped and len(tiff.series) > 1 and all(series.ndim == 2 for series in tiff.series)
        if not saved_by_plane:
            return _contents(place, tiff, ome, choice)
    # tifffile describes each plane that was appended to a file as an image of its own.
    with open_tiff(place, is_shaped=False) as tiff:
        return _contents(place, tiff, ome, choice)


def ome_of(tiff: TiffFile) -> Element:
    return fromstring(tiff.ome_metadata or "<OME/>")


def voxel_size(tiff: TiffFile, pixels: Element | None) -> tuple[float | None, ...]:
    return _imagej_voxel_size(tiff) if pixels is None else ome_xml.voxel_size(pixels)


def _contents(place: StorePath, tiff: TiffFile, ome: Element, choice: Choice) -> Contents:
    images = [series for series in tiff.series if not series.keyframe.is_reduced]
    labels = [series.name or " × ".join(map(str, series.shape)) for series in images]
    number = choice.pick(str(place), "series", len(images), labels)
    series, described = images[number], ome.findall("{*}Image/{*}Pixels")
    page = series.keyframe
    if page.samplesperpixel > 1 and not has_alpha(page):
        raise colour_error(place)
    # Without its metadata, channels would pass for planes, or one series would get another's voxel size.
    if tiff.is_ome and (series.kind == "generic" or len(described) != len(images)):
        raise _incomplete_error(place)
    if tiff.is_imagej and series.kind == "generic":  # tifffile found less data than the header promises
        raise truncated_error(place)
    offsets, pixels = _plane_offsets(place, tiff, series), described[number] if described else None
    channel_names = [] if pixels is None else ome_xml.channel_names(pixels)
    axes, plane, header = series.axes, series.shape[-2:], scanimage.Header(page)
    if has_alpha(page):
        axes, plane = axes[: offsets.ndim] + "YX", (page.imagelength, page.imagewidth)
    if header.channels and not (tiff.is_ome or tiff.is_imagej):
        offsets, axes, channel_names = header.arrange(str(place), offsets.ravel()), scanimage.AXES, [*header.channels]
    view = choose_view(str(place), offsets.shape + plane, axes, choice, channel_names)
    if view.axes[1:] != (offsets.ndim, offsets.ndim + 1):
        raise VascdaskError(f"{place} has the axes {axes}, and its pages must be y-x planes")

    planes = [(place, offset) for offset in np.moveaxis(offsets, view.axes[0], -1)[view.index].tolist()]
    stack = TiffStack.of(place, plane, series.dtype, planes, raw=_is_bare(series))
    return Contents(stack, voxel_size(tiff, pixels), files=(place,))


def _plane_offsets(place: StorePath, tiff: TiffFile, series: TiffPageSeries) -> np.ndarray:
    """Where each plane is, as `TiffStack.offsets` has it, in an array shaped like the axes before y and x."""
    shape = series.shape[: -3 if has_alpha(series.keyframe) else -2]
    count = math.prod(shape)
    if series.dataoffset is not None and _is_bare(series):
        if series.dataoffset + series.nbytes > tiff.filehandle.size:
            raise truncated_error(place)
        return (series.dataoffset + series.nbytes // count * np.arange(count)).reshape(shape)
    if series.keyframe.imagedepth > 1:
        raise VascdaskError(f"{place} is stored in 3-D tiles, and its pages must be y-x planes")
    offsets = []
    for page in series:
        if page is None or page.parent is not tiff:
            raise _incomplete_error(place)
        check_page(place, page)
        offsets.append(page.offset)
    if len(offsets) != count:
        raise truncated_error(place)
    return np.reshape(offsets, shape)


def _is_bare(series: TiffPageSeries) -> bool:
    """Do the planes lie one after another, as they are?"""
    return series.dataoffset is not None and not has_alpha(series.keyframe)


def _is_whole(tiff: TiffFile) -> bool:
    """Whether the directory entries are all there. tifffile stops quietly wherever their chain breaks.

    It also drops a description that it cannot read, and OME-TIFF keeps that at the very end of the file.
    """
    if not len(tiff.pages):
        return False
    first_tags, _ = _directory(tiff, tiff.pages.first.offset)
    last_tags, last_link = _directory(tiff, tiff.pages[-1].offset)
    has_lost_description = _DESCRIPTION_TAG in first_tags and _DESCRIPTION_TAG not in tiff.pages.first.tags
    # From half an entry tifffile may follow a false link into zeros, which look like a last entry with no tags.
    return len(last_tags) > 0 and last_link == bytes(tiff.tiff.offsetsize) and not has_lost_description


def _directory(tiff: TiffFile, offset: int) -> tuple[np.ndarray, bytes]:
    """A directory entry's tag codes, and its link to the next, as stored."""
    layout, file = tiff.tiff, tiff.filehandle
    file.seek(offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    tags = file.read(count * layout.tagsize)
    codes = np.frombuffer(tags, f"{tiff.byteorder}u2", len(tags) // 2)[:: layout.tagsize // 2]
    return codes, file.read(layout.offsetsize)


def _incomplete_error(place: StorePath) -> VascdaskError:
    return VascdaskError(f"{place} does not hold a whole image: it is damaged, or one file of a set")


def _imagej_voxel_size(tiff: TiffFile) -> tuple[float | None, ...]:
    """As ImageJ's FileOpener reads it."""
    header, page = tiff.imagej_metadata or {}, tiff.pages.first
    lengths = {"z": abs(float(header.get("spacing", 0))) or None}
    if page.resolutionunit == RESUNIT.CENTIMETER and header.get("unit") == "um":  # as Bio-Formats writes
        header = header | {"yunit": "cm", "xunit": "cm"}
    for axis in "yx":
        pixels, length = page.tags.valueof(f"{axis.upper()}Resolution", (0, 0))
        lengths[axis] = length / pixels if pixels and pixels != _SCREEN_DPI * length else None
    return tuple(micrometres(lengths[axis], header.get(f"{axis}unit", header.get("unit"))) for axis in "zyx")
