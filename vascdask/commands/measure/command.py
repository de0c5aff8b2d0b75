"""`measure`: a graph in, a folder of tables and maps out."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.measure.depths import find_depths
from vascdask.commands.measure.maps import Maps
from vascdask.commands.measure.morphometry import Morphometry
from vascdask.commands.measure.regions import IDENTITY, UM_PER_MM, Regions
from vascdask.commands.measure.warnings import list_warnings
from vascdask.commands.report import keep_report_current
from vascdask.commands.run.settings_file import reads_own_table
from vascdask.core.failures import explain_failure
from vascdask.core.sheets import read_sheet, write_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION, part_file, write_table
from vascdask.results.atlas import Atlas, open_atlas
from vascdask.results.exclusion import SIZE_OPTION, open_exclusion, read_exclusion
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import MEASURES
from vascdask.results.loading import GraphLike, list_graph_files, place_of, summary_of
from vascdask.results.measured_space import MeasuredSpace, read_tissue_map
from vascdask.results.measures import ALL_VESSELS, DEFINITIONS, MAPS_NAME, MEASURES_NAME, MEASURES_RECORD_NAME, Measures
from vascdask.results.records import write_record
from vascdask.results.result import identify_run
from vascdask.results.streaming import StreamedGraph
from vascdask.settings import NO_SHRINKAGE
from vascdask.volumes.arrays import store_path
from vascdask.volumes.rasters import Frame, Raster, open_raster
from vascdask.volumes.source import name_of, path_of

SHRINKAGES = (0.1, 10.0)  # from far beyond any clearing to the largest one-step expansion; 20 is a percentage
SHEET_ROWS = 1_048_575  # Excel's limit, less the header
RUN_FACTS = ("vascdask_version", "settings", "estimated")  # what `compare` needs of a summary...
FILTERS = ("least-confidence", "shortest-spur", "shortest-piece", "largest-piece")  # ...and of its edits


@reads_own_table
def measure(
    graph: GraphLike,
    output: Location | StorePath | None = None,
    *,
    settings_file: Location | StorePath | None = None,
    atlas: Any = None,
    names: Location | None = None,
    atlas_voxel_size: Sequence[float] | None = None,
    tissue: Any = None,
    exclude: Any = None,
    surface: Any = None,
    surface_z: float | None = None,
    mask_voxel_size: Sequence[float] | None = None,
    cells: Location | None = None,
    shrinkage: float = NO_SHRINKAGE,
    intensity: Any = None,
    intensity_channel: int | None = None,
    maps: bool = True,
    map_cell: float | None = None,
    csv: bool = False,
) -> Measures:
    """Measure a graph's segments, junctions and regions.

    Each of the volumes below is a path, a URL or an array. docs/measures.md defines every measure.

    Parameters
    ----------
    graph : Graph, Result, path or URL
        Anything that `load_graph` reads.
    output : path or URL, optional
        The folder for the measures, in which any earlier ones are replaced. By default it is `measures` in a result, or
        else `NAME-measures` in the current folder.
    settings_file : path or URL, optional
        A TOML file whose table [measure] has these options. Arguments override it.
    atlas : volume or path, optional
        A volume of region labels, or a brainreg folder.
    names : path, optional
        A CSV file with the `id`, `name` and perhaps `parent_id` of each of the atlas's regions.
    atlas_voxel_size : three floats, optional
        The atlas's z, y, x voxel size in micrometres. It overrides the file's.
    tissue : volume, optional
        A mask that is nonzero where there is tissue.
    exclude : volume, optional
        A mask that is nonzero at what must not count, such as tears and bubbles.
    surface : volume, optional
        A mask whose edge depths are measured from. It is nonzero in the tissue, or else at or above its surface. By
        default they are measured from the edge of the tissue, if that lies in the volume.
    surface_z : float, optional
        The z position in micrometres of a flat surface, such as 0 for a stack that starts at the pia.
    mask_voxel_size : three floats, optional
        The voxel size of the three masks.
    cells : path, optional
        A CSV file of points, with `z_um`, `y_um` and `x_um`, whose distance to the nearest vessel is wanted.
    shrinkage : float
        A length in the image divided by the same length in life.
    intensity : volume, optional
        A stain to average over each segment.
    intensity_channel : int, optional
        The stain's channel, counted from 0.
    maps : bool
        Also make the density maps, and measure the distances from tissue to vessels.
    map_cell : float, optional
        The edge of a map's cells, in micrometres.
    csv : bool
        Also write the tables of segments and junctions as CSV files.

    Returns
    -------
    Measures
        The tables `regions`, `segments`, `junctions`, `diameters`, `distances`, `depths` and `cells`, the `maps` and
        the `summary`.
    """
    if not SHRINKAGES[0] <= shrinkage <= SHRINKAGES[1]:
        raise VascdaskError(f"--shrinkage is imaged length over living length, such as 0.8, not {shrinkage:g}")
    _check_needed(atlas is not None, "--atlas", names=names, atlas_voxel_size=atlas_voxel_size)
    has_mask = any(mask is not None for mask in (tissue, exclude, surface))
    _check_needed(has_mask, "--tissue, --exclude or --surface", mask_voxel_size=mask_voxel_size)
    if surface_z is not None and (surface is not None or not np.isfinite(surface_z)):
        raise VascdaskError("--surface-z must be a number of micrometres, and cannot go with --surface")
    _check_needed(intensity is not None, "--intensity", intensity_channel=intensity_channel)
    _check_needed(maps, "maps", map_cell=map_cell)
    place, summary = place_of(graph), summary_of(graph)
    folder, frame = _choose_folder(output, place, bool(summary)), Frame.of(summary)
    volumes = {"tissue": tissue, "exclude": exclude, "surface": surface, "intensity": intensity, "cells": cells}
    inputs = [*list_graph_files(graph), *(StorePath.of(given) for given in volumes.values() if path_of(given))]
    destination = OutputFolder(folder, MEASURES, inputs)
    destination.check()

    points = None if cells is None else read_sheet(cells, dict.fromkeys(POSITION, float))
    fitted = None if atlas is None else open_atlas(atlas, names, atlas_voxel_size, frame)
    masks = [
        None if tissue is None else open_raster(tissue, frame, mask_voxel_size, SIZE_OPTION),
        None if exclude is None else open_exclusion(exclude, frame, mask_voxel_size),
    ]
    advice = "`vascdask convert` can give it one"
    image = (
        None
        if intensity is None
        else open_raster(intensity, frame, None, advice, intensity_channel, "--intensity-channel")
    )
    stream = StreamedGraph.of(graph, place)
    if csv and len(stream.segments) > SHEET_ROWS:
        raise VascdaskError(f"a spreadsheet holds {SHEET_ROWS:,} rows, and there are more segments; leave out --csv")
    found = read_tissue_map(place, summary) if place and frame and tissue is None else (None, None)
    space = _choose_space(stream, frame, found, fitted, *masks)
    if place and frame and (excluded := read_exclusion(place)):
        space = replace(space, excluded=excluded, description=f"{space.description}, less what an edit excluded")
    grid = Maps(space.bounds, map_cell, stream.nodes.radius_um.median()) if maps else None
    edge = None if surface is None else open_raster(surface, frame, mask_voxel_size, SIZE_OPTION)
    depths = find_depths(space, edge, surface_z, stream.nodes[POSITION].to_numpy(float))
    positions = None if points is None else points[POSITION].to_numpy(float).T
    morphometry = Morphometry(stream, space, 1 / shrinkage, grid, image, depths, positions)
    morphometry.count_tissue()
    if (space.tissue or space.exclude) and not morphometry.tally.sums["tissue"].any():
        raise VascdaskError(f"nothing is left to measure: {space.description} has no volume within the graph's")

    options: dict[str, Any] = {name: None if given is None else name_of(given) for name, given in volumes.items()}
    options |= {
        "mask-voxel-size": None if mask_voxel_size is None else [float(side) for side in mask_voxel_size],
        "intensity-channel": intensity_channel,
        "surface-z": surface_z,
        "shrinkage": shrinkage,
        "map-cell": morphometry.maps and morphometry.maps.cell,
        "csv": bool(csv),
    }
    with keep_report_current(folder), destination.replace() as staging:
        regions = _write_tables(morphometry, staging, csv, points)
        if summary and identify_run(summary_of(graph)) != identify_run(summary):
            raise VascdaskError(f"{place} was replaced while it was being measured; repeat the command")
        write_record(
            staging / MEASURES_RECORD_NAME,
            graph=path_of(place),
            run_id=identify_run(summary) if summary else None,
            definitions=DEFINITIONS,
            tissue=space.description,
            surface=depths and depths.description,
            notes=list_warnings(morphometry, regions),
            totals=json.loads(regions.drop(columns=IDENTITY).iloc[0].to_json(double_precision=15)),
            network=morphometry.network,
            length_left_out_mm=morphometry.tally.sums["length"][0] / UM_PER_MM,
            atlas=fitted and fitted.record,
            options=options,
            run=_describe_run(summary) if summary else None,
        )
    return Measures(folder, (folder / MEASURES_RECORD_NAME).read_json())


def _describe_run(summary: dict[str, Any]) -> dict[str, Any]:
    """Of each filter, the strictest value that any edit had."""
    strictest = {name: max((edit[name] or 0 for edit in summary.get("edits", ())), default=0) for name in FILTERS}
    filters = {name: value for name, value in strictest.items() if value}
    return {name: summary.get(name) for name in RUN_FACTS} | {"filters": filters}


def _check_needed(present: bool, what: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and not present:
            raise VascdaskError(f"--{name.replace('_', '-')} has no effect without {what}")


def _choose_folder(output: Location | StorePath | None, graph: StorePath | None, in_result: bool) -> StorePath:
    if output is None:
        if graph is None:
            raise VascdaskError("a graph in memory needs an output folder for its measures")
        output = graph / MEASURES_NAME if in_result else f"{graph.name.rsplit('.', 1)[0]}-measures"
    return StorePath.of(output)


def _choose_space(
    graph: StreamedGraph,
    frame: Frame | None,
    found: tuple[Raster | None, float | None],
    atlas: Atlas | None,
    tissue: Raster | None,
    exclude: Raster | None,
) -> MeasuredSpace:
    """The best account of the tissue that there is."""
    percent = None
    if tissue:
        description = "the tissue mask"
    elif found[1] is not None:
        percent = found[0]
        description = f"the tissue found in the image ({f'{found[1]:.0f}%' if percent else 'all'} of it)"
    elif atlas:
        tissue, description = atlas.labels, "the labelled part of the atlas"
    elif frame:
        description = "the whole volume (there is no image to find tissue in)"
    else:
        description = "the graph's bounding box (there is no image to find tissue in)"
    if frame:
        bounds, margin = frame.bounds, frame.voxel_size
    elif tissue:
        bounds, margin = tissue.bounds, np.zeros(3)
    else:
        bounds, margin = _bounding_box(graph)
    description += ", less the exclusion mask" * bool(exclude)
    is_crop, faces = bool(frame and frame.roi), frame.faces if frame else None
    return MeasuredSpace(bounds, margin, description, percent, tissue, exclude, atlas, is_crop, faces)


def _bounding_box(graph: StreamedGraph) -> tuple[np.ndarray, np.ndarray]:
    """The centrelines' box and its margin. A flat network is as thick as its widest vessel, and has no faces there."""
    ranges = [(steps.points.min(1), steps.points.max(1)) for _, steps in graph.batches()]
    if not ranges:
        raise VascdaskError("the graph has no segments, and no image that gives it a volume")
    low, high = np.min(ranges, axis=(0, 1)), np.max(ranges, axis=(0, 1))
    lacking = np.maximum(2 * high[3] - (high - low)[:3], 0)
    if ((high - low)[:3] + lacking).min() == 0:
        raise VascdaskError("the graph is flat and has no radii, so it has no volume; pass --tissue")
    return np.array([low[:3] - lacking / 2, high[:3] + lacking / 2]), np.where(lacking > 0, -np.inf, 0)


