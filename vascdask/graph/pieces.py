"""The parts of segments that one chunk owns."""

from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines
from vascdask.graph.chains import Chains

NODE = -1  # in `partner`: the piece ends at a node
ASPECT, SUPPORT, BRIDGED, CONFIDENCE = 4, 5, 6, 7  # columns of `points`, after z, y, x and radius


@dataclass(frozen=True)
class Pieces:
    """Piece i is `points[offsets[i]:offsets[i + 1]]`.

    `key[i]` names the voxels of its first and last own points. Where it leaves the chunk, `partner[i]` names the next
    voxel, and the piece has one more point halfway there: a boundary point. The piece that carries on has the same two
    keys the other way round.
    """

    key: np.ndarray
    partner: np.ndarray
    offsets: np.ndarray
    points: np.ndarray

    @classmethod
    def empty(cls) -> "Pieces":
        none = np.empty((0, 2), np.int64)
        return cls(none, none, np.zeros(1, np.int64), np.empty((0, CONFIDENCE + 1), np.float32))

    @classmethod
    def joined(cls, parts: list["Pieces"]) -> "Pieces":
        key, partner, points = (
            np.concatenate([getattr(part, name) for part in (cls.empty(), *parts)])
            for name in ("key", "partner", "points")
        )
        return cls(key, partner, np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum(), points)

    @classmethod
    def of_chains(cls, chains: Chains, key: np.ndarray, owned: np.ndarray, points: np.ndarray) -> "Pieces":
        """Cut chains wherever they leave the vertices that are `owned`. `points` has a row for each chain entry."""
        key, owned = key[chains.vertices], owned[chains.vertices]
        at_node = np.zeros((2, len(key)), bool)
        at_node[0, chains.end_rows[:, 0]] = at_node[1, chains.end_rows[:, 1]] = True
        first = np.flatnonzero(owned & (at_node[0] | ~np.roll(owned, 1)))
        last = np.flatnonzero(owned & (at_node[1] | ~np.roll(owned, -1)))
        ends, cut = np.column_stack([first, last]), ~np.column_stack([at_node[0, first], at_node[1, last]])
        beyond = ends + cut * (-1, 1)
        offsets = polylines.offsets_of(beyond[:, 1] - beyond[:, 0] + 1)
        out = points[np.arange(offsets[-1]) + np.repeat(beyond[:, 0] - offsets[:-1], np.diff(offsets))]
        out[polylines.end_rows(offsets)] = (points[ends] + points[beyond]) / 2
        return cls(key[ends], np.where(cut, key[beyond], NODE), offsets, out.astype(np.float32))

    @property
    def whole(self) -> np.ndarray:
        """Which pieces run from node to node."""
        return (self.partner == NODE).all(1)

    @property
    def end_points(self) -> np.ndarray:
        return self.points[polylines.end_rows(self.offsets)]
