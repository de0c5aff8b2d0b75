"""Match the nodes of two aligned networks region by region."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vascdask.engine.cluster import Workers
from vascdask.engine.window import run_tasks
from vascdask.methods.registration.assignment import Matches, match_nodes
from vascdask.methods.registration.networks import Network

REGION_NODES = 16_000  # a task then needs a few hundred megabytes
HALO = 2.0  # in spacings: a node's match depends on its candidates' rivals and neighbours


def match_regions(fixed: Network, moving: Network, scatter: float, farthest: float | None, workers: Workers) -> Matches:
    """`match_nodes`, in regions of the moving nodes. Each has its own tolerances and its own fine deformation."""
    halo = HALO * max(fixed.spacing, moving.spacing) + (farthest or 0)

    def tasks(own: np.ndarray, segments: list[np.ndarray]) -> Iterator[tuple[Any, ...]]:
        """Halve these moving nodes across their longest side, until the parts are small enough.

        `segments` has the rows of each network that may lie near them, so that no part searches a whole network.
        """
        low, high = _bounds(moving.nodes[own], halo)
        if len(own) > REGION_NODES:
            axis = int((high - low).argmax())
            for half in np.array_split(own[np.argsort(moving.nodes[own, axis], kind="stable")], 2):
                span = _bounds(moving.nodes[half, axis : axis + 1], halo)
                yield from tasks(half, select(segments, slice(axis, axis + 1), *span))
        elif all(map(len, near := select(segments, slice(3), low, high))):
            yield *fixed.select(near[0]), *moving.select(near[1]), own, scatter, farthest

    def select(segments: list[np.ndarray], axes: slice, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
        """Those that have an end within a box."""
        places = (side.nodes[:, axes][side.ends[rows]] for side, rows in zip((fixed, moving), segments, strict=True))
        return [rows[((at >= low) & (at <= high)).all(2).any(1)] for rows, at in zip(segments, places, strict=True)]

    every = tasks(np.arange(len(moving.nodes)), [np.arange(len(side.ends)) for side in (fixed, moving)])
    return Matches.concatenate(run_tasks(workers, "match", _match_region, every)).one_to_one()


def _bounds(places: np.ndarray, halo: float) -> tuple[np.ndarray, np.ndarray]:
    return places.min(0) - halo, places.max(0) + halo


def _match_region(
    fixed: Network,
    fixed_rows: np.ndarray,
    moving: Network,
    moving_rows: np.ndarray,
    own: np.ndarray,
    scatter: float,
    farthest: float | None,
) -> Matches:
    found = match_nodes(fixed, moving, scatter, farthest)
    found = Matches(fixed_rows[found.fixed], moving_rows[found.moving], found.confidence)
    return found[np.isin(found.moving, own)]
