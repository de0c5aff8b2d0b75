"""A result with the corrections and seeds that have been marked in it. The files of marks are the only record."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.classify.options import ClassifyOptions
from vascdask.commands.edit.options import DESTINATION, EditOptions
from vascdask.commands.view.doubts import list_doubts
from vascdask.commands.view.marks import Addition, MarkSheet
from vascdask.commands.view.nearby import Segments, StoredGraph
from vascdask.commands.view.preview import Preview, preview_marks
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.graph.tables import POSITION
from vascdask.methods.editing.corrections import CROSSING_REACHES
from vascdask.methods.editing.places import Places, default_tolerance
from vascdask.results.result import Result
from vascdask.volumes.rasters import Frame

DECIMALS = 3  # of a place in µm


class Proofreading:
    """`marks` has the name and the place of each, and `preview` is their effect. `reload` reads the files."""

    def __init__(
        self,
        result: Result,
        edits: Location | StorePath | None,
        seeds: Location | StorePath | None,
        inputs: Sequence[StorePath] = (),
    ) -> None:
        frame, place = Frame.of(result.summary), dict.fromkeys(POSITION, float)
        assert frame
        self.result, self.frame, self.graph = result, frame, StoredGraph(result.folder)
        edit_file, seed_file = (
            _choose_file(given, name, result.folder, inputs) for given, name in ((edits, "edits"), (seeds, "seeds"))
        )
        if edit_file.comparable() == seed_file.comparable():
            raise VascdaskError(f"--edits and --seeds must be two files, but both are {edit_file}")
        self.edits = MarkSheet(edit_file, {"action": str, **place}, dict.fromkeys(DESTINATION, float))
        self.seeds = MarkSheet(seed_file, {**place, "kind": str}, {})
        self.marks: list[tuple[str, Sequence[float]]] = []
        self.preview = Preview(np.empty(0, np.int64), self.graph.empty)
        self._additions: list[Addition] = []
        self._around = cache(self._read_around)

    @cached_property
    def doubts(self) -> pd.DataFrame:
        return list_doubts(self.result)

    def segments_in(self, box: np.ndarray) -> Segments:
        """As the corrections leave them."""
        return self.preview.apply(self.graph.touching(box), box)

    def correct(self, action: str, *places: np.ndarray) -> None:
        values = np.round(places, DECIMALS).ravel().tolist()
        self._add(self.edits, {"action": action} | dict(zip([*POSITION, *DESTINATION], values, strict=False)))

    def seed(self, kind: str, place: np.ndarray) -> None:
        self._add(self.seeds, dict(zip(POSITION, place.round(DECIMALS).tolist(), strict=True)) | {"kind": kind})

    def undo(self) -> StorePath:
        """Take back the last mark that was made here, and return its file."""
        if not self._additions:
            raise VascdaskError(
                "no mark is left to undo; to take back one from before the result was opened, delete its row"
            )
        self._additions[-1].undo()
        file = self._additions.pop().file
        self.reload()
        return file

    def reload(self) -> None:
        edit_file, seed_file = (sheet.file if len(sheet.read()) else None for sheet in (self.edits, self.seeds))
        edits, seeds = EditOptions(edits=edit_file), ClassifyOptions(seeds=seed_file)
        marks = [(row["action"], row["places"]) for row in edits.corrections]
        marks += [(row["kind"], [row["place"]]) for row in seeds.marks]
        around = Segments.together([self.graph.empty, *(self._around(*map(tuple, places)) for _, places in marks)])
        self.preview = preview_marks(around.where(~around.table.segment_id.duplicated()), edits, seeds, self.frame)
        self.marks = [(name, place) for name, places in marks for place in places]

    def _add(self, sheet: MarkSheet, row: dict[str, Any]) -> None:
        """A row that `edit` or `classify` would refuse is not kept."""
        addition = sheet.add(row)
        try:
            self.reload()
        except BaseException:
            addition.undo()
            raise
        self._additions.append(addition)

    def _read_around(self, *places: tuple[float, ...]) -> Segments:
        """All that a mark can depend on: the arms of a crossing, or a way between the two places of a join."""
        marked = Places(np.array(places), default_tolerance(None, self.frame.voxel_size))
        low, high = marked.positions.min(0), marked.positions.max(0)
        reach = CROSSING_REACHES * marked.reach(self.graph.largest_radius) + np.linalg.norm(high - low)
        return self.graph.surrounding(np.array([low - reach, high + reach]))


def _choose_file(
    given: Location | StorePath | None, name: str, result: StorePath, inputs: Sequence[StorePath]
) -> StorePath:
    file = result.parent / f"{result.name}-{name}.csv" if given is None else StorePath.of(given)
    for kept in (result, *inputs):
        if file.is_within(kept):
            raise VascdaskError(f"{file} lies in {kept}, which the viewer never changes; give --{name} another file")
    return file
