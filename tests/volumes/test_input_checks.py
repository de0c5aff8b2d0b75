"""Inputs that contradict the options of a run."""

import numpy as np
import pytest
from scipy import ndimage

import vascdask
from vascdask.cli import main
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.recipes import KINDS
from vascdask.settings import Settings
from vascdask.volumes import open_source
from vascdask.volumes.input_checks import check_input


def check(volume, **settings):
    check_input(open_source(volume, (1, 1, 1)), Settings(**settings))


@pytest.fixture(scope="module")
def mask(tubes):
    return tubes((24, 48, 56), (3, (12, 24, 0), (12, 24, 30), (8, 6, 55)), (2.5, (12, 24, 30), (16, 42, 55)))


def test_labels_are_chosen(mask, trace, same_tables, refused):
    expected, halves = trace(mask), np.where(np.arange(56) < 20, 1, 3)
    same_tables(trace(np.uint8(255) * ~mask, segmented=True, label=0), expected)
    result = trace(np.float32(np.where(mask, halves, 2)), segmented=True, label=[3, 1])
    same_tables(result, expected)
    assert result.summary["settings"]["label"] == [1, 3]
    assert vascdask.plan(np.uint8(~mask), voxel_size=(1, 1, 1), segmented=True, label=0).segments == 3
    refused("no vessel in array has the label 300", trace, np.uint8(mask), segmented=True, label=300)
    refused("--label .* --segmented", trace, np.uint8(mask), label=1)
    refused("--label must be", trace, mask, label=0.5)
    refused("one --channel", trace, np.stack([mask, mask]), label=1, channel=[0, 1])


def test_the_command_refuses_before_it_writes_and_takes_a_label(mask, tmp_path, capsys):
    np.save(path := tmp_path / "a.npy", np.where(mask, 1, 2))
    words = ["run", str(path), "-o", str(tmp_path / "out"), "--segmented", "--voxel-size", "1", "1", "1", "--quiet"]
    assert main(words) and "--label N" in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "out").exists()
    assert main([*words, "--label", "1"]) == 0
    assert len(vascdask.open_result(tmp_path / "out").segments) == 3


def test_a_request_with_no_label_is_stored_as_it_always_was(mask, trace):
    stored = trace(mask, check_input=False).summary["request"]["settings"]
    assert not {"label", "check_input"} & stored.keys()


def test_a_mask_whose_background_is_not_zero(mask, refused, tubes):
    refused(r"looks inverted: .* 0 \(\d%\), 255 \(9\d%\).* --label 0", check, np.uint8(255) * ~mask, segmented=True)
    refused(r"background that is not 0: .* --label N", check, np.where(mask, 1, 2), segmented=True)
    refused("background's probability.* --channel", check, 1 - np.float32(mask), segmented=True, threshold=0.5)
    refused("graded", check, np.random.default_rng(0).random(mask.shape), segmented=True)
    check(~mask, segmented=True, check_input=False)
    check(tubes((20, 42, 42), (20.4, (-30, 20.5, 20.5), (50, 20.5, 20.5))), segmented=True)  # 74% of a tight crop


def test_a_mask_given_as_an_image(mask, refused):
    labels = mask * (np.arange(56) // 20 + 1)
    for kind in (mask, np.pad(np.ones((9, 5, 40)), 9), np.uint8(255) * ~mask, np.where(mask, 1, np.nan), labels):
        refused("looks like a mask.* --segmented", check, kind)
    check(np.uint8(ndimage.gaussian_filter(4.9 * mask, 1.5)))  # a smooth image of few grey levels


@pytest.mark.parametrize("kind", KINDS)
def test_each_phantom_passes_with_its_own_flags_only(kind, refused):
    image = make_phantom(kind, (32, 96, 96), seed=1).image
    check(image, segmented=KINDS[kind].is_mask)
    if KINDS[kind].vessels and not KINDS[kind].is_mask:
        check(dark := np.pad(image.max() - image, 2), dark_vessels=True)
        refused("give --dark-vessels", check, dark)
        refused("leave out --dark-vessels", check, image, dark_vessels=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dark_vessels", [False, True])
@pytest.mark.parametrize("shape", [(2, 2, 2), (7, 9, 30), (20, 90, 90)])
def test_noise_and_empty_volumes_pass(shape, dark_vessels):
    rng = np.random.default_rng(0)
    noises = [rng.normal(100, 10, shape), rng.poisson(0.003, shape), rng.poisson(0.3, shape), rng.random(shape) < 0.5]
    noises += [ndimage.gaussian_filter(noises[0], 1.5), rng.lognormal(0, 2, shape)]
    for volume in [np.zeros(shape), np.full(shape, 7), np.full(shape, np.nan), *noises]:
        for kind in (volume, -1.0 * volume, np.pad(volume, min(shape) // 3)):
            check(kind, dark_vessels=dark_vessels)


@pytest.mark.parametrize("share", [0.03, 0.2, 0.5])
def test_a_mask_of_pure_noise_is_refused_but_not_vessels_under_noise(share, tubes):
    noise = np.random.default_rng(0).random((40, 64, 64)) < share
    with pytest.raises(vascdask.VascdaskError, match="looks like noise"):
        check(noise, segmented=True)
    check(noise | tubes(noise.shape, (8, (0, 32, 32), (39, 32, 32))), segmented=True)
