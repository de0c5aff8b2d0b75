"""Choose a few crops that stand for a volume, from a quick look at many small samples."""

from dataclasses import dataclass, replace

import numpy as np

from vascdask.core.boxes import Box, Grid, Index
from vascdask.methods.calibration.sampling import UNEVEN, find_candidate_patches
from vascdask.methods.segmentation.coarse_statistics import cell_shape, coarse_statistics
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.cropping import is_blockwise
from vascdask.volumes.masks import mask_of

CROP_VOXELS = 256  # the smallest default chunk
PROBE_VOXELS = 128  # the usual stored chunk
PROBES = 48  # they give the share of the volume that has vessels to within about 0.07
OCCUPIED_CROPS = 3
STRIP = (CROP_VOXELS, CROP_VOXELS, 8 * CROP_VOXELS)  # voxels


@dataclass(frozen=True)
class Crop:
    source: Source
    share: float  # of the volume, that is like it


def crops(source: Source, settings: Settings) -> list[Crop]:
    """From dense, middling and sparse parts, in that order, and from the parts that show no vessel."""
    if hasattr(source.array, "place") and not is_blockwise(source.array):
        source = _load_into_memory(
            source.cropped(middle(source.array.shape, STRIP))
        )  # its planes are decoded only once
    grid = Grid.of(source.array.shape, CROP_VOXELS)
    numbers = np.random.default_rng(0).choice(len(grid), min(PROBES, len(grid)), replace=False)
    cells = [grid.box(int(number)) for number in numbers]
    signal = np.array(
        [_vessel_signal(source, _cube_inside(cell, PROBE_VOXELS, grid.shape), settings) for cell in cells]
    )
    sizes, order = np.array([cell.size for cell in cells]), np.argsort(-signal, kind="stable")
    groups = [*np.array_split(order[signal[order] > 0], OCCUPIED_CROPS), order[signal[order] == 0]]
    found = []
    for group in filter(len, groups):
        part = source.cropped(_cube_inside(cells[group[len(group) // 2]], CROP_VOXELS, grid.shape))
        found.append(
            Crop(part if is_blockwise(part.array) else _load_into_memory(part), sizes[group].sum() / sizes.sum())
        )
    return found


def middle(shape: Index, most: Index) -> Box:
    """A box near the middle of a volume, on the grid of such boxes."""
    grid = Grid.of(shape, most)
    return grid.box(int(np.ravel_multi_index([(count - 1) // 2 for count in grid.counts], grid.counts)))


def _cube_inside(cell: Box, edge: int, shape: Index) -> Box:
    """A cube at a cell's corner, moved so that as much of it as can be is inside the volume."""
    return Box.of((edge,) * 3, np.minimum(cell.start, np.maximum(np.subtract(shape, edge), 0))) & Box.of(shape)


def _vessel_signal(source: Source, box: Box, settings: Settings) -> float:
    """Higher for more vessel, and 0 for none."""
    voxels = np.asarray(source.array[box.slices])
    if settings.segmented:
        return float(mask_of(voxels, settings.threshold, settings.labels).mean())
    cell, whole = cell_shape(source.voxel_size), Box.of(box.shape)
    found = find_candidate_patches(
        coarse_statistics(voxels, cell, -1.0 if settings.dark_vessels else 1.0), whole, box.shape, cell
    )
    return float(found["high_range"].sum(where=found["high_range"] > UNEVEN * found["median_range"]))


def _load_into_memory(source: Source) -> Source:
    return replace(source, array=np.ascontiguousarray(source.array[:, :, :]))
