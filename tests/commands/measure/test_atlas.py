from dataclasses import replace

import nrrd
import numpy as np
import pytest
from pytest import approx

import vascdask
from vascdask.commands.measure.command import measure
from vascdask.errors import VascdaskError
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.results.atlas import open_atlas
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
        "identifier,parent_identifier,annotation_value,name\n70,,1,a\n80,70,2,b\n90,80,3,c",
        'identifier,name,root_identifier_path\n1,a,[1]\n2,b,"[1, 2]"\n3,c,"[1, 2, 3]"',
        "id,name,parent_id,parent_name\n1,a,,\n2,b,1,a\n3,c,2,b",
    ],
)
def test_the_hierarchy_as_allen_and_brainglobe_write_it(names, volume, text):
    names.write_text(text)
    assert open_atlas(volume(np.ones((2, 2, 2)), 1), names, None, None).lineage(3) == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name,Parent\n1,a,\n2,b,a", "column 'Parent', which would not be read"),
        ("id,name,abbrev.\n1,a,A", "column 'abbrev.', which would not be read"),
        ("number,name\n1,a", "no column named id"),
        ("id,name\n1,a\n,b", "the region 'b' has no id"),
        ("id,name\n1,a\n1,b", "id 1 more than once"),
    ],
)
def test_names_that_would_be_misread_are_refused(names, volume, text, message):
    names.write_text(text)
    with pytest.raises(VascdaskError, match=message):
        open_atlas(volume(np.ones((2, 2, 2)), 1), names, None, None)


def test_a_circular_hierarchy_is_refused(names, volume):
    names.write_text("id,name,parent_id\n1,a,2\n2,b,1\n")
    with pytest.raises(VascdaskError, match="own ancestor"):
        open_atlas(volume(np.ones((2, 2, 2)), 1), names, None, None).lineage(1)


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


def save_in_world(path, array, corner):
    """Voxels of 1 mm whose axes run as ITK's world does, from `corner` in it. An NRRD's name gives its space."""
    if path.suffix != ".nrrd":
        sitk = pytest.importorskip("SimpleITK")
        image = sitk.GetImageFromArray(array.astype(np.uint8))
        image.SetOrigin(corner)
        sitk.WriteImage(image, path)
        return path
    signs = {"RAS": [-1, -1, 1], "left-anterior-superior": [1, -1, 1], "LPS": [1, 1, 1], "scanner-xyz": [-1, -1, 1]}
    header = {"space": path.stem, "space units": ["mm"] * 3, "space directions": np.diag(signs[path.stem])}
    nrrd.write(str(path), array.T.astype(np.uint8), header | {"space origin": np.multiply(corner, signs[path.stem])})
    return path


@pytest.mark.parametrize("image", ["a.nii.gz", "a.mha", "RAS.nrrd"])
def test_an_atlas_lies_where_itk_puts_it_whichever_way_its_world_runs(tmp_path, tubes, image):
    """The volume is centred on the world's origin, so that it would overlap the image if it were turned."""
    mask = save_in_world(tmp_path / image, tubes((20, 30, 40), (3, (10, -9, 8), (10, 40, 8))), (-19.5, -14.5, 0))
    result = vascdask.run(mask, tmp_path / "result", segmented=True)
    frame = Frame.of(result.summary)
    (folder := tmp_path / "labels").mkdir()
    labels = np.arange(1, 61).reshape(2, 3, 10).repeat(8, 1).repeat(3, 2)
    for name in ("a.nii", "a.mha", "RAS.nrrd", "LPS.nrrd", "left-anterior-superior.nrrd", "scanner-xyz.nrrd"):
        file = save_in_world(folder / name, labels, (-14.5, -11.5, 10))
        for known in [frame] + [replace(frame, space=None)] * ("left" not in name):  # as 0.2.0 stored it
            positions = 1000.0 * np.add(np.indices(labels.shape).reshape(3, -1), [[10], [3], [5]])
            assert open_atlas(file, None, None, known).labels_at(positions).tolist() == labels.ravel().tolist(), name
