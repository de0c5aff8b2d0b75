"""Run a network or a function over overlapping patches, and keep the middle of each.

The patches lie on a grid that starts at the volume's corner. So a network sees the same voxels whatever the run's
chunks are, even if its halo is too small, it has strides, or it normalises each patch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.core.devices import dask_resources
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays
from vascdask.engine.runner import StageRunner
from vascdask.errors import VascdaskError
from vascdask.pipeline.job import Job
from vascdask.pipeline.user_segmenters.normalisation import Scaling, find_scaling
from vascdask.settings import Settings
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.masks import mask_of

PATCH_VOXELS = 128  # the edge of a patch by default, and the usual one in training
PATCH_STEP = 32  # a default edge is a multiple of this, so that a U-Net can halve it five times
MOST_PATCH_VOXELS = 2**28  # a gigabyte as float32, before the network has made anything of it
STORED_VOXELS, TASK_VOXELS = 64, 256  # the least edge of a stored chunk, and about that of a task
LIKELY = 0.5  # a voxel with a higher probability is vessel
ROUNDING = 1e-3  # by which a probability in half precision may pass 0 or 1

Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Patching:
    """`shape` is that of a patch, its halo included."""

    shape: Index
    halo: Index

    @classmethod
    def of(cls, settings: Settings, volume: Index, fixed: tuple[int | None, ...] = (None,) * 3) -> "Patching":
        """`fixed` has the sizes, if any, that the network was exported with."""
        halo = tuple(np.broadcast_to(settings.halo or 0, 3).tolist())
        usual = np.minimum(np.maximum(PATCH_VOXELS, np.multiply(halo, 4)), np.add(volume, np.multiply(halo, 2)))
        wanted = np.broadcast_to(settings.patch or -(-usual // PATCH_STEP) * PATCH_STEP, 3).tolist()
        shape = tuple(size or other for size, other in zip(fixed, wanted, strict=True))
        if settings.patch and list(shape) != wanted:
            raise VascdaskError(f"the model takes only patches of {format_shape(shape)} voxels; leave out --patch")
        if min((patching := cls(shape, halo)).step) < 1:
            raise VascdaskError(
                f"a halo of {format_shape(halo)} voxels on each side leaves nothing of a patch of {format_shape(shape)}"
            )
        if Box.of(shape).size > MOST_PATCH_VOXELS:
            raise VascdaskError(
                f"a patch of {format_shape(shape)} has over {MOST_PATCH_VOXELS:,} voxels; lower --patch or --halo"
            )
        return patching

    @property
    def step(self) -> Index:
        return tuple(size - 2 * halo for size, halo in zip(self.shape, self.halo, strict=True))

    def middle_of(self, output: np.ndarray, name: str) -> np.ndarray:
        """The output without its halo, with its classes first. A network that pads nothing has dropped some of it."""
        output = np.asarray(output)
        lost = np.subtract(self.shape, output.shape[-3:]) if output.ndim in (3, 4) else np.full(3, -1)
        if output.dtype.kind not in "buif" or (lost < 0).any() or (lost % 2).any() or (lost // 2 > self.halo).any():
            given = f"{format_shape(output.shape)} {output.dtype} values" if output.ndim else repr(output.item())
            raise VascdaskError(
                f"{name} gave {given} for a patch of {format_shape(self.shape)}; it must give a number for each voxel, "
                "and may leave out no more than --halo on each side"
            )
        return output.reshape(-1, *output.shape[-3:])[:, *Box.of(self.step, self.halo - lost // 2).slices]


def predict_volume(
    job: Job, runner: StageRunner, folder: StorePath, predict: Predict, name: str, patching: Patching
) -> StoredArray:
    """The mask of the job's image. Each task has whole patches, and whole stored chunks."""
    scaling, markers = find_scaling(job, runner, folder / "levels"), folder / "predicted"
    stored = -(-STORED_VOXELS // np.array(patching.step)) * patching.step
    mask, tasks = StoredArray(folder / "mask.zarr"), Grid.of(job.grid.shape, (TASK_VOXELS // stored).clip(1) * stored)
    if not markers.names():
        StoredArray.create(mask.place, job.grid.shape, bool, Grid.of(job.grid.shape, stored).box(0).shape)
    runner.run(
        "predict",
        markers,
        _predict_box,
        tasks,
        lambda number: (job, tasks.box(number), predict, name, patching, scaling, mask),
        resources=dask_resources(job.settings.device),
    )
    return mask


def _predict_box(
    job: Job, box: Box, predict: Predict, name: str, patching: Patching, scaling: Scaling | None, mask: StoredArray
) -> Arrays:
    """Past a face of the volume, the image is mirrored."""
    cores, window = Grid.of(job.grid.shape, patching.step), box.grown(patching.halo) & job.grid.whole
    voxels, vessels = np.asarray(job.image[window.slices]), np.empty(box.shape, bool)
    for core in map(cores.box, cores.touching(box)):
        patch = Box.of(patching.step, core.start).grown(patching.halo)
        values = np.pad(voxels[(patch & window).within(window)], (patch & window).margins_in(patch), "reflect")
        output = patching.middle_of(predict(scaling.apply(values) if scaling else values), name)
        vessels[core.within(box)] = choose_vessels(output[:, *Box.of(core.shape).slices], name, job.settings)
    mask[box.slices] = vessels
    return {}


def choose_vessels(output: np.ndarray, name: str, settings: Settings) -> np.ndarray:
    """From booleans, labels or probabilities, or from a score for each of several classes along the first axis."""
    threshold, labels, count = settings.threshold, settings.labels, len(output)
    if np.isnan(output).any():
        raise VascdaskError(f"{name} gave values that are not numbers (NaN); check --normalise")
    if count > 1:
        if (count > 2 and not labels) or not set(labels or ()) <= set(range(count)):
            raise VascdaskError(f"{name} gives the classes 0 to {count - 1}; choose the vessels with --label N")
        if threshold is None:
            return mask_of(output.argmax(0), None, labels or (1,))
        if not _are_probabilities(output):
            raise VascdaskError(f"{name} gives two scores that are not probabilities; leave out --threshold")
        return output[1] > threshold
    if threshold is not None:
        return output[0] > threshold
    if labels and (output.dtype.kind != "f" or (output == output.round()).all()):
        return mask_of(output[0], None, labels)
    if labels:
        raise VascdaskError(f"{name} gives one graded value for each voxel, and no labels; leave out --label")
    if not _are_probabilities(output):
        raise VascdaskError(
            f"{name} gave values from {output.min():g} to {output.max():g}, which are not probabilities; "
            "give --threshold LEVEL (0 for logits), or --label N for labels"
        )
    return output[0] > LIKELY


def _are_probabilities(output: np.ndarray) -> bool:
    return bool(float(output.min()) >= -ROUNDING and float(output.max()) <= 1 + ROUNDING)


def format_shape(shape: tuple[object, ...]) -> str:
    return " x ".join(map(str, shape))