def _write_tables(morphometry: Morphometry, folder: StorePath, csv: bool, cells: pd.DataFrame | None) -> pd.DataFrame:
    """Returns the table of regions, for all the vessels."""
    parts = []
    for number, part in enumerate(morphometry.segments()):
        write_table(part, part_file(folder, "segments", number))
        parts += [part] * csv
    if morphometry.graph.segments.empty:
        parts = [morphometry.graph.segments]
        write_table(parts[0], part_file(folder, "segments", 0))
    junctions = morphometry.junctions()
    write_table(junctions, folder / "junctions.parquet")
    if csv:
        write_sheet(pd.concat(parts), folder / "segments.csv")
        write_sheet(junctions, folder / "junctions.csv")
    if cells is not None:
        write_sheet(cells.assign(**morphometry.cells()), folder / "cells.csv")
    morphometry.count_distances()
    classes = [Regions(sums.tally, morphometry.space.atlas, name) for name, sums in morphometry.by_class.items()]

    def write_by_class(name: str, tabulate: Callable[[Regions], pd.DataFrame]) -> None:
        write_sheet(pd.concat(map(tabulate, classes), ignore_index=True), folder / f"{name}.csv")

    write_by_class("regions", Regions.table)
    write_by_class("diameters", lambda regions: regions.distribution("diameter", "length_share"))
    if morphometry.depths:
        write_by_class("depths", Regions.profile)
    if morphometry.maps:
        write_by_class("distances", lambda regions: regions.distribution("distance", "tissue_share"))
        maps = {name: sums.maps for name, sums in morphometry.by_class.items() if sums.maps and name != ALL_VESSELS}
        store: Any = store_path(folder / MAPS_NAME, read_only=False)
        with explain_failure(f"cannot write {folder / MAPS_NAME}"):
            morphometry.maps.dataset(maps).to_zarr(store, mode="w", consolidated=False)
    return classes[0].table()
