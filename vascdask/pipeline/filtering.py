"""The tasks that run the learned filter over a volume."""

from dataclasses import replace

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.engine.overlap import map_blocks_with_halo
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import background_reach, estimate_background
from vascdask.methods.segmentation.contrast import contrast_codes, smoothing_reach
from vascdask.methods.vesselness.cores import CORE_MASK_REACH, mark_cores
from vascdask.methods.vesselness.filter import Windows, find_cores, image_reach
from vascdask.methods.vesselness.pyramid import as_brightness, stored_level_of
from vascdask.pipeline.job import Job


def store_coarse_level(job: Job, image: np.ndarray, box: Box) -> None:
    """Of the image in a box, in both of the ways that calibration may come to read its zeros."""
    for zero_is_missing, stored in enumerate(job.stored_levels):
        if not zero_is_missing or not image.all():
            brightness = as_brightness(image, job.calibration.sign, bool(zero_is_missing))
            means = stored_level_of(brightness, job.calibration.voxel_size)
        stored[box.coarsened(job.stored_factors).slices] = means


def filter_halo(calibration: Calibration) -> Index:
    """Of the image. The coarse levels reach further, but read the stored level."""
    return tuple(
        np.maximum(image_reach(calibration.voxel_size) + CORE_MASK_REACH, smoothing_reach(calibration)).tolist()
    )


def filter_box(job: Job, core: Box) -> tuple[np.ndarray, np.ndarray]:
    """The vessels' cores, and the contrast map from which their radii are measured."""
    calibration, whole, halo = job.calibration, job.grid.whole, filter_halo(job.calibration)
    core_map, contrast_map = np.zeros((2, *core.shape), np.uint8)
    windows = Windows(core.grown(CORE_MASK_REACH) & whole, job.grid.shape, calibration.voxel_size)
    stored, window = job.read_stored_level(windows.stored), core.grown(halo) & whole
    cells = job.cells_around(window, background_reach(calibration))
    background = estimate_background(job.read_coarse_statistics(cells), cells, calibration)

    def filter_block(image: np.ndarray, box: Box) -> np.ndarray:
        def read(part: Box) -> np.ndarray:
            return as_brightness(image[part.within(box)], calibration.sign, calibration.zero_is_missing)

        first = box.start[0] + halo[0] * (box.start[0] > window.start[0])
        last = box.stop[0] - halo[0] * (box.stop[0] < window.stop[0])
        if (own := Box((first, *core.start[1:]), (last, *core.stop[1:])) & core).size:
            near = replace(windows, box=own.grown(CORE_MASK_REACH) & whole)
            coarse = np.ascontiguousarray(stored[near.stored.within(windows.stored)])
            cores = mark_cores(find_cores(read, coarse, near, job.settings.noise or 0))
            core_map[own.within(core)] = cores[own.within(near.box)]
        return contrast_codes(image, box, background, calibration)

    map_blocks_with_halo(filter_block, job.read_image, window, core, halo, job.slab_planes, contrast_map)
    return core_map, contrast_map
