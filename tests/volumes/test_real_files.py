"""Files from other people's writers, where that folder is at hand."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tensorstore
import tifffile
import zarr

from vascdask.settings import Settings
from vascdask.volumes import open_source, open_volume
from vascdask.volumes.input_checks import check_input
from vascdask.volumes.masks import mask_of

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


def test_six_flat_series(refused):
    path = FORMATS / "ometiff/multiseries.ome.tiff"
    refused("6 series", open_source, path)
    refused("2-D", open_source, path, series=5)


@pytest.mark.parametrize("name", ["", "multifile-Z3.ome.tiff", "multifile.companion.ome"])
def test_a_set_of_five_files(name):
    folder = FORMATS / "ometiff/multifile"
    planes = [tifffile.imread(folder / f"multifile-Z{z}.ome.tiff") for z in range(1, 6)]
    np.testing.assert_array_equal(open_source(folder / name, (1, 1, 1)).array[...], planes)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("images/head_mra.nii.gz", (650, 520.83, 520.83)),
        ("images/aorta.mha", (1500.09, 878.906, 878.906)),
        ("masks/brain_mra.nii.gz", (799.99, 469.1, 469.1)),
        ("masks/willis_ct.nii.gz", (750, 503.91, 503.91)),
        ("masks/willis_mr.nii.gz", None),
        ("masks/minivess.nii.gz", None),
        ("formats/nrrd/BallBinary30x30x30_gz.nrrd", None),
    ],
)
def test_against_itk(name, size, refused):
    if not size:
        refused("but no unit", open_source, DATA / name)
    source, image = open_source(DATA / name, None if size else (1, 1, 1)), sitk.ReadImage(DATA / name)
    assert source.voxel_size == pytest.approx(size or (1, 1, 1), abs=0.01)
    np.testing.assert_array_equal(source.array[...], sitk.GetArrayViewFromImage(image))
    world = np.array(source.identity()["affine"]) @ [*np.multiply((5, 13, 27), source.voxel_size), 1]
    to_itk = (-1, -1, 1) if ".nii" in name else 1  # RAS to LPS
    np.testing.assert_allclose(world[:3] * to_itk, image.TransformIndexToPhysicalPoint((27, 13, 5)), atol=1e-3)


def test_bigdataviewer():
    source = open_source(FORMATS / "bdv_hdf5/multi-resolution-mri-stack.xml")
    assert (source.array.shape, source.voxel_size) == ((27, 226, 186), (50, 5, 5))
    fiji = open_source(FORMATS / "omezarr/fiji_mri-stack.ome.zarr", (1, 1, 1))  # the same sample image
    assert np.corrcoef(source.array[...].ravel(), fiji.array[...].ravel())[0, 1] > 0.999
    source = open_source(FORMATS / "bdv_n5/segmentation.xml")
    assert source.voxel_size == (0.005, 0.005, 0.005)
    spec = {"driver": "n5", "kvstore": f"file://{FORMATS}/bdv_n5/segmentation.n5/setup0/timepoint0/s0/"}
    np.testing.assert_array_equal(source.array[60:70], tensorstore.open(spec).result().T[60:70])


@pytest.mark.parametrize("path", [*DATA.glob("masks/*"), *DATA.glob("images/*.labels.tif")], ids=lambda path: path.name)
def test_no_real_mask_is_taken_for_a_probability_map(path):
    values = open_source(path, (1, 1, 1)).array[...]
    np.testing.assert_array_equal(mask_of(values, None) != 0, values != 0)


def test_vendors_files_against_their_libraries(refused):
    import liffile
    import nd2

    folder = FORMATS / "vendors"
    source = open_source(folder / "cluster.nd2", channel=1, time=2)
    assert source.voxel_size == pytest.approx((0.5, 0.168, 0.168), abs=5e-4)
    np.testing.assert_array_equal(source.array[...], nd2.imread(folder / "cluster.nd2")[2, :, 1])
    source = open_source(folder / "PR2729.lif", series=2, channel=1, time=1)
    assert source.voxel_size == pytest.approx((6.23, 3.97, 3.97), abs=5e-3)
    np.testing.assert_array_equal(source.array[...], liffile.imread(folder / "PR2729.lif")[1, 2, :, 1])
    refused("2-D.* time axis", open_source, folder / "scanimage_time_series.tif")
    source = open_source(folder / "CD.czi", channel=1, time=2)
    assert source.voxel_size == pytest.approx((0.32, 0.0906, 0.0906), abs=5e-5)
    with pytest.importorskip("pylibCZIrw.czi").open_czi(str(folder / "CD.czi")) as file:
        planes = [file.read(plane={"Z": z, "C": 1, "T": 2})[..., 0] for z in range(5)]
    np.testing.assert_array_equal(source.array[...], planes)


@pytest.mark.parametrize(
    "path",
    [*DATA.glob("masks/*"), *DATA.glob("images/*.[tnm]*"), *DATA.glob("forks/*.tif")],
    ids=lambda path: path.name,
)
def test_each_real_volume_passes_with_its_own_flags(path, refused):
    is_mask = path.parent.name == "masks" or path.stem.endswith((".labels", ".cells", ".vessels"))
    is_dark, source = path.stem in ("ink_brain", "microct_cortex"), open_source(path, (1, 1, 1))
    check_input(source, Settings(segmented=is_mask, dark_vessels=is_dark))
    if is_mask or is_dark:
        refused("give --segmented" if is_mask else "give --dark-vessels", check_input, source, Settings())
