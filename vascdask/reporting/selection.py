"""The centrelines for a view of a whole graph: all of a small one, or a block from the middle of a large one."""

from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines
from vascdask.reporting.parts import CACHED_PARTS, Centrelines, Lines

MOST_VIEW_POINTS = 250_000  # 5.7 MB in the page
LONGEST_STRIDE = 4  # of a segment's points, one in this many still shows its bends


@dataclass(frozen=True)
class Selection:
    lines: Lines
    has_every_part: bool
    least_diameter_um: float | None  # if thinner segments were left out

    @property
    def has_every_segment(self) -> bool:
        return self.has_every_part and self.least_diameter_um is None


def select_lines(lines: Centrelines, most_points: int = MOST_VIEW_POINTS) -> Selection:
    nearest = lines.from_middle()[:CACHED_PARTS]
    shown, least = Lines.together([lines.part(part) for part in nearest]), None
    shown = shown.thin(int(np.clip(np.ceil(len(shown.points) / most_points), 1, LONGEST_STRIDE)))
    if len(shown.points) > most_points:
        offsets = shown.offsets
        sizes = np.diff(offsets)
        radii = polylines.sums(shown.points[:, 3], offsets) / sizes
        widest = np.argsort(-radii, kind="stable")
        widest = widest[: np.searchsorted(sizes[widest].cumsum(), most_points, "right")]
        least = 2 * float(radii[widest].min(initial=radii.max()))
        shown = shown.where(np.repeat(np.isin(np.arange(len(sizes)), widest), sizes))
    return Selection(shown, len(nearest) == len(lines.counts), least)
