import nibabel
import numpy as np
import pytest
import tifffile

import vascdask
from vascdask.cli import main
from vascdask.graph.tables import POSITION
from vascdask.volumes import open_source

ROI, SIZE = (8, 30, 20, 60, 10, 70), (2.0, 1.0, 0.5)
INSIDE = np.s_[8:30, 20:60, 10:70]


@pytest.fixture(scope="module")
def mask(tubes):
    return tubes((40, 64, 80), (3, (40, 40, 0), (40, 40, 40)), (3, (70, 8, 0), (70, 8, 40)), voxel_size=SIZE)


@pytest.mark.parametrize("name", ["stack.tif", "stack.nii.gz"])
def test_a_crop_of_a_file_keeps_its_place(mask, tmp_path, trace, same_tables, name):
    path, voxels = tmp_path / name, mask.astype(np.uint8)
    if name.endswith("tif"):
        tifffile.imwrite(path, voxels)
    else:
        affine = [[0, -0.5, 0, 7], [0.5, 0, 0, -3], [0, 0, 2, 11], [0, 0, 0, 1]]
        nibabel.save(nibabel.Nifti1Image(voxels.T, np.array(affine)), path)
    result = vascdask.run(path, tmp_path / "out", voxel_size=SIZE, segmented=True, roi=ROI)
    same_tables(result, trace(mask, SIZE, roi=ROI))
    points = result.points[POSITION].to_numpy()
    assert np.abs(points[:, :2] - 40).max() < 0.5  # the other vessel is outside
    assert points[:, 2].min() >= 4.75 and 20 < np.ptp(points[:, 2]) <= 30
    assert result.summary["settings"]["roi"] == list(ROI)
    if whole := open_source(path, SIZE).identity().get("affine"):
        np.testing.assert_allclose(result.summary["input"]["affine"], whole, atol=1e-9)
    assert bool(whole) == name.endswith("gz")


def test_only_the_planes_of_the_crop_are_decoded(mask, tmp_path):
    tifffile.imwrite(path := tmp_path / "stack.tif", mask.astype(np.uint8), compression="zlib")
    with tifffile.TiffFile(path) as file:
        offsets = [page.dataoffsets[0] for number, page in enumerate(file.pages) if not 8 <= number < 30]
    with path.open("r+b") as file:
        for offset in offsets:
            file.seek(offset)
            file.write(b"broken")
    np.testing.assert_array_equal(open_source(path, SIZE, roi=ROI).array[:, :, :], mask[INSIDE])
    with pytest.raises(vascdask.VascdaskError, match="cannot read"):
        open_source(path, SIZE).array[:, :, :]


def test_the_mask_and_measures_of_a_crop_are_in_place(phantom_path, phantom, tmp_path):
    roi = [10, 60, 32, 128, 16, 100]
    assert main(["run", str(phantom_path), "-o", str(tmp_path), "--quiet", "--roi", *map(str, roi)]) == 0
    result, size = vascdask.open_result(tmp_path), np.array(phantom.voxel_size)
    assert result.mask.shape == (50, 96, 84)
    assert result.mask.attrs["origin_um"] == pytest.approx(roi[::2] * size)
    voxels = np.round(result.points[POSITION].to_numpy() / size).astype(int)
    assert np.median(phantom.image[*voxels.T]) > np.quantile(phantom.image, 0.95)
    whole = vascdask.measure(result, maps=False).regions.iloc[0]
    assert whole.length_mm == pytest.approx(result.segments.length_um.sum() / 1000, rel=0.02)
    with pytest.raises(vascdask.VascdaskError, match="another input or settings"):
        vascdask.run(phantom_path, tmp_path, roi=(12, 62, *roi[2:]))


@pytest.mark.parametrize(
    ("roi", "words"),
    [
        ((0, 8, 0, 8), "six whole numbers"),
        ((0, 8.5, 0, 8, 0, 8), "six whole numbers"),
        ("0 8 0 8 0 8", "six whole numbers"),
        ((0, 0, 0, 8, 8, 8), "z 0:0; each end"),
        ((0, 8, 9, 3, 0, 8), "y 9:3; each end"),
        ((-1, 8, 0, 8, 0, 8), "z -1:8, outside"),
        ((0, 8, 0, 8, 0, 81), "x 0:81, outside the volume's voxels, z 0:40, y 0:64, x 0:80"),
    ],
)
def test_a_bad_box_is_refused(mask, trace, roi, words):
    with pytest.raises(vascdask.VascdaskError, match=words):
        trace(mask, roi=roi)
