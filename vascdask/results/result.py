"""A finished result folder."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import TABLES, Graph, read_table

if TYPE_CHECKING:
    import dask.dataframe
    import networkx
    import xarray

FORMAT_VERSION = 1
MASK_NAME, SUMMARY_NAME, WORK_NAME = "mask.ome.zarr", "summary.json", "vascdask-work"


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
        The segmentation, read lazily.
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
        """The segmentation, read lazily."""
        from vascdask.volumes import open_volume

        if self.summary["settings"]["segmented"]:
            raise VascdaskError(f"{self.folder} has no mask of its own: its input was one")
        return open_volume(self.summary.get("mask") or self.folder / MASK_NAME)  # `orient` leaves it where it was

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


def record_in(file: StorePath, key: str) -> dict[str, Any]:
    """What a JSON file holds, if vascdask wrote it and it has this key; or else nothing."""
    try:
        record = file.read_json()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) and {"vascdask_version", key} <= record.keys() else {}


def is_result(folder: StorePath) -> bool:
    return bool(record_in(folder / SUMMARY_NAME, "format_version"))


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
    if not (summary := record_in(place / SUMMARY_NAME, "format_version")):
        if WORK_NAME in place.names():
            raise VascdaskError(f"{place} is unfinished; repeat the command that made it to resume")
        raise VascdaskError(f"{place} is not a result: it has no {SUMMARY_NAME} of ours")
    if summary["format_version"] > FORMAT_VERSION:
        raise VascdaskError(f"{place} is in format {summary['format_version']}; upgrade vascdask to open it")
    return Result(place, summary)
