"""Exports of a measured result, and the label volume."""

import numpy as np
import pandas as pd
import pytest
import zarr
from pytest import approx

import vascdask
from vascdask.cli import main
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.results.formats import label_volume

MIDDLE = (15, 20, 30)
FORK = [(3, (15, 20, -9), MIDDLE), (2.5, MIDDLE, (8, 8, 70)), (2.5, MIDDLE, (22, 32, 70))]
MEASURED = ["tortuosity", "volume_um3", "depth_um", "tissue_share", "section_area_um2", "major_axis_um"]


@pytest.fixture(scope="module")
def fork(tubes, tmp_path_factory):
    result = vascdask.run(
        tubes((30, 40, 60), *FORK), tmp_path_factory.mktemp("fork"), voxel_size=(1, 1, 1), segmented=True
    )
    return result, vascdask.measure(result, surface_z=0, maps=False)


@pytest.mark.parametrize("extension", ["csv", "graphml", "vtp"])
def test_exports_carry_the_measured_columns(fork, tmp_path, extension):
    result, measures = fork
    vascdask.export(result, tmp_path / f"a.{extension}")
    graph = vascdask.load_graph(tmp_path / f"a.{extension}")
    assert set(measures.segments) | set(result.segments) <= set(graph.segments)
    np.testing.assert_allclose(graph.segments[MEASURED].astype(float), measures.segments[MEASURED])
    if extension != "vtp":
        assert list(graph.nodes.largest_angle_deg.dropna()) == approx(list(measures.junctions.largest_angle_deg))


def test_geff_carries_them_on_each_step(fork, tmp_path):
    vascdask.export(fork[0], tmp_path / "a.geff")
    properties = zarr.open_group(tmp_path / "a.geff")["edges/props"]
    steps = pd.DataFrame({name: properties[f"{name}/values"][:] for name in ["segment_id", *MEASURED]})
    np.testing.assert_allclose(steps.groupby("segment_id").first(), fork[1].segments[MEASURED])


def test_classes_stay_text(tmp_path):
    import geff
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    graph = graph_from_paths(FORK)
    graph.segments["vessel_class"] = pd.Categorical(["artery", "capillary", None])
    for name in ("a.vtp", "a.geff"):
        vascdask.export(graph, tmp_path / name)
    (reader := vtkXMLPolyDataReader()).SetFileName(str(tmp_path / "a.vtp"))
    reader.Update()
    names = reader.GetOutput().GetCellData().GetAbstractArray("vessel_class")
    assert [names.GetValue(row) for row in range(3)] == ["artery", "capillary", ""]
    edges = geff.read(tmp_path / "a.geff")[0].edges(data="vessel_class")
    assert sorted(name for *_, name in edges) == ["", "artery", "capillary"]


def test_a_label_volume_lies_on_the_image(fork, tubes, tmp_path, monkeypatch):
    result, file = fork[0], tmp_path / "labels.ome.zarr"
    assert main(["export", str(result.folder), str(file)]) == 0
    labels, mask = vascdask.open_volume(file).values, tubes((30, 40, 60), *FORK)
    assert 2 * (mask & (labels > 0)).sum() / (mask.sum() + (labels > 0).sum()) > 0.9
    middles = result.points.groupby("segment_id")[["z_um", "y_um", "x_um"]].median().round().astype(int)
    assert list(labels[*middles.to_numpy().T]) == list(middles.index + 1)
    monkeypatch.setattr(label_volume, "CHUNK_VOXELS", 16)
    vascdask.export(result, file, overwrite=True)
    np.testing.assert_array_equal(vascdask.open_volume(file).values, labels)


def test_a_graph_with_no_image_needs_a_voxel_size_and_no_other_image_is_replaced(phantom_path, tmp_path):
    graph = graph_from_paths([(4, (10, 10, 10), (10, 10, 40)), (0.1, (21, 21, 10), (21, 21, 40))])
    graph.segments["segment_id"] = graph.points["segment_id"].unique() + 2**40
    graph.points["segment_id"] += 2**40
    with pytest.raises(vascdask.VascdaskError, match="--voxel-size"):
        vascdask.export(graph, tmp_path / "a.zarr")
    vascdask.export(graph, tmp_path / "a.zarr", voxel_size=(2.5, 2.5, 1))
    labels = zarr.open_array(tmp_path / "a.zarr/0")[:]
    assert (labels == 2**40 + 2).sum() == 31  # a vessel that is thinner than a voxel still shows
    assert (labels == 2**40 + 1).sum() == approx(render(graph, labels.shape, (2.5, 2.5, 1)).sum(), rel=0.2)
    with pytest.raises(vascdask.VascdaskError, match="folder of other files"):
        vascdask.export(graph, phantom_path, voxel_size=(1, 1, 1), overwrite=True)
