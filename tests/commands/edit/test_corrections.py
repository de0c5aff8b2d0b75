import numpy as np
import pytest

import vascdask
from vascdask import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths

TEE = [(2, (0, 0, 0), (0, 0, 50)), (2, (0, 0, 100), (0, 0, 50)), (1, (0, 0, 50), (0, 40, 50))]
CROSS = [(2, (0, 0, 0), (0, y, x)) for y, x in ((30, 40), (-6, 8), (-12, -16), (24, -32))]


@pytest.fixture
def correct(sheet, check_whole):
    return lambda vessels, *rows, **options: check_whole(
        vascdask.edit(graph_from_paths(vessels), edits=sheet(*rows), **options)
    )


def lengths(graph):
    return pytest.approx(sorted(graph.segments.length_um))


def test_deleting_a_branch_makes_one_segment_of_its_parent(correct):
    graph = correct(TEE, ("delete", 1, 20, 52))
    assert lengths(graph) == [100]
    assert graph.points.x_um.tolist() == [0, 50, 100]
    assert graph.segments.segment_id.tolist() == [3]


def test_two_arms_that_are_marked_in_one_graph_leave_the_third(correct):
    assert lengths(correct(TEE, ("delete", 0, 20, 50), ("delete", 0, 0, 80))) == [50]


def test_a_vessel_in_several_rows_of_a_table_is_deleted_whole(correct):
    assert lengths(correct([*TEE, (1, (0, 40, 50), (0, 70, 50))], ("delete", 0, 60, 50))) == [100]


def test_what_is_not_changed_keeps_its_ids_and_direction(correct):
    source = graph_from_paths([*TEE, (1, (50, 0, 0), (50, 0, 30))])
    graph = correct([*TEE, (1, (50, 0, 0), (50, 0, 30))], ("delete", 50, 0, 10))
    assert graph.segments.equals(source.segments[:3])
    assert graph.points.equals(source.points[:6])


def test_a_cut_leaves_two_tips_and_rows_apply_in_order(correct):
    assert lengths(correct(TEE, ("cut", 0, 1, 20))) == [20, 30, 40, 50]
    assert lengths(correct(TEE, ("cut", 0, 1, 20), ("delete", 0, 0, 5))) == [30, 40, 50]


def test_a_cut_at_a_junction_frees_the_segment(correct):
    assert lengths(correct(TEE, ("cut", 0, 0.8, 50))) == [40, 100]


def test_a_ring_is_opened_into_one_vessel(correct):
    ring = [(1, (0, 0, 0), (0, 0, 40), (0, 30, 40), (0, 0, 0))]
    assert len(correct(ring).nodes) == 1
    opened = correct(ring, ("cut", 0, 0, 20))
    assert (lengths(opened), len(opened.nodes)) == ([120], 2)


def test_tips_that_are_marked_roughly_are_joined_with_no_stubs(correct):
    graph = correct([(2, (0, 0, 0), (0, 0, 40)), (2, (0, 0, 100), (0, 0, 60))], ("join", 1, 1, 36, 0, -1, 63))
    assert (lengths(graph), graph.segments.mean_radius_um[0]) == ([100], pytest.approx(2))


def test_a_join_to_the_side_of_a_vessel_makes_a_junction(correct):
    graph = correct([(6, (0, 0, 0), (0, 0, 100)), (2, (0, 20, 30), (0, 60, 30))], ("join", 0, 0, 30, 0, 20, 30))
    assert lengths(graph) == [30, 60, 70]
    assert sorted(graph.segments.mean_radius_um) == pytest.approx([2, 6, 6])


def test_a_gap_that_tracing_has_closed_is_not_joined_twice(correct):
    assert lengths(correct([(2, (0, 0, 0), (0, 1, 50), (0, 0, 100))], ("join", 0, 0, 40, 0, 0, 60))) == [100.019998]


def test_a_crossing_is_parted_into_the_straightest_vessels(correct):
    assert lengths(correct(CROSS, ("uncross", 1, 1, 1))) == [50, 70]
    assert lengths(correct(CROSS, ("uncross", 1, 1, 1), ("delete", 0, 24, 32))) == [50]


def test_a_crossing_that_was_traced_as_two_forks_is_parted_too(correct):
    left, right = (0, 0, 0), (0, 0, 6)
    arms = [(left, (0, 30, -40)), (left, (0, -6, -8)), (right, (0, -12, 22)), (right, (0, 24, 38))]
    graph = correct([(2, left, right), *((2, *arm) for arm in arms)], ("uncross", 0, 0, 3))
    assert lengths(graph) == [56, 76]


def test_vessels_that_only_touch_lose_the_link(correct):
    sides = [(2, (0, y, 0), (0, y, x)) for y in (0, 5) for x in (-40, 40)]
    assert lengths(correct([*sides, (2, (0, 0, 0), (0, 5, 0))], ("uncross", 0, 2, 0))) == [80, 80]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (("delete", 0, 20, 20), "no vessel within 5 µm of z, y, x = 0, 20, 20"),
        (("delete", 0, 0, 10), "deleted by an earlier row"),
        (("join", 0, 40, 50, 90, 0, 0), "no vessel"),
        (("join", 0, 40, 50, 0, 39, 50), "same point"),
        (("join", 0, 40, 50), "to_z_um"),
        (("cut", 0, 0, 100), "ends there already"),
        (("uncross", 0, 0, 50), "no junction of four arms"),
        (("erase", 0, 0, 70), "none of delete"),
        (("delete", 0, "", 70), "y_um is empty"),
    ],
)
def test_an_edit_that_does_not_fit_names_its_row(sheet, tmp_path, row, words):
    with pytest.raises(VascdaskError, match=f"edits.csv: .*row 4.*{words}"):
        vascdask.edit(graph_from_paths(TEE), tmp_path / "out", edits=sheet(("delete", 0, 0, 20), (), row))
    assert not (tmp_path / "out").exists()


def test_the_tolerance_can_be_widened(correct):
    assert lengths(correct(TEE, ("delete", 0, 30, 35), tolerance=15)) == [100]


def test_a_file_reads_the_same_from_a_spreadsheet(tmp_path):
    text = "My edits\r\n\r\nNote;X (µm);Y (µm);Z (µm);Action\r\nfalse;50,5;20;0; Delete \r\n"
    (tmp_path / "e.csv").write_text(text, "utf-16")
    assert lengths(vascdask.edit(graph_from_paths(TEE), edits=tmp_path / "e.csv")) == [100]


def test_columns_follow_the_parts_of_a_segment(sheet):
    graph = graph_from_paths([(2, (0, 0, 30), (0, 0, 0)), (2, (0, 0, 40), (0, 0, 100))])
    columns = {"confidence": [0.5, 0.75], "contrast_to_noise": [3.0, 6.0], "bridged_um": [2.0, 0.0]}
    columns["aspect_ratio"] = [4.0, 1.0]
    for name, values in (columns | {"vessel_class": ["vein", "artery"], "volume": 1.5, "outward": [1, -1]}).items():
        graph.segments[name] = values
    edited = vascdask.edit(graph, edits=sheet(("join", 0, 0, 30, 0, 0, 40)))
    whole = edited.segments.iloc[0]
    assert whole[list(columns)].tolist() == pytest.approx([0.7, 5, 12, 2])
    assert whole.vessel_class == "artery" and np.isnan(whole.volume)
    assert whole.outward == np.sign(edited.points.x_um.iloc[0] - edited.points.x_um.iloc[-1])
