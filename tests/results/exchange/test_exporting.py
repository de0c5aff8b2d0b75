"""Each format is read back by a reader that is not ours."""

import csv
import json

import geff
import networkx as nx
import nibabel
import numpy as np
import osteoid
import pandas as pd
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import vascdask
from vascdask import Graph, VascdaskError
from vascdask.cli import main

XYZR = ["x_um", "y_um", "z_um", "radius_um"]


def from_csv(path):
    points = pd.read_csv(path.with_suffix(".points.csv")).to_numpy()
    rows = np.flatnonzero(points[1:, 0] == points[:-1, 0])
    return points[:, 1:], np.column_stack([rows, rows + 1])


def from_graphml(path):
    lines = [np.array(text.split(), float).reshape(-1, 4) for *_, text in nx.read_graphml(path).edges(data="points")]
    rows = np.setdiff1d(np.arange(sum(map(len, lines))), np.cumsum([len(line) for line in lines]) - 1)
    return np.vstack(lines), np.column_stack([rows, rows + 1])


def from_swc(path):
    skeleton = osteoid.Skeleton.from_swc(path.read_text())
    return np.column_stack([skeleton.vertices, skeleton.radii]), skeleton.edges


def polydata(path):
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def from_vtp(path):
    data, links = polydata(path), []
    for cell in map(data.GetCell, range(data.GetNumberOfCells())):
        links += nx.utils.pairwise(map(cell.GetPointId, range(cell.GetNumberOfPoints())))
    arrays = data.GetPoints().GetData(), data.GetPointData().GetScalars()
    return np.column_stack([vtk_to_numpy(array) for array in arrays]), np.array(links)


def from_geff(path):
    graph, _ = geff.read(path, data_validation=geff.validate.data.ValidationConfig(graph=True, sphere=True))
    rows = [[graph.nodes[node][name] for name in ("x", "y", "z", "radius")] for node in sorted(graph)]
    return np.array(rows), np.array(graph.edges)


def from_precomputed(path):
    info = json.loads((path / "info").read_text())
    names = json.loads((path / info["segment_properties"] / "info").read_text())["inline"]["ids"]
    parts = [osteoid.Skeleton.from_precomputed((path / n).read_bytes(), n, info["vertex_attributes"]) for n in names]
    firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    rows = np.vstack([np.column_stack([part.vertices, part.radius]) for part in parts])
    return rows / 1000, np.vstack([part.edges + first for part, first in zip(parts, firsts, strict=False)])


READERS = {
    "csv": from_csv,
    "graphml": from_graphml,
    "swc": from_swc,
    "vtp": from_vtp,
    "geff": from_geff,
    "precomputed": from_precomputed,
}


@pytest.mark.parametrize("extension", READERS)
def test_every_point_and_step_arrives(network, tmp_path, extension):
    vascdask.export(network, tmp_path / f"a.{extension}")
    rows, links = READERS[extension](tmp_path / f"a.{extension}")
    assert np.unique(rows.round(4), axis=0).tolist() == np.unique(network.points[XYZR], axis=0).tolist()
    assert len(links) == len(network.points) - len(network.segments)
    length = np.linalg.norm(rows[links[:, 0], :3] - rows[links[:, 1], :3], axis=1).sum()
    assert length == pytest.approx(network.segments.length_um.sum())


@pytest.mark.parametrize(("extension", "loops"), [("swc", 0), ("vtp", 3), ("geff", 3), ("precomputed", 3)])
def test_segments_share_their_junctions(network, tmp_path, extension, loops):
    vascdask.export(network, tmp_path / f"a.{extension}")
    graph = nx.Graph(READERS[extension](tmp_path / f"a.{extension}")[1].tolist())
    assert (nx.number_connected_components(graph), len(nx.cycle_basis(graph))) == (2, loops)


def test_ids_and_columns_arrive_exactly(network, tmp_path):
    for extension in ("graphml", "vtp", "csv"):
        vascdask.export(network, tmp_path / f"a.{extension}")
    edges = {row["segment_id"]: row for *_, row in nx.read_graphml(tmp_path / "a.graphml").edges(data=True)}
    assert (edges[40]["source_node"], edges[40]["flow"], edges[50]["label"]) == (2**60 + 1, -1, "<a & b>")
    assert "stain" not in edges[60]
    assert vtk_to_numpy(polydata(tmp_path / "a.vtp").GetCellData().GetArray("source"))[2] == 2**60 + 1
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[2]["source"], rows[0]["label"]) == (str(2**60 + 1), "'=1+1")


def test_swc_says_what_it_cut_and_starts_at_the_trunk(network, tmp_path, capsys):
    network.write(tmp_path / "tables")
    assert main(["export", str(tmp_path / "tables"), str(tmp_path / "a.swc")]) == 0
    assert "3 of 6 segments were cut" in capsys.readouterr().out
    cuts = [line.split()[3] for line in (tmp_path / "a.swc").read_text().splitlines() if line.startswith("# cut")]
    assert cuts == ["40:", "20:", "10:"]  # the thinner of the parallel two, and both rings
    rows = np.loadtxt(tmp_path / "a.swc")
    assert rows[0].tolist() == [1, 0, 0, 0, 0, 4, -1]
    assert (rows[:, 6] < rows[:, 0]).all()


