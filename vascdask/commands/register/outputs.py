"""A registration, and the folder that holds one."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.register.images import write_resampled
from vascdask.core.sheets import read_sheet, write_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, POSITION, Graph, part_file, read_graph, read_table, write_table
from vascdask.methods.registration.transforms import Transform
from vascdask.pipeline.sizing import start_workers
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import (
    CHANGED_FIXED_NAME,
    CHANGES_NAME,
    MATCH_TABLES,
    MOVED_GRAPH_NAME,
    OVERLAY_NAME,
    REGISTRATION_RECORD_NAME,
    RESAMPLED_IMAGE,
    TRANSFORM_NAME,
)
from vascdask.results.streaming import StreamedGraph, is_large

# Those of the segments that hold in any frame.
MOVED_COLUMNS = ["segment_id", "source", "target", "outward", "flow", "confidence", "aspect_ratio", "vessel_class"]
MEASURES = [*POSITION, "length_um", "fixed_radius_um", "moving_radius_um", "visibility", "radius_error_um", "q_value"]
CHANGE_COLUMNS = {"change": str, "fixed_id": int, "moving_id": int} | dict.fromkeys(MEASURES, float)


@dataclass(frozen=True, eq=False)
class Registration:
    """Two graphs, matched. docs/registration.md defines the columns of the tables.

    Attributes
    ----------
    node_matches, segment_matches : pandas.DataFrame
        Pairs of `fixed_id` and `moving_id`, each with a `confidence`.
    changes : pandas.DataFrame
        The vessels that only one graph has, and those whose radius changed.
    transform : Transform
        `transform(points)` takes rows of z, y, x in micrometres from the moving frame to the fixed one.
    moved : Graph
        The moving graph in the fixed frame.
    summary : dict
        The settings, the evidence for the alignment, and the totals.
    """

    node_matches: pd.DataFrame
    segment_matches: pd.DataFrame
    changes: pd.DataFrame
    transform: Transform
    moved: Graph  # the moving graph in the fixed frame
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<vascdask.Registration of {len(self.node_matches):,} nodes>"

    def resample(
        self,
        image: Any,
        like: Any,
        output: Location | StorePath,
        *,
        labels: bool = False,
        workers: int | None = None,
        scheduler: Any = None,
        dashboard: bool | str | None = None,
    ) -> None:
        """Write a volume of the moving frame on the voxels of a volume of the fixed frame.

        Parameters
        ----------
        image : path, URL or xarray.DataArray
            The volume to move. An array is one that `open_volume` gave.
        like : path, URL or xarray.DataArray
            The volume whose shape, voxel size and origin are taken.
        output : path or URL
            A new folder for the OME-Zarr image.
        labels : bool
            Copy the values, and never interpolate them.
        workers, scheduler, dashboard : optional
            Where the tasks run, as for `run`.
        """
        from vascdask.volumes import Source, open_source

        image, like = (volume if isinstance(volume, Source) else open_source(volume) for volume in (image, like))
        destination = OutputFolder(StorePath.of(output), RESAMPLED_IMAGE, [*image.files, *like.files])
        with destination.claim(), start_workers(like.array.shape, workers, scheduler, dashboard) as pool:
            write_resampled(image, like, self.transform, destination.folder, 0 if labels else 1, pool)


def open_registration(folder: Location | StorePath) -> Registration:
    """Open a finished registration.

    Parameters
    ----------
    folder : path or URL
        The output of `register`.

    Returns
    -------
    Registration
        The same as `register` returned.
    """
    place = StorePath.of(folder)
    if not (place / REGISTRATION_RECORD_NAME).is_file():
        raise VascdaskError(f"{place} is not a finished registration: it has no {REGISTRATION_RECORD_NAME}")
    parts = (place / TRANSFORM_NAME).read_json()
    transform = Transform(step=parts.pop("step"), **{name: np.array(part) for name, part in parts.items()})
    changes = read_sheet(place / CHANGES_NAME, ["change"], CHANGE_COLUMNS).astype(
        {"fixed_id": "Int64", "moving_id": "Int64"}
    )
    nodes, segments = (read_table(place, name) for name in MATCH_TABLES)
    return Registration(
        nodes,
        segments,
        changes,
        transform,
        read_moved_graph(place),
        (place / REGISTRATION_RECORD_NAME).read_json(),
    )


def read_moved_graph(registration: StorePath) -> Graph:
    """The points of a large one are read when they are first used."""
    folder = registration / MOVED_GRAPH_NAME
    return StreamedGraph.read(folder) if is_large(folder) else read_graph(folder)


def write_registration(registration: Registration, fixed: StreamedGraph, folder: StorePath, overlay: bytes) -> None:
    """All but the moved graph, which `move_graph` writes."""
    for name in MATCH_TABLES:
        write_table(getattr(registration, name), folder / f"{name}.parquet")
    parts = {part.name: np.asarray(getattr(registration.transform, part.name)).tolist() for part in fields(Transform)}
    (folder / TRANSFORM_NAME).write(json.dumps(parts).encode())
    write_sheet(registration.changes, folder / CHANGES_NAME)
    changed = _read_points(fixed, registration.changes.fixed_id.dropna().to_numpy(np.int64))
    write_table(changed, folder / CHANGED_FIXED_NAME)
    (folder / OVERLAY_NAME).write(overlay)
    (folder / REGISTRATION_RECORD_NAME).write_json(registration.summary)


def move_graph(graph: Graph, transform: Transform, folder: StorePath | None = None) -> StreamedGraph:
    """A graph in the fixed frame. Of its further columns, those that would be stale are left out.

    With a `folder`, it is written there, and its points are not held in memory.
    """

    def columns(points: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(POINT, (*transform(points[:, :3]).T, points[:, 3] * transform.scale), strict=True))

    nodes = graph.nodes[["node_id"]].assign(**columns(graph.nodes[POINT].to_numpy()))
    segments, parts = graph.segments.filter(MOVED_COLUMNS), []
    ids, (length, radius) = segments.segment_id.to_numpy(), np.empty((2, len(segments)))
    source = graph if isinstance(graph, StreamedGraph) else StreamedGraph.of(graph, None)
    for number, (rows, steps) in enumerate(source.batches()):
        part = pd.DataFrame({"segment_id": ids[rows].repeat(np.diff(steps.offsets)), **columns(steps.points.T)})
        length[rows] = polylines.lengths(part[POSITION].to_numpy(), steps.offsets)
        radius[rows] = polylines.means(steps.points[3], steps.points.T, steps.offsets)
        if folder:
            write_table(part, part_file(folder, "points", number))
        else:
            parts.append(part)
    segments = segments.assign(
        length_um=length,
        mean_radius_um=graph.segments.get("mean_radius_um", radius) * transform.scale,
        **{name: np.int8(0) for name in ("outward", "flow") if name not in segments},
    )
    if not folder:
        return StreamedGraph(nodes, segments, pd.concat(parts, ignore_index=True))
    for name, table in (("nodes", nodes), ("segments", segments)):
        write_table(table, folder / f"{name}.parquet")
    return StreamedGraph.with_stored_points(nodes, segments, folder)


def _read_points(graph: StreamedGraph, segment_ids: np.ndarray) -> pd.DataFrame:
    ids, parts = graph.segments.segment_id.to_numpy(), []
    is_chosen = np.isin(ids, segment_ids)
    for rows, steps in graph.batches():
        owners = rows.start + polylines.owners(steps.offsets)
        points = dict(zip(POINT, steps.points[:, is_chosen[owners]], strict=True))
        parts.append(pd.DataFrame({"segment_id": ids[owners[is_chosen[owners]]], **points}))
    return pd.concat(parts, ignore_index=True)
