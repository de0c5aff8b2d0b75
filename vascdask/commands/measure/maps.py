"""Densities on a grid of cubes."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from math import isfinite
from typing import TYPE_CHECKING

import numpy as np

from vascdask.commands.measure.regions import figures
from vascdask.errors import VascdaskError

if TYPE_CHECKING:
    import xarray

FINEST_DEFAULT_UM = 50  # about one capillary segment
LEAST_RADII = 3  # across a default cell; a vessel would more than fill a smaller one
MOST_CELLS = 2**23  # 64 MB a map
SUMS = ("tissue", "length", "volume", "diameter", "junctions")
UNITS = {
    "tissue_volume_mm3": "mm3",
    "length_density_mm_per_mm3": "mm/mm3",
    "volume_fraction": "1",
    "junction_density_per_mm3": "1/mm3",
    "mean_diameter_um": "um",
}


class Maps:
    """The cells start at the low corner of `bounds`.

    With no `cell`, it is 50 µm, doubled until it is wider than vessels of the typical `radius` and the maps fit.
    """

    def __init__(self, bounds: np.ndarray, cell: float | None, radius: float) -> None:
        def shape(edge: float) -> np.ndarray:
            return np.maximum(np.ceil(np.ptp(bounds, axis=0) / edge - 1e-9), 1)

        if cell is None:
            edges = (FINEST_DEFAULT_UM * 2**n for n in count())
            cell = next(edge for edge in edges if not edge < LEAST_RADII * radius and shape(edge).prod() <= MOST_CELLS)
        elif not (isfinite(cell) and cell > 0):
            raise VascdaskError(f"--map-cell must be a number of micrometres above 0, not {cell}")
        elif shape(cell).prod() > MOST_CELLS:
            raise VascdaskError(
                f"--map-cell {cell:g} would make a map of over {MOST_CELLS:,} cells; choose a larger one"
            )
        self.cell, self.low, self.shape = float(cell), bounds[0], shape(cell).astype(int)
        self.sums = {name: np.zeros(self.shape.prod()) for name in SUMS}

    @property
    def edges(self) -> list[np.ndarray]:
        return [low + self.cell * np.arange(count + 1) for low, count in zip(self.low, self.shape, strict=True)]

    def cells(self, positions: np.ndarray) -> np.ndarray:
        indices = ((positions - self.low[:, None]) / self.cell).astype(np.int64)
        return np.asarray(np.ravel_multi_index(tuple(indices), tuple(self.shape), mode="clip"))

    def add(self, cells: np.ndarray, counted: np.ndarray, **amounts: np.ndarray) -> None:
        for name in amounts.keys() & SUMS:
            np.add.at(self.sums[name], cells, np.where(counted, amounts[name], 0.0))

    def dataset(self, by_class: Mapping[str, "Maps"]) -> "xarray.Dataset":
        """These maps, and those of each class under names that start with it."""
        import xarray

        variables: dict[str, tuple] = {}
        for prefix, maps in {"": self, **{f"{name}_": maps for name, maps in by_class.items()}}.items():
            found = figures(defaultdict(lambda: np.zeros(1), maps.sums))
            variables |= {
                prefix + name: (("z", "y", "x"), found[name].reshape(self.shape).astype(np.float32), {"units": unit})
                for name, unit in UNITS.items()
                if not (prefix and name == "tissue_volume_mm3")
            }
        centres = {
            axis: (axis, edges[:-1] + self.cell / 2, {"units": "micrometer"})
            for axis, edges in zip("zyx", self.edges, strict=True)
        }
        return xarray.Dataset(variables, centres, {"cell_um": self.cell})
