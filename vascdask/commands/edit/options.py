"""What an edit asks for: the filters, and the corrections in a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vascdask.core.sheets import read_sheet
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION
from vascdask.results.records import Record
from vascdask.settings import check_numbers
from vascdask.volumes.source import identify_volume, list_paths, name_of, path_of

ACTIONS = ("delete", "join", "cut", "uncross")
DESTINATION = [f"to_{name}" for name in POSITION]
LENGTHS = ("shortest_spur", "shortest_piece", "tolerance")


@dataclass(frozen=True)
class EditOptions:
    """The options of `edit`, which are also the table [edit] of a settings file."""

    edits: Location | StorePath | None = None
    exclude: Any = None
    mask_voxel_size: Sequence[float] | None = None
    largest_piece: bool = False
    shortest_spur: float | None = None
    shortest_piece: float | None = None
    least_confidence: float | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        for name in (*LENGTHS, "least_confidence"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_numbers(name, value, {"least": 0}))
        if (self.least_confidence or 0) > 1:
            raise VascdaskError(f"--least-confidence is a probability from 0 to 1, not {self.least_confidence:g}")
        if self.mask_voxel_size is not None and self.exclude is None:
            raise VascdaskError("--mask-voxel-size has no effect without --exclude")

    @property
    def files(self) -> list[StorePath]:
        return list_paths(self.edits, self.exclude)

    @cached_property
    def corrections(self) -> list[Record]:
        """The rows of the file of edits, each with the `row` that a spreadsheet shows."""
        return [] if self.edits is None else _read_corrections(StorePath.of(self.edits))

    @cached_property
    def record(self) -> Record:
        """All that decides the outcome, by the names of the options."""
        size, has_mask = self.mask_voxel_size, self.exclude is not None
        return {
            "edits": path_of(self.edits),
            "corrections": self.corrections,
            "exclude": name_of(self.exclude) if has_mask else None,
            "exclude-fingerprint": identify_volume(self.exclude) if has_mask else None,
            "mask-voxel-size": None if size is None else [float(side) for side in size],
            "largest-piece": bool(self.largest_piece),
        } | {name.replace("_", "-"): getattr(self, name) for name in (*LENGTHS, "least_confidence")}


def _read_corrections(file: StorePath) -> list[Record]:
    required = {"action": str} | dict.fromkeys(POSITION, float)
    table = read_sheet(file, required, dict.fromkeys(DESTINATION, float), numbered=True)
    numbers, corrections = table.reindex(columns=[*POSITION, *DESTINATION]).to_numpy(float), []
    for row, action, values in zip(table.index.tolist(), table.action.str.casefold(), numbers, strict=True):
        if action not in ACTIONS:
            raise VascdaskError(f"{file}: in row {row}, action {action[:40]!r} is none of {', '.join(ACTIONS)}")
        if action == "join" and np.isnan(values).any():
            raise VascdaskError(f"{file}: in row {row}, join needs its second place in {', '.join(DESTINATION)}")
        places = values.reshape(2, 3)[: 1 + (action == "join")].tolist()
        corrections.append({"row": row, "action": action, "places": places})
    return corrections
