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

    def tasks() -> Iterator[tuple[Any, ...]]:
        for own in _regions(moving.nodes, np.arange(len(moving.nodes))):
            halo = HALO * max(fixed.spacing, moving.spacing) + (farthest or 0)
            low, high = moving.nodes[own].min(0) - halo, moving.nodes[own].max(0) + halo
            parts = [
                side.select_around(((side.nodes >= low) & (side.nodes <= high)).all(1)) for side in (fixed, moving)
            ]
            if all(len(rows) for _, rows in parts):
                yield *parts[0], *parts[1], own, scatter, farthest

    return Matches.concatenate(run_tasks(workers, "match", _match_region, tasks())).one_to_one()


def _regions(nodes: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the nodes across their longest side, until the parts are small enough."""
    if len(rows) <= REGION_NODES:
        yield rows
        return
    order = np.argsort(nodes[rows, np.ptp(nodes[rows], axis=0).argmax()], kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from _regions(nodes, half)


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
