"""Phantoms in which many vessels cross and touch: several networks, grown through each other."""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.spatial import KDTree

from vascdask.training.fields import Fields, soft_step
from vascdask.training.phantoms import Phantom, random_phantom
from vascdask.training.specimen import paint_vessels, stain_vessels
from vascdask.training.vessels import NO_POINT, Vessels, grow_vessels, log_uniform

FUSED_OVERLAP = 1.2  # radii of the thinner; two vessels that overlap by more are joined
NEAREST_POINTS = 24  # among which the deepest overlap is sought
SMOOTH_EXTENT = np.array([44, 88, 88])  # voxels of the finest axis


def superimpose(one: Vessels, other: Vessels) -> Vessels:
    """Neither avoids the other, so their axes miss by every distance. Those that nearly meet form a junction."""
    count = len(one.points)
    before, joins = (np.where(rows == NO_POINT, NO_POINT, rows + count) for rows in (other.before, other.joins))
    if count:
        ranks = np.arange(min(count, NEAREST_POINTS)) + 1
        apart, near = KDTree(one.points[:, :3]).query(other.points[:, :3], ranks)
        radii = other.points[:, 3:], one.points[near, 3]
        overlap = (np.add(*radii) - apart) / np.minimum(*radii)
        is_fused = (overlap.max(1) > FUSED_OVERLAP) & (joins == NO_POINT)
        joins[is_fused] = near[is_fused, overlap[is_fused].argmax(1)]
    return replace(
        one,
        points=np.vstack([one.points, other.points]),
        before=np.append(one.before, before),
        joins=np.append(one.joins, joins),
        vessel=np.append(one.vessel, other.vessel + one.vessel.max(initial=0) + 1),
        pitch=min(one.pitch, other.pitch),
    )


def tortuous_phantom(rng: np.random.Generator) -> Phantom:
    """Two capillary beds, with any of the flaws of the other phantoms."""

    def grow(extent: np.ndarray, radius: float, widest: float, is_surface: bool, rng: np.random.Generator) -> Vessels:
        scales = (1, rng.uniform(1, 1.6))
        return superimpose(*(grow_vessels(extent, radius * scale, widest, is_surface, rng) for scale in scales))

    return random_phantom(rng, grow)


def smooth_phantom(rng: np.random.Generator) -> Phantom:
    """Vessels that bend and fork seldom for their width, as arteries and veins do, in a clear image."""
    size = np.array([log_uniform(rng, 1, 4) if rng.random() < 0.4 else 1, 1, 1])
    fields = Fields(tuple((SMOOTH_EXTENT / size).astype(int).tolist()), size, rng, 0.3)
    radius, slenderness = max(log_uniform(rng, 1.3, 5), size[0] / 2), log_uniform(rng, 1.5, 4)
    networks = (
        _grow_slender(radius * log_uniform(rng, 0.7, 1.4), slenderness, rng)
        for _ in range(round(1 + slenderness**2 / 2))
    )
    vessels = reduce(superimpose, networks)
    outside, owner = paint_vessels(vessels, 0.1, fields)
    dye = stain_vessels(vessels, outside, owner, fields) + 0.03 * soft_step(outside)
    blur = fields.between(0.5, 1.2) * np.array([fields.scale_between(1, 2.5), 1, 1])
    image = fields.blur(dye, blur) + fields.scale_between(0.015, 0.15) * fields.white()
    return Phantom(100 + 500 * image, np.ones(fields.shape, bool), vessels, tuple(map(float, size)), outside < 0.5)


def _grow_slender(radius: float, slenderness: float, rng: np.random.Generator) -> Vessels:
    """A network with the bends and forks of vessels that are `slenderness` times as wide. Some have trunks."""
    wide = grow_vessels(SMOOTH_EXTENT * 1.0, radius * slenderness, 2 * radius * slenderness, False, rng)
    return replace(wide, points=wide.points / (1, 1, 1, slenderness), capillary_radius=radius)


def rough_mask(phantom: Phantom, rng: np.random.Generator) -> np.ndarray:
    """The vessels as a person or a network might outline them: too wide or too thin, and drawn out along z."""
    fields = Fields(phantom.image.shape, np.array(phantom.voxel_size), rng, 1.0)
    radius, deep = phantom.vessels.capillary_radius, fields.scale_between(0.2, 1.5)
    inside = paint_vessels(phantom.vessels, 0.2, fields)[0] < fields.between(0, 0.3) * radius
    return fields.blur(inside * np.float32(1), radius * np.array([deep, 0.25, 0.25])) > fields.between(0.25, 0.5)
