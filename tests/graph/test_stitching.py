import numpy as np

from vascdask.graph import stitching
from vascdask.graph.chains import chains
from vascdask.graph.pieces import NODE


def cut(*rows):
    """Each row is chunk, keys, partners, and the x of both ends."""
    records = [(chunk, i, key, partner, [(0, 0, x, 2) for x in xs]) for i, (chunk, key, partner, xs) in enumerate(rows)]
    return np.array(records, stitching.CUT_PIECE)


def test_chains_split_at_junctions_and_keep_rings():
    found = chains(np.array([(1, 0), (1, 2), (2, 3), (2, 4), (6, 7), (7, 5), (5, 6)]), 8)
    paths = [part.tolist() for part in np.split(found.vertices, found.offsets[1:-1])]
    assert paths == [[0, 1, 2], [2, 3], [2, 4], [5, 7, 6, 5]]


def test_pieces_are_ordered_and_flipped_into_one_segment():
    pieces = cut(
        (0, (1, 9), (NODE, 10), (1, 9.5)), (2, (20, 25), (19, NODE), (19.5, 25)), (1, (19, 10), (20, 9), (19.5, 9.5))
    )
    found = stitching.stitch(pieces, stitching.pair_by_key(pieces), 100)
    assert found.ends.tolist() == [[1, 25]]
    assert (found.piece.tolist(), found.flipped.tolist()) == ([0, 2, 1], [False, True, False])


def test_disputed_boundary_points_pair_within_the_gate_and_become_tips_beyond_it():
    for far, ends in ((11, [[1, 30]]), (21, [[1, 100], [101, 30]])):
        pieces = cut((0, (1, 9), (NODE, 10), (1, 9.5)), (1, (12, 30), (8, NODE), (far, 30)))
        mate = stitching.pair_by_key(pieces)
        assert len(stitching.loose_ends(pieces, mate)) == 2
        assert stitching.stitch(pieces, stitching.pair_by_distance(pieces, mate, 1.0), 100).ends.tolist() == ends


def test_stitching_in_batches_leaves_only_the_disputed_pieces_and_rings(monkeypatch):
    monkeypatch.setattr(stitching, "BATCH_PIECES", 1)
    through = [(0, (1, 9), (NODE, 10)), (1, (19, 10), (20, 9)), (3, (20, 25), (19, NODE))]
    disputed, ring = (
        [(1, (30, 31), (NODE, 32)), (2, (32, 33), (31, 34))],
        [(0, (40, 41), (43, 42)), (3, (42, 43), (41, 40))],
    )
    pieces = cut(*((*row, (0, 0)) for row in through + disputed + ring))
    found, left = stitching.stitch_by_key([pieces[pieces["chunk"] == chunk] for chunk in range(4)], 100)
    found = stitching.Stitched.joined(found)
    assert (found.ends.tolist(), found.piece.tolist(), found.offsets.tolist()) == ([[1, 25]], [0, 1, 2], [0, 3])
    assert found.flipped.tolist() == [False, True, False] and left["piece"].tolist() == [5, 3, 4, 6]
