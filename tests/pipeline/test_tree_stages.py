import numpy as np
import pytest

import vascdask
from vascdask.evaluation.arterial import VOXEL_UM, angiogram, arterial_tree
from vascdask.pipeline import tree

SHAPE, SIZE = (64, 64, 64), (VOXEL_UM,) * 3


@pytest.fixture(scope="module")
def truth():
    return arterial_tree(SHAPE, seed=1, leaves=30)


@pytest.fixture(scope="module")
def image(truth):
    return angiogram(truth, SHAPE, noise=10)


@pytest.fixture(scope="module")
def result(image, tmp_path_factory):
    return vascdask.run(image, tmp_path_factory.mktemp("tree"), voxel_size=SIZE, method="tree", vessels="arteries")


def tree_count(result):
    return len(result.nodes) - len(result.segments)


def test_a_thin_tree_is_found_whole_and_flows_from_its_root(result, truth):
    scores = vascdask.score(result, truth, tolerance=VOXEL_UM)
    assert scores["mean_error"] < 0.03
    assert scores["radius_error"] < 0.15
    assert tree_count(result) == 1
    fed = np.where(result.segments.flow > 0, result.segments.target, result.segments.source)
    assert result.segments.flow.all()
    assert result.nodes.z_um[~result.nodes.node_id.isin(fed)].item() < 5 * VOXEL_UM


def test_chunks_do_not_change_it(result, image, trace):
    cut = trace(image, SIZE, method="tree", vessels="arteries", chunk=32)
    assert cut.segments[["source", "target", "flow"]].equals(result.segments[["source", "target", "flow"]])
    np.testing.assert_allclose(cut.segments.length_um, result.segments.length_um, atol=0.1 * VOXEL_UM)


def test_dark_vessels_and_missing_voxels_do_not_change_it(result, image, trace):
    negative = 1000 - image
    negative[:, :2, :2] = np.nan
    found = trace(negative, SIZE, method="tree", dark_vessels=True)
    assert vascdask.score(found, result, tolerance=VOXEL_UM)["mean_error"] < 0.01


def test_the_arborescence_finds_it_whole(image, truth, trace):
    found = trace(image, SIZE, method="tree", topology="arborescence", curvature="quadratic", chunk=32)
    assert vascdask.score(found, truth, tolerance=VOXEL_UM)["mean_error"] < 0.04
    assert tree_count(found) == 1


@pytest.mark.parametrize("topology", ["spanning", "arborescence"])
def test_a_loop_larger_than_any_halo_is_opened_once_and_separate_vessels_stay_so(topology, tubes, trace):
    turn = np.linspace(0, 2 * np.pi, 60)
    ring = np.column_stack([8 + 0 * turn, 80 + 70 * np.sin(turn), 80 + 70 * np.cos(turn)])
    mask = tubes((16, 160, 160), (1.2, *ring), (1.2, (8, 80, 17), (8, 80, 143)))
    found = trace(mask, method="tree", topology=topology, chunk=80)
    assert (len(found.nodes), len(found.segments)) == (4, 2)
    np.testing.assert_allclose(sorted(found.segments.length_um), [126, 140 * np.pi], rtol=0.03)


def test_noise_alone_gives_an_empty_graph(trace):
    assert trace(np.random.default_rng(0).normal(100, 5, (40, 40, 40)), method="tree").segments.empty


def test_empty_space_is_not_filtered_and_changes_nothing(image, trace, monkeypatch):
    wide = np.random.default_rng(0).normal(0, 10, (64, 64, 256)).astype(np.float32)
    wide[:, :, :64] = image
    tree.ensure_compiled(tree._exercise_trees)  # which would otherwise be counted
    real, filtered = tree.find_ridge_points, []
    monkeypatch.setattr(tree, "find_ridge_points", lambda *given: filtered.append(given[2].size) or real(*given))
    skipping = trace(wide, SIZE, method="tree")
    assert 0 < sum(filtered) < wide.size / 2
    monkeypatch.setattr(tree, "find_empty_space", lambda job, box: np.zeros(box.coarsened(job.cell).shape, bool))
    assert vascdask.score(skipping, trace(wide, SIZE, method="tree"), tolerance=VOXEL_UM)["mean_error"] < 1e-6


def test_an_interrupted_run_resumes(result, image, tmp_path, monkeypatch, same_tables):
    options = {"voxel_size": SIZE, "method": "tree", "vessels": "arteries"}
    with monkeypatch.context() as patch, pytest.raises(Exception, match="division"):
        patch.setattr(tree.block, "extract_pieces", lambda *_: 1 / 0)
        vascdask.run(image, tmp_path, **options)
    monkeypatch.delattr(tree, "find_ridge_points")
    same_tables(vascdask.run(image, tmp_path, **options), result)


def test_options_of_one_method_are_refused_by_the_other(image, trace):
    with pytest.raises(vascdask.VascdaskError, match="--topology does not apply to --method network"):
        trace(image, topology="arborescence")
