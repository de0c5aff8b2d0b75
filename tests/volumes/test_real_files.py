"""Files from other people's writers, where that folder is at hand."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

from vascdask.volumes import open_source, open_volume

DATA = Path(__file__).parents[3] / "shared/data"
FORMATS = DATA / "formats"

pytestmark = pytest.mark.skipif(not FORMATS.is_dir(), reason="the shared data is absent")


@pytest.mark.parametrize(
    ("name", "channel", "size"),
    [
        ("xyz_8bit__mitotic_plate_calibrated", None, (3, 0.0852, 0.0852)),
        ("xyzc_16bit__spots", 1, (0.4, 0.0941, 0.0941)),
    ],
)
def test_imagej(name, channel, size):
    path = FORMATS / f"imagej/{name}.tif"
    volume = open_volume(path, channel=channel)
    assert volume.attrs["voxel_size_um"] == pytest.approx(size, abs=5e-5)
    np.testing.assert_array_equal(volume, tifffile.imread(path)[:, channel] if channel else tifffile.imread(path))


@pytest.mark.parametrize("name", ["lightsheet_capillaries", "lightsheet_liver", "twophoton_wide", "octa"])
def test_uncalibrated_stacks(name, refused):
    path = DATA / f"images/{name}.tif"
    refused("--voxel-size", open_source, path)
    np.testing.assert_array_equal(open_source(path, (1, 1, 1)).array[...], tifffile.imread(path))


@pytest.mark.parametrize("version", [4, 5])
def test_five_dimensions(version, refused):
    path = FORMATS / f"omezarr/5d_dataset_v{version}.ome.zarr"
    refused(r"1 \(NLStdTomato\)", open_source, path)
    refused("--voxel-size", open_source, path, channel=1, time=3)
    volume = open_volume(path, (1, 1, 1), channel=1, time=3)
    np.testing.assert_array_equal(volume, zarr.open_array(path / "0", mode="r")[3, 1])


@pytest.mark.filterwarnings("error")
def test_fiji_export_in_pixels(refused):
    path = FORMATS / "omezarr/fiji_mri-stack.ome.zarr"
    refused("--voxel-size", open_source, path)
    assert open_source(path, (1, 1, 1)).array[...].mean() == pytest.approx(35.934734)


def test_ome_tiffs_that_are_not_one_stack(refused):
    refused("6 separate images", open_source, FORMATS / "ometiff/multiseries.ome.tiff")
    refused("one file of a set", open_source, FORMATS / "ometiff/multifile/multifile-Z1.ome.tiff")
