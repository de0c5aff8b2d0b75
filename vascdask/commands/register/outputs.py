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
from vascdask.graph.tables import POINT, POSITION, Graph, read_graph, read_table, write_table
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
        read_graph(place / MOVED_GRAPH_NAME),
        (place / REGISTRATION_RECORD_NAME).read_json(),
    )


def write_registration(registration: Registration, fixed: Graph, folder: StorePath, overlay: bytes) -> None:
    for name in MATCH_TABLES:
        write_table(getattr(registration, name), folder / f"{name}.parquet")
    parts = {part.name: np.asarray(getattr(registration.transform, part.name)).tolist() for part in fields(Transform)}
    (folder / TRANSFORM_NAME).write(json.dumps(parts).encode())
    write_sheet(registration.changes, folder / CHANGES_NAME)
    is_changed = fixed.points.segment_id.isin(registration.changes.fixed_id.dropna().to_numpy(np.int64))
    write_table(fixed.points.loc[is_changed, ["segment_id", *POINT]], folder / CHANGED_FIXED_NAME)
    registration.moved.write(folder / MOVED_GRAPH_NAME)
    (folder / OVERLAY_NAME).write(overlay)
    (folder / REGISTRATION_RECORD_NAME).write_json(registration.summary)


def move_graph(graph: Graph, transform: Transform) -> Graph:
    """A graph in the fixed frame. Ids and directions are kept; other measures would be stale, and are left out."""
    nodes, points = (
        table[[name]]
        .assign(**dict(zip(POSITION, transform(table[POSITION].to_numpy()).T, strict=True)))
        .assign(radius_um=table.radius_um * transform.scale)
        for table, name in ((graph.nodes, "node_id"), (graph.points, "segment_id"))
    )
    segments = graph.segments[["segment_id", "source", "target", "length_um", "mean_radius_um", "outward", "flow"]]
    lengths = polylines.lengths(points[POSITION].to_numpy(), graph.offsets)
    return Graph(
        nodes, segments.assign(length_um=lengths, mean_radius_um=segments.mean_radius_um * transform.scale), points
    )
