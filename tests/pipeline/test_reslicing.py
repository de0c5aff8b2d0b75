"""The order in which a stack's axes were saved changes nothing but the order of the result's."""

import numpy as np
import pytest

import vascdask
from vascdask.evaluation.phantoms import make_phantom
from vascdask.results.result import MASK_NAME, TISSUE_NAME
from vascdask.volumes.reslicing import optical_axis_first

COORDINATES = np.array(["z_um", "y_um", "x_um"])


@pytest.fixture(scope="module")
def stack():
    return make_phantom("twophoton", (36, 64, 80), seed=5)


def assert_resliced(result, plain, axes):
    names = dict(zip(COORDINATES, COORDINATES[axes], strict=True))
    for table in ("nodes", "segments", "points"):
        found, expected = getattr(result, table), getattr(plain, table)
        assert list(found) == list(expected)
        np.testing.assert_allclose(
            found.rename(columns=names)[list(expected)].to_numpy(float), expected.to_numpy(float)
        )
    assert result.summary["faces"] == np.array(plain.summary["faces"])[:, axes].tolist()


@pytest.mark.parametrize(
    ("voxel_size", "axes"),
    [
        ((2, 1, 1), (0, 1, 2)),
        ((1, 2, 1), (1, 0, 2)),
        ((1, 1.02, 5), (2, 1, 0)),
        ((1, 1, 1.1), (0, 1, 2)),
        ((1, 4, 4), (0, 1, 2)),
        ((3, 12, 6), (0, 1, 2)),
    ],
)
def test_the_optical_axis_is_the_one_deep_side_of_a_voxel(voxel_size, axes):
    assert optical_axis_first(voxel_size) == axes


@pytest.mark.parametrize("axes", [[1, 0, 2], [2, 1, 0]])
@pytest.mark.parametrize("binning", [1, 2])
def test_a_resliced_image_gives_the_same_graph_mask_and_tissue(trace, stack, axes, binning):
    image, root = np.pad(stack.image, ((0, 0), (0, 0), (0, 24))), np.array([5.0, 20, 70])
    plain = trace(image, stack.voxel_size, binning=binning, root=tuple(root))
    result = trace(image.transpose(axes), np.take(stack.voxel_size, axes), binning=binning, root=tuple(root[axes]))
    assert_resliced(result, plain, axes)
    assert result.summary["settings"]["blur"] == np.take(plain.summary["settings"]["blur"], axes).tolist()
    for name in (MASK_NAME, TISSUE_NAME):
        found, expected = (vascdask.open_volume(f"{each.folder}/{name}") for each in (result, plain))
        assert found.attrs["voxel_size_um"] == tuple(np.take(expected.attrs["voxel_size_um"], axes))
        assert np.mean(found.values != expected.values.transpose(axes)) < 1e-4


def test_a_resliced_mask_gives_the_same_graph_alone_and_with_its_image(trace, stack):
    axes, size = [2, 1, 0], stack.voxel_size
    assert_resliced(trace(stack.mask.T, size[::-1], chunk=32), trace(stack.mask, size, chunk=32), axes)
    plain = trace(stack.image, size, mask=stack.mask, blur=(1.8, 0.5, 0.4))
    assert_resliced(trace(stack.image.T, size[::-1], mask=stack.mask.T, blur=(0.4, 0.5, 1.8)), plain, axes)


def test_a_noisy_image_with_thin_planes_is_traced_on_cubes(trace):
    phantom = make_phantom("noisy", (256, 64, 64), (0.5, 2, 2), seed=11, blur_um=(1, 1.3, 1.3))
    result = trace(phantom.image, phantom.voxel_size)
    assert result.summary["binning"] == 4
    assert vascdask.score(result.folder, phantom.truth)["mean_error"] < 0.06
