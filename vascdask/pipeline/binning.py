"""Trace an oversampled image at a coarser level, where the sizes that count in voxels suit its vessels."""

from dataclasses import replace

import numpy as np

from vascdask.core.boxes import Grid
from vascdask.engine.runner import StageRunner
from vascdask.methods.image_model import Calibration
from vascdask.pipeline.job import Job
from vascdask.pipeline.stages import calibrate_image
from vascdask.settings import choices_of
from vascdask.volumes import Source
from vascdask.volumes.binning import BinnedImage, binning_factors

LEAST_BINNED_BLUR = 1.35  # voxels; binning then widens the blur by 2% at most


def calibrate_at_own_scale(job: Job, runner: StageRunner) -> Job:
    """The calibrated job, whose image is binned if the user or its blur asks for that."""
    if not (binning := job.settings.binning):
        job = calibrate_image(job, runner)
        most = min(job.calibration.blur[1:]) / (LEAST_BINNED_BLUR * min(job.calibration.voxel_size))
        binning = max(choice for choice in choices_of("binning") if choice <= max(most, 1))
        if binning == 1 or job.given_segmenter:
            return job
        for unneeded in job.statistics:
            unneeded.place.delete()
    return calibrate_image(_binned(job, binning) if binning > 1 else job, runner)


def unbinned(job: Job, source: Source) -> Job:
    """The job on the input's own voxels, as the mask and the report have them."""
    if job.binning == 1:
        return job
    grid = Grid.of(job.image.source.shape, job.grid.chunk)
    calibration = replace(job.calibration, voxel_size=source.voxel_size)
    faces = job.faces.refined(job.image.factors) & grid.whole
    return replace(job, image=job.image.source, grid=grid, origin=source.origin, calibration=calibration, faces=faces)


def _binned(job: Job, binning: int) -> Job:
    size = job.calibration.spacing
    image = BinnedImage(job.image, binning_factors(binning, job.calibration.voxel_size))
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
