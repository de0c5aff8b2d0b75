import networkx as nx
import numpy as np
import pandas as pd
import pytest
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

import vascdask
from vascdask import VascdaskError
from vascdask.results.formats import stated_lengths
from vascdask.results.loading import load_graph

# A fork whose arms are 6, 4 and 5 long, with a point half way along the first.
PLACES = {"a": (0, 0, 0), "b": (3, 0, 0), "c": (6, 0, 0), "d": (6, 4, 0), "e": (6, 0, 5)}
STEPS = ["ab", "bc", "cd", "ce"]


@pytest.mark.parametrize("name", ["a.csv", "a.nodes.csv", "a.graphml", "a.vtp"])
def test_our_exports_come_back_whole(network, tmp_path, name):
    vascdask.export(network, tmp_path / name.replace(".nodes", ""))
    graph = load_graph(tmp_path / name)
    pd.testing.assert_frame_equal(graph.nodes, network.nodes)
    pd.testing.assert_frame_equal(graph.points, network.points)
    columns = network.segments.columns.drop(["label"] if name == "a.vtp" else [])
    pd.testing.assert_frame_equal(graph.segments[columns], network.segments[columns], check_dtype=False)
    assert graph.segments.source.tolist() == network.segments.source.tolist()


def test_the_loops_that_swc_cut_are_closed_again(network, tmp_path):
    vascdask.export(network, tmp_path / "a.swc")
    graph = load_graph(tmp_path / "a.swc")
    assert nx.is_isomorphic(graph.to_networkx(), network.to_networkx())
    np.testing.assert_allclose(np.sort(graph.segments.length_um), np.sort(network.segments.length_um))


def test_graphml_that_another_tool_saved_again_keeps_its_directions(network, tmp_path):
    vascdask.export(network, tmp_path / "a.graphml")
    nx.write_graphml(nx.read_graphml(tmp_path / "a.graphml"), tmp_path / "b.graphml")
    found, true = (graph.segments.set_index("segment_id") for graph in (load_graph(tmp_path / "b.graphml"), network))
    pd.testing.assert_frame_equal(found.loc[true.index, ["source", "flow"]], true[["source", "flow"]])


def test_steps_between_named_nodes_are_joined(tmp_path):
    graph = nx.Graph(map(tuple, STEPS))
    graph.add_nodes_from((name, {"X": x, "Y": y, "Z": z or 0.0, "radius": 1}) for name, (x, y, z) in PLACES.items())
    nx.write_graphml(graph, tmp_path / "a.graphml")
    assert sorted(load_graph(f"{tmp_path}/a.graphml:mm").segments.length_um) == [4000, 5000, 6000]


def read_lines(tmp_path, paths):
    """As VMTK writes them: with points of their own, compressed and appended."""
    data, points, lines = vtkPolyData(), vtkPoints(), vtkCellArray()
    for path in paths:
        lines.InsertNextCell(len(path), [points.InsertNextPoint(place) for place in path])
    radii = numpy_to_vtk(np.full(points.GetNumberOfPoints(), 0.5), deep=True)
    radii.SetName("MaximumInscribedSphereRadius")
    data.SetPoints(points), data.SetLines(lines), data.GetPointData().AddArray(radii)
    writer = vtkXMLPolyDataWriter()
    writer.SetFileName(str(tmp_path / "a.vtp")), writer.SetInputData(data), writer.EncodeAppendedDataOff()
    writer.Write()
    return load_graph(f"{tmp_path}/a.vtp:mm").segments


def resample(corners, step):
    along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    stops = np.linspace(0, along[-1], round(along[-1] / step) + 1)
    return np.column_stack([np.interp(stops, along, axis) for axis in np.transpose(corners)])


def test_vtk_lines_are_joined_where_they_overlap(tmp_path):
    segments = read_lines(tmp_path, [[PLACES[name] for name in path] for path in ("abcd", "abce")])
    assert sorted(segments.length_um) == [4000, 5000, 6000]
    assert segments.mean_radius_um.tolist() == pytest.approx([500] * 3)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("step", [0.1, 0.3])
