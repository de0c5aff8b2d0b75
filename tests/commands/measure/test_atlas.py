import json

import numpy as np
import pytest
import tifffile
from pytest import approx

import vascdask
from vascdask.commands.measure.command import measure
from vascdask.errors import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.results.atlas import atlas_labels, open_atlas
from vascdask.volumes.rasters import Frame

LARGE = 614454277  # an Allen id that float32 cannot hold
NAMES = f"id,name,acronym,parent_id\n997,root,root,\n8,grey,G,997\n{LARGE},=layer,L,8\n{LARGE + 1},other,O,997\n"


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.csv").write_text(NAMES)
    return tmp_path / "names.csv"


def test_regions_hold_their_descendants_and_add_up(lattice, measured, volume, names):
    labels = np.broadcast_to(np.array([8, LARGE, LARGE, LARGE + 1], np.uint32), (4, 4, 4))
    regions = measured(lattice, atlas=volume(labels, 50), names=names).regions
    assert list(regions.region) == ["whole volume", "root", "grey", "=layer", "other"]
    assert list(regions.region_id[1:]) == [997, 8, LARGE, LARGE + 1]
    assert list(regions.parent_id[2:]) == [997, 8, 997]
    assert list(regions.loops) == [128, 128, 96, 64, 32]
    assert list(regions.length_density_mm_per_mm3) == approx([1200] * 5)


def test_a_segment_is_shared_by_length(measured, volume):
    labels = np.repeat([1, 2], [3, 7]) * np.ones((2, 2, 1), int)
    graph = graph_from_paths([(2, (10, 10, 0), (10, 10, 100))])
    graph.segments["contrast_to_noise"] = 7.0
    measures = measured(graph, atlas=volume(labels, 10))
    np.testing.assert_allclose(measures.regions[["length_mm", "segments"]], [[0.1, 1], [0.03, 0.3], [0.07, 0.7]])
    assert list(measures.regions.contrast_to_noise) == approx([7] * 3)
    assert list(measures.segments.region_id) == [2]
    assert "2 labels, such as 1, have no name" in measures.summary["notes"][0]


@pytest.mark.parametrize(
    ("label", "message"), [(np.float32(LARGE), "not exact"), (np.float32(1.5), "fractions"), (np.int8(-1), "negative")]
)
def test_damaged_labels_are_refused(lattice, measured, volume, label, message):
    with pytest.raises(VascdaskError, match=message):
        measured(lattice, atlas=volume(np.full((4, 4, 4), label), 50))


@pytest.mark.parametrize(
    "text",
    [
        "ID;Name;structure_id_path\n1;a;/1/\n2;b;/1/2/\n3;c;/1/2/3/\n",
        "id,name,parent_structure_id\n1,a,-1\n2,b,1.0\n3,c,2",
    ],
)
def test_the_hierarchy_as_allen_and_brainglobe_write_it(names, volume, text):
    names.write_text(text)
    assert open_atlas(volume(np.ones((2, 2, 2)), 1), names, None, None).lineage(3) == [1, 2, 3]


def test_a_circular_hierarchy_is_refused(names, volume):
    names.write_text("id,name,parent_id\n1,a,2\n2,b,1\n")
    with pytest.raises(VascdaskError, match="own ancestor"):
        open_atlas(volume(np.ones((2, 2, 2)), 1), names, None, None).lineage(1)


def brainreg(folder, orientation, labels):
    """As BrainGlobe has it, the labels' axes start at the front, the top and the right."""
    folder.mkdir()
    sides = np.broadcast_to(np.repeat([2, 1], labels.shape[2] // 2).astype(np.uint8), labels.shape)
    for name, array in {"atlas": labels.astype(np.uint32), "hemispheres": sides}.items():
        tifffile.imwrite(folder / f"registered_{name}.tiff", array, photometric="minisblack")
    (folder / "brainreg.json").write_text(json.dumps({"atlas": "toy_mouse_10um", "orientation": orientation}))
    return folder


@pytest.mark.parametrize(
    ("orientation", "as_imaged"),
    [
        ("asr", lambda a: a),
        ("psl", lambda a: a[::-1, :, ::-1]),
        ("sal", lambda a: a.transpose(1, 0, 2)[:, :, ::-1]),
        ("ira", lambda a: a.transpose(1, 2, 0)[::-1]),
    ],
)
def test_brainreg_axes(tmp_path, orientation, as_imaged):
    labels = np.arange(2 * 3 * 6).reshape(2, 3, 6)
    expected = as_imaged(labels)
    frame = Frame(tuple(np.multiply(expected.shape, (2, 5, 5))), np.array([5.0, 2, 2]), np.array([100.0, 0, -7]))
    atlas = open_atlas(brainreg(tmp_path / "reg", orientation, labels), None, None, frame)
    centres = np.indices(expected.shape).reshape(3, -1) * 10 + 5 + frame.bounds[0][:, None]
    np.testing.assert_array_equal(atlas.labels_at(centres), expected.ravel())
    with pytest.raises(VascdaskError, match="does not span"):
        open_atlas(tmp_path / "reg", None, None, Frame(frame.shape, 2 * frame.voxel_size, frame.origin))


def test_a_brainreg_folder_on_a_result(tmp_path, monkeypatch, trace, tubes):
    installed = tmp_path / ".brainglobe" / "toy_mouse_10um_v1.2"
    installed.mkdir(parents=True)
    (installed / "structures.csv").write_text(NAMES)
    monkeypatch.setenv("HOME", str(tmp_path))
    result = trace(tubes((20, 30, 40), (3, (10, -9, 8), (10, 40, 8))))
    folder = brainreg(tmp_path / "reg", "psl", np.full((2, 3, 4), LARGE))
    layer = measure(result, atlas=folder, maps=False).regions.query("acronym == 'L'").set_index("hemisphere")
    assert layer.length_mm.to_dict() == approx({"both": 0.029, "left": 0.029, "right": 0}, abs=1e-3)
    assert layer.tissue_volume_mm3.to_dict() == approx({"both": 24e-6, "left": 12e-6, "right": 12e-6})
    assert atlas_labels(result.folder, np.array([[[5, 5, 5], [5, 5, 50]]])).tolist() == [[LARGE, 0]]


def test_a_nifti_atlas_is_placed_by_its_affine(tmp_path, tubes):
    nibabel = pytest.importorskip("nibabel")

    def save(name, array, diagonal, corner):
        image = nibabel.Nifti1Image(array.T.astype(np.uint8), nibabel.affines.from_matvec(np.diag(diagonal), corner))
        image.header.set_xyzt_units("mm")
        image.to_filename(tmp_path / name)
        return tmp_path / name

    mask = save("mask.nii", tubes((20, 30, 40), (3, (10, -9, 8), (10, 40, 8))), [1, 1, 1], [100, 0, 0])
    labels = save("labels.nii", np.broadcast_to([1, 2, 3, 4], (2, 3, 4)), [-10.0, 10, 10], [134.5, 4.5, 4.5])
    regions = measure(vascdask.run(mask, tmp_path / "result", segmented=True), atlas=labels, maps=False).regions
    assert list(regions.length_mm[1:]) == approx([0, 0, 0, 29], abs=1)
    assert list(regions.tissue_volume_mm3[1:]) == approx([6000] * 4)
