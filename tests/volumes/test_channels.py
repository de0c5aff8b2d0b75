import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray

from vascdask.volumes import open_source, open_volume


@pytest.fixture
def stains():
    """A bright and a dim channel, each with its own vessel at ten times its noise."""
    images = np.random.default_rng(0).normal(20, 1, (2, 8, 64, 64))
    images[0, :, 10:14] += 10
    images[1, :, 40:44] += 10
    return (images * np.reshape([500, 10], (2, 1, 1, 1))).astype(np.uint16)


@pytest.mark.parametrize("form", ["file", "numpy", "dask"])
def test_a_dim_channel_counts_as_much_as_a_bright_one(tmp_path, stains, form):
    image = xarray.DataArray(da.from_array(stains) if form == "dask" else stains, dims=("c", "z", "y", "x"))
    if form == "file":
        tifffile.imwrite(image := tmp_path / "a.tif", stains, ome=True, metadata={"axes": "CZYX"})
    source = open_source(image, (1, 1, 1), channel=(0, 1))
    assert source.chosen["channel"] == [0, 1]
    assert source.identity()["channel_weights"] == pytest.approx([1, 50], rel=0.05)
    both = open_volume(image, (1, 1, 1), channel=[0, 1]).values
    for vessel in (both[:, 10:14], both[:, 40:44]):
        assert (vessel.mean() - both[:, 50:].mean()) / both[:, 50:].std() == pytest.approx(10 / 2**0.5, rel=0.1)


def test_masks_are_united_and_one_channel_is_itself(tmp_path, stains, refused):
    masks = (stains > np.reshape([12500, 250], (2, 1, 1, 1))).astype(np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", masks, ome=True, metadata={"axes": "CZYX"})
    both = open_source(path, (1, 1, 1), channel=[0, 1], is_mask=True)
    np.testing.assert_array_equal(both.array[...], masks.max(0), strict=True)
    assert open_source(path, (1, 1, 1), channel=[1, 1]) == open_source(path, (1, 1, 1), channel=1)
    refused("2 channels", open_source, path, channel=())
    refused("no channel 2", open_source, path, channel=[0, 2])
    refused("no series 1", open_source, path, channel=0, series=1)
