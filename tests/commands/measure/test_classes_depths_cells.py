"""Measures by class and by depth, and the distances of cells."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import vascdask
from vascdask.cli import main
from vascdask.errors import VascdaskError
from vascdask.evaluation.artefacts import specimen_depth
from vascdask.evaluation.distortion import random_network
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import POINT, POSITION
from vascdask.results import streaming
from vascdask.results.measures import open_measures

BOX = np.ones((30, 20, 20), bool)  # of 10 µm voxels
PIA_UM = 40


@pytest.fixture
def cortex():
    """A pial artery with two branches that dive, a vein, and a capillary at each of two depths."""
    pial = [(15, (35, 50, a), (35, 50, b)) for a, b in ((0, 50), (50, 150), (150, 200))]
    diving = [(6, (35, 50, x), (300, 50, x)) for x in (50, 150)]
    capillaries = [(2, (PIA_UM + depth, 100, 0), (PIA_UM + depth, 100, 200)) for depth in (60, 210)]
    graph = graph_from_paths([*pial, *diving, (5, (35, 150, 100), (300, 150, 100)), *capillaries])
    graph.segments["vessel_class"] = ["artery"] * 5 + ["vein"] + ["capillary"] * 2
    return graph


def test_every_measure_is_given_by_class(cortex, measured, volume):
    measures = measured(cortex, tissue=volume(BOX, 10), atlas=volume(BOX * np.repeat([1, 2], 10), 10), maps=True)
    whole = measures.regions.query("region == 'whole volume'").set_index("vessel_class")
    assert whole.length_mm.to_dict() == approx({"all": 1.395, "artery": 0.73, "capillary": 0.4, "vein": 0.265})
    assert list(whole.tissue_volume_mm3) == approx([0.012] * 4)
    assert whole.mean_diameter_um["capillary"] == approx(4) and whole.mean_diameter_um["all"] > 10
    assert list(whole.junctions) == [2, 2, 0, 0]
    assert whole.mean_distance_um.idxmin() == "all"
    y, x = np.mgrid[:200, :200] + 0.5
    assert whole.mean_distance_um["vein"] == approx(np.hypot(y - 150, x - 100).mean() - 5, rel=0.03)
    assert measures.regions.query("region_id == 1 and vessel_class == 'capillary'").length_mm.item() == approx(0.2)
    thin = measures.diameters.query("region == 'whole volume' and vessel_class == 'capillary'")
    assert thin[["from_um", "length_share"]].values.tolist() == [[4, 1]]
    assert set(measures.distances.vessel_class) == set(whole.index)
    parts = sum(measures.maps[f"{name}_length_density_mm_per_mm3"] for name in whole.index[1:])
    np.testing.assert_allclose(parts, measures.maps.length_density_mm_per_mm3, rtol=1e-5)
    assert list(measures.segments.vessel_class) == list(cortex.segments.vessel_class)


def test_a_class_that_was_not_found_has_no_length(cortex, measured):
    cortex.segments["vessel_class"] = ["Artery "] * 6 + [None, "capillary"]
    lengths = measured(cortex).regions.set_index("vessel_class").length_mm
    assert lengths.to_dict() == approx({"all": 1.395, "artery": 0.995, "capillary": 0.2, "vein": 0})


@pytest.mark.parametrize("given", ["tissue", "tissue as surface", "above", "sheet", "plane"])
@pytest.mark.parametrize("has_classes", [True, False])
def test_depths_and_penetrating_vessels(cortex, measured, volume, given, has_classes):
    z = np.indices(BOX.shape)[0] * 10 + 5
    masks = {"tissue as surface": z > PIA_UM, "above": z < PIA_UM, "sheet": z == PIA_UM - 5}
    options = {"tissue": volume(BOX, 10), "surface_z": PIA_UM}
    if given != "plane":
        options = {"tissue": volume(BOX, 10), "surface": volume(masks.get(given, BOX), 10)}
    if not has_classes:
        del cortex.segments["vessel_class"]
    measures = measured(cortex, **{"tissue": volume(z > PIA_UM, 10)} if given == "tissue" else options)
    assert list(measures.segments.depth_um[-2:]) == approx([60, 210])
    assert list(measures.junctions.depth_um) == approx([-5, -5])
    totals = measures.summary["totals"]
    assert totals["penetrating_vessels"] == approx(3, rel=0.04)
    assert totals["penetrating_vessels_per_mm2"] == approx(3 / 0.04, rel=0.04)
    profile = measures.depths.query("vessel_class == 'all'").set_index("from_um")
    assert list(profile.tissue_volume_mm3[1:10]) == approx([0.001] * 9, rel=0.01)
    assert list(profile.length_density_mm_per_mm3[[50, 100, 200]]) == approx([275, 75, 275], rel=0.1)
    if has_classes:
        by_class = measures.regions.set_index("vessel_class").penetrating_vessels
        assert by_class.to_dict() == approx({"all": 3, "artery": 2, "capillary": 0, "vein": 1}, rel=0.04)


def test_depth_follows_a_curved_surface_in_living_micrometres(measured, volume):
    ball = np.linalg.norm(np.indices((50, 50, 50)) - 24.5, axis=0) * 4 < 90
    ways = np.array([(1, 0, 0), (0.6, 0.8, 0), (-2 / 3, 1 / 3, 2 / 3)])
    graph = graph_from_paths([(1, 100 + 40 * way, 100 + 60 * way) for way in ways])
    ball[25, 30, 25] = False  # a hole is no surface
    assert list(measured(graph, tissue=volume(ball, 4), shrinkage=0.5).segments.depth_um) == approx([80] * 3, abs=4)


def test_a_face_or_padding_is_no_surface(phantom, phantom_result, trace, capsys):
    padded = trace(np.pad(phantom.image, ((0, 0), (0, 0), (21, 0))), phantom.voxel_size)
    for measures in map(open_measures, (phantom_result.folder, padded.folder)):
        assert measures.segments.depth_um.isna().all() and measures.summary["totals"]["penetrating_vessels"] is None
        with pytest.raises(VascdaskError, match="--surface-z"):
            _ = measures.depths
    last = str(phantom.voxel_size[0] * (len(phantom.image) - 1))
    assert main(["measure", str(padded.folder), "--no-maps", "--surface-z", last]) == 0
    assert f"depths are below z = {float(last):g} µm" in capsys.readouterr().out
    assert open_measures(padded.folder).segments.depth_um.between(-2, float(last) + 2).all()
    vascdask.measure(padded, maps=False)
    assert not (padded.folder / "measures/depths.csv").is_file()


def test_a_run_finds_the_surface_of_a_specimen_in_medium(trace):
    phantom = make_phantom("lightsheet", (80, 128, 128), seed=1, artefacts=["empty-space"])
    junctions = open_measures(trace(phantom.image, phantom.voxel_size).folder).junctions
    extent = np.subtract(phantom.image.shape, 1) * phantom.voxel_size
    errors = junctions.depth_um - specimen_depth(*junctions[POSITION].to_numpy().T, extent)
    assert len(errors) > 5 and np.median(np.abs(errors)) < 5


def test_the_nearest_wall_is_not_always_on_the_nearest_centreline(cortex, measured, tmp_path):
    (tmp_path / "cells.csv").write_text("Cells\n\nName;X_um;Y_um;Z_um\n=a;100;65;70\nb;100;100;101\nc;900;100;250\n")
    measures = measured(cortex, cells=tmp_path / "cells.csv", surface_z=PIA_UM, shrinkage=0.5)
    cells = measures.cells
    assert list(cells.distance_to_wall_um) == approx([2 * (np.hypot(35, 15) - 15), -2, 2 * 698])
    assert cells[["Name", "segment_id", "vessel_class", "depth_um", "in_tissue"]].values.tolist() == [
        ["=a", 1, "artery", approx(60), True],
        ["b", 6, "capillary", approx(122), True],
        ["c", 7, "capillary", approx(420), False],
    ]
    assert "33% of the cells lie outside" in measures.summary["notes"][-1]


def test_cells_against_every_step_of_a_random_network(measured, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "BATCH_POINTS", 200)
    rng = np.random.default_rng(0)
    graph = random_network(200, rng)
    graph.points["radius_um"] *= np.repeat(rng.choice([1, 8], len(graph.segments)), np.diff(graph.offsets))
    graph.nodes["radius_um"] = 0.0
    cells = rng.uniform(-30, 330, (500, 3))
    pd.DataFrame(cells, columns=POSITION).to_csv(tmp_path / "cells.csv", index=False)
    found = measured(graph, cells=tmp_path / "cells.csv").cells
    points, is_step = graph.points[POINT].to_numpy(), np.diff(graph.points.segment_id) == 0
    start, move = points[:-1][is_step], np.diff(points, axis=0)[is_step]
    along = ((cells[:, None] - start[:, :3]) * move[:, :3]).sum(2) / ((move[:, :3] ** 2).sum(1) + 1e-30)
    closest = start + along.clip(0, 1)[..., None] * move
    distances = np.linalg.norm(closest[..., :3] - cells[:, None], axis=2) - closest[..., 3]
    np.testing.assert_allclose(found.distance_to_wall_um, distances.min(1))
    is_named = graph.points.segment_id.to_numpy()[1:][is_step] == found.segment_id.to_numpy()[:, None]
    np.testing.assert_allclose(np.where(is_named, distances, np.inf).min(1), distances.min(1))


def test_one_near_loop_barely_moves_the_mean_tortuosity(measured):
    straight = [(1, (0, 5 * k, 0), (0, 5 * k, 50)) for k in range(100)]
    near_loop = (1, (20, 0, 0), (20, 20, 0), (20, 20, 20), (20, 0, 20), (20, 0, 0.5))
    measures = measured(graph_from_paths([*straight, near_loop]))
    assert measures.segments.tortuosity.max() == approx(159)
    assert measures.summary["totals"]["mean_tortuosity"] == approx(5079.5 / 5000.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"surface": BOX, "mask_voxel_size": (99, 99, 99)}, "no edge"),
        ({"surface": BOX, "surface_z": 0}, "cannot go with"),
        ({"cells": "nowhere.csv"}, "no such file"),
    ],
)
def test_bad_options_are_named(lattice, measured, options, message):
    with pytest.raises(VascdaskError, match=message):
        measured(lattice, **options)
