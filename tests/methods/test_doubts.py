import numpy as np
import pytest

from vascdask.commands.score import compare_graphs
from vascdask.evaluation.queues import find_errors, first_entries
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POINT
from vascdask.methods.editing.doubts import REASONS, Evidence, find_landmarks, pair_facing_tips, rank_doubts
from vascdask.methods.measures.steps import Steps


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


def test_each_sign_brings_its_segment_forward_and_says_where_to_look():
    straight = [(2, (0, y, 0), (0, y, 60)) for y in range(0, 500, 100)]
    bent, facing = (2, (0, 500, 0), (0, 500, 20), (0, 560, 20)), (2, (0, 400, 70), (0, 400, 130))
    graph = graph_from_paths([*straight, bent, facing])
    steps, is_dead_end = Steps(graph.points[POINT].to_numpy().T, graph.offsets), np.zeros((7, 2), bool)
    is_dead_end[[3, 4, 6], [0, 1, 0]] = True
    confidence, bridged = np.array([0.99, 0.6, 0.99, np.nan, 1, 1, 1]), np.array([0, 0, 9, np.nan, 0, 0, 0])
    ends, landmarks = graph.nodes[POINT].to_numpy()[graph.ends], find_landmarks(steps, np.full(7, 2.0))
    order, reasons, places = rank_doubts(Evidence(ends, landmarks, is_dead_end, confidence, bridged))
    assert order.tolist() == [4, 3, 1, 5, 2, 0, 6]
    assert [REASONS[reason].split()[-1] for reason in reasons[:5]] == ["other", "end", "confidence", "bend", "gap"]
    np.testing.assert_allclose(places[:5, 1:], [(400, 65), (300, 0), (100, 30), (500, 20), (200, 30)])


def test_a_gap_and_a_false_vessel_are_errors_that_an_entry_nearby_shows():
    corners, right = (2, (0, 0, 0), (0, 200, 200)), (2, (0, 20, 100), (0, 20, 150))
    truth = graph_from_paths([corners, right, (2, (0, 150, 20), (0, 150, 100))])
    halves = [(2, (0, 150, 20), (0, 150, 58)), (2, (0, 150, 62), (0, 150, 100))]
    found = graph_from_paths([corners, right, *halves, (2, (0, 60, 120), (0, 60, 170))])
    ours, theirs, _ = compare_graphs(found, truth)
    assert (find_errors(ours, theirs.graph).tolist(), find_errors(theirs, ours.graph).tolist()) == ([4], [2])
    assert first_entries(theirs.graph, np.array([(0, 20, 120), (0, 150, 60)])).tolist() == [np.inf, 0, 1]
