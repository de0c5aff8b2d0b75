"""Scale an image's grey levels as a network expects them, by figures of the whole volume."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from vascdask.core.boxes import Box
from vascdask.core.storage import StorePath
from vascdask.engine.checkpoints import Arrays
from vascdask.engine.runner import StageRunner
from vascdask.pipeline.job import Job
from vascdask.settings import Settings

SAMPLE_VOXELS = 2**22  # about as many are kept for percentiles, on a lattice; a smaller volume is kept whole


@dataclass(frozen=True)
class Scaling:
    """The grey level `zero` becomes 0, and `unit` more becomes 1."""

    zero: float = 0.0
    unit: float = 1.0
    is_clipped: bool = False  # to between 0 and 1

    def apply(self, voxels: np.ndarray) -> np.ndarray:
        """As float32. A voxel with no value becomes 0, as it would otherwise spoil the whole patch."""
        scaled = np.nan_to_num((voxels.astype(np.float32) - self.zero) / (self.unit or 1), posinf=0, neginf=0)
        return scaled.clip(0, 1) if self.is_clipped else scaled


def find_scaling(job: Job, runner: StageRunner, markers: StorePath) -> Scaling | None:
    """What `--normalise` asks for. The image is summarised in blocks that do not depend on the run's chunks."""
    settings, grid, parts = job.settings, job.statistics_grid, list[Arrays]()
    if settings.normalise in ("z-score", "min-max") and not settings.grey_range:
        parts += runner.run("normalise", markers, _summarise_block, grid, lambda n: (job, grid.box(n))).values()
    return scaling_of(parts, settings)


def scaling_of(parts: list[Arrays], settings: Settings) -> Scaling | None:
    """From what `summarise` gave for each part of an image. None leaves the voxels as they are."""
    if settings.normalise in (None, "none"):
        return None
    if settings.grey_range:
        low, high = settings.grey_range
    elif not (parts := [part for part in parts if part]):
        return Scaling()
    elif settings.percentiles:
        low, high = np.percentile(np.concatenate([part["sample"] for part in parts]), settings.percentiles).tolist()
    else:
        counts, means, variances, lows, highs = np.array([part["figures"] for part in parts]).T
        if settings.normalise == "z-score":
            mean = float(np.average(means, weights=counts))
            return Scaling(mean, float(np.sqrt(np.average(variances + (means - mean) ** 2, weights=counts))))
        low, high = float(lows.min()), float(highs.max())
    return Scaling(low, high - low, is_clipped=True)


def summarise(voxels: np.ndarray, sample: np.ndarray) -> Arrays:
    """Empty if no voxel has a value."""
    values = voxels[np.isfinite(voxels)] if voxels.dtype.kind == "f" else voxels
    if not values.size:
        return {}
    figures = values.size, values.mean(dtype=float), values.var(dtype=float), values.min(), values.max()
    return {"figures": np.array(figures, float), "sample": sample[np.isfinite(sample)].astype(np.float32)}


def _summarise_block(job: Job, box: Box) -> Arrays:
    voxels, step = np.asarray(job.image[box.slices]), ceil((job.grid.whole.size / SAMPLE_VOXELS) ** (1 / 3))
    sample = voxels[tuple(slice(-start % step, None, step) for start in box.start)]
    return summarise(voxels, sample if job.settings.percentiles else sample[:0])
