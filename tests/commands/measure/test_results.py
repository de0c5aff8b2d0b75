"""Measuring what `run` made."""

import json

import numpy as np
import pytest
import tifffile
from pytest import approx

import vascdask
from vascdask.cli import main
from vascdask.core.sheets import read_sheet
from vascdask.errors import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.image_model import Calibration
from vascdask.pipeline.tissue import tissue_percent
from vascdask.results.measures import open_measures


def percent(level, vessel_share):
    random = np.random.default_rng(0)
    level = level + random.normal(0, 1, level.shape)
    maps = np.stack([level, level + 4, np.zeros(level.shape)])
    return tissue_percent(maps, random.random(level.shape) < 0.02 * vessel_share, Calibration((1, 1, 1), noise=2))


@pytest.mark.parametrize("core_level", [100, 45])
def test_medium_is_told_from_tissue_even_if_its_core_is_dim(core_level):
    radius = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0)
    found = percent(np.select([radius < 14, radius < 18], [core_level, 100], 20), radius < 18)
    assert found.mean() / 100 == approx((radius < 18).mean(), rel=0.02)


@pytest.mark.parametrize("core", ["ball", "open at one face", "through the stack"])
@pytest.mark.parametrize("in_medium", [False, True])
def test_a_dark_core_with_no_vessels_is_tissue(core, in_medium):
    z, y, x = np.indices((20, 50, 50)) - np.reshape([9.5, 24.5, 24.5], (3, 1, 1, 1))
    stretch = {"ball": 2 * z, "open at one face": z + 9.5, "through the stack": 0 * z}[core]
    specimen = np.hypot(y, x) < (21 if in_medium else 99)
    living = specimen & (np.sqrt(stretch**2 + y**2 + x**2) > 14)
    found = percent(np.where(living, 100, 20), 2 * living)
    assert (found[np.hypot(y, x) < 18] == 100).all()
    assert found.mean() / 100 == approx(specimen.mean(), rel=0.03)


@pytest.mark.parametrize("share_of_background", [0.4, 0])
def test_a_stroke_lowers_the_density(phantom, phantom_result, trace, share_of_background):
    y, x = np.indices(phantom.image.shape[1:]) - 63.5
    dark = np.random.default_rng(0).poisson(share_of_background * np.median(phantom.image), phantom.image.shape)
    stroke = trace(np.where(np.hypot(y, x) < 42, dark, phantom.image).astype(np.uint16), phantom.voxel_size)
    before, after = (open_measures(result.folder).summary["totals"] for result in (phantom_result, stroke))
    assert after["tissue_volume_mm3"] == approx(before["tissue_volume_mm3"])
    assert after["length_density_mm_per_mm3"] < 0.85 * before["length_density_mm_per_mm3"]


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


def test_volumes_lie_on_a_crop_as_on_the_whole_image(tubes, tmp_path):
    mask = tubes((20, 20, 80), (3, (10, 10, -9), (10, 10, 90))).astype(np.uint8)
    stain = np.broadcast_to(np.arange(80, dtype=np.uint8), mask.shape)
    stack = np.stack([[mask, 0 * stain], [mask, stain]]).swapaxes(1, 2)
    tifffile.imwrite(file := tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    options = {"voxel_size": (1, 1, 1), "segmented": True, "channel": 0, "time": 1, "roi": (0, 20, 0, 20, 40, 80)}
    result, halves = vascdask.run(file, tmp_path / "result", **options), np.ones((2, 2, 8), np.uint8)
    halves[..., 4:] = 2
    found = vascdask.measure(result, intensity=file, intensity_channel=1, atlas=halves, atlas_voxel_size=(10, 10, 10))
    assert found.segments.mean_intensity[0] == approx(59.5, abs=1)
    assert found.segments.region_id.tolist() == [2]
    assert not any("spans" in note for note in found.summary["notes"])
    of_crop = vascdask.measure(result, atlas=halves[..., :4], atlas_voxel_size=(10, 10, 10))
    assert of_crop.segments.region_id.tolist() == [1]
    with pytest.raises(VascdaskError, match="choose one with --intensity-channel"):
        vascdask.measure(result, intensity=file)


def test_overlap_pieces_and_closed_loops(lattice, measured):
    twice = measured(graph_from_paths([(5, (0, 0, 0), (0, 0, 400)), (5, (0, 5, 0), (0, 5, 400))])).summary
    lens = 2 / 3 - np.sqrt(3) / (2 * np.pi)  # of a disc, that it shares with another centred on its rim
    assert twice["network"] == {"pieces": 2, "closed_loops": 0, "overlap_share": approx(lens / 2, abs=0.03)}
    assert "counted more than once" in twice["notes"][0]
    bed = measured(lattice).summary
    assert (bed["network"]["pieces"], bed["network"]["closed_loops"], bed["notes"]) == (1, 3 * 48 - 64 + 1, [])


def test_lengths_that_are_not_the_centrelines_are_pointed_out(tmp_path, measured):
    (tmp_path / "nodes.csv").write_text("id,x,y,z\n1,0,0,0\n2,60,80,0\n")
    (tmp_path / "edges.csv").write_text("source,target,length,radius\n1,2,130,2\n")
    assert "said to be 0.13 mm long, but their centrelines" in measured(f"{tmp_path}:um").summary["notes"][0]


def test_the_cells_of_a_map_are_wider_than_the_vessels(measured):
    artery = graph_from_paths([(1000, (0, 0, 0), (9000, 9000, 9000))])
    assert measured(artery, maps=True).maps.cell_um == 3200


def test_a_new_graph_takes_only_our_own_exports_with_it(tubes, tmp_path):
    mask, options = tubes((20, 20, 40), (3, (9, 9, -9), (9, 9, 50))), {"voxel_size": (1, 1, 1), "segmented": True}
    vascdask.export(vascdask.run(mask, tmp_path, **options), tmp_path / "exports/graph.csv")
    (tmp_path / "exports/graph.blend").write_text("mine")
    vascdask.run(mask, tmp_path, overwrite=True, **options)
    assert [file.name for file in (tmp_path / "exports").iterdir()] == ["graph.blend"]


def test_missing_radii_are_pointed_out(measured):
    assert "have a radius of 0" in measured(graph_from_paths([(0, (0, 0, 0), (9, 9, 9))])).summary["notes"][0]


def test_overlap_at_a_junction_is_not_said_to_be_a_vessel_traced_twice(measured):
    tips = [(0, 0, -30), (0, 10, 28), (0, -10, 28)]
    assert measured(graph_from_paths([(10, (0, 0, 0), tip) for tip in tips])).summary["notes"] == []


@pytest.mark.parametrize(("command", "options"), [("orient", {}), ("edit", {"largest_piece": True})])
def test_a_copy_is_measured_as_its_source_last_was(tubes, tmp_path, command, options):
    def shrinkage_of_copy(source, name):
        getattr(vascdask, command)(source, tmp_path / name, **options)
        record = tmp_path / name / "measures" / "measures.json"
        return json.loads(record.read_text())["options"]["shrinkage"] if record.exists() else 1

    mask = tubes((20, 20, 60), (3, (10, 10, -9), (10, 10, 70)))
    result = vascdask.run(mask, tmp_path / "result", voxel_size=(1, 1, 1), segmented=True)
    vascdask.measure(result, shrinkage=0.8, maps=False)
    assert shrinkage_of_copy(result, "first") == 0.8
    vascdask.measure(tmp_path / "first", maps=False)
    assert shrinkage_of_copy(tmp_path / "first", "second") == 1
