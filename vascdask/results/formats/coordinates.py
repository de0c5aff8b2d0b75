"""A graph as it is exported: in x, y, z, in the world of the image that it came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vascdask.graph import polylines
from vascdask.graph.tables import POINT, Graph
from vascdask.volumes.units import micrometres

XYZR = ["x", "y", "z", "radius"]
UNITS = {1e-3: "nm", 1.0: "um", 1e3: "mm", 1e4: "cm", 1e6: "m"}  # by their micrometres
NO_WORLD = np.eye(4)[[2, 1, 0, 3]]
SCALE_TOLERANCE = 1e-3  # relative; more than the rounding of a header, and less than any error that matters


@dataclass(frozen=True, eq=False)
class WorldGraph:
    """`affine` takes our (z, y, x, 1) to (x, y, z, 1) in `unit`, and one micrometre is `scale` of those.

    `unit` is None if the image named none, or if the run's voxel size contradicted it.
    """

    graph: Graph
    affine: np.ndarray
    unit: str | None
    scale: float

    @classmethod
    def of(cls, graph: Graph, image: dict[str, Any]) -> "WorldGraph":
        """`image` is the `input` of a summary."""
        if image.get("affine") is None:
            return cls(graph, NO_WORLD, "um", 1.0)
        affine, factor = np.array(image["affine"], float), micrometres(1, image.get("affine_unit"))
        scales = np.linalg.norm(affine[:3, :3], axis=0)
        if factor in UNITS and np.allclose(scales * factor, 1, rtol=SCALE_TOLERANCE):
            return cls(graph, affine, UNITS[factor], 1 / factor)
        return cls(graph, affine, None, float(np.cbrt(scales.prod())))

    def to_world(self, table: pd.DataFrame) -> np.ndarray:
        """The rows of the nodes or the points, as x, y, z and radius."""
        rows = table[POINT].to_numpy(float)
        return np.column_stack([rows[:, :3] @ self.affine[:3, :3].T + self.affine[:3, 3], rows[:, 3] * self.scale])

    def table(self, name: str, suffix: str = "") -> pd.DataFrame:
        """The nodes or the points, with x, y, z and radius in the place of our four columns."""
        table = getattr(self.graph, name)
        moved = pd.DataFrame(self.to_world(table), table.index, [column + suffix for column in XYZR])
        rest = table.drop(columns=[*POINT, *moved], errors="ignore")
        return pd.concat([rest.iloc[:, :1], moved, rest.iloc[:, 1:]], axis=1)

    @cached_property
    def paths(self) -> np.ndarray:
        """The vertex at each point. Segments that meet share the vertex of their node."""
        offsets, inner = self.graph.offsets, self._inner
        paths = len(self.graph.nodes) + inner.cumsum() - 1
        paths[offsets[:-1]], paths[offsets[1:] - 1] = self.graph.ends.T
        return paths

    @cached_property
    def vertices(self) -> np.ndarray:
        """The nodes, and then the points between them."""
        return np.vstack([self.to_world(self.graph.nodes), self.to_world(self.graph.points[self._inner])])

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The two vertices of each step along a segment, and the row of that segment."""
        owners = polylines.owners(self.graph.offsets)
        same = owners[1:] == owners[:-1]
        return np.column_stack([self.paths[:-1], self.paths[1:]])[same], owners[1:][same]

    @cached_property
    def _inner(self) -> np.ndarray:
        inner = np.ones(len(self.graph.points), bool)
        inner[self.graph.offsets[:-1]] = inner[self.graph.offsets[1:] - 1] = False
        return inner


def is_first(links: np.ndarray) -> np.ndarray:
    """Which links join two different vertices that no earlier link joins."""
    return (links[:, 0] != links[:, 1]) & ~pd.DataFrame(np.sort(links, axis=1)).duplicated().to_numpy()
