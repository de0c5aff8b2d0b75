"""The brightness of another channel, inside vessels and on their walls."""

import numpy as np

from vascdask.methods.measures.steps import Steps, column_norms, ratio
from vascdask.volumes.rasters import Raster

SPOKES = 4  # samples around each step
GOLDEN = (5**0.5 - 1) / 2  # of a turn from step to step, which spreads the spokes evenly over a segment
RING_AREAS = (np.arange(SPOKES) + 0.5) / SPOKES  # the spokes inside the vessel stand for rings of equal area


def intensities(steps: Steps, image: Raster) -> dict[str, np.ndarray]:
    """Per segment, the mean over its volume and over its surface. What lies outside the image does not count."""
    along = np.nan_to_num(ratio(steps.moves[:3], steps.length))
    across = np.cross(along, np.eye(3)[:, np.abs(along).argmin(0)], axis=0)
    across = np.nan_to_num(ratio(across, column_norms(across)))
    turn = 2 * np.pi * (GOLDEN * (np.arange(len(steps.length)) - np.repeat(steps.offsets[:-1], np.diff(steps.offsets))))
    turn = turn + 2 * np.pi * np.arange(SPOKES)[:, None] / SPOKES
    spokes = steps.middles[3] * (
        across[:, None] * np.cos(turn) + np.cross(along, across, axis=0)[:, None] * np.sin(turn)
    )
    means = {}
    for name, reach, weight in (
        ("mean_intensity", np.sqrt(RING_AREAS)[:, None], steps.volume),
        ("wall_intensity", 1, steps.surface),
    ):
        values = image.at((steps.middles[:3, None] + reach * spokes).reshape(3, -1), np.nan).reshape(SPOKES, -1)
        known = np.isfinite(values)
        means[name] = ratio(steps.sums(values.sum(0, float, where=known) * weight), steps.sums(known.sum(0) * weight))
    return means
