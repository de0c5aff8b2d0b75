"""The dye in a random specimen: its vessels, stained in any of the usual ways, and what is not vessel."""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial import KDTree

from vascdask.training.fields import Fields, soft_step
from vascdask.training.painting import THINNEST, paint_walls
from vascdask.training.vessels import Vessels


def paint_vessels(vessels: Vessels, flat_share: float, fields: Fields) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's distance outside a wall, which may be flattened and rough, and the point that the wall is of."""
    rng, count = fields.rng, vessels.vessel.max(initial=0) + 1
    direction = rng.normal(size=(count, 3)) + np.array([fields.scale_between(0.3, 30), 0, 0])
    most = fields.between(1.5, 3.6) if fields.chance(flat_share) else fields.between(1, 1.3)
    ratio = rng.uniform(fields.between(1, most), most, count)
    flattening = np.column_stack([direction / np.linalg.norm(direction, axis=1, keepdims=True), ratio])
    outside, owner = paint_walls(
        vessels.points, vessels.links, flattening[vessels.vessel], fields.shape, fields.spacing
    )
    if fields.has_flaw(0.4) and len(vessels.points):
        size = vessels.capillary_radius * fields.scale_between(0.4, 3)
        depth = np.minimum(vessels.points[:, 3], 1.5 * size).astype(np.float32) * fields.between(0.05, 0.25)
        outside += depth[owner] * fields.grain(size)
    return outside, owner


def stain_vessels(vessels: Vessels, outside: np.ndarray, owner: np.ndarray, fields: Fields) -> np.ndarray:
    """The dye in the vessels, which is about 1 in a capillary."""
    if not len(vessels.points):
        return np.zeros(fields.shape, np.float32)
    capillary, radius = max(vessels.capillary_radius, THINNEST), vessels.points[:, 3].astype(np.float32)
    dye = soft_step(-outside)
    if fields.has_flaw(0.22):  # only the wall is stained, in every vessel or in the wide ones
        wall = max(capillary * fields.scale_between(0.18, 1.5), 0.8)
        hollow = (radius > (0 if fields.chance(0.6) else 2 * capillary)) * np.float32(min(fields.between(0.5, 1.3), 1))
        dye *= 1 - hollow[owner] * soft_step(-outside - wall)
        dye *= np.float32(max(capillary / wall / 2, 1) ** 0.5)
    elif fields.chance(0.15):  # the signal follows the speed of the blood
        dye *= np.clip(fields.between(0.3, 0.7) - outside / np.maximum(radius, 1)[owner], 0, 1.2)
    dye *= _brightness(vessels, fields)[owner]
    if fields.has_flaw(0.4):  # patchy stain
        dye *= np.exp(fields.between(0.1, 0.65) * fields.grain(capillary * fields.scale_between(0.35, 2.5)))
    if fields.has_flaw(0.22):  # red cells shadow the plasma, and the scan draws them out into streaks
        size = capillary * fields.scale_between(0.3, 1) * np.array([fields.between(0.2, 1), 1, 1])
        size *= np.array([1, 0.4, 2]) if fields.chance(0.3) else 1
        dye *= 1 - fields.between(0.4, 0.9) * soft_step(3 * (fields.grain(size) - fields.between(0.2, 1)))
    return dye


def _brightness(vessels: Vessels, fields: Fields) -> np.ndarray:
    """For each point: it differs between vessels, with the radius, and along each vessel, which may have gaps."""
    rng, radius, count = fields.rng, vessels.points[:, 3], len(vessels.points)
    level = np.exp(fields.between(0, 0.55) * rng.normal(size=vessels.vessel.max() + 1))[vessels.vessel]
    level *= (radius / vessels.capillary_radius) ** (fields.between(-0.35, 0.9) * fields.chance(0.6))
    level *= np.exp(fields.between(0, 0.4) * fields.chance(0.6) * lfilter([0.4], [1, -0.92], rng.normal(size=count)))
    if fields.has_flaw(0.45):
        depth = fields.scale_between(0.04, 0.4)
        for row in rng.integers(count, size=rng.poisson(count * fields.scale_between(0.001, 0.012))):
            if radius[row] < 1.8 * vessels.capillary_radius:
                level[row : row + rng.integers(3, 15)] *= depth * rng.uniform(0.5, 1.5)
    return (level * np.minimum(radius / THINNEST, 1) ** 2).astype(np.float32)


