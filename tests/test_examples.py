"""Each example is run as a script, and what it finds and prints is compared with the truth of its own input."""

import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import KDTree

import vascdask
from tests.services import bucket  # noqa: F401
from vascdask.evaluation.arterial import arterial_tree
from vascdask.graph.tables import POSITION

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(request, tmp_path, monkeypatch, capsys):
    """Run the example that the test is named after. Returns its variables, and what it printed as `printed`."""

    def run():
        script = str(EXAMPLES / f"{request.node.name.removeprefix('test_')}.py")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
        monkeypatch.setattr("sys.argv", [script])
        return SimpleNamespace(**runpy.run_path(script, run_name="__main__"), printed=capsys.readouterr().out)

    return run


def test_every_example_has_a_test():
    assert {f"test_{script.stem}" for script in EXAMPLES.glob("*.py")} <= globals().keys()


def test_one_stack(example):
    ran = example()
    assert vascdask.score(ran.result, ran.phantom.truth)["mean_error"] < 0.05
    assert f"{ran.result.segments.length_um.mean():.6f}" in ran.printed
    assert Path(ran.printed.rpartition("open ")[2].strip()).read_text().startswith("<!doctype html>")


def test_cluster_with_s3(example, bucket, monkeypatch):  # noqa: F811
    monkeypatch.setenv("VASCDASK_BUCKET", bucket.url)
    printed, result = example().printed, vascdask.open_result(f"{bucket.url}/result")
    assert vascdask.score(result, f"{bucket.url}/phantom/truth")["mean_error"] < 0.05
    assert printed == f"{len(result.segments)} segments from 4 chunks, in {bucket.url}/result\n"


def test_nightly_inbox(example):
    printed, status = example().printed, vascdask.status("archive")
    assert "done: ['mouse1.tif', 'mouse2.tif'] failed: ['mouse3.tif']\ndone again: []\n" in printed
    assert status.state.tolist() == ["done", "done", "failed"]
    for seed, folder in zip((1, 2), status.result, strict=False):
        assert vascdask.score(f"archive/{folder}", f"phantom{seed}/truth")["G_FNR"] < 0.05
        assert len(list(Path("archive", folder).rglob("*.graphml"))) == 1
    assert Path("archive/index.html").is_file() and Path("archive/cohort.csv").is_file()


def test_tree_with_flow(example):
    ran = example()
    assert ran.segments.length_um.sum() == pytest.approx(arterial_tree(ran.shape).segments.length_um.sum(), rel=0.1)
    assert (ran.ends.kind == "inlet").sum() == 1
    assert (ran.flows.flow == ran.segments.flow).all()  # the pressures agree with the shape
    trunk = ran.flows.loc[ran.flows.mean_radius_um.idxmax()]
    assert (trunk.branch_order, trunk.relative_flow) == pytest.approx((1, 1))
    assert f"{trunk.flow_nl_per_min:.6f}" in ran.printed


def test_two_time_points(example):
    ran = example()
    changes = ran.found.changes
    (lost,) = changes[POSITION][changes.change == "lost"].to_numpy()
    assert np.linalg.norm(lost - ran.middles.loc[ran.closed]) < 10
    assert not (changes.change == "gained").any()
    assert len(ran.found.segment_matches) > 0.8 * len(ran.after.segments)
    assert ran.printed.startswith(f"{len(ran.found.segment_matches)} vessels matched")
    assert " lost " in ran.printed
    assert Path(ran.printed.rpartition("The overlay is ")[2].strip()).is_file()


def test_lesion_study(example):
    ran = example()
    assert ran.change == pytest.approx(-ran.lesion_share, abs=0.08) and ran.low < -ran.lesion_share < ran.high < 0
    assert ran.tests.difference["tissue_volume_mm3"] == pytest.approx(0)
    assert abs(ran.tests.difference["mean_diameter_um"]) < 0.5
    assert f"changed by {ran.change:.0%}" in ran.printed
    figures = Path(ran.printed.rpartition("are in ")[2].strip()).glob("*.png")
    assert {figure.stem for figure in figures} == {"groups", "diameters", "depths"}


def test_four_days(example):
    ran = example()
    places = ran.tracks.groupby("vessel_id")[POSITION].first()
    truth = ran.truth.points.iloc[KDTree(ran.truth.points[POSITION]).query(places)[1]].segment_id.to_numpy()
    absences = {truth[vessel]: list(row) for vessel, row in (ran.states == "absent").iterrows() if row.any()}
    assert absences == {ran.stalled: [False, True, False, False], ran.closed: [False, False, True, True]}
    assert ran.wider.median() == pytest.approx(ran.widening, abs=0.1)
    is_dilated = np.isin(truth[ran.growth.index], ran.dilated)
    # A face can cut off a fork, and then two true vessels, one of them dilated, are traced as one.
    extent = np.multiply(ran.shape, ran.voxel_um)
    is_inside = ((places > 15) & (places < extent - 15)).all(axis=1)[ran.growth.index].to_numpy()
    assert is_inside.sum() > 30
    assert ((ran.growth > 1.2) == is_dilated)[is_inside].all()
    assert Path(ran.printed.rpartition("The figure is ")[2].strip()).is_file()


def test_own_network(example, same_tables):
    ran = example()
    same_tables(ran.results["model"], ran.results["function"])
    for way, result in ran.results.items():
        score = vascdask.score(result, ran.phantom.truth)
        assert score["mean_error"] < 0.05 and score["radius_error"] < 0.05
        assert f"{way}: {len(result.segments)} segments" in ran.printed
