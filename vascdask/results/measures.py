"""A folder of measures."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pandas as pd

from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import read_table
from vascdask.results.result import record_in
from vascdask.volumes.arrays import store_path

if TYPE_CHECKING:
    import xarray

MEASURES_NAME = "measures"  # in a result
RECORD_NAME, MAPS_NAME = "measures.json", "density.zarr"
PRODUCTS = (
    *(f"{name}.csv" for name in ("regions", "diameters", "distances", "segments", "junctions")),
    *("segments.parquet", "junctions.parquet", MAPS_NAME),
)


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
        optional = {"region_id": int, "parent_id": int, "acronym": str}
        table = read_sheet(self.folder / f"{name}.csv", {"region": str, "hemisphere": str}, optional)
        return table.astype({"region_id": "Int64"})


def open_measures(folder: Location | StorePath) -> Measures | None:
    """The finished measures in a folder, or in a result; None if there are none."""
    for place in (StorePath.of(folder), StorePath.of(folder) / MEASURES_NAME):
        if (summary := _record(place / RECORD_NAME)).get("finished"):
            return Measures(place, summary)
    return None


def discard(folder: StorePath) -> None:
    """Remove measures of ours, leaving any other files."""
    if _record(folder / RECORD_NAME):
        for name in (*PRODUCTS, RECORD_NAME):
            (folder / name).delete()


def check_free(record: StorePath) -> None:
    """Refuse the folder of a record unless it is new, empty, or was filled by the same command."""
    folder = record.parent
    names = [name for name in folder.names() if not name.startswith(".")]
    if folder.is_file() or (names and not _record(record)):
        raise VascdaskError(f"{folder} is not a new or empty folder; choose another output")


def write_record(record: StorePath, *, finished: bool, **facts: Any) -> None:
    record.write_json({"vascdask_version": version("vascdask"), "finished": finished, **facts})


def _record(file: StorePath) -> dict[str, Any]:
    return record_in(file, "finished")
