"""The places that were last clicked, and the segment of the last."""

import numpy as np
import pandas as pd

from vascdask.commands.view.nearby import Segments
from vascdask.errors import VascdaskError
from vascdask.methods.editing.draft import arc_lengths, point_at


class Selection:
    """`places` has at most two, in µm."""

    def __init__(self) -> None:
        self.places: list[np.ndarray] = []
        self._path, self._measures = np.empty((0, 4)), dict[str, object]()

    def choose(self, segments: Segments, row: int, place: np.ndarray) -> None:
        self.places = [*self.places[-1:], place]
        self._path, self._measures = segments.path(row), segments.table.iloc[[row]].to_dict("records")[0]

    def choose_segment(self, segments: Segments, segment_id: int, near: np.ndarray) -> None:
        """Start afresh, at the middle of that step of a segment which is nearest to a place."""
        self.clear()
        for row in map(int, np.flatnonzero(segments.table.segment_id == segment_id)):
            middles = (segments.path(row)[1:, :3] + segments.path(row)[:-1, :3]) / 2
            self.choose(segments, row, middles[np.linalg.norm(middles - near, axis=1).argmin()])

    def clear(self) -> None:
        self.places = []

    def places_for(self, action: str) -> list[np.ndarray]:
        """A deletion is marked at the segment's middle, where it is likeliest to mean the same after a new tracing."""
        if action == "join" and len(self.places) < 2:
            raise VascdaskError("first click the two centrelines to join")
        if not self.places:
            raise VascdaskError("first click a centreline")
        if action == "delete":
            return [point_at(self._path, arc_lengths(self._path)[-1] / 2)[:3]]
        return self.places if action == "join" else self.places[-1:]

    def row_in(self, segments: Segments) -> int | None:
        """Where the selected segment is among these, if it is."""
        if not self.places:
            return None
        alike = np.flatnonzero((segments.end_points == self._path[[0, -1]]).all((1, 2)))
        return next((row for row in map(int, alike) if np.array_equal(segments.path(row), self._path)), None)

    def describe(self, changed_ids: np.ndarray) -> str:
        if not self.places:
            return ""
        measures = {name: value for name, value in self._measures.items() if not pd.isna(value)}
        where = "at " + ", ".join(f"{axis} {um:.1f}" for axis, um in zip("zyx", self.places[-1], strict=True)) + " µm"
        if (segment_id := measures.pop("segment_id", None)) is None:
            return f"a join\n{where}\nlength_um: {arc_lengths(self._path)[-1]:.4g}"
        title = f"segment {segment_id:.0f}"
        if segment_id in changed_ids:
            title = f"part of {title}, with the measures from before the corrections"
            del measures["source"], measures["target"]
        return "\n".join([title, where, *(f"{name}: {_format(value)}" for name, value in measures.items())])


def _format(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if value.is_integer() or abs(value) >= 1000 else f"{value:.4g}"
