"""An atlas that has been fitted to the image: a label volume, or the output folder of brainreg."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vascdask.core.headers import refuse_lookalikes
from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.completion import check_unique
from vascdask.results.brainreg import RECORD_NAME, SIZE_OPTION, BrainregRun
from vascdask.results.measures import open_measures
from vascdask.results.result import open_result
from vascdask.volumes.rasters import Frame, Raster, open_raster
from vascdask.volumes.source import path_of
from vascdask.volumes.units import check_voxel_size

HEMISPHERES = ("both", "left", "right")  # BrainGlobe numbers left 1 and right 2
# The columns of --names and their types. After our name for each come those of the Allen Institute and BrainGlobe.
NAME_COLUMNS = {
    ("id", "identifier"): int,
    ("annotation_value",): int,
    ("acronym", "abbreviation"): str,
    ("parent_id", "parent_structure_id", "parent_identifier"): int,
    ("structure_id_path", "root_identifier_path"): str,
}


@dataclass(frozen=True, eq=False)
class Atlas:
    """`names` is indexed by label, and has `region`, `acronym` and `parent_id`. Label 0 is unlabelled."""

    labels: Raster
    hemispheres: Raster | None
    names: pd.DataFrame
    record: dict[str, Any]  # the arguments that open it again

    def labels_at(self, positions: np.ndarray) -> np.ndarray:
        labels = self.labels.at(positions)
        largest = 2 ** (np.finfo(labels.dtype).nmant + 1) if labels.dtype.kind == "f" else 2**61
        if labels.dtype.kind == "f" and (labels % 1 != 0).any():
            raise VascdaskError("the atlas holds fractions, not labels; resample it by nearest neighbour")
        if labels.max(initial=0) > largest:
            raise VascdaskError(f"labels above {largest:,} are not exact as {labels.dtype}; save the atlas as uint32")
        if labels.min(initial=0) < 0:
            raise VascdaskError(f"the atlas holds the label {labels.min()}, and labels must not be negative")
        return labels.astype(np.int64)

    def keys_at(self, positions: np.ndarray) -> np.ndarray:
        """Label and hemisphere as one number, which `divmod(key, len(HEMISPHERES))` takes apart."""
        keys = self.labels_at(positions) * len(HEMISPHERES)
        if self.hemispheres:
            side = self.hemispheres.at(positions)
            keys += (side == 1) + 2 * (side == 2)
        return keys

    def lineage(self, label: int) -> list[int]:
        """A region's ancestors from the top down, and then itself."""
        line = [label]
        while line[0] in self.names.index and (parent := self.names.parent_id[line[0]]) in self.names.index:
            if parent in line:
                raise VascdaskError(f"in {self.record['names']}, region {parent} is its own ancestor")
            line.insert(0, int(parent))
        return line


def open_atlas(path: Any, names: Location | None, voxel_size: Sequence[float] | None, frame: Frame | None) -> Atlas:
    voxel_size = None if voxel_size is None else check_voxel_size(voxel_size)
    hemispheres = None
    if path_of(path) and RECORD_NAME in (folder := StorePath.of(path)).names():
        run = BrainregRun.open(folder)
        labels, hemispheres = (run.open_volume(name, voxel_size, frame) for name in ("atlas", "hemispheres"))
        names = names or run.atlas.names
    else:
        labels = open_raster(path, frame, voxel_size, SIZE_OPTION)
    record = {"path": path_of(path), "names": path_of(names), "voxel_size": voxel_size}
    return Atlas(labels, hemispheres, _read_names(names), record)


def atlas_labels(result: Location | StorePath, positions_um: np.ndarray) -> np.ndarray | None:
    """The labels, at positions of shape (..., 3), of the atlas file that a result was last measured with, if any."""
    measures = open_measures(result)
    record = measures.summary["atlas"] if measures else None
    if not record or not record["path"]:
        return None
    atlas = open_atlas(record["path"], None, record["voxel_size"], Frame.of(open_result(result).summary))
    return atlas.labels_at(np.reshape(positions_um, (-1, 3)).T).reshape(np.shape(positions_um)[:-1])


def _read_names(path: Location | None) -> pd.DataFrame:
    """Regions name their parents by `id`, which is also their label unless there is an `annotation_value`."""
    if not path:
        return pd.DataFrame(columns=["region", "acronym", "parent_id"])
    sheet = read_sheet(path, {"name": str}, {name: kind for names, kind in NAME_COLUMNS.items() for name in names})
    for names in NAME_COLUMNS:
        if given := [sheet.pop(name) for name in names if name in sheet]:
            sheet[names[0]] = max(given, key=lambda column: column.notna().any())
    if "structure_id_path" in sheet and ("parent_id" not in sheet or sheet.parent_id.isna().all()):
        sheet["parent_id"] = sheet.structure_id_path.str.extract(r"(\d+)\D+\d+\D*$", expand=False)
    refuse_lookalikes(sheet, {"parent_id": ("parent",), "acronym": ("acronym", "abbr")}, path)
    ids = sheet.get("id", sheet.get("annotation_value"))
    if ids is None:
        raise VascdaskError(f"{path} has no column named id with the regions' labels")
    labels = sheet.get("annotation_value", ids)
    for column in (ids, labels):
        if column.isna().any():
            raise VascdaskError(f"in {path}, the region {sheet.name[column.isna()].iloc[0]!r} has no {column.name}")
        check_unique(column, path)
    parents = sheet.get("parent_id", pd.Series(pd.NA, sheet.index)).astype("Int64")
    parents = parents.map(labels.astype("Int64").set_axis(ids)).fillna(parents).mask((parents == ids).fillna(False))
    table = {"region": sheet.name, "acronym": sheet.get("acronym", ""), "parent_id": parents}
    return pd.DataFrame(table).set_axis(labels.astype(np.int64)).drop(index=0, errors="ignore")
