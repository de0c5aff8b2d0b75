"""The image and the mask of a result, read a box at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vascdask.core.boxes import Box
from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.reporting.slabs import Backdrop
from vascdask.results.result import MASK_NAME, Result, locate_volumes
from vascdask.results.traced_input import open_traced
from vascdask.volumes import Source, open_source
from vascdask.volumes.multiscale import Level, choose_level, open_levels

COARSEST_ALLOWANCE = 2  # a box that fits no level may be this many times as long, before only its middle is shown


@dataclass(frozen=True, eq=False)
class Patch:
    """The voxels of one level that cover `box`. `factor` and `first_centre` are in the traced voxels, like the box."""

    voxels: np.ndarray
    box: Box
    factor: np.ndarray
    first_centre: np.ndarray


@dataclass(frozen=True)
class Volume:
    levels: list[Level]
    backdrop: Backdrop  # says how the values are to be taken

    def plan(self, box: Box, longest: np.ndarray) -> tuple[Level, Box]:
        """The level to show a box from, with about `longest` voxels a side at most; and the part of the box to show."""
        level = choose_level(self.levels, box, longest)
        return level, middle_of(box, COARSEST_ALLOWANCE * longest * level.factor)

    def read(self, level: Level, box: Box) -> Patch:
        covering = level.cover(box)
        voxels = replace(self.backdrop, array=level.array).read(covering)
        return Patch(voxels, box, level.factor, level.centre_of(covering.start))


@dataclass(frozen=True)
class Volumes:
    """Those that the result has, by the names of their layers. `note` says why any is missing."""

    by_name: dict[str, Volume]
    source: Source | None
    note: str

    @property
    def files(self) -> tuple[StorePath, ...]:
        return self.source.files if self.source else ()


def open_volumes(result: Result, image: Any) -> Volumes:
    """No voxels are read. An input that was a mask is both the image and the mask."""
    found, source, note = dict[str, Volume](), None, ""
    try:
        source = open_traced(result.summary, image)
        backdrop = Backdrop.of_input(None, result.summary)
        found = dict.fromkeys(["image", *["mask"] * backdrop.is_mask], Volume(open_levels(source), backdrop))
    except VascdaskError as error:
        if image is not None:
            raise
        note = f"The image cannot be shown: {error}. Give it to vascdask view with --image."
    if (mask := locate_volumes(result.folder, result.summary) / MASK_NAME).names():
        found["mask"] = Volume(open_levels(open_source(mask)), Backdrop(None, is_mask=True))
    return Volumes(found, source, note)


def middle_of(box: Box, longest: np.ndarray) -> Box:
    """As much of a box, about its middle, as has no side longer than these."""
    shape = np.minimum(box.shape, longest).astype(int)
    return Box.of(shape, box.start + (box.shape - shape) // 2)
