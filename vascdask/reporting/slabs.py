"""Centrelines over projections of the image, in a few thin slabs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.reporting.encoding import encode_grey_png, encode_png
from vascdask.reporting.parts import READING_THREADS, Centrelines, Lines
from vascdask.volumes.masks import mask_of

SLAB_WIDTH = 384  # voxels; a slab starts at a multiple of STORED_EDGE where it can, so as to touch few stored chunks
STORED_EDGE = 128
WHOLE_WIDTH = 512  # voxels; an ordinary stack is shown from edge to edge
THICKEST = 32  # voxels
DIAMETERS_THICK = 4  # shows how vessels join, and few of them overlap
SLAB_AXES = (0, 0, 0, 1)  # the direction of view of each slab
LARGE_VOLUME = 2**32  # voxels; above it there is time for twice as many slabs
MASK_GREY = 90  # of 255; lines are hard to see on white
MOST_SLAB_POINTS = 40_000  # in a slab; one point for every four pixels would hide the image already


@dataclass(frozen=True)
class Backdrop:
    """What the graph is drawn over: a z, y, x array that can be sliced, or None; and a note to the reader about it."""

    array: Any
    is_mask: bool = False
    dark_vessels: bool = False
    note: str = ""
    labels: list[int] | None = None  # of a mask's vessels, if not all

    @classmethod
    def of_input(cls, array: Any, summary: dict[str, Any]) -> "Backdrop":
        settings = summary["settings"]  # a map that was given a threshold says more than its mask does
        is_mask = settings["segmented"] and settings.get("threshold") is None
        return cls(array, is_mask, settings["dark-vessels"] and not is_mask, labels=settings.get("label"))

    def read(self, box: Box) -> np.ndarray:
        voxels = np.asarray(self.array[box.slices])
        if not self.is_mask:
            return voxels
        return mask_of(voxels, None, self.labels) if self.labels else np.nan_to_num(voxels) != 0

    def project(self, box: Box, axis: int) -> np.ndarray:
        """The most vessel-like value along an axis."""
        return (np.fmin if self.dark_vessels else np.fmax).reduce(self.read(box), axis)


@dataclass(frozen=True)
class Slab:
    """The projection of a box along an axis, as a picture that a page can hold, and the vessels that show in it."""

    box: Box
    axis: int
    image: str
    lines: Lines


def blur_reach(settings: dict[str, Any]) -> np.ndarray:
    """Per axis, how far beyond its wall a vessel shows, in micrometres: half a voxel and the σ of the blur.

    On a two-photon stack with planes 5 µm apart, this cuts the vessel that has no line near it from 7% to 2.5%.
    Reaching further adds mostly lines with no vessel under them.
    """
    return np.divide(settings["voxel-size"], 2) + (0 if settings["segmented"] else settings.get("blur") or 0)


def draw_slabs(
    image: Backdrop, voxel_size: np.ndarray, reach: np.ndarray, lines: Centrelines, diameter_um: float | None
) -> list[Slab]:
    """Each slab is placed on a vessel, and they are spaced through the volume by its length of vessel."""
    whole = Box.of(image.array.shape)
    axes, found = sorted(SLAB_AXES * (2 if whole.size > LARGE_VOLUME else 1)), list[tuple[Box, int]]()
    for number, axis in enumerate(axes):
        share = (number - axes.index(axis) + 0.5) / axes.count(axis)
        centre = _anchor(lines, axis, share) / voxel_size if len(lines.counts) else _middle(whole, axis, share)
        thickest = min(THICKEST, -(-whole.shape[axis] // axes.count(axis)))
        thickness = np.clip(DIAMETERS_THICK * (diameter_um or np.inf) / voxel_size[axis], 1, thickest)
        box = _slab_box(whole, centre, axis, round(thickness))
        if found and found[-1][1] == axis and (box & found[-1][0]).size:  # so as not to show the same planes again
            centre[axis] = found[-1][0].stop[axis] + (box.shape[axis] - 1) / 2
            box = _slab_box(whole, centre, axis, box.shape[axis])
        if (box, axis) not in found:
            found.append((box, axis))
    with ThreadPoolExecutor(READING_THREADS) as pool:
        return list(pool.map(lambda slab: _draw_slab(image, voxel_size, reach, lines, *slab), found))


def _anchor(lines: Centrelines, axis: int, share: float) -> np.ndarray:
    """The point that lies this share of the way through the table, with each part sorted along an axis."""
    rank, ends = int(share * lines.counts.sum()), lines.counts.cumsum()
    part = int(np.searchsorted(ends, rank, "right"))
    points, rank = lines.part(part).points, rank - ends[part] + lines.counts[part]
    return points[np.argpartition(points[:, axis], rank)[rank], :3]


def _middle(whole: Box, axis: int, share: float) -> np.ndarray:
    return np.where(np.arange(3) == axis, share, 0.5) * whole.shape


def _slab_box(whole: Box, centre: np.ndarray, axis: int, thickness: int) -> Box:
    across = np.arange(3) != axis
    width = WHOLE_WIDTH if max(whole.shape) <= WHOLE_WIDTH else SLAB_WIDTH
    shape, step = np.minimum(np.where(across, width, thickness), whole.shape), np.where(across, STORED_EDGE, 1)
    return Box.of(shape, np.clip(np.round((centre + 0.5 - shape / 2) / step) * step, 0, whole.shape - shape))


def _draw_slab(
    image: Backdrop, voxel_size: np.ndarray, reach: np.ndarray, lines: Centrelines, box: Box, axis: int
) -> Slab:
    low, high = (np.subtract(corner, 0.5) * voxel_size for corner in (box.start, box.stop))
    margin = np.where(np.arange(3) == axis, reach, 0)
    inside, projection = lines.within(low - margin, high + margin), image.project(box, axis)
    picture = encode_png(MASK_GREY * projection.astype(np.uint8)) if image.is_mask else encode_grey_png(projection)
    return Slab(box, axis, picture, inside.where(np.arange(len(inside.points)) < MOST_SLAB_POINTS))
