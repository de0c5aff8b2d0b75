import numpy as np
import pytest

from vascdask.commands.score import RATES, score
from vascdask.errors import VascdaskError
from vascdask.evaluation.pairing import one_to_one
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POSITION, Graph


def line(*corners, radius=2):
    return (radius, *((0, y, x) for y, x in corners))


# A ladder of radius 2, so with a reach and a margin of 4: 6 junctions and 11 edges. Its rails are 200 long and its
# rungs 60. Two dots, which have no length, widen the bounding box so that only the rails' ends are in the margin.
RAILS = [line((y, x), (y, x + 50)) for y in (0, 60) for x in range(0, 200, 50)]
RUNGS = [line((0, x), (60, x)) for x in (50, 100, 150)]
FRAME = [line((y, 100), (y, 100.001)) for y in (-60, 120)]
LADDER = RAILS + RUNGS
LENGTH = 2 * 192 + 3 * 60


def rates(found, truth=LADDER, **options):
    result = score(graph_from_paths(found), graph_from_paths(truth + FRAME), **options)
    return {name: result[name] for name in RATES if result[name]}


def near(**expected):
    return pytest.approx(expected, abs=0.002)


def test_nodes_of_degree_two_and_direction_do_not_matter():
    halves = [line((60, 100), (25, 100)), line((0, 100), (25, 100))]
    assert rates([*halves, RUNGS[0], RUNGS[2], *RAILS]) == {}


def test_a_missing_vessel_costs_one_edge_two_junctions_and_its_length():
    assert rates([*RAILS, RUNGS[0], RUNGS[2]]) == near(J_FNR=2 / 6, C_FNR=1 / 11, G_FNR=52 / LENGTH)


def test_a_false_vessel_costs_the_same_the_other_way():
    assert rates(LADDER, [*RAILS, RUNGS[0], RUNGS[2]]) == near(J_FPR=2 / 6, C_FPR=1 / 11, G_FPR=52 / LENGTH)


@pytest.mark.parametrize("length", [3, 24])
def test_a_spur_is_one_false_junction_and_one_false_edge(length):
    spur = [line((30, 100), (30, 100 + length)), line((0, 100), (30, 100)), line((30, 100), (60, 100))]
    expected = {"J_FPR": 1 / 7, "C_FPR": 1 / 13} | ({"G_FPR": 20 / (LENGTH + 24)} if length > 4 else {})
    assert rates([*spur, *RAILS, RUNGS[0], RUNGS[2]]) == near(**expected)


def test_a_short_gap_is_a_fault_of_connection_alone():
    stumps = [line((0, 100), (20, 100)), line((24, 100), (60, 100))]
    assert rates([*stumps, *RAILS, RUNGS[0], RUNGS[2]]) == near(C_FPR=2 / 12, C_FNR=1 / 11)


def test_a_gap_counts_in_a_vessel_that_leaves_the_volume():
    stumps = [line((0, 0), (0, 20)), line((0, 24), (0, 50))]
    assert rates([*stumps, *LADDER[1:]]) == near(C_FPR=2 / 12, C_FNR=1 / 11)


def test_a_vessel_traced_twice_is_one_false_edge():
    assert rates([*LADDER, line((0, 100), (30, 102), (60, 100))]) == near(C_FPR=1 / 12)


def test_the_margin_is_left_out_but_not_what_lies_beyond_it():
    assert rates([*LADDER, line((10, 1), (50, 1))]) == {}
    assert rates([*LADDER, line((10, -30), (50, -30))]) == near(C_FPR=1 / 12, G_FPR=40 / (LENGTH + 40))


def test_reach_is_the_true_radius_plus_the_tolerance():
    def error(radius, **options):
        found, truth = (graph_from_paths([line((y, 0), (y, 200), radius=radius)]) for y in (5, 0))
        return score(found, truth, **options)["G_FNR"]

    assert [error(2), error(2, tolerance=3.5), error(3), error(3, tolerance=1)] == [1, 0, 0, 1]


def test_a_wide_vessel_reaches_past_a_nearer_capillary():
    truth = graph_from_paths([line((0, 0), (0, 200), radius=12), line((17, 0), (17, 200))])
    assert score(graph_from_paths([line((12, 0), (12, 200))]), truth, tolerance=1)["G_FPR"] == 0


def test_length_radius_and_centre():
    truth = graph_from_paths([line((0, 0), (0, 400))])
    shifted = score(graph_from_paths([line((0.5, 0.1), (0.5, 400), radius=2.3)]), truth)
    assert [shifted[name] for name in ("radius_error", "centre_error_um", "tolerance_um")] == pytest.approx(
        [0.15, 0.5, 2]
    )
    zigzag = graph_from_paths([line(*((1.5 * (i % 2), 2 * i) for i in range(201)))])
    assert score(zigzag, truth)["length_bias"] == pytest.approx(0.25, abs=0.005)


def test_rings_are_edges():
    ring = [(10, 70), (10, 90), (40, 90), (40, 70)]
    assert rates([*LADDER, line(*ring[1:], *ring[:2])], [*LADDER, line(*ring, ring[0])]) == {}


def test_empty_graphs():
    empty, ladder = graph_from_paths([]), graph_from_paths(LADDER + FRAME)
    assert [score(empty, ladder)[name] for name in (*RATES, "length_bias")] == [0, 1, 0, 1, 0, 1, -1]
    assert [score(ladder, empty)[name] for name in (*RATES, "length_bias")] == [1, 0, 1, 0, 1, 0, 1]
    assert score(empty, empty) == dict.fromkeys(score(ladder, ladder), 0) | {"tolerance_um": 1}


def test_pairing_gives_up_the_closest_pair_to_make_two():
    truth, found = np.array([[0, 0, 0], [0, 0, 4.0]]), np.array([[0, 0, 1], [0, 0, -3.0], [0, 0, 50]])
    assert sorted(zip(*one_to_one(truth, found, np.full(2, 3.5)), strict=True)) == [(0, 1), (1, 0)]


def test_a_bed_that_is_shifted_within_reach_has_no_errors(tmp_path):
    truth = make_phantom("mask", (80, 80, 80), (3, 3, 3)).truth
    points = truth.points.copy()
    points[POSITION] += np.array([1.5, -1, 1])
    truth.write(tmp_path)
    result = score(Graph(truth.nodes, truth.segments, points), tmp_path)
    assert result["mean_error"] == 0
    assert 1.5 < result["centre_error_um"] < 2.07


def test_bad_arguments(tmp_path):
    ladder = graph_from_paths(LADDER)
    for found, options, message in [
        (ladder, {"tolerance": -1}, "tolerance must be"),
        (tmp_path, {}, "missing or empty"),
        (Graph(ladder.nodes, ladder.segments, ladder.points[2:]), {}, "fewer than two points"),
        (Graph(ladder.nodes[1:], ladder.segments, ladder.points), {}, "not listed"),
        (Graph(ladder.nodes, ladder.segments, ladder.points.assign(z_um=np.nan)), {}, "must be a number"),
        (graph_from_paths([(1, (0, 0, 0), (0, 0, 1e9))]), {}, "past the limit"),
    ]:
        with pytest.raises(VascdaskError, match=message):
            score(found, ladder, **options)
