"""Trace an oversampled image at a coarser level, where the sizes that count in voxels suit its vessels."""

from dataclasses import replace

import numpy as np

from vascdask.core.boxes import Grid, cubic_cell
from vascdask.engine.runner import StageRunner
from vascdask.methods.image_model import Calibration
from vascdask.pipeline.job import Job
from vascdask.pipeline.stages import calibrate_image
from vascdask.settings import choices_of
from vascdask.volumes.binning import BinnedImage

LEAST_BINNED_BLUR = 1.35  # voxels; binning then widens the blur by 2% at most
THIN_VOXEL = 2.2  # a voxel with one side this many times finer than the others, as in OCT, is binned to about a cube


def calibrate_at_own_scale(job: Job, runner: StageRunner) -> Job:
    """The calibrated job, whose image is binned if the user, its voxels or its blur ask for that."""
    if job.settings.binning or job.given_segmenter:
        return calibrate_image(_binned(job, job.settings.binning or 1), runner)
    finest, middle, _ = sorted(job.calibration.voxel_size)
    first = calibrate_image(_binned(job, _at_most(middle / finest) if middle > THIN_VOXEL * finest else 1), runner)
    if (binning := _at_most(min(first.calibration.blur[1:]) / (LEAST_BINNED_BLUR * finest))) <= first.binning:
        return first
    for unneeded in first.statistics:
        unneeded.place.delete()
    return calibrate_image(_binned(job, binning), runner)


def unbinned(job: Job, original: Job) -> Job:
    """The job on the voxels that it had before it was calibrated, as the mask and the report have them."""
    if job.binning == 1:
        return job
    calibration = replace(job.calibration, voxel_size=original.calibration.voxel_size)
    faces = job.faces.refined(job.image.factors) & original.grid.whole
    return replace(original, calibration=calibration, faces=faces, binning=job.binning)


def _at_most(binning: float) -> int:
    return max(choice for choice in choices_of("binning") if choice <= max(binning, 1))


def _binned(job: Job, binning: int) -> Job:
    if binning == 1:
        return job
    size = job.calibration.spacing
    image = BinnedImage(job.image, cubic_cell(binning, job.calibration.voxel_size))
    grid, origin = Grid.of(image.shape, job.grid.chunk), np.add(job.origin, (size * image.factors - size) / 2)
    calibration = Calibration(tuple((size * image.factors).tolist()), dark_vessels=job.settings.dark_vessels)
    return replace(
        job,
        image=image,
        grid=grid,
        origin=tuple(origin.tolist()),
        calibration=calibration,
        faces=grid.whole,
        binning=binning,
    )
