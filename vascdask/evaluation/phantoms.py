"""Made-up images of vessels whose graph is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from vascdask.errors import VascdaskError
from vascdask.evaluation.artefacts import ARTEFACTS, specimen_depth
from vascdask.evaluation.bed import grow_bed
from vascdask.evaluation.imaging import rough_mask, simulate_image
from vascdask.evaluation.linked_points import LinkedPoints
from vascdask.evaluation.recipes import KINDS, Lengths, Recipe
from vascdask.evaluation.rendering import render
from vascdask.evaluation.staining import vessel_brightness
from vascdask.graph.tables import Graph
from vascdask.settings import PHANTOM_KIND, PHANTOM_SEED, PHANTOM_SHAPE

SIDE_VOXELS = (8, 4096)
MOST_VOXELS = 512**3  # a phantom is made in memory, at some 30 bytes a voxel
MOST_VOLUME_MM3 = 2.0  # some 50,000 capillaries, which are tried one by one
VOXEL_SIZE_UM = (0.1, 20.0)  # from confocal microscopes to those that cannot see a capillary
SNR_DB = (-10.0, 60.0)  # above this, rounding to 16 bits would set the noise


@dataclass(frozen=True, eq=False)
class Phantom:
    image: np.ndarray  # z, y, x: uint16, float32 if it has NaNs, or uint8 if it is a mask
    voxel_size: Lengths  # µm
    truth: Graph  # cut at the centres of the outermost voxels
    is_mask: bool
    mask: np.ndarray  # bool: the voxels that lie at least half in a vessel, lumen and gaps included


def make_phantom(
    kind: str = PHANTOM_KIND,
    shape: Sequence[int] = PHANTOM_SHAPE,
    voxel_size: Sequence[float] | None = None,
    seed: int = PHANTOM_SEED,
    **options: Any,
) -> Phantom:
    """A phantom of one of the `KINDS`, with any field of its `Recipe` overridden by name.

    The vessels depend only on the seed, the volume's size in µm, `wide_vessels` and whether there is a specimen.
    """
    recipe = _recipe(kind, voxel_size, options)
    _check_volume(shape, recipe.voxel_size)
    if seed < 0:
        raise VascdaskError(f"the seed must be 0 or more, not {seed}")
    for_bed, for_stain, for_image = np.random.default_rng(seed).spawn(3)
    voxel = recipe.voxel_size
    extent = (np.array(shape) - 1) * voxel
    has_specimen = not {"empty-space", "bright-edge"}.isdisjoint(recipe.artefacts)

    def depth_of(points: np.ndarray) -> np.ndarray:
        return specimen_depth(points[..., 0], points[..., 1], points[..., 2], extent)

    bed = LinkedPoints(np.empty((0, 4)), np.empty((0, 2), np.int64))
    if recipe.vessels:
        bed = grow_bed(extent, for_bed, recipe.wide_vessels, depth_of if has_specimen else None)
    whole = bed.graph()  # not the cut one, whose vessels would end in round tips at the faces
    mask = render(whole, shape, voxel) >= 0.5
    dye = render(whole, shape, voxel, brightness=vessel_brightness(whole, recipe, for_stain), wall_um=recipe.wall_um)
    if recipe.is_mask:
        image = rough_mask(dye, recipe, for_image)
    else:
        z, y, x = (index * step for index, step in zip(np.indices(shape, sparse=True), voxel, strict=True))
        image = simulate_image(dye, recipe, specimen_depth(z, y, x, extent) if has_specimen else None, for_image)
    return Phantom(image, voxel, bed.clip(extent).graph(), recipe.is_mask, mask)


def _recipe(kind: str, voxel_size: Sequence[float] | None, options: dict[str, Any]) -> Recipe:
    _check_choices("kind", [kind], list(KINDS))
    _check_choices("option", list(options), [field.name for field in fields(Recipe)])
    if voxel_size is not None:
        options = {**options, "voxel_size": tuple(float(step) for step in voxel_size)}
    recipe = replace(KINDS[kind], **options)
    _check_choices("artefact", recipe.artefacts, ARTEFACTS)
    if recipe.is_mask and (recipe.artefacts or recipe.snr_db is not None):
        raise VascdaskError(f"the kind {kind!r} is a mask, so it takes neither an SNR nor artefacts")
    if recipe.snr_db is not None and not SNR_DB[0] <= recipe.snr_db <= SNR_DB[1]:
        raise VascdaskError(f"the SNR must be from {SNR_DB[0]:g} to {SNR_DB[1]:g} dB, not {recipe.snr_db:g}")
    return recipe


def _check_choices(what: str, given: Sequence[str], choices: Sequence[str]) -> None:
    for name in [given] if isinstance(given, str) else given:
        if name not in choices:
            raise VascdaskError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")


def _check_volume(shape: Sequence[int], voxel_size: Sequence[float]) -> None:
    for name, values, (low, high), unit in (
        ("shape", shape, SIDE_VOXELS, "voxels"),
        ("voxel size", voxel_size, VOXEL_SIZE_UM, "µm"),
    ):
        if len(values) != 3 or not all(low <= value <= high for value in values):
            raise VascdaskError(f"the {name} must be Z Y X, each from {low:g} to {high:g} {unit}, not {tuple(values)}")
    if math.prod(shape) > MOST_VOXELS:
        raise VascdaskError(f"the shape {tuple(shape)} is past the limit of {MOST_VOXELS:,} voxels (512 cubed)")
    volume = math.prod(shape) * math.prod(voxel_size) / 1e9
    if volume > MOST_VOLUME_MM3:
        raise VascdaskError(
            f"the shape and voxel size give {volume:.3g} mm³, past the limit of {MOST_VOLUME_MM3:g} mm³"
        )
