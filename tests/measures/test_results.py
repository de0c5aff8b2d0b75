"""Measuring what `run` made."""

import numpy as np
import pytest
from pytest import approx

import vascdask
from vascdask.cli import main
from vascdask.errors import VascdaskError
from vascdask.measures.folder import open_measures
from vascdask.measures.tissue import tissue_percent
from vascdask.optics import Optics
from vascdask.spreadsheets import read_sheet


def percent(level, vessel_share):
    random = np.random.default_rng(0)
    level = level + random.normal(0, 1, level.shape)
    maps = np.stack([level, level + 4, np.zeros(level.shape)])
    return tissue_percent(maps, random.random(level.shape) < 0.02 * vessel_share, Optics((1, 1, 1), noise=2))


@pytest.mark.parametrize("core_level", [100, 45])
def test_medium_is_told_from_tissue_even_if_its_core_is_dim(core_level):
    radius = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0)
    found = percent(np.select([radius < 14, radius < 18], [core_level, 100], 20), radius < 18)
    assert found.mean() / 100 == approx((radius < 18).mean(), rel=0.02)


DEPTH = np.indices((30, 30, 30))[0]


@pytest.mark.parametrize(
    ("level", "vessels"),
    [
        pytest.param(100 * np.exp(-DEPTH / 10), DEPTH < 15, id="fading until no vessel is found"),
        pytest.param(np.where(DEPTH < 15, 100, 50), 1, id="a darker tile"),
        pytest.param(np.full(DEPTH.shape, 100), DEPTH < 15, id="an unstained half"),
        pytest.param(np.where(DEPTH < 15, 100, 50), 0, id="no vessels"),
    ],
)
def test_tissue_that_is_dim_or_unstained_is_still_tissue(level, vessels):
    assert (percent(level, vessels) == 100).all()


@pytest.mark.parametrize("surround", ["medium", "zeros"])
def test_a_run_finds_the_tissue_whatever_surrounds_it(phantom, phantom_result, trace, surround):
    image, alone = phantom.image, open_measures(phantom_result.folder).summary
    outside = np.random.default_rng(0).poisson(np.median(image) / 4, image.shape) * (surround == "medium")
    result = trace(np.concatenate([image, outside.astype(image.dtype)], axis=2), phantom.voxel_size)
    found = open_measures(result.folder).summary
    assert alone["totals"]["tissue_volume_mm3"] == approx(image.size * np.prod(phantom.voxel_size) / 1e9)
    assert alone["totals"]["length_mm"] == approx(phantom_result.segments.length_um.sum() / 1000)
    assert found["tissue"].startswith("the tissue found in the image (5")
    assert found["totals"]["tissue_volume_mm3"] == approx(alone["totals"]["tissue_volume_mm3"], rel=0.02)


def test_the_command_on_a_mask(tubes, trace, capsys):
    result = trace(tubes((30, 40, 60), (3, (15, 10, -9), (15, 10, 70)), (3, (15, 28, -9), (15, 28, 30))))
    assert main(["measure", str(result.folder), "--csv"]) == 0
    assert "the whole volume (there is no image" in capsys.readouterr().out
    measures = open_measures(result.folder)
    assert measures.summary["totals"]["dead_ends"] == 1
    assert measures.summary["totals"]["volume_fraction"] == approx(measures.segments.volume_um3.sum() / 72000)
    assert len(read_sheet(measures.folder / "segments.csv", ["tortuosity"])) == 2


def test_a_new_graph_takes_the_old_measures_with_it(tubes, tmp_path):
    options = {"voxel_size": (1, 1, 1), "segmented": True, "overwrite": True}
    vascdask.measure(vascdask.run(tubes((20, 20, 40), (3, (9, 9, -9), (9, 9, 50))), tmp_path, **options))
    empty = vascdask.run(np.zeros((20, 20, 40), bool), tmp_path, **options)
    assert not (tmp_path / "measures" / "density.zarr").exists()
    assert open_measures(tmp_path).summary["totals"]["length_density_mm_per_mm3"] == 0
    assert vascdask.measure(empty).summary["totals"]["mean_distance_um"] is None


def test_other_files_are_never_replaced(lattice, tmp_path):
    (tmp_path / "regions.csv").write_text("mine")
    with pytest.raises(VascdaskError, match="not a new or empty folder"):
        vascdask.measure(lattice, tmp_path)
    assert (tmp_path / "regions.csv").read_text() == "mine"


def test_graph_and_measures_in_an_object_store(lattice, bucket):
    lattice.write(f"{bucket.url}/graph")
    measures = vascdask.measure(f"{bucket.url}/graph", f"{bucket.url}/measures")
    np.testing.assert_allclose(measures.maps.length_density_mm_per_mm3, 1200)
    assert len(measures.segments) == len(lattice.segments)
