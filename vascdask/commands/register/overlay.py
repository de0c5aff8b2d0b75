"""A picture of two graphs in one frame."""

import numpy as np
from imagecodecs import png_encode

from vascdask.methods.registration.networks import norms
from vascdask.methods.registration.sampling import equal_pieces
from vascdask.results.streaming import StreamedGraph

PANEL_PIXELS, MARGIN_PIXELS, LINE_PIXELS = 900, 30, 3
WIDEST, DEEPEST = 40.0, 10.0  # in spacings: any more vessels would hide each other
INKS = ((0, 255, 0), (255, 0, 255))  # taken from white paper: fixed is magenta, moving is green, both are black


def overlay_png(fixed: StreamedGraph, moved: StreamedGraph, centre: np.ndarray, spacing: float) -> bytes:
    """Three views side by side, along z, y and x, at one scale. Of a large graph, they show slabs through `centre`."""
    strokes = [_strokes(graph, centre, WIDEST * spacing / 2) for graph in (fixed, moved)]
    corners = np.concatenate([centre[None], *(ends.reshape(-1, 3) for ends in strokes)])
    low, pixel = corners.min(0), np.ptp(corners, axis=0).max() / PANEL_PIXELS or 1.0
    sides = (np.ptp(corners, axis=0) / pixel).astype(int) + 2 * MARGIN_PIXELS
    dots, panels = [_dots(ends, pixel) for ends in strokes], []
    for axis, plane in enumerate(([1, 2], [0, 2], [0, 1])):
        panel = np.full((sides[:2].max(), sides[plane[1]], 3), 255, np.uint8)
        for points, ink in zip(dots, INKS, strict=True):
            slab = points[np.abs(points[:, axis] - centre[axis]) < DEEPEST * spacing / 2]
            rows, columns = ((slab - low)[:, plane] / pixel).astype(int).T + MARGIN_PIXELS
            for down, across in np.ndindex(LINE_PIXELS, LINE_PIXELS):
                panel[rows + down, columns + across] &= ~np.array(ink, np.uint8)
        panels.append(panel)
    return bytes(png_encode(np.hstack(panels)))


def _strokes(graph: StreamedGraph, centre: np.ndarray, reach: float) -> np.ndarray:
    """The two ends of each straight step that starts within a cube, shape (n, 2, 3)."""
    strokes = []
    for _, steps in graph.batches():
        shown = (np.abs(steps.points[:3] - centre[:, None]) < reach).all(0)
        shown[steps.offsets[1:] - 1] = False
        strokes.append(steps.points[:3].T[np.flatnonzero(shown)[:, None] + np.arange(2)])
    return np.concatenate(strokes)


def _dots(strokes: np.ndarray, pixel: float) -> np.ndarray:
    steps = strokes[:, 1] - strokes[:, 0]
    counts = (norms(steps) / pixel / 2).astype(np.int64) + 1
    owner, share, _ = equal_pieces(np.ones(len(counts)), counts)
    return strokes[owner, 0] + steps[owner] * share[:, None]
