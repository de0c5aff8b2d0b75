"""`run IMAGE --mask MASK`."""

import os

import dask.array as da
import nibabel
import numpy as np
import pytest
import tifffile
from scipy import ndimage

import vascdask
from vascdask import VascdaskError
from vascdask.cli import main
from vascdask.evaluation.phantoms import make_phantom
from vascdask.reporting.methods import write_paragraph

SIZE = {"voxel_size": (1, 1, 1)}


def write_tiff(path, voxels, size=1.0):
    metadata = {"axes": "ZYX", "spacing": size, "unit": "um"}
    tifffile.imwrite(path, voxels, imagej=True, resolution=(1 / size, 1 / size), metadata=metadata)
    return path


def test_the_mask_gives_the_vessels_and_the_image_their_centres_and_radii(image, tubes, trace):
    wide_and_shifted = tubes(image.shape, (4.5, (14, 21, -5), (14, 21, 95)))
    result = trace(image, mask=wide_and_shifted)
    assert len(result.segments) == 1
    assert result.points.y_um.median() == pytest.approx(20, abs=0.2)
    assert result.points.radius_um.median() == pytest.approx(3, abs=0.3)


def test_vessels_that_the_image_does_not_show_are_kept_as_the_mask_has_them(image_of, tubes, trace):
    shape = (40, 72, 260)  # the far end is empty space, which our own segmenters pass over
    seen = tubes(shape, (3, (14, -5, 20), (14, 80, 20)), (3, (26, -5, 40), (26, 80, 40)))
    unseen = tubes(shape, (3.2, (20, -5, 230), (20, 80, 230)), (2.5, (20, 36, 230), (20, 36, 212)))
    result = trace(image_of(seen), mask=seen | unseen)
    assert len(result.segments) == 5
    trunk = result.points.query("x_um > 200 and abs(y_um - 36) > 8")
    assert np.abs(trunk[["z_um", "x_um"]].to_numpy() - (20, 230)).max() < 0.5
    assert trunk.radius_um.to_numpy() == pytest.approx(np.sqrt(unseen[:, 0].sum() / np.pi), abs=0.2)


def test_a_long_gap_in_the_mask_is_bridged_only_where_the_image_shows_a_vessel(image_of, vessels, tubes, trace):
    thin = tubes(vessels.shape, (1.6, (14, 20, -5), (14, 20, 95)), (1.6, (26, 40, -5), (26, 44, 95)))
    broken = thin.copy()
    broken[:, :30, 32:49] = False  # a gap that is shorter for the vessel's width is bridged on its shape alone
    assert len(trace(image_of(thin), mask=broken).segments) == 2
    assert len(trace(image_of(broken), mask=broken).segments) == 3


def test_every_kind_of_mask_and_chunk_gives_one_result(image, vessels, trace, same_tables, tmp_path):
    expected = trace(image, mask=vessels)
    likely = np.where(vessels, 0.9, np.random.default_rng(0).uniform(0, 0.6, vessels.shape)).astype(np.float32)
    np.savez_compressed(tmp_path / "nnunet.npz", probabilities=np.stack([1 - likely, likely]))
    labels = np.where(vessels, 2, np.roll(vessels, 12, 1)).astype(np.uint8)
    for options in (
        {"mask": write_tiff(tmp_path / "labels.tif", labels), "label": 2, "chunk": 32},
        {"mask": tmp_path / "nnunet.npz", "mask_channel": 1, "threshold": 0.7},
        {"mask": da.from_array(likely, 25), "threshold": 0.7},
    ):
        same_tables(trace(image, **options), expected)


