"""Refuse a `--mask` that plainly is no mask of the image: an inverted one, a mirrored one, or another specimen's."""

import numpy as np
from scipy import ndimage

from vascdask.errors import VascdaskError
from vascdask.pipeline.user_segmenters.mask import GivenMask
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.input_checks import find_mask_fault
from vascdask.volumes.lazy import read_regions
from vascdask.volumes.sampling import sample_regions

RIM_VOXELS = 3  # on each side of the mask's outline, within a plane, where the image is compared
SMOOTHING_VOXELS = 1.0  # so that noise does not hide the step there
FEWEST_RIM_VOXELS = 2000  # on each side; with fewer, the step of a true mask is too uncertain to judge it by
LEAST_STEP = 0.25  # standard deviations; the labels of real stacks have 0.9 or more, and under 0.2 once mirrored


def check_mask(mask: GivenMask, image: Source, settings: Settings) -> None:
    if not settings.check_input:
        return
    regions = sample_regions(mask.source.array, image.array)
    values, voxels = (np.stack([*read_regions(source.array, regions)]) for source in (mask.source, image))
    fault = None if settings.labels else find_mask_fault(values, settings, "--mask-channel")
    # Even a mirrored mask fits the slab in the middle of the volume, so that one is not judged if there are others.
    values, voxels = (np.delete(slabs, len(slabs) // 2, 0) if len(slabs) > 2 else slabs for slabs in (values, voxels))
    inside = mask.choose_vessels(np.concatenate(values))
    if fault := fault or _find_misfit(inside, np.concatenate(voxels), settings.dark_vessels):
        raise VascdaskError(f"the mask {mask.source.name} {fault}. To trace it as it is, give --no-check-input")


def step_at_outline(inside: np.ndarray, planes: np.ndarray) -> float:
    """By how many standard deviations the image is brighter just inside the mask than just outside; NaN if unknown."""
    planes = ndimage.gaussian_filter(planes.astype(np.float32), SMOOTHING_VOXELS, truncate=2, axes=(1, 2))
    size = (1, 2 * RIM_VOXELS + 1, 2 * RIM_VOXELS + 1)
    rim = ndimage.maximum_filter(inside, size) & ~ndimage.minimum_filter(inside, size) & np.isfinite(planes)
    inner, outer = planes[rim & inside].astype(float), planes[rim & ~inside].astype(float)
    if min(len(inner), len(outer)) < FEWEST_RIM_VOXELS or not (deviation := np.sqrt((inner.var() + outer.var()) / 2)):
        return np.nan
    return float((inner.mean() - outer.mean()) / deviation)


def _find_misfit(inside: np.ndarray, planes: np.ndarray, dark_vessels: bool) -> str | None:
    step = step_at_outline(inside, planes) * (-1 if dark_vessels else 1)
    if step <= -LEAST_STEP:
        shade, remedy = ("brighter", "leave out") if dark_vessels else ("darker", "give")
        return f"marks what is {shade} than its surroundings; if those are vessels, {remedy} --dark-vessels"
    if step < LEAST_STEP:
        return "outlines nothing that the image shows; it may be mirrored, shifted, or of another image or channel"
    return None
