"""A picture of two graphs in one frame."""

import numpy as np
from imagecodecs import png_encode

from vascdask.registration.networks import Centrelines

PANEL_PIXELS, MARGIN_PIXELS = 900, 20
WIDEST, DEEPEST = 40.0, 10.0  # in spacings: any more vessels would hide each other
INKS = ((0, 255, 0), (255, 0, 255))  # taken from white paper: fixed is magenta, moving is green, both are black
DOTS = np.linspace(-0.5, 0.5, 40)[:, None]  # along each chord


def overlay_png(fixed: Centrelines, moving: Centrelines, centre: np.ndarray) -> bytes:
    """Three views side by side, along z, y and x, at one scale. Of a large graph, they show slabs through `centre`."""
    spacing = max(fixed.spacing, moving.spacing)
    shown = [lines[(np.abs(lines.points - centre) < WIDEST * spacing / 2).all(1)] for lines in (fixed, moving)]
    points = np.vstack([lines.points for lines in shown])
    low, extent = points.min(0), np.ptp(points, axis=0)
    pixel = extent.max() / PANEL_PIXELS
    height, panels = int(extent[:2].max() / pixel) + 2 * MARGIN_PIXELS, []
    for axis, plane in enumerate(([1, 2], [0, 2], [0, 1])):
        panel = np.full((height, int(extent[plane[1]] / pixel) + 2 * MARGIN_PIXELS, 3), 255, np.uint8)
        for lines, ink in zip(shown, INKS, strict=True):
            slab = lines[np.abs(lines.points[:, axis] - centre[axis]) < DEEPEST * spacing / 2]
            dots = (slab.points[:, None] + DOTS * slab.chords[:, None] - low).reshape(-1, 3)[:, plane] / pixel
            rows, columns = np.clip(dots.astype(int) + MARGIN_PIXELS, 0, np.subtract(panel.shape[:2], 2)).T
            for down, across in np.ndindex(2, 2):
                panel[rows + down, columns + across] &= ~np.array(ink, np.uint8)
        panels.append(panel)
    return bytes(png_encode(np.hstack(panels)))
