import networkx
import numpy as np
import pytest
import zarr
from scipy import ndimage
from scipy.spatial import KDTree

from vascdask.commands.score import score
from vascdask.commands.synth import synth
from vascdask.errors import VascdaskError
from vascdask.evaluation.artefacts import ARTEFACTS
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.recipes import KINDS
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, POSITION

SMALL = (48, 64, 64)
EVEN = {"shape": SMALL, "unevenness": 0}


@pytest.fixture(scope="module", params=[0, 1])
def bed(request):
    return make_phantom("mask", (100, 100, 100), (2.5, 2.5, 2.5), seed=request.param)


def test_the_bed_has_the_stated_anatomy(bed):
    truth = bed.truth
    degree, position = np.bincount(truth.ends.ravel()), truth.nodes[POSITION].to_numpy()
    on_face = np.isin(position, [0, 247.5]).any(axis=1)
    assert set(degree) == {1, 3}
    assert 0.01 < ((degree == 1) & ~on_face).sum() / (degree == 3).sum() < 0.1
    assert truth.points[POSITION].stack().between(0, 247.5).all()
    whole = truth.segments.length_um[~on_face[truth.ends].any(axis=1)]
    assert whole.between(30, 70).mean() > 0.8
    radius = truth.points.radius_um
    assert (radius.between(1.8, 3.5) | radius.between(8, 14)).all()
    assert 0.018 < bed.mask.mean() < 0.032
    network = truth.to_networkx()
    assert len(truth.segments) - len(truth.nodes) + networkx.number_connected_components(network) > 15  # loops
    assert ((degree == 3) & (truth.nodes.radius_um >= 8)).sum() >= 3  # branches of wide vessels


def test_vessels_touch_only_near_a_shared_junction(bed):
    points, owner = bed.truth.points[POINT].to_numpy(), polylines.owners(bed.truth.offsets)
    a, b = KDTree(points[:, :3]).query_pairs(20, output_type="ndarray").T
    gap = np.linalg.norm(points[a, :3] - points[b, :3], axis=1) - points[a, 3] - points[b, 3]
    touching = a[(gap < 2) & (owner[a] != owner[b])]
    nodes = bed.truth.nodes[POINT].to_numpy()
    distance, node = KDTree(nodes[:, :3]).query(points[touching, :3])
    inner = (np.abs(points[touching, :3] - 124) < 100).all(axis=1)  # a junction may lie just outside
    assert (distance - nodes[node, 3])[inner].max() < 18


def test_the_truth_lies_in_the_mask(bed):
    voxels = np.round(bed.truth.points[POSITION].to_numpy() / 2.5).astype(int)
    assert bed.mask[tuple(voxels.T)].mean() > 0.98
    assert np.array_equal(bed.image, bed.mask)


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_fixes_the_phantom(kind):
    first, again, other = (make_phantom(kind, (32, 40, 48), seed=seed) for seed in (3, 3, 4))
    assert first.image.shape == (32, 40, 48)
    assert np.array_equal(first.image, again.image)
    assert first.truth.points.equals(again.truth.points)
    assert not np.array_equal(first.image, other.image)


def test_the_stain_scales_the_vessels_alone():
    full, half = (make_phantom(stain=stain, **EVEN) for stain in (1, 0.5))
    floor = 100 + 4 * 30
    assert np.median(half.image) == pytest.approx(floor, abs=3)
    assert (half.image[full.mask].mean() - floor) / (full.image[full.mask].mean() - floor) == pytest.approx(0.5, 0.02)


@pytest.mark.parametrize("snr_db", [2, 15])
def test_the_peak_snr_is_as_asked(snr_db):
    noisy, clean = (make_phantom(snr_db=level, **EVEN).image.astype(float).ravel() for level in (snr_db, 60))
    fitted = np.polyval(np.polyfit(clean, noisy, 1), clean)
    measured = 10 * np.log10((fitted.max() - np.median(fitted)) ** 2 / np.mean((noisy - fitted) ** 2))
    assert measured == pytest.approx(snr_db, abs=0.4)


def test_a_broken_mask_falls_into_more_pieces():
    whole, cut = (make_phantom("broken", (80, 80, 80), cut_share=share) for share in (0, 1))
    pieces = [ndimage.label(phantom.image, np.ones((3, 3, 3)))[1] for phantom in (whole, cut)]
    assert pieces[1] > pieces[0] + 15
    assert cut.truth.points.equals(whole.truth.points)


SIGNS = {
    "empty-space": lambda image: image[:4, :4, :4].mean() < 105 and image[20:28, 28:36, 28:36].mean() > 210,
    "bright-edge": lambda image: image[24, 32, :12].max() > 500,
    "stripes": lambda image: image.mean(axis=2).std() > 20,
    "seams": lambda image: np.abs(image[:, :, 32] - image[:, :, 31]).mean(axis=0).max() > 35,
    "specks": lambda image: image.max() > 600,
    "zeroed": lambda image: (image == 0).mean() > 0.8,
    "nans": lambda image: np.isnan(image[:, 5:, 5:]).any(),
}


@pytest.mark.parametrize("artefact", SIGNS)
def test_each_artefact_shows_without_vessels(artefact):
    plain, spoilt = (make_phantom("empty", artefacts=names, **EVEN) for names in ((), (artefact,)))
    assert len(spoilt.truth.segments) == 0
    assert SIGNS[artefact](spoilt.image.astype(float))
    assert not SIGNS[artefact](plain.image.astype(float))


def test_saturation_flattens_the_vessels():
    phantom = make_phantom(artefacts=("saturation",), **EVEN)
    assert (phantom.image[phantom.mask] == phantom.image.max()).mean() > 0.5


def test_a_specimen_holds_all_of_its_vessels():
    phantom = make_phantom(shape=(64, 64, 64), voxel_size=(3, 3, 3), artefacts=ARTEFACTS)
    assert len(phantom.truth.segments) > 20
    assert np.linalg.norm(phantom.truth.points[POSITION] - 94.5, axis=1).max() < 0.9 * 94.5


def test_synth_writes_the_image_and_the_truth(tmp_path):
    phantom = synth(tmp_path, shape=SMALL, seed=2)
    assert np.array_equal(zarr.open_group(tmp_path / "image.ome.zarr", mode="r")["0"][:], phantom.image)
    assert score(phantom.truth, tmp_path / "truth")["mean_error"] == 0
    with pytest.raises(VascdaskError, match="not a new or empty folder"):
        synth(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "confocal"}, "choose from lightsheet, twophoton"),
        ({"artefacts": ["dust"]}, "choose from empty-space"),
        ({"shape": (600, 600, 600)}, "limit of 134,217,728 voxels"),
        ({"shape": (64, 64)}, "shape must be Z Y X"),
        ({"voxel_size": (1, 0, 1)}, "voxel size must be"),
        ({"voxel_size": (20, 20, 20)}, "limit of 2 mm³"),
        ({"snr_db": float("nan")}, "SNR must be"),
        ({"kind": "mask", "snr_db": 5}, "is a mask"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_synth_refuses_before_writing(tmp_path, options, message):
    with pytest.raises(VascdaskError, match=message):
        synth(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
