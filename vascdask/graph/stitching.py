"""The reduction (Almasi, 4.3): pair boundary points, and order the pieces that seams cut into whole segments.

It sees only the ends of those pieces, never their centrelines.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.graph.pieces import NODE, Pieces

CUT_PIECE = np.dtype(
    [
        ("chunk", np.int32),
        ("piece", np.int32),
        ("key", np.int64, 2),
        ("partner", np.int64, 2),
        ("end", np.float32, (2, 4)),
    ]
)
UNPAIRED = -1
BATCH_PIECES = 2**19  # that are stitched at a time, which bounds the temporary arrays
GATE_RADII = 2.0  # boundary points that did not pair by key may pair within this many radii...
GATE_VOXELS = 3.0  # ...and voxels


@dataclass(frozen=True)
class Stitched:
    """Segment i runs between the node ids `ends[i]`, through the pieces in rows `offsets[i]:offsets[i + 1]`.

    `home` is the key of a voxel that decides which part of the tables holds the segment.
    """

    ends: np.ndarray
    home: np.ndarray
    offsets: np.ndarray
    chunk: np.ndarray
    piece: np.ndarray
    flipped: np.ndarray

    @classmethod
    def joined(cls, parts: list["Stitched"]) -> "Stitched":
        columns = {name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
        offsets = polylines.offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(**columns | {"offsets": offsets})

    def subset(self, segments: np.ndarray) -> "Stitched":
        rows, offsets = polylines.rows_of(self.offsets, segments)
        return Stitched(
            self.ends[segments], self.home[segments], offsets, self.chunk[rows], self.piece[rows], self.flipped[rows]
        )


def cut_pieces(pieces: Pieces, chunk: int) -> np.ndarray:
    """A CUT_PIECE record for each piece that has a boundary point."""
    rows = np.flatnonzero(~pieces.whole)
    cut = np.empty(len(rows), CUT_PIECE)
    cut["chunk"], cut["piece"], cut["key"], cut["partner"] = chunk, rows, pieces.key[rows], pieces.partner[rows]
    cut["end"] = pieces.end_points[rows, :, :4]
    return cut


def pair_by_key(cut: np.ndarray) -> np.ndarray:
    """For each end (two to a piece), the end that continues it, or UNPAIRED."""
    key, partner = cut["key"].ravel(), cut["partner"].ravel()
    ends = np.flatnonzero(partner != NODE)
    low, high = np.minimum(key, partner)[ends], np.maximum(key, partner)[ends]
    order = np.lexsort((key[ends], high, low))
    ends = ends[order]
    first = np.flatnonzero((key[ends[:-1]] == partner[ends[1:]]) & (partner[ends[:-1]] == key[ends[1:]]))
    mate = np.full(len(key), UNPAIRED)
    mate[ends[first]], mate[ends[first + 1]] = ends[first + 1], ends[first]
    return mate


def loose_ends(cut: np.ndarray, mate: np.ndarray) -> np.ndarray:
    """The boundary points with no mate: the chunks on the two sides disagree about them."""
    return np.flatnonzero((mate == UNPAIRED) & (cut["partner"].ravel() != NODE))


def pair_by_distance(cut: np.ndarray, mate: np.ndarray, voxel: float) -> np.ndarray:
    """Pair loose ends in different chunks by the Hungarian method, cluster by cluster, within a gate."""
    loose, mate = loose_ends(cut, mate), mate.copy()
    if len(loose) < 2:
        return mate
    from scipy.optimize import linear_sum_assignment

    from vascdask.graph.proximity import near_groups

    points, chunk = cut["end"][loose // 2, loose % 2], cut["chunk"][loose // 2]
    gates = GATE_RADII * points[:, 3] + GATE_VOXELS * voxel
    for cluster in near_groups(points[:, :3], gates):
        for side in np.unique(chunk[cluster]):
            waiting = cluster[mate[loose[cluster]] == UNPAIRED]
            here, there = waiting[chunk[waiting] == side], waiting[chunk[waiting] > side]
            apart = np.linalg.norm(points[here, None, :3] - points[there, :3], axis=2)
            allowed = apart <= np.maximum(gates[here, None], gates[there])
            for a, b in zip(*linear_sum_assignment(np.where(allowed, apart, 1e12)), strict=True):
                if allowed[a, b]:
                    mate[loose[here[a]]], mate[loose[there[b]]] = loose[there[b]], loose[here[a]]
    return mate


def stitch(cut: np.ndarray, mate: np.ndarray, first_new_id: int) -> Stitched:
    """A segment that starts or stops at a boundary point gets a new node there, numbered from `first_new_id`."""
    return _stitch(cut, mate, first_new_id)[0]


def stitch_by_key(cuts: Iterable[np.ndarray], first_new_id: int) -> tuple[list[Stitched], np.ndarray]:
    """The segments whose pieces pair by key all the way from node to node, and the other pieces, in their order.

    `cuts` has the CUT_PIECE records of each chunk. If neighbours come soon after each other, few are held at a time.
    """
    stitched, waiting, size = [], [np.empty(0, CUT_PIECE)], 0

    def settle() -> None:
        cut = np.concatenate(waiting)
        found, rows = _stitch(cut, pair_by_key(cut), first_new_id)
        is_whole = (found.ends < first_new_id).all(1)
        stitched.append(found.subset(np.flatnonzero(is_whole)))
        waiting[:] = [cut.take(np.sort(rows[np.repeat(~is_whole, np.diff(found.offsets))]))]

    for cut in cuts:
        waiting.append(cut)
        if (size := size + len(cut)) >= max(BATCH_PIECES, 2 * len(waiting[0])):
            settle()
            size = 0
    settle()
    return stitched, waiting[0]


def _stitch(cut: np.ndarray, mate: np.ndarray, first_new_id: int) -> tuple[Stitched, np.ndarray]:
    """Also returns the row of `cut` for each piece of the segments."""
    ends = np.arange(len(mate))
    joint = np.where(mate == UNPAIRED, ends, np.minimum(mate, ends)).reshape(-1, 2)
    found = chains(joint, len(mate))
    entered = np.delete(found.vertices, found.end_rows[:, 1])
    flipped = joint[found.links, 0] != entered
    key, at_node = cut["key"].ravel()[found.ends], cut["partner"].ravel()[found.ends] == NODE
    ids = key.copy()
    ids[~at_node] = first_new_id + np.unique(found.ends[~at_node], return_inverse=True)[1]
    rows = found.links
    return Stitched(ids, key.min(1), found.link_offsets, cut["chunk"][rows], cut["piece"][rows], flipped), rows
