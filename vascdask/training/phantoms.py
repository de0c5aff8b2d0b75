"""One random phantom: vessels, stain, tissue and instrument, each with its flaws drawn at random."""

from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Index
from vascdask.training import microscope, specimen
from vascdask.training.fields import Fields, soft_step
from vascdask.training.painting import paint_cores
from vascdask.training.vessels import Vessels, grow_vessels, log_uniform

WIDEST_RADIUS = (22.0, 20.0, 14.0)  # voxels, in the phantoms that stand for each level
# By how many levels z lags behind y and x: the share of the phantoms, and their shape.
LAGS = {
    -1: (0.03, (96, 64, 64)),
    0: (0.46, (64, 80, 80)),
    1: (0.24, (32, 80, 80)),
    2: (0.21, (20, 96, 96)),
    3: (0.06, (12, 96, 96)),
}
COARSE_EDGES = (64, 48)  # in voxels, of those for level 1 and 2, which cost more for their size
SURFACE_SHARES = (0.12, 0.5, 0.55)  # of each level's phantoms, that are thin stacks of an organ's surface
SURFACE_PLANES = 16


@dataclass(frozen=True)
class Phantom:
    image: np.ndarray  # NaN where it has no data
    cores: np.ndarray  # as `paint_cores` gives them
    vessels: Vessels
    voxel_size: tuple[float, ...]


def random_grid(level: int, rng: np.random.Generator) -> tuple[Index, float, bool]:
    """The first arguments of a phantom for this level. Each shape halves evenly, so its pyramid can be mirrored."""
    lag = int(rng.choice(list(LAGS), p=[share for share, _ in LAGS.values()]))
    lag = min(lag, 0) if level and rng.random() < 0.5 else lag - (lag > 1) * (level > 0)
    depth = 1.0 if lag == 0 and rng.random() < 0.5 else 2 ** (lag + rng.uniform(-0.49 * (lag >= 0), 0.49))
    shape: Index = LAGS[lag][1]
    is_surface = lag >= 0 and rng.random() < SURFACE_SHARES[level]
    if level:
        shape = (min(shape[0], COARSE_EDGES[level - 1]), *(COARSE_EDGES[level - 1],) * 2)
    if is_surface:
        shape = (min(shape[0], SURFACE_PLANES), *np.add(shape[1:], 16).tolist())
    return shape, depth, is_surface


def random_phantom(shape: Index, depth: float, is_surface: bool, level: int, rng: np.random.Generator) -> Phantom:
    """A phantom whose voxels are `depth` times as deep as wide, and which stands for this level of a pyramid.

    A surface is a thin stack, along which run wide vessels that may be thicker than it.
    """
    voxel_size, planes = np.array([depth, 1.0, 1.0]), max(round(depth), 1)
    fine = Fields((shape[0] * planes, *shape[1:]), voxel_size / (planes, 1, 1), rng, rng.uniform(0.25, 1.25))
    radius = _capillary_radius(depth, level, rng)
    vessels = grow_vessels(shape * voxel_size, radius, WIDEST_RADIUS[level] * (1 + 0.4 * is_surface), is_surface, rng)
    outside, owner = specimen.paint_vessels(vessels, 0.55 if is_surface else 0.2, fine)
    present = np.ones(fine.shape, np.float32)
    if fine.chance(0.08):  # a part of the tissue, or all of it, has no stained vessel
        present *= soft_step(fine.ramp(rng.normal(size=3)) / 3) * fine.chance(0.6)
        outside = np.where(present > 0.5, outside, np.float32(1e3))
    dye = specimen.stain_vessels(vessels, outside, owner, fine)
    dye = specimen.add_tissue(dye, outside, radius, fine)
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
    cores = paint_cores(vessels.points, vessels.links, shape, voxel_size, 2.0**level) * present[middle::planes]

    blur[0] = np.hypot(blur[0], averaged * depth / 3.5)
    contrast = 1 - np.exp(-(radius**2) / (2 * np.sqrt(np.prod(blur[:2] ** 2 + 0.08))))
    area = np.pi * max(np.hypot(radius, 1.4 * blur[0]) / depth, 0.6) * np.hypot(radius, 1.4 * blur[1])
    area *= min(vessels.pitch / (5 * np.hypot(radius, 1.4 * blur[1])), 1) ** 2  # a dense bed in noise is only texture
    if level:  # vessels that are thinner than these voxels are found at a finer level
        contrast = max(contrast, coarse.between(0, 0.4))
    image = microscope.detect(image * microscope.illuminate(coarse), contrast, area, coarse)
    filler = np.nan if coarse.chance(0.9) else image.min() - np.ptp(image) * coarse.between(0, 0.5) * coarse.chance(0.5)
    _add_padding(image, cores, is_surface, coarse, filler)
    return Phantom(image, cores, vessels, tuple(voxel_size.tolist()))


def _capillary_radius(depth: float, level: int, rng: np.random.Generator) -> float:
    if level and rng.random() < 0.55:
        return log_uniform(rng, 1.5, 7)
    radius = log_uniform(rng, 1, 3.6) if rng.random() < 0.68 else log_uniform(rng, 0.55, 8)
    return max(radius / 2**level, 0.25 * depth, 0.3)


def _add_padding(image: np.ndarray, cores: np.ndarray, is_thin: bool, fields: Fields, filler: float) -> None:
    """Cut the volume short at some faces, so that they fall anywhere in the pyramid's cells, and stacks may be thin."""
    for axis, size in enumerate(image.shape):
        most = int(size * (0.42 if axis == 0 and fields.chance(0.25) else 0.08)) + 1
        low, high = fields.rng.integers(most + 1, size=2) * (fields.rng.random(2) < (0.2, 0.7))
        if is_thin and axis == 0:
            low, high = fields.rng.integers(size // 2 - 1, size=2) * fields.chance(0.75)
        for part in (slice(low), slice(size - high, size)):
            where = (*[slice(None)] * axis, part)
            image[where], cores[(slice(None), *where)] = filler, 0
