"""Segments and junctions whose measures are known."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from vascdask.errors import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.graph.tables import Graph
from vascdask.results import streaming


def helix(radius, rise, turns):
    angle = np.linspace(0, 2 * np.pi * turns, int(400 * turns) + 1)
    return np.column_stack([rise * angle, radius * np.sin(angle), radius * np.cos(angle)]).round(9)


def test_a_cone(measured):
    row = measured(Graph.from_arrays([0, 1], [(0, 0, 0, 2), (0, 30, 40, 6)], np.array([0, 2]))).segments.iloc[0]
    expected = {
        "length_um": 50,
        "mean_radius_um": 4,
        "sd_radius_um": 4 / 12**0.5,
        "min_radius_um": 2,
        "max_radius_um": 6,
        "section_area_um2": np.pi * (4 + 12 + 36) / 3,
        "volume_um3": np.pi * 50 * (4 + 12 + 36) / 3,
        "surface_um2": np.pi * 8 * np.hypot(50, 4),
        "tortuosity": 1,
        "curvature_per_um": 0,
        "direction_z": 0,
        "direction_y": 0.6,
        "direction_x": 0.8,
    }
    assert row[list(expected)].to_dict() == approx(expected, abs=1e-9)


@pytest.mark.parametrize("shrinkage", [1, 0.5])
def test_both_axes_follow_from_the_aspect_ratio(measured, shrinkage):
    graph = graph_from_paths([(4, (0, y, 0), (0, y, 50)) for y in (0, 20, 40)])
    assert measured(graph).segments[["major_axis_um", "minor_axis_um"]].isna().all(axis=None)
    graph.segments["aspect_ratio"] = [4, 1, -1]
    table = measured(graph, shrinkage=shrinkage).segments
    assert list(table.major_axis_um * shrinkage) == approx([16, 8, np.nan], nan_ok=True)
    assert list(table.minor_axis_um * shrinkage) == approx([4, 8, np.nan], nan_ok=True)
    assert list(table.section_area_um2 * shrinkage**2) == approx([16 * np.pi] * 3)


def test_an_oval_vessel_has_the_surface_of_its_ellipse(measured):
    graph = graph_from_paths([(4, (0, y, 0), (0, y, 50)) for y in (0, 20, 40)])
    graph.segments["aspect_ratio"] = [4, 1, np.nan]
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 1000))
    oval, circle = np.abs(np.diff(8 * turn.real + 2j * turn.imag)).sum(), 8 * np.pi
    assert list(measured(graph).segments.surface_um2 / 50) == approx([oval, circle, circle], rel=1e-4)


def test_a_half_circle_a_helix_and_a_ring(measured):
    table = measured(
        graph_from_paths([(2, *helix(40, 0, 0.5)), (2, *helix(30, 10, 3)), (2, *helix(50, 0, 1))])
    ).segments
    assert list(table.tortuosity) == approx([np.pi / 2, 10**0.5, np.nan], rel=1e-4, nan_ok=True)
    assert list(table.curvature_per_um) == approx([1 / 40, 30 / (30**2 + 10**2), 1 / 50], rel=2e-3)
    assert list(table.direction_z) == approx([0, 1, np.nan], nan_ok=True)


def test_branching_angles(measured):
    def arm(degrees, centre=(0, 0, 0)):
        return 2, centre, np.add(centre, (0, 50 * np.sin(np.radians(degrees)), 50 * np.cos(np.radians(degrees))))

    cross = [arm(degrees, (99, 0, 0)) for degrees in (0, 90, 180, 270)]
    table = measured(graph_from_paths([arm(180), arm(20), arm(-50), *cross])).junctions
    found = table[["degree", "smallest_angle_deg", "median_angle_deg", "largest_angle_deg"]]
    np.testing.assert_allclose(found, [[3, 70, 130, 160], [4, 90, 90, 180]], atol=1e-3)


def test_a_segment_without_length_or_radius_spoils_nothing(measured):
    measures = measured(
        graph_from_paths([(0, (0, 0, 0), (0, 0, 0)), (0, (0, 0, 0), (9, 0, 0)), (2, (9, 0, 0), (9, 9, 0))])
    )
    assert list(measures.segments.length_um) == [0, 9, 9]
    assert measures.summary["totals"]["mean_diameter_um"] == approx(2)


def test_a_stain_tells_a_wall_from_a_lumen(measured, volume):
    z, y = np.mgrid[:60, :60] + 0.5
    squared = np.repeat(((z - 30) ** 2 + (y - 30) ** 2)[..., None], 80, 2)
    graph = graph_from_paths([(10, (30, 30, 0), (30, 30, 120)), (1, (30, 30, 200), (30, 30, 220))])
    table = measured(graph, intensity=volume(squared, 1)).segments
    assert list(table.mean_intensity) == approx([50, np.nan], rel=0.02, nan_ok=True)
    assert list(table.wall_intensity) == approx([100, np.nan], rel=0.03, nan_ok=True)


def test_batches_and_streaming_change_nothing(phantom, measured, monkeypatch, tmp_path):
    whole = measured(phantom.truth)
    phantom.truth.write(tmp_path)
    monkeypatch.setattr(streaming, "BATCH_POINTS", 200)
    monkeypatch.setattr(streaming, "MANY_SEGMENTS", 0)
    streamed = measured(tmp_path)
    assert len((streamed.folder / "segments.parquet").names()) > 3
    for table in ("segments", "junctions", "regions", "diameters"):
        pd.testing.assert_frame_equal(getattr(streamed, table), getattr(whole, table), atol=1e-4)
    phantom.truth.points[::-1].to_parquet(tmp_path / "points.parquet")
    with pytest.raises(VascdaskError, match="order of its segments"):
        measured(tmp_path)


@pytest.mark.parametrize("radius", [3, 7.9])
def test_a_region_counts_once_the_part_of_a_branch_that_is_inside_its_parent(measured, radius):
    fork = (20, 20, 30)
    graph = graph_from_paths([(8, (20, 20, 0), fork), (8, fork, (20, 20, 60)), (radius, fork, (20, 50, 30))])
    graph.nodes["radius_um"] = graph.nodes.radius_um.max()
    found = measured(graph)
    totals = found.summary["totals"]
    assert found.segments.volume_um3.sum() == approx(np.pi * (60 * 8**2 + 30 * radius**2))
    assert totals["volume_fraction"] * totals["tissue_volume_mm3"] * 1e9 == approx(np.pi * (60 * 8**2 + 22 * radius**2))
    assert totals["surface_density_mm2_per_mm3"] * totals["tissue_volume_mm3"] * 1e6 == approx(
        2 * np.pi * (60 * 8 + 22 * radius)
    )
