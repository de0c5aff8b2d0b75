"""How much of the segments' volume lies in other segments, at junctions or where a vessel is traced several times."""

import numpy as np

from vascdask.graph import polylines
from vascdask.methods.measures.steps import Steps, column_norms, ratio

OVERLAP_PROBES = 500  # for a whole graph, which gives the share to about 0.01
WARNING_OVERLAP = 0.1  # a sound tracing of a dense bed gives up to 0.05
RUN_STEPS = 64  # of a segment share a bounding box


def overlapping_volume(steps: Steps, probe_count: int = OVERLAP_PROBES) -> np.ndarray:
    """The volume that is counted more than once, and all the volume, from points spread evenly through the frusta."""
    volumes = steps.volume.cumsum()
    if not volumes[-1]:
        return np.zeros(2)
    random = np.random.default_rng(0)
    own = np.searchsorted(volumes, (np.arange(probe_count) + 0.5) * volumes[-1] / probe_count)
    axes = steps.points[:, own] - random.random(probe_count) * steps.moves[:, own]
    across = np.cross(steps.moves[:3, own], random.normal(size=(3, probe_count)), axis=0)
    probes = axes[:3] + across * axes[3] * np.sqrt(random.random(probe_count)) / column_norms(across)

    runs = np.union1d(steps.offsets, np.arange(0, steps.offsets[-1], RUN_STEPS))
    segments, starts = np.searchsorted(steps.offsets, runs[:-1], "right"), runs[:-1]
    near = segments != np.searchsorted(steps.offsets, own, "right")[:, None]
    reach = np.maximum.reduceat(steps.middles[3] + steps.length / 2, starts)
    for probe, along in zip(probes[:, :, None], steps.middles, strict=False):
        near &= probe >= np.minimum.reduceat(along, starts) - reach
        near &= probe <= np.maximum.reduceat(along, starts) + reach
    probed, run = np.nonzero(near)
    rows, offsets = polylines.rows_of(runs, run)
    ends, moves = steps.points[:, rows], steps.moves[:, rows]
    to_end = ends[:3] - np.repeat(probes[:, probed], np.diff(offsets), axis=1)
    back = ratio((to_end * moves[:3]).sum(0), steps.length[rows] ** 2)
    inside = (back >= 0) & (back <= 1) & (column_norms(to_end - back * moves[:3]) < ends[3] - back * moves[3])
    hits = np.column_stack([probed, segments[run]])[polylines.sums(inside.astype(int), offsets) > 0]
    others = np.bincount(np.unique(hits, axis=0)[:, 0], minlength=probe_count)
    return volumes[-1] * np.array([np.mean(others / (others + 1)), 1])


def overlap_warning(share: float | None) -> str:
    """Empty unless much of the volume is counted more than once, apart from the branches inside their junctions."""
    if not (share or 0) >= WARNING_OVERLAP:
        return ""
    return (
        f"{share:.0%} of the segments' volume is counted more than once, so the vessels' volume is too high. "
        "If the report shows several centrelines in one vessel, length and junctions are too high as well"
    )
