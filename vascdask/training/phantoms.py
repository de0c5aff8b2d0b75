"""One random phantom: vessels, stain, tissue and instrument, each with its flaws drawn at random."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vascdask.training import microscope, specimen
from vascdask.training.fields import Fields, soft_step
from vascdask.training.vessels import Vessels, grow_vessels, log_uniform

WIDEST_RADIUS = 22.0  # voxels
# By the nearest power of two to a voxel's depth over its width: the share of the phantoms, and their shape.
GRIDS = {
    -1: (0.03, (112, 80, 80)),
    0: (0.46, (80, 104, 104)),
    1: (0.24, (44, 112, 112)),
    2: (0.21, (24, 128, 128)),
    3: (0.06, (14, 128, 128)),
}
SURFACE_SHARE = 0.1  # are thin stacks of an organ's surface, whose vessels may be thicker than the stack
SURFACE_SHAPE = (14, 144, 144)


@dataclass(frozen=True)
class Phantom:
    image: np.ndarray
    is_stained: np.ndarray  # where the vessels, if any, are there to be seen
    vessels: Vessels
    voxel_size: tuple[float, ...]
    is_blood: np.ndarray


def random_phantom(rng: np.random.Generator, grow: Callable[..., Vessels] = grow_vessels) -> Phantom:
    """Lengths are in units of a voxel's width."""
    power = int(rng.choice(list(GRIDS), p=[share for share, _ in GRIDS.values()]))
    depth = 1.0 if power == 0 and rng.random() < 0.5 else 2 ** (power + rng.uniform(-0.49 * (power >= 0), 0.49))
    is_surface = rng.random() < SURFACE_SHARE
    shape = SURFACE_SHAPE if is_surface else GRIDS[power][1]
    voxel_size, planes = np.array([depth, 1.0, 1.0]), max(round(depth), 1)
    fine = Fields((shape[0] * planes, *shape[1:]), voxel_size / (planes, 1, 1), rng, rng.uniform(0.25, 1.25))
    radius = max(log_uniform(rng, 1, 3.4) if rng.random() < 0.75 else log_uniform(rng, 0.55, 8), 0.25 * depth)
    vessels = grow(voxel_size * shape, radius, WIDEST_RADIUS * (1 + 0.4 * is_surface), is_surface, rng)
    outside, owner = specimen.paint_vessels(vessels, 0.55 if is_surface else 0.2, fine)
    present = np.ones(fine.shape, np.float32)
    if fine.chance(0.08):  # a part of the tissue, or all of it, has no stained vessel
        present *= soft_step(fine.ramp(rng.normal(size=3)) / 3) * fine.chance(0.6)
        outside = np.where(present > 0.5, outside, np.float32(1e3))
    dye = specimen.stain_vessels(vessels, outside, owner, fine)
    dye = specimen.add_tissue(dye, outside, vessels, fine)
    if fine.chance(0.12):
        inside = microscope.specimen_depth(fine)
        dye, present = microscope.cut_surface(dye, inside, radius, fine), present * soft_step(inside)
    image, blur = microscope.apply_optics(dye, soft_step(-outside), radius, vessels.pitch, fine)

    # A plane is a sample of the blurred specimen, or its mean over the step between planes.
    coarse, middle = Fields(shape, voxel_size, rng, fine.severity), (planes - 1) // 2
    averaged = fine.chance(0.5) or blur[0] + radius < 0.6 * depth
    image = image.reshape(shape[0], planes, *shape[1:])
    image = image.mean(1) if averaged else image[:, middle]
    vessels.points[:, 0] -= fine.spacing[0] * ((planes - 1) / 2 if averaged else middle)

    blur[0] = np.hypot(blur[0], averaged * depth / 3.5)
    contrast = 1 - np.exp(-(radius**2) / (2 * np.sqrt(np.prod(blur[:2] ** 2 + 0.08))))
    area = np.pi * max(np.hypot(radius, 1.4 * blur[0]) / depth, 0.6) * np.hypot(radius, 1.4 * blur[1])
    area *= min(vessels.pitch / (5 * np.hypot(radius, 1.4 * blur[1])), 1) ** 2  # a dense bed in noise is only texture
    image = microscope.detect(image * microscope.illuminate(coarse), contrast, area, coarse)
    is_blood = (outside[middle::planes] < 0.5) & (present[middle::planes] > 0.5)
    return Phantom(image, present[middle::planes] > 0.5, vessels, tuple(voxel_size.tolist()), is_blood)
