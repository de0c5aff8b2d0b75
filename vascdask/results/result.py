"""A finished result folder."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import TABLES, Graph, read_table
from vascdask.results.records import Record, read_record

if TYPE_CHECKING:
    import dask.dataframe
    import networkx
    import xarray

FORMAT_VERSION = 1
MASK_NAME, SUMMARY_NAME, WORK_NAME = "mask.ome.zarr", "summary.json", "vascdask-work"
REPORT_NAME, TISSUE_NAME = "report.html", "tissue-percent.ome.zarr"
EXCLUSION_NAME = "excluded.ome.zarr"


@dataclass(frozen=True)
class Result:
    """A finished result of `run`. docs/outputs.md defines its files and columns.

    Attributes
    ----------
    folder : StorePath
        Where it is stored; `str(folder)` is the path or URL.
    summary : dict
        The contents of `summary.json`: the settings as used, the input and the totals.
    nodes, segments, points : pandas.DataFrame
        Each is read whole when it is first used. `to_dask` gives it lazily.
    graph : Graph
        The three tables together.
    mask : xarray.DataArray
        The vessels of the graph as voxels, read lazily.
    """

    folder: StorePath
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<vascdask.Result at {self.folder}>"

    @cached_property
    def nodes(self) -> pd.DataFrame:
        return read_table(self.folder, "nodes")

    @cached_property
    def segments(self) -> pd.DataFrame:
        return read_table(self.folder, "segments")

    @cached_property
    def points(self) -> pd.DataFrame:
        return read_table(self.folder, "points")

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.nodes, self.segments, self.points)

    @property
    def mask(self) -> "xarray.DataArray":
        """The vessels of the graph as voxels, read lazily."""
        from vascdask.volumes import open_volume

        if self.summary["settings"]["segmented"]:
            raise VascdaskError(f"{self.folder} has no mask of its own: its input was one")
        return open_volume(locate_volumes(self.folder, self.summary) / MASK_NAME)

    def to_dask(self, table: str) -> "dask.dataframe.DataFrame":
        """Give one table lazily, for a graph that does not fit in memory.

        Parameters
        ----------
        table : {"nodes", "segments", "points"}
            The table to read.

        Returns
        -------
        dask.dataframe.DataFrame
            One partition for each stored part, which covers one region of the volume. All the points of a segment
            are in one partition. The index starts from 0 in each.
        """
        from vascdask.results.table_parts import read_lazily

        if table not in TABLES:
            raise VascdaskError(f"the table must be {' or '.join(TABLES)}, not {table!r}")
        return read_lazily(self.folder, table)

    def to_networkx(self) -> "networkx.MultiGraph":
        """See `Graph.to_networkx`."""
        return self.graph.to_networkx()


def read_summary(folder: StorePath) -> Record:
    """Empty unless the folder holds a finished result."""
    return read_record(folder / SUMMARY_NAME, "format_version")


def is_result(folder: StorePath) -> bool:
    return bool(read_summary(folder))


def identify_run(summary: Record) -> str:
    """A digest that is the same for a result and its copies, oriented or not, wherever they lie."""
    facts = json.dumps([summary.get(name) for name in ("input", "totals", "timings")], sort_keys=True)
    return hashlib.blake2b(facts.encode(), digest_size=16).hexdigest()


def locate_volumes(folder: StorePath, summary: Record) -> StorePath:
    """The folder of a result's mask and tissue map. A copy that `orient` made in 0.2.0 left them with its source."""
    if "mask" not in summary or summary["settings"]["segmented"]:
        return folder
    source = StorePath.of(summary["mask"]).parent
    if any(read_summary(source).get(name) != summary[name] for name in ("input", "totals")):
        raise VascdaskError(
            f"{folder} has no mask or tissue map of its own, and the result that it was oriented from is no longer in "
            f"{source}; orient that result again, or measure with --tissue"
        )
    return source


def open_result(folder: Location | StorePath) -> Result:
    """Open a finished result. No table is read until it is used.

    Parameters
    ----------
    folder : path or URL
        The output of `run`.

    Returns
    -------
    Result
        The same as `run` returned.
    """
    place = StorePath.of(folder)
    if not (summary := read_summary(place)):
        if WORK_NAME in place.names():
            raise VascdaskError(f"{place} is unfinished; repeat the command that made it to resume")
        if "nodes.parquet" in place.names():
            raise VascdaskError(f"{place} is not a result of vascdask run: it is a graph with no image")
        raise VascdaskError(f"{place} is not a result: it has no {SUMMARY_NAME} that vascdask run wrote")
    if summary["format_version"] > FORMAT_VERSION:
        raise VascdaskError(f"{place} is in format {summary['format_version']}; upgrade vascdask to open it")
    return Result(place, summary)
