"""Warnings that go with a graph's measures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from vascdask.commands.measure.census import Census
from vascdask.methods.measures.overlaps import overlap_warning
from vascdask.results.atlas import Atlas

MUCH = 0.1  # of the vessels' length or the image's extent; so large a mismatch is pointed out
STATED_TOLERANCE = 0.02  # of the length; rounding explains no more


def notes(census: Census, regions: pd.DataFrame) -> list[str]:
    atlas = census.specimen.atlas
    return [*filter(None, _of_graph(census)), *_of_volumes(census), *(_of_atlas(atlas, regions) if atlas else ())]


def _of_graph(census: Census) -> Iterator[str]:
    yield overlap_warning(census.network["overlap_share"])
    lengths = census.tally.sums["length"]
    if lengths[0] > MUCH * lengths.sum():
        yield f"{lengths[0] / lengths.sum():.0%} of the vessels' length is outside {census.specimen.description}"
    if (bare := (census.graph.nodes.radius_um == 0).mean()) > MUCH:
        yield f"{bare:.0%} of the nodes have a radius of 0, so diameters, surfaces and volumes are too low"
    if "length_um" in census.graph.segments:
        stated, measured = census.graph.segments.length_um.sum(), lengths.sum() / census.scale
        if abs(stated - measured) > STATED_TOLERANCE * measured:
            yield (
                f"the segments are said to be {stated / 1000:.4g} mm long, but their centrelines, which are what is "
                f"measured, are {measured / 1000:.4g} mm; a segment with no points is straight"
            )


def _of_volumes(census: Census) -> Iterator[str]:
    """Signs that a volume does not lie where it should."""
    specimen = census.specimen
    volumes = {
        specimen.tissue: "tissue mask",
        specimen.exclude: "exclusion mask",
        census.image: "intensity image",
        specimen.atlas.labels if specimen.atlas else None: "atlas",
    }
    for raster, name in volumes.items():
        if not raster:
            continue
        short = (raster.bounds - specimen.bounds) * [[1], [-1]]  # by how much it fails to reach each face
        gaps = short if specimen.is_crop else np.abs(short)
        if (gaps > MUCH * np.ptp(specimen.bounds, axis=0) + raster.voxel_size).any():
            spans = [", ".join(f"{a:.5g} to {b:.5g}" for a, b in box.T) for box in (raster.bounds, specimen.bounds)]
            yield f"the {name} spans {spans[0]} µm in z, y, x, but the volume spans {spans[1]}"


def _of_atlas(atlas: Atlas, regions: pd.DataFrame) -> Iterator[str]:
    length = regions.length_mm.iloc[0]
    labelled = regions[(regions.hemisphere == "both") & (regions.region_id > 0).fillna(False)]
    unlabelled = length - labelled.length_mm[labelled.depth == 1].sum()
    if unlabelled > MUCH * length:
        yield f"{unlabelled / length:.0%} of the vessels' length is in no region of the atlas"
    unnamed = labelled.region_id[~labelled.region_id.isin(atlas.names.index)]
    if len(unnamed):
        yield f"{len(unnamed):,} labels, such as {unnamed.iloc[0]}, have no name or parent; see --names"
