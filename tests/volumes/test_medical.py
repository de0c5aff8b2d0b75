"""NIfTI, NRRD, MetaImage and .npy, against what their own libraries write and say."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from vascdask.volumes import open_source

SPACING = (0.32549, 0.5, 2.0)  # x, y, z
TURN = Rotation.from_euler("xyz", (20, -35, 110), degrees=True).as_matrix() * (-1, 1, 1)  # oblique and flipped
OFFSET = (10.0, -20.0, 30.0)
AFFINE = nibabel.affines.from_matvec(TURN * SPACING, OFFSET)
SIZE_UM = (2000, 500, 325.49)


def world_of(source, index):
    position = source.origin + np.multiply(index, source.voxel_size)
    return (np.array(source.identity()["affine"]) @ [*position, 1])[:3]


def nifti(path, voxels, unit="mm", kind=nibabel.Nifti1Image):
    image = kind(voxels.T, AFFINE)
    image.header.set_xyzt_units(unit)
    image.to_filename(path)
    return image


@pytest.mark.parametrize("name", ["a.nii", "a.NII.GZ"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_flipped_oblique_nifti(tmp_path, voxels, reads, name, kind):
    nifti(tmp_path / name, voxels, kind=kind)
    source = reads(tmp_path / name, voxels, SIZE_UM)
    assert source.identity()["affine_unit"] == "mm"
    for opened in (source, open_source(tmp_path / name, (1, 2, 3))):
        np.testing.assert_allclose(world_of(opened, (5, 3, 7)), (AFFINE @ (7, 3, 5, 1))[:3], atol=1e-5)


def test_the_nifti_that_itk_writes_when_told_nothing_has_no_voxel_size(tmp_path, voxels, refused):
    image, path = sitk.GetImageFromArray(voxels), tmp_path / "a.nii.gz"
    sitk.WriteImage(image, path)
    refused("1 mm and no offset, which is what ITK writes .* --voxel-size", open_source, path)
    assert open_source(path, (2, 1, 1)).voxel_size == (2, 1, 1)
    image.SetOrigin(OFFSET)
    sitk.WriteImage(image, path)
    assert open_source(path).voxel_size == (1000, 1000, 1000)


def test_nifti_units_forms_and_scaling(tmp_path, voxels, reads, refused):
    path = tmp_path / "a.nii"
    nifti(path, voxels, "unknown")
    refused("a spacing of 2 0.5 0.32549, but no unit; pass --voxel-size", open_source, path)
    assert open_source(path, (1, 1, 1)).identity()["affine_unit"] is None

    whole = path.read_bytes()
    path.write_bytes(whole[:80] + bytes(12) + whole[92:280] + bytes(48) + whole[328:])  # no pixdim, and no sform
    refused("no voxel size along z, y, x", open_source, path)
    assert "affine" not in open_source(path, (1, 1, 1)).identity()

    image = nibabel.Nifti1Image(np.stack([voxels, voxels / 7]).T, None, nibabel.Nifti1Header(endianness=">"))
    image.set_qform(AFFINE, 1)
    image.set_data_dtype(np.int16)
    image.header.set_xyzt_units("micron")
    image.to_filename(path)
    refused("--time: 0, 1", open_source, path)
    source = open_source(path, time=1)
    assert source.voxel_size == SPACING[::-1]
    np.testing.assert_allclose(source.array[...], nibabel.load(path).get_fdata()[..., 1].T, atol=0.01)
    np.testing.assert_allclose(world_of(source, (5, 3, 7)), (AFFINE @ (7, 3, 5, 1))[:3], atol=1e-4)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", ["a.mha", "a.mhd", "a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("channels", [1, 2])
def test_what_itk_writes(tmp_path, voxels, reads, refused, name, compressed, channels):
    image = sitk.GetImageFromArray(voxels if channels == 1 else np.stack([voxels + 1, voxels], -1), channels > 1)
    image.SetSpacing(SPACING)
    image.SetOrigin(OFFSET)
    image.SetDirection(TURN.ravel())
    sitk.WriteImage(image, tmp_path / name, compressed)
    if channels > 1:
        refused("--channel: 0, 1", open_source, tmp_path / name)
    source = reads(tmp_path / name, voxels, SIZE_UM if name.startswith("a.mh") else None, channel=channels - 1)
    np.testing.assert_allclose(world_of(source, (5, 3, 7)), image.TransformIndexToPhysicalPoint((7, 3, 5)))


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2"])
@pytest.mark.parametrize(
    "header",
    [
        {"spacings": SPACING, "units": ["mm"] * 3},
        {"space": "RAS", "space directions": (TURN * SPACING).T * 1e6, "space units": ["nm"] * 3},
    ],
)
def test_nrrd_units(tmp_path, voxels, reads, encoding, header):
    nrrd.write(str(tmp_path / "a.nrrd"), voxels.T.astype(">u2"), header | {"encoding": encoding})
    reads(tmp_path / "a.nrrd", voxels, SIZE_UM)


def test_metaimage_without_a_spacing_and_behind_a_foreign_header(tmp_path, voxels, reads, refused):
    fields = "NDims = 3|DimSize = 14 10 6|ElementType = MET_USHORT|ElementByteOrderMSB = True|HeaderSize = -1"
    (tmp_path / "a.mhd").write_bytes(f"{fields}|ElementDataFile = a.raw|".replace("|", "\r\n").encode())
    refused("needs a.raw, which is missing", open_source, tmp_path / "a.mhd")
    (tmp_path / "a.raw").write_bytes(b"header" + voxels.astype(">u2").tobytes())
    refused("no voxel size", open_source, tmp_path / "a.mhd")
    reads(tmp_path / "a.mhd", voxels)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [bool, ">u2", np.float64])
def test_npy(tmp_path, voxels, reads, order, dtype):
    data = np.array(voxels % 5, dtype, order=order)
    np.save(tmp_path / "a.npy", data[None])
    reads(tmp_path / "a.npy", data.astype(data.dtype.newbyteorder("=")))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mha", "a.nrrd"])
def test_damage_is_one_line(tmp_path, voxels, refused, name, compressed):
    path = tmp_path / name
    sitk.WriteImage(sitk.GetImageFromArray(voxels), path, compressed)
    whole = path.read_bytes()
    damaged = [whole[:size] for size in (0, 50, len(whole) // 2, len(whole) - 20)]
    if name.endswith("gz") or (compressed and name != "a.nii"):
        damaged.append(whole[:-200] + bytes(20) + whole[-180:])
    for data in damaged:
        path.write_bytes(data)
        refused(name, lambda: open_source(path, (1, 1, 1)).array[...])


def test_the_spacing_that_itk_gives_a_bare_array_is_no_voxel_size(tmp_path, voxels, refused):
    sitk.WriteImage(image := sitk.GetImageFromArray(voxels), tmp_path / "a.mha")
    refused("no voxel size", open_source, tmp_path / "a.mha")
    image.SetOrigin((-90, -126, -72))
    sitk.WriteImage(image, tmp_path / "a.mha")
    assert open_source(tmp_path / "a.mha").voxel_size == (1000, 1000, 1000)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_classes_of_a_network_are_channels(tmp_path, voxels, reads, refused, save):
    classes, path = np.float32([voxels, voxels + 1]), tmp_path / "a.npz"
    save(path, probabilities=classes, spacing=[1, 1, 1])
    refused("--channel: 0, 1", open_source, path)
    reads(path, classes[1], channel=1)
    save(path, first=classes[None], last=np.asfortranarray(np.moveaxis(classes, 0, -1)), middle=classes.swapaxes(0, 1))
    refused(r"--series: 0 \(first\), 1 \(last\)", open_source, path)
    for series in ("first", "last"):
        reads(path, classes[1], series=series, channel=1)
    refused("4 axes", open_source, path, series="middle")
    save(path, labels=np.empty((2, 3, 4), object))
    refused("object values", open_source, path)


@pytest.mark.parametrize("name", ["tilted.nii", "tilted.nrrd"])
def test_sheared_axes_are_refused_unless_the_voxel_size_is_given(tmp_path, voxels, refused, name):
    def write(degrees):
        steps = np.diag([0.5, 0.5, 2.0])
        steps[2, 1] = 2 * np.tan(np.radians(degrees))
        if name.endswith(".nrrd"):
            nrrd.write(
                str(tmp_path / name), voxels.T, {"space": "LPS", "space directions": steps, "space units": ["mm"] * 3}
            )
        else:
            image = nibabel.Nifti1Image(voxels.T, nibabel.affines.from_matvec(steps.T))
            image.header.set_xyzt_units("mm")
            nibabel.save(image, tmp_path / name)
        return tmp_path / name

    assert open_source(write(1)).voxel_size == pytest.approx((2000, 500, 500), rel=1e-3)
    refused("sheared by 15°", open_source, write(15))
    assert open_source(write(15), (2000, 500, 500)).voxel_size == (2000, 500, 500)
