"""A graph as it is exported: in x, y, z, in the world of the image that it came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vascdask.graph import polylines
from vascdask.graph.completion import find_rows
from vascdask.graph.tables import POINT, Graph
from vascdask.volumes.units import micrometres

XYZR = ["x", "y", "z", "radius"]
UNITS = {1e-3: "nm", 1.0: "um", 1e3: "mm", 1e4: "cm", 1e6: "m"}  # by their micrometres
NO_WORLD = np.eye(4)[[2, 1, 0, 3]]
SCALE_TOLERANCE = 1e-3  # relative; more than the rounding of a header, and less than any error that matters


@dataclass(frozen=True, eq=False)
class Coordinates:
    """`affine` takes our (z, y, x, 1) to (x, y, z, 1) in `unit`, and one micrometre is `scale` of those.

    `unit` is None if the image named none, or if the run's voxel size contradicted it.
    """

    affine: np.ndarray
    unit: str | None
    scale: float

    @classmethod
    def of(cls, image: dict[str, Any]) -> "Coordinates":
        """`image` is the `input` of a summary."""
        if image.get("affine") is None:
            return cls(NO_WORLD, "um", 1.0)
        affine, factor = np.array(image["affine"], float), micrometres(1, image.get("affine_unit"))
        scales = np.linalg.norm(affine[:3, :3], axis=0)
        if factor in UNITS and np.allclose(scales * factor, 1, rtol=SCALE_TOLERANCE):
            return cls(affine, UNITS[factor], 1 / factor)
        return cls(affine, None, float(np.cbrt(scales.prod())))

    def to_world(self, table: pd.DataFrame) -> np.ndarray:
        """Rows of nodes or points, as x, y, z and radius."""
        rows = table[POINT].to_numpy(float)
        return np.column_stack([rows[:, :3] @ self.affine[:3, :3].T + self.affine[:3, 3], rows[:, 3] * self.scale])

    def move_table(self, table: pd.DataFrame, suffix: str = "") -> pd.DataFrame:
        """Rows of nodes or points, with x, y, z and radius in the place of our four columns."""
        moved = pd.DataFrame(self.to_world(table), table.index, [column + suffix for column in XYZR])
        rest = table.drop(columns=[*POINT, *moved], errors="ignore")
        return pd.concat([rest.iloc[:, :1], moved, rest.iloc[:, 1:]], axis=1)


@dataclass(frozen=True, eq=False)
class WorldGraph:
    """A whole graph as vertices and the links between them, for the formats that cannot be streamed."""

    graph: Graph
    coordinates: Coordinates

    @cached_property
    def vertices(self) -> np.ndarray:
        """The nodes, and then the points between them."""
        inner = self.graph.points[is_inner(self.graph.offsets)]
        return np.vstack([self.coordinates.to_world(self.graph.nodes), self.coordinates.to_world(inner)])

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The two vertices of each step along a segment, and the row of that segment."""
        offsets = self.graph.offsets
        return link_vertices(number_vertices(offsets, self.graph.ends, len(self.graph.nodes)), offsets)


def is_inner(offsets: np.ndarray) -> np.ndarray:
    """Which points are not at either end of their segment."""
    inner = np.ones(offsets[-1], bool)
    inner[offsets[:-1]] = inner[offsets[1:] - 1] = False
    return inner


def number_vertices(offsets: np.ndarray, ends: np.ndarray, first: int) -> np.ndarray:
    """The vertex at each point. Segments share those at their `ends`, and the others are numbered from `first`."""
    paths = first + is_inner(offsets).cumsum() - 1
    paths[offsets[:-1]], paths[offsets[1:] - 1] = ends.T
    return paths


def link_vertices(paths: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the vertex at each point: the two vertices of each step, and the row of its segment."""
    owners = polylines.owners(offsets)
    same = owners[1:] == owners[:-1]
    return np.column_stack([paths[:-1], paths[1:]])[same], owners[1:][same]


def find_ends(segments: pd.DataFrame, node_ids: pd.Index) -> np.ndarray:
    """The rows of the nodes at each segment's source and target. The index keeps its hash table between batches."""
    return find_rows(segments[["source", "target"]].to_numpy(), node_ids, "a segment ends at node")


def is_first(links: np.ndarray) -> np.ndarray:
    """Which links join two different vertices that no earlier link joins."""
    return (links[:, 0] != links[:, 1]) & ~pd.DataFrame(np.sort(links, axis=1)).duplicated().to_numpy()