def test_a_trunk_counts_once_though_its_repeats_have_other_points(tmp_path, step, way, split):
    places, random = PLACES | {"f": (6, 2, 0), "g": (9, 2, 0)}, np.random.default_rng(0)
    paths = [
        resample([places[name] for name in path], step * random.uniform(0.8, 1)) for path in ("acd", "ace", "acfg")
    ]
    paths = [(path + random.normal(0, 0.01, 3))[::way] for path in paths]
    if split:  # as the branch extractor cuts them
        paths = [part for path in paths for part in (path[: len(path) // 3 + 1], path[len(path) // 3 :])]
    assert sorted(read_lines(tmp_path, paths).length_um) == pytest.approx([2000, 2000, 3000, 5000, 6000], abs=300)


def test_vessels_that_run_side_by_side_or_fork_sharply_stay_apart(tmp_path):
    corners = [[(0, 0, 0), (9, 0, 0)], [(0, 0, 0), (4, 0, 0), (7, 1, 0), (9, 1, 0)], [(0, -1, 0), (9, -1, 0)]]
    lengths = read_lines(tmp_path, [resample(path, 0.1) for path in corners]).length_um
    assert sorted(lengths) == pytest.approx([4000, 5000, 5160, 9000], abs=300)


def write_vesselvio(file, voxel, places=PLACES, **more):
    """Its nodes are in voxels, and its lengths and radii are not. Each vessel is a fifth longer than its chord."""
    graph = nx.Graph()
    graph.add_nodes_from((name, dict(zip("XYZ", map(float, place), strict=True))) for name, place in places.items())
    for a, b in ("ac", "cd", "ce"):
        length = 1.2 * float(np.linalg.norm(np.subtract(places[a], places[b]) * voxel))
        graph.add_edge(a, b, **{"length": length, "tortuosity": 1.2, "radius_avg": 3.0, "radius_max": 4.0} | more)
    nx.write_graphml(graph, file)
    return f"{file}:um"


@pytest.mark.parametrize("voxel", [(1, 1, 1), (2.7, 2.7, 2.7), (0.5, 0.5, 4)])
@pytest.mark.parametrize("places", [PLACES, PLACES | {"e": (9, -2, 0)}], ids=["solid", "flat"])
def test_vesselvio_nodes_are_taken_from_voxels_to_micrometres(tmp_path, voxel, places):
    graph = load_graph(write_vesselvio(tmp_path / "a.graphml", voxel, places))
    np.testing.assert_allclose(graph.nodes[["x_um", "y_um", "z_um"]], np.multiply([*places.values()], voxel))
    np.testing.assert_allclose(graph.points[["x_um", "y_um", "z_um"]][-1:], [np.multiply(places["e"], voxel)])
    assert set(graph.points.radius_um) == {3}


@pytest.mark.parametrize(("voxel", "message"), [(0.5, "0.6 times"), (4, "4.8 times")])
def test_lengths_in_another_unit_than_the_nodes_are_refused(tmp_path, monkeypatch, voxel, message):
    monkeypatch.setattr(stated_lengths, "FEWEST_EDGES", 3)
    with pytest.raises(VascdaskError, match=message):
        load_graph(write_vesselvio(tmp_path / "a.graphml", voxel, tortuosity=0.0))


@pytest.mark.parametrize("given", ["", "/Nodes.csv", "/Edges.csv"])
def test_node_and_edge_sheets_as_people_save_them(tmp_path, given):
    (tmp_path / "Nodes.csv").write_text("Mouse 3\n\nID;X (µm);Y (µm);Z (µm)\n4;0;0;0\n8;1,5;2;0\n6;1,5;2;7\n")
    (tmp_path / "Edges.csv").write_text("From\tTo\tRadius (nm)\tLength (µm)\tFlow\n4\t8\t2000\t3\t1\n8\t6\t1000\t7\n")
    graph = load_graph(f"{tmp_path}{given}")
    assert graph.nodes.to_numpy().tolist() == [[4, 0, 0, 0, 2], [8, 0, 2, 1.5, 2], [6, 7, 2, 1.5, 1]]
    assert graph.segments.length_um.tolist() == [3, 7]
    assert graph.segments.flow.tolist() == [1, 0]
    assert graph.points.radius_um.tolist() == [2, 2, 1, 1]


NODES = "id,x,y,z,radius\n1,0,0,0,1\n2,1,0,0,1\n"


@pytest.mark.parametrize(
    ("files", "name", "message"),
    [
        ({"nodes.csv": NODES}, "nodes.csv:um", "needs a pair of files"),
        ({"nodes.csv": NODES, "edges.csv": "source,target\n1,2\n"}, "edges.csv", "states no unit"),
        ({"nodes.csv": NODES, "edges.csv": "source,target\n1,3\n"}, "edges.csv:um", "node 3, which is not listed"),
        ({"nodes.csv": NODES, "edges.csv": "a,b\n1,2\n"}, "edges.csv:um", "no column source"),
        ({"nodes.csv": NODES, "edges.csv": "from,to,Length (px)\n1,2,3"}, "edges.csv:um", "'Length .px.', which would"),
        ({"nodes.csv": NODES, "edges.csv": "from,to,diameter\n1,2,3"}, "edges.csv:um", "'diameter', which would not"),
        ({"nodes.csv": NODES + "Total,1,0,0,2", "edges.csv": "from,to\n1,2"}, "edges.csv:um", "number, not 'Total'"),
        ({"a.swc": "# unit: mm\n1 1 0 0 0 1 -1\n"}, "a.swc:um", "says that it is in mm"),
        ({"a.swc": "1 1 0 0 0 1 -1\n2 1 0 0 1 1 9\n"}, "a.swc:um", "has the parent 9"),
        ({"a.swc": "1 1 0 0 0\n"}, "a.swc:um", "is not SWC"),
        ({"a.graphml": "<graphml><graph>"}, "a.graphml", "is not GraphML"),
        ({"a.vtp": "<VTKFile"}, "a.vtp", "not VTK polydata"),
        ({"a.txt": ""}, "a.txt", "ends in one of .csv"),
        ({}, "a.swc", "missing"),
    ],
)
def test_a_broken_file_gets_one_line(tmp_path, capfd, files, name, message):
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    with pytest.raises(VascdaskError, match=message):
        load_graph(f"{tmp_path}/{name}")
    assert capfd.readouterr().err == ""


def test_a_graph_goes_to_an_object_store_and_back(network, bucket):
    for extension in ("csv", "graphml", "swc", "vtp"):
        vascdask.export(network, f"{bucket.url}/out/a.{extension}")
        assert len(load_graph(f"{bucket.url}/out/a.{extension}:um").segments) == len(network.segments)


def test_swc_in_utf_16(tmp_path):
    (tmp_path / "a.swc").write_text("# unit: mm\n1 1 0 0 0 1 -1\n2 3 3 4 0 1 1\n", "utf-16")
    assert load_graph(tmp_path / "a.swc").segments.length_um.tolist() == [5000]


def test_one_file_goes_to_an_object_store_in_one_upload(network, bucket, monkeypatch):
    monkeypatch.delattr("vascdask.core.storage.StorePath.move_to")
    vascdask.export(network, file := f"{bucket.url}/a.vtp")
    with pytest.raises(vascdask.VascdaskError, match="--overwrite"):
        vascdask.export(network, file)
    assert list(map(str, vascdask.export(network, file, overwrite=True).files)) == [file]