def test_with_a_roi_the_mask_may_be_whole_or_cropped(image, vessels, trace, same_tables):
    roi = (4, 36, 8, 32, 10, 80)
    whole = trace(image, mask=vessels, roi=roi)
    assert len(whole.segments) == 1
    same_tables(trace(image, mask=vessels[4:36, 8:32, 10:80], roi=roi), whole)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda mask: mask[1:], {}, "has 39 x 72 x 90 voxels, and the image 40 x 72 x 90"),
        (lambda mask: mask.T, {}, "axes seem to be in another order"),
        (lambda mask: ~mask, {}, "looks inverted"),
        (lambda mask: np.roll(mask, 12, 1), {}, "outlines nothing that the image shows"),
        (lambda mask: ndimage.gaussian_filter(mask * 1.0, 1), {}, "graded from 0 to .*; give --threshold LEVEL$"),
        (lambda mask: mask * 1, {"label": 2}, "has the label 2"),
        (lambda mask: mask, {"dark_vessels": True}, "leave out --dark-vessels"),
        (lambda mask: mask, {"segmented": True}, "--mask needs an image"),
        (lambda mask: mask, {"method": "tree"}, "--mask does not apply to --method tree"),
        (lambda mask: mask, {"segmenter": "level-set"}, "--mask and --segmenter each say"),
        (lambda mask: mask, {"model": __file__}, "--mask and --model each say"),
        (lambda mask: mask, {"halo": 4}, "--halo applies only to --model"),
        (lambda mask: None, {"segmenter": "mask"}, "--segmenter must be crever or level-set"),
        (lambda mask: None, {"mask_channel": 1}, "--mask, which is not given"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(image_of, tubes, trace, change, options, message):
    shape = (40, 72, 90)
    vessels = tubes(shape, *((3, (z, y, -5), (z, y, 95)) for z in range(4, 40, 8) for y in (14, 40)))
    with pytest.raises(VascdaskError, match=message):
        trace(image_of(vessels), mask=change(vessels), **options)


def test_the_headers_of_the_two_files_must_agree(image, vessels, tmp_path):
    stack, mask = write_tiff(tmp_path / "image.tif", image), write_tiff(tmp_path / "mask.tif", np.uint8(vessels), 2)
    with pytest.raises(VascdaskError, match="has voxels of 2 x 2 x 2 µm, and the image of 1 x 1 x 1"):
        vascdask.run(stack, tmp_path / "result", mask=mask)
    assert len(vascdask.run(stack, tmp_path / "result", mask=mask, **SIZE).segments) == 2

    for name, voxels, step in (("image.nii", image, 2), ("mask.nii", np.uint8(vessels[::-1]), -2)):
        volume = nibabel.Nifti1Image(
            voxels.T, nibabel.affines.from_matvec(np.diag([2, 2, step]), [5, 5, 44 - 19.5 * step])
        )
        volume.header.set_xyzt_units("micron")
        nibabel.save(volume, tmp_path / name)
    with pytest.raises(VascdaskError, match="is stored mirrored"):
        vascdask.run(tmp_path / "image.nii", tmp_path / "other", mask=tmp_path / "mask.nii")


def test_a_changed_mask_is_traced_anew_and_never_written_over(image, vessels, tmp_path):
    stack, mask = write_tiff(tmp_path / "image.tif", image), write_tiff(tmp_path / "mask.tif", np.uint8(vessels))
    result = vascdask.run(stack, tmp_path / "result", mask=mask)
    assert "Vessels were taken from a mask of the same voxels ('mask.tif')" in write_paragraph(result.summary)
    assert vascdask.run(stack, result.folder, mask=mask).summary == result.summary
    with pytest.raises(VascdaskError, match="input"):
        vascdask.run(stack, result.folder, mask=result.folder / "mask.ome.zarr", overwrite=True)

    write_tiff(mask, np.uint8(vessels & (np.arange(72) < 30)[:, None]))
    with pytest.raises(VascdaskError, match="--overwrite replaces it"):
        vascdask.run(stack, result.folder, mask=mask)
    assert len(vascdask.run(stack, result.folder, mask=mask, overwrite=True).segments) == 1


def test_the_command_line_and_plan_take_a_mask(image, vessels, tmp_path):
    stack, mask = write_tiff(tmp_path / "image.tif", image), write_tiff(tmp_path / "mask.tif", np.uint8(vessels) * 7)
    assert not main(["run", str(stack), "-o", str(tmp_path / "result"), "--mask", str(mask), "--label", "7"])
    assert len(vascdask.open_result(tmp_path / "result").segments) == 2
    assert vascdask.plan(stack, mask=mask, roi=(4, 36, 8, 32, 10, 80)).segments == 1


def test_in_an_inbox_a_mask_is_part_of_its_image(image, vessels, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    write_tiff(inbox / "mouse.tif", image)
    mask = write_tiff(inbox / "mouse-vessels.tif", np.uint8(vessels))
    (inbox / "mouse.toml").write_text("mask = 'mouse-vessels.tif'")
    passes = [vascdask.ingest(inbox, tmp_path / "archive", settle_seconds=0, workers=1) for _ in range(2)]
    os.utime(mask, (1, 1))
    passes.append(vascdask.ingest(inbox, tmp_path / "archive", settle_seconds=0, workers=1))
    assert [(outcome.done, outcome.failed) for outcome in passes] == [
        (["mouse.tif"], []),
        ([], []),
        (["mouse.tif"], []),
    ]


def test_a_mask_whose_planes_are_in_reverse_order_is_refused(trace):
    phantom = make_phantom("lightsheet")
    with pytest.raises(VascdaskError, match="may be mirrored"):
        trace(phantom.image, phantom.voxel_size, mask=phantom.mask[::-1])
