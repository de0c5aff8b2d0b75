"""`track`: the graphs of one field at several times in; one row for each vessel and time out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.register.inputs import check_false_discovery_rate, warn_of_mixed_releases
from vascdask.commands.run.settings_file import reads_own_table
from vascdask.commands.track.figure import plot_tracks
from vascdask.commands.track.series import Scan, follow_vessels
from vascdask.commands.track.states import STATES, find_states
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION, write_table
from vascdask.methods.registration.changes import describe_segments
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import TRACKING, TRACKING_RECORD_NAME, TRACKS_NAME
from vascdask.results.loading import GraphLike, list_graph_files
from vascdask.results.records import write_record
from vascdask.settings import FALSE_DISCOVERY_RATE
from vascdask.volumes.source import name_of, path_of


@dataclass(frozen=True, eq=False)
class Tracking:
    """The table `tracks`, which docs/tracking.md defines, and the `summary` of the settings, alignments and totals."""

    tracks: pd.DataFrame
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<vascdask.Tracking of {self.summary['vessels']:,} vessels>"


@reads_own_table
def track(
    graphs: Sequence[GraphLike],
    output: Location | StorePath | None = None,
    *,
    settings_file: Location | StorePath | None = None,
    images: Sequence[Any] = (),
    exclude: Any = None,
    mask_voxel_size: Sequence[float] | None = None,
    false_discovery_rate: float = FALSE_DISCOVERY_RATE,
    overwrite: bool = False,
) -> Tracking:
    """Give each vessel of one field an id that holds at every time, with its state and radius at each.

    Parameters
    ----------
    graphs : list of Graph, Result, path or URL
        Two or more, in order of time. Each is aligned with the first.
    output : path or URL, optional
        The folder for the table and its figure. Without one, nothing is written.
    settings_file : path or URL, optional
        A TOML file whose table [track] has these options. Arguments override it.
    images : list of path, URL or array, optional
        One for each graph. They tell a lost vessel from a missed one. A result finds the one that it was traced from.
    exclude : path, URL or array, optional
        A mask over the first graph that is nonzero where no vessel is to be followed. By default each result has the
        one that it was measured with, which holds for its own time.
    mask_voxel_size : three floats, optional
        The mask's z, y, x voxel size in micrometres.
    false_discovery_rate : float
        The expected share of the absent vessels that noise has only hidden.
    overwrite : bool
        Replace earlier tracks.

    Returns
    -------
    Tracking
        The table `tracks`, with a row for each vessel and time, and the `summary`.

    Raises
    ------
    VascdaskError
        If a graph cannot be aligned with the first.
    """
    if isinstance(graphs, str | PathLike) or not isinstance(graphs, Sequence) or len(graphs) < 2:
        raise VascdaskError("give two graphs or more, in order of time")
    if len(images) not in (0, len(graphs)):
        raise VascdaskError(f"there are {len(graphs)} graphs but {len(images)} images; give --image for each, or none")
    check_false_discovery_rate(false_discovery_rate)
    inputs = [file for graph in graphs for file in list_graph_files(graph)]
    inputs += map(StorePath.of, filter(None, map(path_of, (*images, exclude))))
    destination = None if output is None else OutputFolder(StorePath.of(output), TRACKING, inputs, overwrite)
    if destination:
        destination.check()
    warn_of_mixed_releases(graphs)

    catalogue, scans = follow_vessels(graphs, images or [None] * len(graphs), exclude, mask_voxel_size)
    states = find_states(catalogue, scans, false_discovery_rate)
    vessels = describe_segments(catalogue.lines, np.arange(len(catalogue)))
    del catalogue  # to make room for the table
    is_followed = (states == STATES.index("present")).any(0) & ~(
        scans[0].volume.excludes(vessels[POSITION].to_numpy()) & (exclude is not None)
    )
    tracks = _tabulate(scans, states, vessels, np.flatnonzero(is_followed))
    summary = {
        "settings": {
            "exclude": None if exclude is None else name_of(exclude),
            "false-discovery-rate": false_discovery_rate,
        },
        "vessels": int(is_followed.sum()),
        "times": [_describe_scan(scan, row[is_followed]) for scan, row in zip(scans, states, strict=True)],
    }
    if destination:
        figures = plot_tracks(tracks, len(scans))
        with destination.replace() as staging:
            write_table(tracks, staging / TRACKS_NAME)
            for name, data in figures.items():
                (staging / name).write(data)
            write_record(staging / TRACKING_RECORD_NAME, **summary)
    return Tracking(tracks, summary)


def _tabulate(scans: list[Scan], states: np.ndarray, vessels: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """These `rows` of the catalogue, by vessel and then by time."""

    def by_vessel(columns: Any) -> np.ndarray:
        return np.column_stack([column[rows] for column in columns]).ravel()

    codes = by_vessel(states)
    is_lacking = codes != STATES.index("present")
    columns = {
        "vessel_id": np.arange(len(rows)).repeat(len(scans)),
        "time": np.tile(np.arange(len(scans)), len(rows)),
        "segment_id": pd.arrays.IntegerArray(by_vessel(scan.segment_ids for scan in scans), is_lacking),
        "state": pd.Categorical.from_codes(codes, pd.Index(STATES)),
        "mean_radius_um": np.where(is_lacking, np.nan, by_vessel(scan.radii for scan in scans)),
        **{name: vessels[name].to_numpy()[rows].repeat(len(scans)) for name in (*POSITION, "length_um")},
    }
    return pd.DataFrame(columns, copy=False)


def _describe_scan(scan: Scan, states: np.ndarray) -> dict[str, Any]:
    return {
        "graph": scan.name,
        "image_checked": bool(scan.volume.read_levels),
        "alignment": scan.evidence and asdict(scan.evidence),
        "scale": scan.volume.transform.scale,
        "states": dict(zip(STATES, np.bincount(states, minlength=len(STATES)).tolist(), strict=True)),
    }
