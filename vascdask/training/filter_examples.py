"""Random phantoms as the learned filter's inputs, with the outputs that it should give."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vascdask.methods.vesselness.features import aspect_of
from vascdask.methods.vesselness.network import Level
from vascdask.methods.vesselness.pyramid import LEVELS, coarsen, level_factors, level_steps
from vascdask.training.phantoms import random_grid, random_phantom

NEARBY_CORE = 0.15  # a finer level must run wherever a core is at least this high
FIRST_LEVELS = (0.76, 0.14, 0.10)  # the shares of the phantoms that stand for level 0, 1 and 2


@dataclass(frozen=True)
class Example:
    """A phantom's pyramid from `first_level` up. For each level: the image, the cores, and where one is nearby."""

    first_level: int
    voxel_size: tuple[float, ...]
    volumes: list[tuple[np.ndarray, ...]]

    def turned(self, rng: np.random.Generator) -> "Example":
        """Mirrored at random, with y and x swapped or, rarely, any axes. Light mostly comes from the first plane."""
        axes = rng.permutation(3) if rng.random() < 0.07 else [(0, 1, 2), (0, 2, 1)][rng.integers(2)]
        ways = tuple(slice(None, None, way) for way in (rng.choice([1, -1], p=[0.65, 0.35]), *rng.choice([1, -1], 2)))
        volumes = [tuple(volume[ways].transpose(axes) for volume in level) for level in self.volumes]
        return Example(self.first_level, tuple(np.take(self.voxel_size, axes).tolist()), volumes)

    def level(self, index: int) -> Level:
        aspect = aspect_of(self.voxel_size, level_factors(self.voxel_size)[index + 1])
        return Level(
            np.ascontiguousarray(self.volumes[index][0]),
            (0, 0, 0),
            level_steps(self.voxel_size)[index],
            aspect,
            self.first_level + index,
        )


def random_example(seed: int, number: int) -> Example:
    rng = np.random.default_rng([seed, number])
    first = int(rng.choice(len(FIRST_LEVELS), p=FIRST_LEVELS))
    phantom = random_phantom(*random_grid(first, rng), first, rng)
    core = np.where(np.isnan(phantom.image), np.float32(np.nan), phantom.cores[0])
    pyramid = [(phantom.image, core, (phantom.cores[1] > NEARBY_CORE).astype(np.float32))]
    for step in level_steps(phantom.voxel_size)[: LEVELS - first - 1]:
        image, core, share = (coarsen(np.ascontiguousarray(volume), step) for volume in pyramid[-1])
        pyramid.append((image, core, share))
    volumes: list[tuple[np.ndarray, ...]] = []
    for level, (image, core, share) in enumerate(pyramid, first):
        around = ndimage.binary_dilation(share > 0.3) if level > 1 else False  # level 1 must see past a vessel's sides
        volumes.append((image, core, (share > 0) | around))
    return Example(first, phantom.voxel_size, volumes)
