"""An atlas that has been fitted to the image: a label volume, or the output folder of brainreg."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vascdask.core.failures import explain_failure
from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.results.measures import open_measures
from vascdask.results.result import open_result
from vascdask.volumes import open_source
from vascdask.volumes.rasters import Frame, Raster, open_raster
from vascdask.volumes.source import path_of
from vascdask.volumes.units import check_voxel_size

HEMISPHERES = ("both", "left", "right")  # BrainGlobe numbers left 1 and right 2
# BrainGlobe names the side on which each axis starts. Its atlases, and so brainreg's volumes, are "asr".
ATLAS_AXES = ("ap", "si", "rl")
RESOLUTION_TOLERANCE = 0.1  # brainreg rounds its shape to whole voxels; more than this is another image
SIZE_OPTION = "pass --atlas-voxel-size Z Y X, in micrometres"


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
    if path_of(path) and "brainreg.json" in (folder := StorePath.of(path)).names():
        with explain_failure(f"cannot read {folder / 'brainreg.json'}"):
            run = (folder / "brainreg.json").read_json()
            name, orientation = str(run.get("atlas", "")), str(run.get("orientation", "")).lower()
        labels, hemispheres = (
            _open_registered(folder / f"registered_{volume}.tiff", name, orientation, voxel_size, frame)
            for volume in ("atlas", "hemispheres")
        )
        installed = (file for file in Path.home().glob(".brainglobe/*/structures.csv"))
        names = names or max((file for file in installed if file.parent.name.rpartition("_v")[0] == name), default=None)
    else:
        labels = open_raster(path, frame, voxel_size, SIZE_OPTION)
    record = {"path": path_of(path), "names": path_of(names), "voxel_size": voxel_size}
    return Atlas(labels, hemispheres, _names(names), record)


def atlas_labels(result: Location | StorePath, positions_um: np.ndarray) -> np.ndarray | None:
    """The labels, at positions of shape (..., 3), of the atlas file that a result was last measured with, if any."""
    measures = open_measures(result)
    record = measures.summary["atlas"] if measures else None
    if not record or not record["path"]:
        return None
    atlas = open_atlas(record["path"], None, record["voxel_size"], Frame.of(open_result(result).summary))
    return atlas.labels_at(np.reshape(positions_um, (-1, 3)).T).reshape(np.shape(positions_um)[:-1])


def _open_registered(
    file: StorePath, atlas: str, orientation: str, voxel_size: Sequence[float] | None, frame: Frame | None
) -> Raster:
    """One of brainreg's volumes, which spans the whole image but has the atlas's axes."""
    order = [axis for side in orientation for axis, sides in enumerate(ATLAS_AXES) if side in sides]
    if sorted(order) != [0, 1, 2] or len(orientation) != 3:
        raise VascdaskError(f"the orientation in brainreg.json must be three letters such as psl, not {orientation!r}")
    array = open_source(file, (1, 1, 1)).array
    shape = np.take(array.shape, order)
    if voxel_size:
        size = np.array(voxel_size)
    elif frame:
        size, stated = np.ptp(frame.bounds, axis=0) / shape, re.search(r"_(\d+(?:\.\d+)?)um$", atlas)
        if stated and (np.abs(size / float(stated[1]) - 1) > RESOLUTION_TOLERANCE + 1 / shape).any():
            raise VascdaskError(
                f"{file} does not span this image: its voxels would be {', '.join(f'{side:.3g}' for side in size)} µm, "
                f"in {atlas}. If it is this image's, and starts at the same corner, {SIZE_OPTION}"
            )
    else:
        raise VascdaskError(f"the graph has no image for brainreg's volumes to span; {SIZE_OPTION}")
    flipped = np.array([side != ATLAS_AXES[axis][0] for side, axis in zip(orientation, order, strict=True)])
    axes = np.zeros((3, 3))
    axes[range(3), order] = np.where(flipped, -size, size)
    corner = frame.corner_for(size * shape, size) if frame else 0
    return Raster(array, axes, corner + size * np.where(flipped, shape - 0.5, 0.5))


def _names(path: Location | None) -> pd.DataFrame:
    optional = {"acronym": str, "parent_id": int, "parent_structure_id": int, "structure_id_path": str}
    sheet = read_sheet(path, {"id": int, "name": str}, optional) if path else pd.DataFrame({"id": [], "name": []})
    if not sheet.id.is_unique:
        raise VascdaskError(f"{path} has the id {sheet.id[sheet.id.duplicated()].iloc[0]} more than once")
    parents = sheet.get("parent_id", sheet.get("parent_structure_id", pd.Series(pd.NA, sheet.index)))
    if parents.isna().all() and "structure_id_path" in sheet:
        parents = sheet.structure_id_path.str.extract(r"(\d+)\D+\d+\D*$", expand=False)
    parents = parents.astype("Int64")
    table = {"region": sheet.name, "acronym": sheet.get("acronym", ""), "parent_id": parents.mask(parents == sheet.id)}
    return pd.DataFrame(table).set_axis(sheet.id.astype(np.int64)).drop(index=0, errors="ignore")
