"""A vessel graph as three tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph import polylines

if TYPE_CHECKING:
    import networkx

TABLES = ("nodes", "segments", "points")
POSITION = ["z_um", "y_um", "x_um"]
POINT = [*POSITION, "radius_um"]


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes, the segments between them, and each segment's centreline. Lengths are in micrometres.

    Attributes
    ----------
    nodes : pandas.DataFrame
        A row for each junction or tip, with `node_id`, `z_um`, `y_um`, `x_um` and `radius_um`.
    segments : pandas.DataFrame
        A row for each vessel, with `segment_id`, the node ids `source` and `target`, and its measures.
    points : pandas.DataFrame
        The centrelines, with `segment_id`, `z_um`, `y_um`, `x_um` and `radius_um`. A segment's points are consecutive
        rows from `source` to `target`, both included, in the order of `segments`.
    """

    nodes: pd.DataFrame
    segments: pd.DataFrame
    points: pd.DataFrame

    @classmethod
    def from_arrays(
        cls, ends: np.ndarray, points: np.ndarray, offsets: np.ndarray, segment_ids: np.ndarray | None = None
    ) -> "Graph":
        """Make a graph from its segments' centrelines.

        Parameters
        ----------
        ends : array of int, shape (n, 2)
            The node ids at each segment's source and target.
        points : array of float, shape (m, 4)
            The z, y, x and radius of each centreline point, in micrometres.
        offsets : array of int, shape (n + 1,)
            Segment i runs through `points[offsets[i]:offsets[i + 1]]`, which includes both of its ends.
        segment_ids : array of int, shape (n,), optional
            By default the segments are numbered from 0.

        Returns
        -------
        Graph
            Its nodes, lengths and mean radii are taken from the points.
        """
        ends, points = np.asarray(ends, np.int64).reshape(-1, 2), np.asarray(points, float).reshape(-1, 4)
        ids = np.arange(len(ends)) if segment_ids is None else segment_ids
        node_ids, first = np.unique(ends, return_index=True)
        end_rows = polylines.end_rows(offsets).ravel()
        nodes = pd.DataFrame({"node_id": node_ids, **dict(zip(POINT, points[end_rows[first]].T, strict=True))})
        segments = pd.DataFrame(
            {
                "segment_id": ids,
                "source": ends[:, 0],
                "target": ends[:, 1],
                "length_um": polylines.lengths(points, offsets),
                "mean_radius_um": polylines.means(points[:, 3], points, offsets),
                "outward": np.zeros(len(ends), np.int8),
                "flow": np.zeros(len(ends), np.int8),
            }
        )
        rows = {"segment_id": np.repeat(ids, np.diff(offsets)), **dict(zip(POINT, points.T, strict=True))}
        return cls(nodes, segments, pd.DataFrame(rows))

    @cached_property
    def offsets(self) -> np.ndarray:
        """Row i of `segments` has the rows `offsets[i]:offsets[i + 1]` of `points`."""
        ids = self.points.segment_id.to_numpy()
        return np.append(np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1)), len(ids))

    @cached_property
    def ends(self) -> np.ndarray:
        """The rows of `nodes` at each segment's source and target, shape (n, 2)."""
        ids = self.segments[["source", "target"]].to_numpy().ravel()
        return pd.Index(self.nodes.node_id).get_indexer(ids).reshape(-1, 2)

    def to_networkx(self) -> "networkx.MultiGraph":
        """Nodes by `node_id` and edges keyed by `segment_id`, with their columns as attributes.

        Each edge also has `points`: rows of z, y, x and radius from its `source` to its `target`.
        """
        import networkx

        graph = networkx.MultiGraph()
        graph.add_nodes_from(self.nodes.set_index("node_id").to_dict("index").items())
        paths = np.split(self.points[POINT].to_numpy(), self.offsets[1:-1])
        for row, path in zip(self.segments.to_dict("records"), paths, strict=False):
            graph.add_edge(row["source"], row["target"], key=row["segment_id"], **row, points=path)
        return graph

    def write(self, folder: Location | StorePath) -> None:
        """Write the three tables as Parquet files, replacing any that are there.

        Parameters
        ----------
        folder : path or URL
            A folder that `load_graph` can then read.
        """
        for name in TABLES:
            write_table(getattr(self, name), StorePath.of(folder) / f"{name}.parquet")


def write_table(table: pd.DataFrame, file: StorePath) -> None:
    file.write(table.to_parquet(index=False, use_dictionary=False))


def part_file(folder: StorePath, name: str, number: int) -> StorePath:
    """Where one part of a table goes. The names sort as the numbers do."""
    return folder / f"{name}.parquet/part-{number:08d}.parquet"


def parts_of(folder: StorePath, name: str) -> dict[str, StorePath]:
    """A table's parts by name, in order. Those of one name cover one region; a single file is one part."""
    place = folder / f"{name}.parquet"
    return {part: place / part for part in place.names() if part.endswith(".parquet")} or {"": place}


def read_table(folder: StorePath, name: str, columns: list[str] | None = None) -> pd.DataFrame:
    """One table, whether it is a file or a folder of parts."""
    place, parts = folder / f"{name}.parquet", parts_of(folder, name).values()
    try:
        return pd.concat([pd.read_parquet(_copy_to_arrow(p), columns=columns) for p in parts], ignore_index=True)
    except (FileNotFoundError, NotADirectoryError):
        raise VascdaskError(f"{folder} is not a graph: it has no {place.name}") from None
    except (ValueError, OSError) as error:
        raise VascdaskError(f"cannot read {place}: {error}") from error


def read_graph(folder: Location | StorePath) -> Graph:
    """The three tables in a folder."""
    return Graph(*(read_table(StorePath.of(folder), name) for name in TABLES))


def _copy_to_arrow(file: StorePath) -> pa.BufferReader:
    """A file's bytes, in memory that Arrow owns.

    Arrow's threads release their source some time after the read. If it were a Python object, and Python were exiting
    by then, the process would abort (apache/arrow issue 34314).
    """
    stream = pa.BufferOutputStream()
    stream.write(file.read())
    return pa.BufferReader(stream.getvalue())
