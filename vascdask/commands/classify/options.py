"""What a classification is grown from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION
from vascdask.results.records import Record
from vascdask.settings import check_numbers
from vascdask.volumes.rasters import Frame, Raster, open_raster
from vascdask.volumes.source import identify_volume, list_paths, name_of, path_of

KINDS = {"artery": "artery", "arteriole": "artery", "vein": "vein", "venule": "vein"}
SIZE_OPTION = "pass --stain-voxel-size Z Y X, in micrometres"


@dataclass(frozen=True)
class ClassifyOptions:
    """The options of `classify`, which are also the table [classify] of a settings file."""

    seeds: Location | StorePath | None = None
    artery_stain: Any = None
    stain_channel: int | None = None
    stain_voxel_size: Sequence[float] | None = None
    capillary_radius: float | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        for name, rules in (("capillary_radius", {"above": 0}), ("tolerance", {"least": 0})):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_numbers(name, value, rules))
        if self.stain_voxel_size is not None and self.artery_stain is None:
            raise VascdaskError("--stain-voxel-size has no effect without --artery-stain")

    @property
    def files(self) -> list[StorePath]:
        return list_paths(self.seeds, self.artery_stain)

    @cached_property
    def marks(self) -> list[Record]:
        """The rows of the file of seeds, each with the `row` that a spreadsheet shows."""
        if self.seeds is None:
            return []
        table = read_sheet(self.seeds, dict.fromkeys(POSITION, float) | {"kind": str}, numbered=True)
        if table.empty:
            raise VascdaskError(f"{self.seeds} lists no seeds")
        for row, kind in table.kind[~table.kind.str.casefold().isin(KINDS)].items():
            raise VascdaskError(f"{self.seeds}: in row {row}, kind {kind[:40]!r} is neither artery nor vein")
        rows = zip(table.index.tolist(), table.kind.str.casefold(), table[POSITION].to_numpy().tolist(), strict=True)
        return [{"row": row, "kind": KINDS[kind], "place": place} for row, kind, place in rows]

    @cached_property
    def record(self) -> Record:
        """All that decides the outcome, by the names of the options."""
        size, has_stain = self.stain_voxel_size, self.artery_stain is not None
        return {
            "seeds": path_of(self.seeds),
            "marks": self.marks,
            "artery-stain": name_of(self.artery_stain) if has_stain else None,
            "stain-fingerprint": identify_volume(self.artery_stain) if has_stain else None,
            "stain-channel": None if self.stain_channel is None else int(self.stain_channel),
            "stain-voxel-size": None if size is None else [float(side) for side in size],
            "capillary-radius": self.capillary_radius,
            "tolerance": self.tolerance,
        }

    def open_stain(self, frame: Frame | None) -> Raster | None:
        """A channel with no image is one of the image that was traced."""
        image = self.artery_stain
        if image is None and self.stain_channel is None:
            return None
        if image is None and (not frame or (image := frame.name) == "array"):
            raise VascdaskError("--stain-channel needs --artery-stain, as this graph was not traced from a file")
        return open_raster(image, frame, self.stain_voxel_size, SIZE_OPTION, self.stain_channel, "--stain-channel")
