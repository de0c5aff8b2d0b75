"""From the trial's crops to the whole volume."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from vascdask.core.boxes import Grid, Index
from vascdask.methods.extraction.block import contrast_map_halo
from vascdask.methods.extraction.thinning import thinning_halo
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.block import segmentation_halo
from vascdask.pipeline.forecast.trial import Trial, TrialCosts
from vascdask.pipeline.job import REGION_VOXELS, STATISTICS_VOXELS, statistics_task_edge
from vascdask.pipeline.painting import PAINTED_VOXELS
from vascdask.pipeline.user_segmenters.patches import TASK_VOXELS

SERIAL = ("stitch", "orient")  # they grow with the graph, and do not gain from more workers


def scale_to_volume(trials: list[Trial], shape: Index, amount: Callable[[TrialCosts], float]) -> float:
    """Scale an amount that grows with the voxels up to the whole volume."""
    return prod(shape) * sum(trial.share * amount(trial.crop) / trial.crop.voxels for trial in trials)


def stored(trials: list[Trial], shape: Index, size: Callable[[TrialCosts], float]) -> float:
    """Bytes. The headers of files are paid for each region, not for each crop."""
    overhead, rate = _mean_costs(trials, size)
    return float(len(Grid.of(shape, REGION_VOXELS)) * overhead + prod(shape) * rate)


def stage_seconds(trials: list[Trial], array: Any, chunk: int, slots: int, is_tree: bool) -> dict[str, float]:
    """A task costs an overhead, which the tiny crops show, and so much for each voxel of its window, halo included."""
    first, seconds = trials[0], dict[str, float]()
    layouts = _task_layouts(first.crop.calibration, chunk, is_tree)
    for name, once in first.crop.seconds.items():
        if name not in layouts and name not in SERIAL:
            seconds[name] = once
            continue
        overhead, rate = _mean_costs(trials, partial(_seconds_of, name))
        edge, halo = layouts.get(name, (max(array.shape), (0, 0, 0)))
        lengths = _window_lengths(array.shape, edge, halo, (1, 1, 1))
        tasks, voxels = prod(map(len, lengths)), prod(map(sum, lengths))
        total = tasks * overhead + voxels * rate
        if name == "segment" and hasattr(array, "place"):  # its halo makes it decode whole neighbouring chunks
            decoded = prod(map(sum, _window_lengths(array.shape, edge, halo, np.minimum(array.chunks, edge))))
            total += (decoded - voxels) * sum(t.share * t.reading_seconds / t.crop.voxels for t in trials)
        seconds[name] = float(total * max(1 / slots, prod(map(max, lengths)) / voxels))
    return seconds


def _seconds_of(stage: str, traced: TrialCosts) -> float:
    """A stage that a crop does not reach costs nothing."""
    return traced.seconds.get(stage, 0)


def _mean_costs(trials: list[Trial], amount: Callable[[TrialCosts], float]) -> np.ndarray:
    return np.asarray(sum(trial.share * _fit_costs(trial, amount) for trial in trials))


def _fit_costs(trial: Trial, amount: Callable[[TrialCosts], float]) -> np.ndarray:
    """What a task takes whatever its size, which the tiny crop shows, and what each voxel adds."""
    crop, tiny_crop = amount(trial.crop), amount(trial.tiny_crop)
    rate = max(crop - tiny_crop, 0) / max(trial.crop.voxels - trial.tiny_crop.voxels, 1)
    rate = min(rate, crop / trial.crop.voxels)
    return np.array([crop - rate * trial.crop.voxels, rate])


def _task_layouts(calibration: Calibration, chunk: int, is_tree: bool) -> dict[str, tuple[int, Index]]:
    """The edge of the tasks and their halo, for each stage that is shared out."""
    size, none = calibration.voxel_size, (0, 0, 0)
    layouts = {
        "statistics": (statistics_task_edge(chunk), none),
        "segment": (chunk, segmentation_halo(calibration)),
        "pack": (chunk, none),
        "normalise": (STATISTICS_VOXELS, none),
        "predict": (TASK_VOXELS, none),  # the trial has paid for the halos of the patches
        "thin": (chunk, thinning_halo(size)),
        "extract": (chunk, contrast_map_halo(size)),
        "write": (REGION_VOXELS, none),
        "paint": (PAINTED_VOXELS, none),
    }
    if is_tree:
        from vascdask.pipeline.tree import LARGEST_CHUNK, Scales, block

        edge = min(chunk, LARGEST_CHUNK)
        layouts |= dict.fromkeys(("fit", "forks"), (edge, block.halo(calibration)))
        layouts["vesselness"] = edge, Scales.of(calibration).halo
    return layouts


def _window_lengths(shape: Index, edge: int, halo: Index, cell: Any) -> list[list[int]]:
    """Along each axis, the length of each task's window, grown to whole cells."""
    lengths = []
    for size, reach, step in zip(shape, halo, cell, strict=True):
        starts = np.arange(0, size, edge)
        first, last = (starts - reach) // step * step, -(-(starts + edge + reach) // step) * step
        lengths.append((last.clip(0, size) - first.clip(0, size)).tolist())
    return lengths
