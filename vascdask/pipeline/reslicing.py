"""Trace with the optical axis as z, since blur, ghosts, tails and stuck pixels are all sought along z."""

from dataclasses import replace

from vascdask.core.boxes import Box, Grid, Index
from vascdask.pipeline.job import Job
from vascdask.volumes.reslicing import SAME_AXES, in_order, resliced


def with_axes(job: Job, axes: Index) -> Job:
    """The job on these axes of its input. One of them and the job's own must be the input's order."""
    exchange = job.axes if axes == SAME_AXES else axes

    def turned(values: tuple | None) -> tuple | None:
        return values and in_order(values, exchange)

    calibration, settings = job.calibration, job.settings
    sizes = {name: turned(getattr(calibration, name)) for name in ("voxel_size", "blur")}
    return replace(
        job,
        image=resliced(job.image, exchange),
        grid=Grid.of(in_order(job.grid.shape, exchange), job.grid.chunk),
        origin=in_order(job.origin, exchange),
        calibration=replace(calibration, **sizes),  # type: ignore[arg-type]
        settings=replace(settings, blur=turned(settings.blur), root=turned(settings.root)),
        faces=Box(in_order(job.faces.start, exchange), in_order(job.faces.stop, exchange)),
        axes=axes,
    )
