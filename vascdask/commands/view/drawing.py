"""Segments as straight steps to draw, their colours, and the step that a click means."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

from vascdask.commands.view.nearby import Segments
from vascdask.graph import polylines

COLOUR_MAP, LABEL_COLOURS = "turbo", "tab10"
DARKEST = 0.1  # at each end of the colour map; beyond it, lines are lost on a black background
NO_VALUE = "#b0b0b0"
CLASS_COLOURS = {"artery": "#ff4040", "capillary": "#40d060", "vein": "#4090ff", "large": "#ffd040"}
RANGE_PERCENTILES = (1, 99)
FROM_STEP_END = 0.1  # of a step; a picked place keeps this far from its ends, so that it lies on only one segment


@dataclass(frozen=True, eq=False)
class Drawing:
    """The steps of `segments` that lie in a box. Step i ends at the point `rows[i]`, of the segment `owners[i]`."""

    segments: Segments
    rows: np.ndarray
    owners: np.ndarray
    junctions: pd.DataFrame

    @classmethod
    def of(cls, segments: Segments, box: np.ndarray) -> "Drawing":
        is_step = np.ones(len(segments.points), bool)
        is_step[segments.offsets[:-1]] = False
        inside = is_within(segments.points, box)
        rows = np.flatnonzero(is_step & (inside | np.roll(inside, 1)))
        ids, first, arms = np.unique(segments.ends, return_index=True, return_counts=True)
        z, y, x, radius = (points := segments.end_points.reshape(-1, 4)[first]).T
        nodes = pd.DataFrame({"node_id": ids, "degree": arms, "z_um": z, "y_um": y, "x_um": x, "radius_um": radius})
        return cls(segments, rows, polylines.owners(segments.offsets)[rows], nodes[(arms > 2) & is_within(points, box)])

    @property
    def steps(self) -> np.ndarray:
        """The start and the stop of each, shape (n, 2, 3)."""
        return self.segments.points[np.column_stack([self.rows - 1, self.rows]), :3]

    def values(self, column: str) -> pd.Series:
        """For each step: its own radius, or a column of its segment."""
        if column == "radius_um":
            return pd.Series(self.segments.points[self.rows, 3])
        return self.segments.table[column].take(self.owners)

    def find_seen(self, box: np.ndarray, blur: np.ndarray) -> np.ndarray:
        """Which steps are of vessels that show in a box, as their walls come within the blur of it."""
        points = self.segments.points[self.rows - 1]
        return (np.abs(points[:, :3] - points[:, :3].clip(*box)) <= points[:, 3:] + blur).all(1)

    def pick(
        self, position: np.ndarray, direction: np.ndarray, is_seen: np.ndarray, reach: float
    ) -> tuple[int, np.ndarray] | None:
        """Among the steps that are seen, the segment and the point that look nearest to a position from this direction.

        None unless the position is in the vessel, or within `reach` of its centreline.
        """
        shown, steps = np.flatnonzero(is_seen), self.steps
        if not len(shown):
            return None
        flat = (steps[shown] - position) @ (np.eye(3) - np.outer(direction, direction))
        start, move = flat[:, 0], flat[:, 1] - flat[:, 0]
        share = (-(start * move).sum(1) / np.maximum((move**2).sum(1), 1e-24)).clip(FROM_STEP_END, 1 - FROM_STEP_END)
        best = (apart := np.linalg.norm(start + share[:, None] * move, axis=1)).argmin()
        step = shown[best]
        if apart[best] > max(reach, self.segments.points[self.rows[step], 3]):
            return None
        return int(self.owners[step]), steps[step, 0] + share[best] * (steps[step, 1] - steps[step, 0])


@dataclass
class ColourScale:
    """A column's colours. They are fixed by the first values that it is given, so that they last as the view moves."""

    column: str
    limits: tuple[float, float] | None = None  # of numbers
    labels: dict[str, tuple[float, ...]] = field(default_factory=dict)  # the colour of each text

    def colours(self, values: pd.Series) -> np.ndarray:
        """Red, green, blue and opacity for each value."""
        colours, known = to_rgba_array(NO_VALUE).repeat(len(values), 0), values.notna().to_numpy()
        if not known.any():
            return colours
        if pd.api.types.is_numeric_dtype(values):
            numbers = values[known].to_numpy(float)
            self.limits = self.limits or _choose_limits(numbers)
            colours[known] = ramp(np.interp(numbers, self.limits, (0, 1)))
        else:
            codes, names = pd.factorize(values[known].astype(str))
            for name in names.difference(list(self.labels)):
                palette = colormaps[LABEL_COLOURS]
                colour = CLASS_COLOURS.get(name) or palette(len(self.labels) % palette.N)
                self.labels[name] = tuple(to_rgba_array(colour)[0])
            colours[known] = np.array([self.labels[name] for name in names])[codes]
        return colours


def ramp(shares: np.ndarray) -> np.ndarray:
    return colormaps[COLOUR_MAP](DARKEST + (1 - 2 * DARKEST) * shares)


def is_within(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return ((points[:, :3] >= box[0]) & (points[:, :3] <= box[1])).all(1)


def _choose_limits(numbers: np.ndarray) -> tuple[float, float]:
    """Nearly all of the values; or all, if nearly all are the same."""
    low, high = np.percentile(numbers, RANGE_PERCENTILES, method="nearest")
    low, high = (low, high) if high > low else (numbers.min(), numbers.max())
    return float(low), float(high if high > low else low + 1)
