"""The centrelines for the 3-D view: all of a small graph, or a block from the middle of a large one."""

from typing import Any

import numpy as np

from vascdask.graph import polylines
from vascdask.reporting.encoding import encode_lines
from vascdask.reporting.parts import CACHED_PARTS, Centrelines, Lines

MOST_VIEW_POINTS = 250_000  # 5.7 MB in the page
LONGEST_STRIDE = 4  # of a segment's points, one in this many still shows its bends


def encode_view_3d(lines: Centrelines) -> dict[str, Any]:
    """`whole` says whether every part was read, and `least_radius_um` is set if thin segments were left out."""
    nearest = lines.from_middle()[:CACHED_PARTS]
    shown = Lines.together([lines.part(part) for part in nearest])
    stride = int(np.clip(np.ceil(len(shown.points) / MOST_VIEW_POINTS), 1, LONGEST_STRIDE))
    kept = ~shown.joined | ~np.roll(shown.joined, -1)
    kept[::stride] = True
    shown, least = Lines(shown.points[kept], shown.joined[kept]), None
    if len(shown.points) > MOST_VIEW_POINTS:
        offsets = shown.offsets
        sizes = np.diff(offsets)
        radii = polylines.sums(shown.points[:, 3], offsets) / sizes
        widest = np.argsort(-radii, kind="stable")
        widest = widest[: np.searchsorted(sizes[widest].cumsum(), MOST_VIEW_POINTS, "right")]
        least = float(radii[widest].min(initial=radii.max()))
        shown = shown.where(np.repeat(np.isin(np.arange(len(sizes)), widest), sizes))
    return {"whole": len(nearest) == len(lines.counts), "least_radius_um": least, "lines": encode_lines(shown)}
