"""What the user's segmenters have in common.

Each stores a mask of the whole volume, in a stage of its own. A `Segmenter` like any other then copies that mask into
the contrast map.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.core.storage import StorePath
from vascdask.engine.runner import StageRunner
from vascdask.methods.contrast_map import VESSEL
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background
from vascdask.methods.segmentation.block import Segmenter
from vascdask.pipeline.job import Job
from vascdask.settings import MASK
from vascdask.volumes import Source
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.reslicing import resliced


class UserSegmenter(Protocol):
    @property
    def files(self) -> tuple[StorePath, ...]:
        """The inputs that it reads."""

    @property
    def options(self) -> dict[str, Any]:
        """What the summary lists among the settings."""

    def identity(self) -> dict[str, Any]:
        """Equal for two only if they give the same mask."""

    def for_part(self, part: Source) -> "UserSegmenter":
        """The same for a small part of the image."""

    def store_mask(self, job: Job, runner: StageRunner, folder: StorePath) -> StoredArray:
        """Write the mask of the job's image, as booleans. All its work is in `folder`, and is resumed."""


def segment_as_given(job: Job, runner: StageRunner, segmenter: UserSegmenter, axes: Index) -> Job:
    """Store the user's mask, and return a job that takes its vessels from there when it is traced on these axes."""
    mask = resliced(segmenter.store_mask(job, runner, job.workspace.of(MASK, "given")), axes)
    copying = Segmenter(partial(_copy_mask, mask), _no_reach, is_given=True)
    return replace(job, given_segmenter=copying, calibration=replace(job.calibration, mask_is_given=True))


def _copy_mask(mask: Any, codes: np.ndarray, box: Box, *_: Background | Calibration) -> None:
    codes |= mask[box.slices].view(np.uint8) * np.uint8(VESSEL)


def _no_reach(_: Calibration) -> Index:
    return 0, 0, 0
