import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vascdask
from vascdask import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.editing import merging
from vascdask.results import streaming

TRUNK = [(2, (0, 0, 0), (0, 0, 50)), (2, (0, 0, 50), (0, 0, 100))]
CORNERS = st.tuples(*[st.sampled_from([0, 10, 25])] * 3)


def lengths(graph):
    return pytest.approx(sorted(graph.segments.length_um))


def test_a_forked_twig_goes_whole_and_a_vessel_that_ends_in_a_fork_keeps_its_length():
    twig = [(1, (0, 0, 50), (0, 4, 50)), (1, (0, 4, 50), (3, 4, 50)), (1, (0, 4, 50), (0, 8, 50))]
    fork = [(1, (0, 0, 100), (0, 0, 107)), (1, (0, 0, 100), (0, 3, 100))]
    alone = [(1, (40, 0, 0), (40, 0, 5))]
    assert lengths(vascdask.edit(graph_from_paths(TRUNK + twig + fork + alone), shortest_spur=10)) == [5, 107]


def test_pieces_are_judged_by_all_their_length():
    star = [(1, (40, 0, 0), end) for end in ((48, 0, 0), (40, 8, 0), (40, 0, 8))]
    graph = graph_from_paths([*TRUNK, *star, (1, (80, 0, 0), (80, 0, 15))])
    assert lengths(vascdask.edit(graph, shortest_piece=20)) == [8, 8, 8, 100]
    assert lengths(vascdask.edit(graph, largest_piece=True)) == [100]


def test_a_join_outlasts_the_filter_of_confidence(sheet):
    graph = graph_from_paths([*TRUNK, (1, (0, 0, 50), (0, 30, 50)), (1, (0, 0, 110), (0, 0, 150))])
    with pytest.raises(VascdaskError, match="this graph has none"):
        vascdask.edit(graph, least_confidence=0.5)
    graph.segments["confidence"] = [0.9, 0.5, 0.4, 0.8]
    edits = sheet(("join", 0, 0, 100, 0, 0, 110))
    assert lengths(vascdask.edit(graph, least_confidence=0.5, edits=edits)) == [150]


@pytest.mark.parametrize("shape", [(4, 4, 200), (4, 200)])
def test_vessels_are_cut_at_an_exclusion_mask(check_whole, shape):
    mask = np.zeros(shape, bool)
    mask[..., 20:30] = mask[..., 45:55] = True
    graph = graph_from_paths([*TRUNK, (1, (0, 0, 50), (2, 2, 50))])
    edited = check_whole(vascdask.edit(graph, exclude=mask, mask_voxel_size=(1, 1, 1)))
    assert lengths(edited) == [14, 19, 45]


@pytest.mark.parametrize(
    "wrong", [{"shortest_spur": -1}, {"least_confidence": 50}, {"shortest_piece": np.nan}, {"exclude": np.ones((9, 9))}]
)
def test_a_wrong_option_is_named(wrong):
    with pytest.raises(VascdaskError, match="--"):
        vascdask.edit(graph_from_paths(TRUNK), **wrong)


@given(st.lists(st.tuples(CORNERS, CORNERS), min_size=1, max_size=20), st.sampled_from([0, 20, 40]))
def test_any_graph_comes_out_whole_and_a_second_edit_changes_nothing(check_whole, pairs, shortest):
    graph = graph_from_paths([(1, a, np.add(a, b) / 2 + 1, b) for a, b in pairs])
    once = check_whole(vascdask.edit(graph, shortest_spur=shortest))
    assert shortest or once.segments.length_um.sum() == pytest.approx(graph.segments.length_um.sum())
    pd.testing.assert_frame_equal(vascdask.edit(once, shortest_spur=shortest).segments, once.segments)


def test_streaming_in_small_parts_gives_the_same_tables(phantom_result, tmp_path, monkeypatch, check_whole):
    phantom_result.graph.write(tmp_path / "tables")
    mask = np.zeros((128, 128), bool)
    mask[40:60] = True
    options = {"exclude": mask, "mask_voxel_size": (1, 1, 1), "shortest_spur": 30}
    whole = vascdask.edit(tmp_path / "tables", **options)
    monkeypatch.setattr(streaming, "MANY_SEGMENTS", 1)
    monkeypatch.setattr(streaming, "BATCH_POINTS", 200)
    monkeypatch.setattr(merging, "PART_SEGMENTS", 7)
    streamed = check_whole(vascdask.edit(tmp_path / "tables", tmp_path / "out", **options))
    assert len(list((tmp_path / "out/points.parquet").iterdir())) > 3
    for name in ("nodes", "segments", "points"):
        pd.testing.assert_frame_equal(getattr(streamed, name), getattr(whole, name))
    assert (tmp_path / "out/graph.json").is_file()
