import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from tests.volumes.writers import SIZE_UM, dicom_of, write_dicom
from vascdask.core.storage import StorePath
from vascdask.volumes import open_source
from vascdask.volumes.datasets import datasets_in

ACROSS, DOWN, NORMAL = Rotation.from_euler("xyz", (20, -35, 110), degrees=True).as_matrix().T
TURNED = {"ImageOrientationPatient": np.r_[ACROSS, DOWN].round(8).tolist()}
SPACING, SIZE = {"PixelSpacing": [0.5, 0.25]}, (2000, 500, 250)


def position(z, step=2 * NORMAL):
    return {"ImagePositionPatient": ((10, -20, 30) + z * step).round(8).tolist()}


def save(path, pixels, **tags):
    dicom_of(pixels, **tags).save_as(path, enforce_file_format=True)


def save_series(folder, voxels, name="{}.dcm", step=2 * NORMAL, **tags):
    """Neither the names nor the instance numbers are in the order of the positions."""
    for z, plane in enumerate(voxels):
        own = {"InstanceNumber": z * 5 % 7} | TURNED | SPACING | position(z, step)
        save(folder / name.format(z * 3 % 7), plane, **own | tags)


def datasets(folder):
    return list(datasets_in(StorePath.of(folder), StorePath.of(folder).names()))


def test_an_oblique_series_is_placed_and_scaled_as_by_itk(tmp_path, voxels, refused):
    save_series(tmp_path, voxels, RescaleSlope=2, RescaleIntercept=-1024)
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path)))
    source = open_source(tmp_path)
    assert source.voxel_size == pytest.approx(SIZE)
    np.testing.assert_array_equal(source.array[...], sitk.GetArrayViewFromImage(image))
    world = np.array(source.identity()["affine"]) @ [*np.multiply((5, 3, 7), source.voxel_size), 1]
    np.testing.assert_allclose(world[:3], image.TransformIndexToPhysicalPoint((7, 3, 5)), atol=1e-5)
    refused("one DICOM slice; name the folder", open_source, tmp_path / "0.dcm")


def test_the_series_of_files_with_no_ending(tmp_path, voxels, reads, refused):
    write_dicom(folder := tmp_path / "scan", np.stack([voxels + 1, voxels], axis=1))
    (folder / "README.txt").write_text("notes")
    refused(r"--series: 0 \(CD31\), 1 \(SMA\)", open_source, folder)
    reads(folder, voxels, SIZE_UM, series="SMA")
    assert datasets(folder) == [""]


def test_phases_are_times(tmp_path, voxels, reads, refused):
    for phase in (0, 1):
        save_series(tmp_path, voxels + phase, f"{1 - phase}_{{}}.dcm", InstanceNumber=phase)
    refused("--time: 0, 1", open_source, tmp_path)
    reads(tmp_path, voxels + 1, time=1)
    (tmp_path / "0_3.dcm").unlink()
    refused("1 at that of 1_3.dcm; one is repeated or missing", open_source, tmp_path)


def test_faulty_series(tmp_path, voxels, refused):
    save_series(tmp_path, voxels, step=2 * NORMAL + 0.5 * DOWN)
    refused("tilt of 14°", open_source, tmp_path)
    save_series(tmp_path, voxels, PixelSpacing=None)
    refused("--voxel-size", open_source, tmp_path)
    save_series(tmp_path, voxels)
    whole = (path := tmp_path / "1.dcm").read_bytes()  # the last slice, whose loss the positions would not show
    for size in (400, len(whole) - 40):
        path.write_bytes(whole[:size])
        refused("cannot read .*1.dcm", lambda: open_source(tmp_path).array[...])
    path.write_bytes(whole)
    (tmp_path / "6.dcm").unlink()
    refused("2 to 4 mm apart; one is missing before 2.dcm", open_source, tmp_path)


def test_one_file_of_many_frames(tmp_path, voxels, reads, refused):
    def item(**tags):
        data = pydicom.Dataset()
        data.update(tags)
        return data

    shared = item(PlaneOrientationSequence=[item(**TURNED)], PixelMeasuresSequence=[item(**SPACING)])
    own = [item(PlanePositionSequence=[item(**position(z))]) for z in range(6)[::-1]]
    save(
        path := tmp_path / "a.dcm",
        voxels[::-1],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=own,
    )
    assert open_source(path).voxel_size == pytest.approx(SIZE)
    reads(path, voxels)
    assert datasets(tmp_path) == ["a.dcm"]
    save(path, voxels, SpacingBetweenSlices=2, **SPACING)
    reads(path, voxels, SIZE)
    save(path, voxels, SliceThickness=2, **SPACING)
    refused("no voxel size along z", open_source, path)
    save(path, voxels, FrameTime=33)
    refused("a film of one plane", open_source, path)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_losslessly_compressed_frames(tmp_path, voxels, compressor):
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / "a.dcm", True, compressor=compressor)
    assert pydicom.dcmread(tmp_path / "a.dcm").file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(open_source(tmp_path / "a.dcm", (1, 1, 1)).array[...], voxels)
