"""A folder of measures."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import read_table
from vascdask.results.records import Record, read_record
from vascdask.volumes.arrays import store_path

if TYPE_CHECKING:
    import xarray

MEASURES_NAME = "measures"  # in a result
MEASURES_RECORD_NAME, MAPS_NAME = "measures.json", "density.zarr"
VOLUME_OPTIONS = ("atlas", "tissue", "exclude", "intensity", "surface", "cells")
ALL_VESSELS = "all"  # the `vessel_class` of the rows that count every vessel
# The measures that changed their meaning with each version of the definitions, so that `compare` never mixes two.
REDEFINED = {2: ["mean_tortuosity"], 3: ["surface_density_mm2_per_mm3", "volume_fraction"]}
DEFINITIONS = max(REDEFINED)


@dataclass(frozen=True)
class Measures:
    """What `measure` wrote. Each table is read when it is first used."""

    folder: StorePath
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<vascdask.Measures at {self.folder}>"

    @cached_property
    def regions(self) -> pd.DataFrame:
        return self._sheet("regions")

    @cached_property
    def diameters(self) -> pd.DataFrame:
        return self._sheet("diameters")

    @cached_property
    def distances(self) -> pd.DataFrame:
        self._need_maps()
        return self._sheet("distances")

    @cached_property
    def depths(self) -> pd.DataFrame:
        if not self.summary.get("surface"):
            raise VascdaskError(f"{self.folder} has no depths; measure with --surface or --surface-z")
        return self._sheet("depths")

    @cached_property
    def cells(self) -> pd.DataFrame:
        if not self.summary["options"].get("cells"):
            raise VascdaskError(f"{self.folder} has no cells; measure with --cells")
        table = read_sheet(self.folder / "cells.csv", {"in_tissue": str}, {"segment_id": int, "vessel_class": str})
        return table.assign(in_tissue=table.in_tissue == "True")

    @cached_property
    def segments(self) -> pd.DataFrame:
        return read_table(self.folder, "segments")

    @cached_property
    def junctions(self) -> pd.DataFrame:
        return read_table(self.folder, "junctions")

    @cached_property
    def maps(self) -> "xarray.Dataset":
        import xarray

        self._need_maps()
        store: Any = store_path(self.folder / MAPS_NAME, read_only=True)
        return xarray.open_zarr(store, consolidated=False, chunks=None)

    def _need_maps(self) -> None:
        if not self.summary["options"]["map-cell"]:
            raise VascdaskError(f"{self.folder} has no maps or distances; `vascdask measure` makes them")

    def _sheet(self, name: str) -> pd.DataFrame:
        optional = {"region_id": int, "parent_id": int, "acronym": str, "vessel_class": str}
        table = read_sheet(self.folder / f"{name}.csv", {"region": str, "hemisphere": str}, optional)
        if "vessel_class" not in table:  # as 0.2.0 wrote it
            table.insert(list(table).index("hemisphere") + 1, "vessel_class", ALL_VESSELS)
        return table.astype({"region_id": "Int64"})


def open_measures(folder: Location | StorePath) -> Measures | None:
    """The finished measures in a folder, or in a result; None if there are none."""
    for place in (StorePath.of(folder), StorePath.of(folder) / MEASURES_NAME):
        if (summary := read_record(place / MEASURES_RECORD_NAME, "finished")).get("finished"):
            return Measures(place, summary)
    return None


def recorded_options(record: Record) -> Record:
    """The `options` of `measure`, from the record that it wrote, and any reason why they are `unusable`."""
    given, atlas = record["options"], record["atlas"]
    options = {name.replace("-", "_"): value for name, value in given.items()} | {"maps": bool(given["map-cell"])}
    if atlas:
        options |= {"atlas": atlas["path"] or "array", "names": atlas["names"], "atlas_voxel_size": atlas["voxel_size"]}
    unusable = ""
    if "array" in map(options.get, VOLUME_OPTIONS):
        unusable = "an array is not stored"
    elif (given["tissue"] or given["exclude"]) and "mask-voxel-size" not in given:
        unusable = "the voxel size of the masks was not recorded"
    return {"options": options, "unusable": unusable}