def add_tissue(dye: np.ndarray, outside: np.ndarray, vessels: Vessels, fields: Fields) -> np.ndarray:
    """Add what lies between the vessels. Its levels are relative to a capillary's, less what blur takes from that."""
    visible = np.float32(min(vessels.capillary_radius / 1.5, 1) ** 2)
    capillary = max(vessels.capillary_radius, THINNEST)
    tissue = np.full(fields.shape, fields.scale_between(0.01, 0.4) if fields.chance(0.8) else 1, np.float32)
    for _ in range(fields.rng.integers(4)):
        stretch = np.exp(0.35 * fields.rng.normal(size=3))
        texture = fields.grain(max(capillary * fields.scale_between(0.15, 4), fields.between(0.5, 1.2)) * stretch)
        tissue += fields.scale_between(0.008, 0.12) * (np.exp(0.7 * texture) if fields.chance(0.4) else texture + 2)
    if fields.has_flaw(0.2):  # dye has leaked around dark cells
        region = soft_step(fields.grain(fields.between(12, 40)) * fields.between(0.5, 4) - fields.between(-1, 1))
        cells = soft_step(3 * (fields.grain(capillary * fields.between(0.8, 2.2)) - fields.between(0.2, 1.2)))
        tissue += fields.between(0.12, 0.55) * region * (1 - fields.between(0.4, 0.9) * cells)
    if fields.has_flaw(0.16):  # an organ, a bone or a membrane
        height = fields.grain(fields.between(20, 50)) * 25 + fields.ramp(fields.rng.normal(size=3))
        shell = soft_step(height / fields.scale_between(1, 6))
        shell *= soft_step(fields.between(1.5, 5) - height) if fields.chance(0.3) else 1
        grain = fields.grain(capillary * fields.scale_between(0.7, 4))
        grain = 1.6 * (0.8 - np.abs(grain)) if fields.chance(0.4) else grain  # folded, as the bowel is
        tissue += fields.scale_between(0.12, 0.8) * shell * np.exp(fields.between(0, 0.45) * grain)
    free = soft_step(outside)
    dye = dye + visible * (tissue * free + tissue.min() * (1 - free)) if fields.chance(0.6) else dye + visible * tissue
    for _ in range(fields.has_flaw(0.5) * (1 + fields.chance(0.3))):
        dye += visible * free * _cells(vessels, capillary, fields)
    if fields.has_flaw(0.25):  # bright specks
        specks = fields.rng.integers(dye.size, size=int(fields.scale_between(2, 200)))
        dye.flat[specks] += fields.scale_between(2, 20) * capillary * fields.rng.lognormal(0, 0.6, len(specks))
    return np.maximum(dye, 0)


def _cells(vessels: Vessels, capillary: float, fields: Fields) -> np.ndarray:
    """Round and oblong bodies of one kind, which may keep clear of the vessels or press against them."""
    rng, extent = fields.rng, fields.shape * fields.spacing
    size = min(capillary * fields.scale_between(0.7, 1.8 if fields.chance(0.5) else 5), 12)
    count = min(rng.poisson(np.prod(extent) * fields.scale_between(0.004, 0.09) / (6 * size**3)) + 1, 4000)
    centres, radius = (rng.random((count, 3)) * 1.1 - 0.05) * extent, size * rng.uniform(0.55, 1.35, count)
    if len(vessels.points):
        apart, nearest = KDTree(vessels.points[:, :3]).query(centres)
        kept = apart - vessels.points[nearest, 3] > fields.between(0.4, 1.4) * radius
        centres, radius, count = centres[kept], radius[kept], int(kept.sum())
    if not count:
        return np.zeros(fields.shape, np.float32)
    half = rng.normal(size=(count, 3)) * size * fields.between(0.1, 0.7)
    points = np.vstack([np.column_stack([centres + way * half, radius]) for way in (-1, 1)])
    links = np.column_stack([np.arange(count), count + np.arange(count)])
    distance, owner = paint_walls(points, links, np.tile([1.0, 0, 0, 1], (count, 1)), fields.shape, fields.spacing)
    level = fields.scale_between(0.35, 1.9) * rng.lognormal(0, fields.between(0.15, 0.5), count).astype(np.float32)
    bodies = level[owner] * soft_step(-distance)
    if fields.chance(0.25):  # the nucleus, or the nucleolus, takes less stain
        core = (radius * fields.between(0.3, 0.8)).astype(np.float32)
        bodies *= 1 - fields.between(0.2, 0.9) * soft_step(-distance - core[owner])
    return bodies * np.exp(fields.between(0.1, 0.35) * fields.grain(size / 3)) if fields.chance(0.35) else bodies
