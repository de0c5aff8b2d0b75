import numpy as np
import pytest
from scipy import ndimage

import vascdask


@pytest.fixture(scope="module")
def mask(tubes):
    return tubes((24, 48, 56), (3, (12, 24, 0), (12, 24, 30), (8, 6, 55)), (2.5, (12, 24, 30), (16, 42, 55)))


@pytest.mark.parametrize("order", "CF")
def test_every_kind_of_mask_gives_one_graph(mask, trace, same_tables, order):
    labels = mask * (np.arange(56) // 3 + 614454277)  # as large as Allen's, and touching
    kinds = [mask, np.uint8(mask), np.uint8(255) * mask, np.uint16(256) * mask, labels, np.int8(-1) * mask]
    kinds += [np.float32(mask), mask * 0.3, np.where(mask, 1, np.nan), np.float32(labels % 100 * (1 + 1e-6))]
    expected = trace(mask)
    assert len(expected.segments) == 3
    for kind in kinds:
        same_tables(trace(np.array(kind, order=order), segmented=True), expected)


@pytest.mark.parametrize(("top", "dtype"), [(1, np.float32), (255, np.uint8)])
def test_a_probability_map_needs_a_threshold(mask, trace, same_tables, refused, top, dtype):
    probability = (ndimage.gaussian_filter(np.float32(mask), 0.7) * top).astype(dtype)
    refused("probability map .* give --threshold", trace, probability, segmented=True)
    result = trace(probability, segmented=True, threshold=top / 2)
    same_tables(result, trace(probability > top / 2))
    assert result.summary["settings"]["threshold"] == top / 2
    refused("--threshold .* --segmented", trace, probability, threshold=top / 2)


def test_the_summary_keeps_the_affine_through_a_conversion(tmp_path, mask):
    import nibabel

    image = nibabel.Nifti1Image(np.uint8(mask.T), [[0, -0.5, 0, 7], [0.5, 0, 0, 8], [0, 0, -0.5, 9], [0, 0, 0, 1]])
    image.header.set_xyzt_units("mm")
    image.to_filename(path := tmp_path / "a.nii.gz")
    for number, source in enumerate([path, vascdask.convert(path, tmp_path / "a.ome.zarr", segmented=True)]):
        result = vascdask.run(source, tmp_path / str(number), segmented=True)
        facts, points = result.summary["input"], result.points[["z_um", "y_um", "x_um"]].to_numpy()
        world = nibabel.affines.apply_affine(facts["affine"], points)
        voxels = nibabel.affines.apply_affine(np.linalg.inv(image.affine), world)
        assert facts["affine_unit"] == "mm"
        assert ndimage.map_coordinates(mask.T, voxels.T, order=0, mode="nearest").all()