@pytest.mark.parametrize("extension", READERS)
def test_an_empty_graph_can_be_written(tmp_path, extension):
    vascdask.export(Graph.from_arrays([], [], np.zeros(1, int)), tmp_path / f"a.{extension}")
    assert (tmp_path / f"a.{extension}").exists()


@pytest.fixture(scope="module", params=[None, (2.0, 2.0, 2.0)], ids=["stated", "overridden"])
def scan(request, tubes, tmp_path_factory):
    """A tube of radius 3 voxels in a flipped, oblique NIfTI whose voxels are 0.5 mm; and its result."""
    folder, (c, s) = tmp_path_factory.mktemp("scan"), (np.cos(0.4), np.sin(0.4))
    turn = np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]]) @ np.array([[1, 0, 0], [0, c, -s], [0, s, c]])
    affine = nibabel.affines.from_matvec(turn @ np.diag([-0.5, 0.5, 0.5]), (90, -126, -72))
    mask = tubes((24, 36, 48), (3, (6, 8, 6), (10, 26, 20), (17, 28, 40)))
    image = nibabel.Nifti1Image(mask.T.astype(np.uint8), affine)
    image.header.set_xyzt_units("mm")
    image.to_filename(folder / "scan.nii")
    return image, vascdask.run(folder / "scan.nii", folder / "result", segmented=True, voxel_size=request.param)


@pytest.mark.parametrize("extension", READERS)
def test_exports_overlay_a_flipped_oblique_nifti(scan, tmp_path, extension):
    image, result = scan
    notes = vascdask.export(result, tmp_path / f"a.{extension}").notes
    rows, _ = READERS[extension](tmp_path / f"a.{extension}")
    voxel_um = result.summary["settings"]["voxel-size"][0]
    if extension == "precomputed":  # always in real lengths
        rows *= 0.5 / voxel_um
    voxels = nibabel.affines.apply_affine(np.linalg.inv(image.affine), rows[:, :3]).round().astype(int)
    assert np.asarray(image.dataobj)[tuple(voxels.T)].all()
    assert np.ptp(voxels[:, 0]) > 25
    assert np.median(rows[:, 3]) == pytest.approx(1.5, rel=0.1)
    assert notes[0].endswith("in mm") == (voxel_um == 500 and extension != "precomputed")


def test_the_world_can_be_left_out(scan, tmp_path):
    vascdask.export(scan[1], tmp_path / "a.csv", world=False)
    np.testing.assert_allclose(from_csv(tmp_path / "a.csv")[0], scan[1].points[XYZR])


def test_nothing_is_replaced_unasked(network, tmp_path):
    (tmp_path / "a.nodes.csv").write_text("mine")
    (tmp_path / "b.geff").mkdir()
    (tmp_path / "b.geff" / "thesis.tex").write_text("mine")
    vascdask.export(network, tmp_path / "c.swc")
    for graph, name, overwrite, message in [
        (network, "a.csv", False, "a.nodes.csv .* already; --overwrite"),
        (network, "b.geff", True, "folder of other files"),
        (tmp_path / "c.swc", "c.swc", True, "overlap"),
        (network, "d.stl", False, "end its name with one of .csv"),
    ]:
        with pytest.raises(VascdaskError, match=message):
            vascdask.export(graph, tmp_path / name, overwrite=overwrite)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.nodes.csv", "b.geff", "c.swc", "thesis.tex"]


def test_overwriting_a_folder_leaves_nothing_of_the_old_one(network, tmp_path):
    vascdask.export(network, tmp_path / "a.precomputed")
    single = Graph.from_arrays([0, 1], [[0, 0, 0, 1], [0, 0, 5, 1]], np.array([0, 2]))
    vascdask.export(single, tmp_path / "a.precomputed", overwrite=True)
    vascdask.export(single, tmp_path / "b.precomputed")
    old, new = ({path.relative_to(top) for path in top.rglob("*")} for top in tmp_path.iterdir())
    assert old == new and not (tmp_path / "a.precomputed/2").exists()


def test_overwrite_spares_the_rest_of_the_input_and_a_precomputed_image(network, tmp_path):
    (tmp_path / "a_nodes.csv").write_text("id,x,y,z,r\n1,0,0,0,1\n2,6,8,0,1\n")
    (tmp_path / "a_edges.csv").write_text("source,target\n1,2\n")
    with pytest.raises(VascdaskError, match="overlap"):
        vascdask.export(f"{tmp_path}/a_nodes.csv:um", tmp_path / "a_edges.csv", overwrite=True)
    (tmp_path / "brain.precomputed").mkdir()
    (tmp_path / "brain.precomputed/info").write_text('{"@type": "neuroglancer_multiscale_volume"}')
    with pytest.raises(VascdaskError, match="folder of other files"):
        vascdask.export(network, tmp_path / "brain.precomputed", overwrite=True)


def test_a_result_too_large_for_memory_is_refused_before_it_is_read(tmp_path):
    (tmp_path / "summary.json").write_text('{"format_version": 1, "vascdask_version": "", "totals": {"points": 1e13}}')
    with pytest.raises(VascdaskError, match=r"PiB of memory.*choose \.csv"):
        vascdask.export(tmp_path, tmp_path / "a.swc")
