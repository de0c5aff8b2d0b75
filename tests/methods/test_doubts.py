import numpy as np
import pytest

from vascdask.commands.score import compare_graphs
from vascdask.evaluation.queues import find_errors, first_entries
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.editing.doubts import pair_facing_tips


@pytest.mark.parametrize(
    ("place", "heading", "owner", "pairs"),
    [
        ((0, 0, 15), (0, 0, -1), 1, [[0, 1]]),
        ((0, 0, 15), (0, 0, 1), 1, []),  # it points away
        ((0, 15, 0), (0, 0, 1), 1, []),  # they end side by side
        ((0, 0, 50), (0, 0, -1), 1, []),  # it is too far
        ((0, 0, 15), (0, 0, -1), 0, []),  # it is the same segment's
    ],
)
def test_only_near_tips_that_point_at_each_other_are_paired(place, heading, owner, pairs):
    tips, headings = np.array([(0, 0, 0, 2), (*place, 2)], float), np.array([(0, 0, 1), heading], float)
    assert pair_facing_tips(tips, headings, np.array([0, owner]))[0].tolist() == pairs


def test_a_gap_and_a_false_vessel_are_errors_that_an_entry_nearby_shows():
    corners, right = (2, (0, 0, 0), (0, 200, 200)), (2, (0, 20, 100), (0, 20, 150))
    truth = graph_from_paths([corners, right, (2, (0, 150, 20), (0, 150, 100))])
    halves = [(2, (0, 150, 20), (0, 150, 58)), (2, (0, 150, 62), (0, 150, 100))]
    found = graph_from_paths([corners, right, *halves, (2, (0, 60, 120), (0, 60, 170))])
    ours, theirs, _ = compare_graphs(found, truth)
    assert (find_errors(ours, theirs.graph).tolist(), find_errors(theirs, ours.graph).tolist()) == ([4], [2])
    assert first_entries(theirs.graph, np.array([(0, 20, 120), (0, 150, 60)])).tolist() == [np.inf, 0, 1]
