"""Warnings that go with a graph's measures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from vascdask.commands.measure.morphometry import Morphometry
from vascdask.methods.measures.overlaps import overlap_warning
from vascdask.results.atlas import Atlas

MUCH = 0.1  # of the vessels' length or the image's extent; so large a mismatch is pointed out
STATED_TOLERANCE = 0.02  # of the length; rounding explains no more


def list_warnings(morphometry: Morphometry, regions: pd.DataFrame) -> list[str]:
    atlas = morphometry.space.atlas
    return [
        *filter(None, _warn_of_graph(morphometry)),
        *_warn_of_volumes(morphometry),
        *_warn_of_cells(morphometry),
        *(_warn_of_atlas(atlas, regions) if atlas else ()),
    ]


def _warn_of_graph(morphometry: Morphometry) -> Iterator[str]:
    yield overlap_warning(morphometry.network["overlap_share"])
    lengths = morphometry.tally.sums["length"]
    if lengths[0] > MUCH * lengths.sum():
        yield f"{lengths[0] / lengths.sum():.0%} of the vessels' length is outside {morphometry.space.description}"
    if (bare := (morphometry.graph.nodes.radius_um == 0).mean()) > MUCH:
        yield f"{bare:.0%} of the nodes have a radius of 0, so diameters, surfaces and volumes are too low"
    if "length_um" in morphometry.graph.segments:
        stated, measured = morphometry.graph.segments.length_um.sum(), lengths.sum() / morphometry.scale
        if abs(stated - measured) > STATED_TOLERANCE * measured:
            yield (
                f"the segments are said to be {stated / 1000:.4g} mm long, but their centrelines, which are what is "
                f"measured, are {measured / 1000:.4g} mm; a segment with no points is straight"
            )


def _warn_of_volumes(morphometry: Morphometry) -> Iterator[str]:
    """Signs that a volume does not lie where it should."""
    space = morphometry.space
    volumes = {
        space.tissue: "tissue mask",
        space.exclude: "exclusion mask",
        morphometry.image: "intensity image",
        space.atlas.labels if space.atlas else None: "atlas",
    }
    for raster, name in volumes.items():
        if not raster:
            continue
        short = (raster.bounds - space.bounds) * [[1], [-1]]  # by how much it fails to reach each face
        gaps = short if space.is_crop else np.abs(short)
        if (gaps > MUCH * np.ptp(space.bounds, axis=0) + raster.voxel_size).any():
            spans = [", ".join(f"{a:.5g} to {b:.5g}" for a, b in box.T) for box in (raster.bounds, space.bounds)]
            yield f"the {name} spans {spans[0]} µm in z, y, x, but the volume spans {spans[1]}"


def _warn_of_cells(morphometry: Morphometry) -> Iterator[str]:
    if morphometry.walls and (outside := ~morphometry.cells().in_tissue).mean() > MUCH:
        yield f"{outside.mean():.0%} of the cells lie outside {morphometry.space.description}; are they in µm?"


def _warn_of_atlas(atlas: Atlas, regions: pd.DataFrame) -> Iterator[str]:
    length = regions.length_mm.iloc[0]
    labelled = regions[(regions.hemisphere == "both") & (regions.region_id > 0).fillna(False)]
    unlabelled = length - labelled.length_mm[labelled.depth == 1].sum()
    if unlabelled > MUCH * length:
        yield f"{unlabelled / length:.0%} of the vessels' length is in no region of the atlas"
    unnamed = labelled.region_id[~labelled.region_id.isin(atlas.names.index)]
    if len(unnamed):
        yield f"{len(unnamed):,} labels, such as {unnamed.iloc[0]}, have no name or parent; see --names"
