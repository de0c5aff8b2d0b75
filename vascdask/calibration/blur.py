"""The blur along each axis, from the steepness of the vessels' edges."""

import numpy as np

from vascdask.extraction.profiles import blur_across, disc_edge, disc_radius
from vascdask.optics import Optics

FEWEST_SECTIONS = 30
ROUNDS = 12
ALONG_AXIS = 0.7  # the share of a diameter's direction that must lie on an axis for it to speak for that axis


def estimate_blur(tangents: np.ndarray, widths: np.ndarray, optics: Optics) -> tuple[float, ...]:
    """The blur under which round vessels would have the edges seen in these cross-sections."""
    edges, least = widths[:, :, 2] - widths[:, :, 0], np.sqrt(optics.added_variance)
    shares = [blur_across(tangents, axis) ** 2 for axis in np.eye(3)]
    chosen = [np.isfinite(edges.T) & np.isfinite(widths[:, 0, 1]) & (share > ALONG_AXIS) for share in shares]
    spread = optics.spread
    for _ in range(ROUNDS):
        blur = blur_across(tangents, spread)
        radius = disc_radius(np.nan_to_num(widths[:, 0, 1]), *blur)
        ratios = edges.T / np.stack([disc_edge(radius, blur[k], blur[1 - k]) for k in range(2)])
        factors = [np.median(ratios[rows]) if rows.sum() >= FEWEST_SECTIONS else 1.0 for rows in chosen]
        spread = np.maximum(spread * factors, least)
    return tuple(np.sqrt(np.maximum(spread**2 - optics.added_variance, 0)).tolist())
