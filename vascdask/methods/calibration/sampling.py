"""Choose the patches to calibrate from: on a lattice fixed to the volume, and in the tissue."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from vascdask.core.boxes import Box, Grid, Index
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.background import Background, estimate_background
from vascdask.methods.segmentation.coarse_statistics import LEVEL, PEAK

PATCH_VOXELS = 64
MOST_CANDIDATES = 32768  # bounds what the client holds
SAMPLE_VOXELS = 12_000_000  # some thousands of cross-sections in brain tissue, which give the blur to 3%
UNEVEN = 2.2  # the ratio of the 97th percentile of a cell's range to its median; noise alone gives 1.8
FEWEST_PATCHES = 4
MOST_PATCHES = 64  # each has a fixed cost, however thin the volume
CANDIDATE = np.dtype(
    [("patch", np.int64), ("high_range", np.float32), ("median_range", np.float32), ("level", np.float32)]
)


@dataclass(frozen=True)
class Patch:
    """Some voxels, and the coarse statistics of the cells in and around them."""

    image: np.ndarray
    box: Box
    maps: np.ndarray
    cells: Box

    def background(self, calibration: Calibration) -> Background:
        """Wide vessels are not known yet, so they count as background, and their walls are not followed as steps."""
        return estimate_background(self.maps, self.cells, replace(calibration, largest_radius=0), at_steps=False)

    def cropped(self, known: np.ndarray) -> "Patch":
        """Without the outer planes in which no voxel is known, so that padding is treated as a face."""
        if known.all() or not known.any():
            return self
        (slices,) = ndimage.find_objects(known.view(np.uint8))
        image = np.ascontiguousarray(self.image[slices])
        return replace(self, image=image, box=Box.of(image.shape, np.add(self.box.start, [s.start for s in slices])))


def find_candidate_patches(maps: np.ndarray, box: Box, shape: Index, cell: Index) -> np.ndarray:
    """A CANDIDATE record for each patch of the lattice in `box`, whose coarse statistics are `maps`."""
    grid, records = Grid.of(shape, PATCH_VOXELS), []
    stride = int(np.ceil((len(grid) / MOST_CANDIDATES) ** (1 / 3)))
    for patch in grid.touching(box):
        if sum(np.remainder(np.unravel_index(patch, grid.counts), stride)) == 0:
            part = maps[(slice(None), *grid.box(patch).coarsened(cell).within(box.coarsened(cell)))]
            ranges = np.sort((part[PEAK] - part[LEVEL])[part[PEAK] > part[LEVEL]])
            if len(ranges):
                records.append(
                    (patch, ranges[len(ranges) * 97 // 100], ranges[len(ranges) // 2], np.nanmax(part[LEVEL]))
                )
    return np.array(records, CANDIDATE)


def sample_boxes(candidates: np.ndarray, shape: Index) -> list[Box]:
    """Patches spread evenly over those that show structure; failing that, those with the widest range of levels."""
    grid, candidates = Grid.of(shape, PATCH_VOXELS), np.sort(candidates, order="patch")
    structured = candidates["high_range"] > UNEVEN * candidates["median_range"]
    structured[np.argsort(-candidates["high_range"], kind="stable")[:FEWEST_PATCHES]] = True
    patches = candidates["patch"][structured]
    count = min(len(patches), SAMPLE_VOXELS // grid.box(0).size, MOST_PATCHES)
    return [grid.box(patch) for patch in patches[np.arange(count) * len(patches) // max(count, 1)]]


def brightest_boxes(candidates: np.ndarray, shape: Index, apart: Index, count: int) -> list[Box]:
    """The patches with the brightest plateaus, where wide vessels are; none within `apart` voxels of another."""
    grid, boxes = Grid.of(shape, PATCH_VOXELS), list[Box]()
    for patch in np.sort(candidates, order=["level", "patch"])["patch"][::-1][: 64 * count]:
        if len(boxes) < count and not any((grid.box(patch, apart) & box).size for box in boxes):
            boxes.append(grid.box(patch))
    return boxes
