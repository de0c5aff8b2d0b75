import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from pytest import approx

from vascdask.commands.measure.command import measure
from vascdask.errors import VascdaskError
from vascdask.results.atlas import atlas_labels, open_atlas
from vascdask.volumes.rasters import Frame

LARGE = 614454277  # an Allen id that float32 cannot hold
TERMINOLOGY = """\
identifier,parent_identifier,annotation_value,name,abbreviation,color_hex_triplet,root_identifier_path
997,,997,root,root,#FFFFFF,[997]
68,997,68,"{}, layer 1",FRP1,#268F45,"[997, 68]"
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("BRAINGLOBE_CONFIG_DIR", raising=False)


def install(folder, resolution, version="3_0"):
    """The atlas toy_mouse_10um, as brainglobe-atlasapi 3 keeps it."""
    location = f"terminologies/toy_mouse-terminology/{version}"
    manifest = {"resolution": resolution, "terminology": {"location": f"/{location}"}}
    files = {f"atlases/toy_mouse_10um/{version}/manifest.json": json.dumps(manifest)}
    for name, text in (files | {f"{location}/terminology.csv": TERMINOLOGY.format(version)}).items():
        (file := folder / "brainglobe-atlasapi" / name).parent.mkdir(parents=True)
        file.write_text(text)


def brainreg(folder, orientation, labels, **arguments):
    """As BrainGlobe has it, the labels' axes start at the front, the top and the right."""
    folder.mkdir()
    sides = np.broadcast_to(np.linspace(2.5, 1.5, labels.shape[2]).astype(np.uint8), labels.shape)
    for name, array in {"atlas": labels.astype(np.uint32), "hemispheres": sides}.items():
        tifffile.imwrite(folder / f"registered_{name}.tiff", array, photometric="minisblack")
    record = {"atlas": "toy_mouse_10um", "orientation": orientation} | arguments
    (folder / "brainreg.json").write_text(json.dumps(record))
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


def test_a_brainreg_folder_on_a_result(tmp_path, trace, tubes):
    installed = tmp_path / ".brainglobe" / "toy_mouse_10um_v1.2"
    installed.mkdir(parents=True)
    (installed / "structures.csv").write_text(f"id,name,acronym\n{LARGE},layer,L\n")
    result = trace(tubes((20, 30, 40), (3, (10, -9, 8), (10, 40, 8))))
    folder = brainreg(tmp_path / "reg", "psl", np.full((2, 3, 4), LARGE))
    layer = measure(result, atlas=folder, maps=False).regions.query("acronym == 'L'").set_index("hemisphere")
    assert layer.length_mm.to_dict() == approx({"both": 0.029, "left": 0.029, "right": 0}, abs=1e-3)
    assert layer.tissue_volume_mm3.to_dict() == approx({"both": 24e-6, "left": 12e-6, "right": 12e-6})
    assert atlas_labels(result.folder, np.array([[[5, 5, 5], [5, 5, 50]]])).tolist() == [[LARGE, 0]]


@pytest.mark.parametrize("moved", [False, True])
def test_names_come_from_the_latest_installed_version(tmp_path, moved):
    folder = tmp_path / ("elsewhere" if moved else ".brainglobe")
    if moved:
        (tmp_path / ".config/brainglobe").mkdir(parents=True)
        (tmp_path / ".config/brainglobe/bg_config.conf").write_text(f"[default_dirs]\nbrainglobe_dir = {folder}\n")
    for version in ("3_10", "3_9"):
        install(folder, [10, 10, 10], version)
    atlas = open_atlas(brainreg(tmp_path / "reg", "asr", np.ones((2, 2, 2))), None, (1, 1, 1), None)
    assert atlas.names.loc[68].tolist() == ["3_10, layer 1", "FRP1", 997]


# The arguments and shapes of real runs of brainreg 1.0.16. A TIFF stack has its two in-plane factors exchanged.
@pytest.mark.parametrize(
    ("given", "orientation", "sizes", "image", "resolution", "written"),
    [
        ("stack.tif", "psl", (10, 8, 5), (151, 133, 257), [25, 25, 25], (60, 27, 82)),
        ("stack.tif", "ilp", (8, 5, 10), (133, 257, 151), [40, 20, 25], (30, 53, 64)),
        ("slices", "sal", (10, 8, 5), (106, 189, 257), [40, 20, 25], (38, 53, 51)),
    ],
)
def test_the_volumes_span_the_image_however_it_was_loaded(
    tmp_path, given, orientation, sizes, image, resolution, written
):
    install(tmp_path / ".brainglobe", resolution)
    folder = brainreg(
        tmp_path / "reg", orientation, np.ones(written), image_paths=given, voxel_sizes=[*map(str, sizes)]
    )
    for finer in (1, 3):  # the second is another channel, at another resolution
        frame = Frame(tuple(np.multiply(image, finer)), np.divide(sizes, finer), np.zeros(3))
        labels = open_atlas(folder, None, None, frame).labels
        np.testing.assert_allclose(labels.bounds[:, 1:], frame.bounds[:, 1:], atol=1e-6)
        end_planes = labels.bounds[:, 0] + labels.voxel_size[0] / 2 * np.array([1, -1])
        assert end_planes == approx(frame.bounds[:, 0] + sizes[0] / 2 * np.array([1, -1]))


def test_a_nifti_is_loaded_as_x_y_z_and_not_resampled(tmp_path):
    labels = np.arange(4 * 4 * 4).reshape(4, 4, 4)
    folder = brainreg(tmp_path / "reg", "psr", labels, image_paths="brain.nii.gz", voxel_sizes=["9", "8", "7"])
    atlas = open_atlas(folder, None, None, Frame((4, 4, 4), np.array([7.0, 8, 9]), np.zeros(3)))
    centres = np.indices(labels.shape).reshape(3, -1) * [[7], [8], [9]]
    np.testing.assert_array_equal(atlas.labels_at(centres), labels[::-1].T.ravel())


@pytest.fixture
def slabs(tmp_path):
    """For an image of 200 x 20 x 20 voxels of 5 µm, with a new label every 50 µm along z."""
    labels = np.broadcast_to(1 + np.arange(100)[:, None, None] // 5, (100, 10, 10))
    return brainreg(tmp_path / "reg", "asr", labels, voxel_sizes=["5"] * 3)


@pytest.mark.parametrize("start", [0, 18, 25])
def test_a_crop_leaves_the_volumes_in_place(slabs, trace, tubes, start):
    mask = tubes((200, 20, 20), (2, (35, 10, -9), (35, 10, 30)))
    regions = measure(
        trace(mask, voxel_size=(5, 5, 5), roi=(start, 200, 0, 20, 0, 20)), atlas=slabs, maps=False
    ).regions
    assert set(regions.query("length_mm > 0").region_id.dropna()) == {4}


def test_brainreg_may_have_had_only_the_crop(slabs):
    frame = Frame((200, 20, 20), np.full(3, 5.0), np.array([50.0, 0, 0]), roi=[10, 210, 0, 20, 0, 20])
    labels = open_atlas(slabs, None, None, replace(frame, whole_shape=(215, 20, 20))).labels
    np.testing.assert_allclose(labels.bounds, frame.bounds)


def test_an_image_that_is_a_little_shorter_is_refused_and_not_stretched_to(slabs):
    with pytest.raises(VascdaskError, match=r"covers 1000 100 100 µm .* --atlas-voxel-size 10 10 10"):
        open_atlas(slabs, None, None, Frame((194, 20, 20), np.full(3, 5.0), np.zeros(3)))
