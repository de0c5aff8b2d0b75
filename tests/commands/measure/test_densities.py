"""Volumes whose densities are known."""

import numpy as np
import pytest
from pytest import approx

from vascdask.errors import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.results import measured_space
from vascdask.volumes import rasters

LATTICE = {
    "length_density_mm_per_mm3": 1200,
    "volume_fraction": (150 - 4 * 2) * np.pi * 4 / 50**3,  # four of a junction's six arms start at its radius
    "surface_density_mm2_per_mm3": 1200 * (150 - 4 * 2) / 150 * np.pi * 0.004,
    "junction_density_per_mm3": 8000,
    "loop_density_per_mm3": 16000,
    "dead_end_density_per_mm3": 0,
    "mean_diameter_um": 4,
    "mean_tortuosity": 1,
}


def totals(measures, names):
    return {name: measures.summary["totals"][name] for name in names}


def test_a_lattice_in_its_bounding_box(lattice, measured):
    measures = measured(lattice)
    assert totals(measures, LATTICE) == approx(LATTICE)
    assert measures.summary["totals"]["mean_segment_length_um"] == approx(40)
    assert measures.segments.cut_by_face.sum() == 6 * 16
    assert "bounding box" in measures.summary["tissue"]


@pytest.mark.parametrize("out_of_core", [False, True])
@pytest.mark.parametrize("option", ["exclude", "tissue"])
def test_a_mask_changes_the_volume_and_not_the_densities(lattice, measured, volume, monkeypatch, option, out_of_core):
    if out_of_core:
        monkeypatch.setattr(rasters, "HELD_BYTES", 1000)
        monkeypatch.setattr(rasters, "BLOCK_VOXELS", 7)
        monkeypatch.setattr(measured_space, "MOST_BOXES", 4100)
    tear = np.zeros((20, 20, 20), bool)
    tear[:10, :5] = True
    measures = measured(lattice, **{option: volume(tear ^ (option == "tissue"), 10)})
    assert totals(measures, LATTICE) == approx(LATTICE)
    assert measures.summary["totals"]["tissue_volume_mm3"] == approx(0.007)
    assert measures.summary["length_left_out_mm"] == approx(1.2)
    assert measures.segments.tissue_share @ measures.segments.length_um == approx(8400)


def test_shrinkage_restores_the_living_size(lattice, measured):
    measures = measured(lattice, shrinkage=0.5, maps=True)
    powers = dict(zip(LATTICE, (-2, 0, -1, -3, -3, -3, 1, 0), strict=True))
    assert totals(measures, LATTICE) == approx({name: value * 2.0 ** powers[name] for name, value in LATTICE.items()})
    assert measures.segments.length_um.max() == approx(100)
    assert measures.junctions.z_um.max() == 175
    np.testing.assert_allclose(measures.maps.length_density_mm_per_mm3, 300)


def test_only_a_tip_inside_tissue_is_a_dead_end(measured, volume):
    tips = [(50, 50, 99), (50, 50, 30), (50, 69, 50)]  # at a face, in tissue, at a tear
    tear = np.zeros((10, 10, 10), bool)
    tear[:, 7:] = True
    graph = graph_from_paths([(2, (50, 50, 50), tip) for tip in tips])
    measures = measured(graph, tissue=volume(np.ones_like(tear), 10), exclude=volume(tear, 10))
    assert totals(measures, ["dead_ends", "junctions", "loops"]) == {"dead_ends": 1, "junctions": 1, "loops": 0}
    assert list(measures.segments.cut_by_face) == [True, False, False]


def test_diameters_are_weighted_by_length(measured):
    measures = measured(graph_from_paths([(2.2, (0, 0, 0), (0, 0, 75)), (13, (50, 50, 0), (50, 50, 25))]))
    assert measures.diameters[["from_um", "to_um", "length_share"]].values.tolist() == [[4, 5, 0.75], [25, 30, 0.25]]
    assert measures.summary["totals"]["median_diameter_um"] == approx(4.4, abs=1 / 16)


def test_maps_put_vessels_where_they_are(measured, volume):
    graph = graph_from_paths([(2, (10, 60, 0), (10, 60, 75))])
    maps = measured(graph, tissue=volume(np.ones((2, 4, 5)), 25), maps=True).maps
    assert dict(maps.sizes) == {"z": 1, "y": 2, "x": 3}
    np.testing.assert_allclose(maps.length_density_mm_per_mm3.sel(z=25), [[0, 0, 0], [400, 200, 0]])
    np.testing.assert_allclose(maps.tissue_volume_mm3.sel(z=25, y=25), np.array([1, 1, 0.5]) * 0.05**3, rtol=1e-6)


def test_distance_in_a_krogh_cylinder(measured, volume):
    z, y = np.mgrid[:200, :200] + 0.5
    tissue = np.repeat((np.hypot(z - 100, y - 100) < 90)[..., None], 50, 2)
    measures = measured(graph_from_paths([(20, (100, 100, 0), (100, 100, 50))]), tissue=volume(tissue, 1), maps=True)
    expected = {
        "mean_distance_um": 2 / 3 * (90**3 - 20**3) / (90**2 - 20**2) - 20,
        "median_distance_um": (20**2 + 0.5 * (90**2 - 20**2)) ** 0.5 - 20,
        "p95_distance_um": (20**2 + 0.95 * (90**2 - 20**2)) ** 0.5 - 20,
    }
    assert totals(measures, expected) == approx(expected, rel=0.01)
    near = measures.distances.query("to_um <= 30").tissue_share.sum()
    assert near == approx((50**2 - 20**2) / (90**2 - 20**2), abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shrinkage": 20}, "such as 0.8"),
        ({"names": "names.csv"}, "without --atlas"),
        ({"exclude": np.ones((4, 4, 4))}, "--mask-voxel-size"),
        ({"exclude": np.ones((4, 4, 4)), "mask_voxel_size": (99, 99, 99)}, "nothing is left"),
        ({"maps": True, "map_cell": 0.01}, "larger one"),
    ],
)
def test_bad_options_are_named(lattice, measured, options, message):
    with pytest.raises(VascdaskError, match=message):
        measured(lattice, **options)
