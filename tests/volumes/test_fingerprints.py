"""Results and archives store fingerprints. The expected values here were printed by commit 7253c7d."""

import os

import h5py
import imageio.v3 as imageio
import nibabel
import numpy as np
import pytest
import tensorstore
import tifffile
import zarr

from vascdask.core.storage import StorePath
from vascdask.volumes import open_source
from vascdask.volumes.fingerprints import Description, fingerprint

VOXELS = np.arange(2 * 3 * 4 * 5, dtype=np.uint16).reshape(2, 3, 4, 5)


def write_inputs(folder):
    """One input for each kind of array, with the options that open it."""
    np.save(folder / "a.npy", VOXELS[0].astype(">f4"))
    image = nibabel.Nifti1Image(VOXELS[0].T, np.eye(4))
    image.header.set_slope_inter(0.5, 2)
    nibabel.save(image, folder / "a.nii.gz")
    tifffile.imwrite(folder / "a.tif", VOXELS[0], photometric="minisblack", metadata=None, software=False)
    zarr.create_array(folder / "a.zarr", data=VOXELS, dimension_names=list("czyx"))
    with h5py.File(folder / "a.h5", "w") as file:
        file["image"] = VOXELS[0]
    spec = {"driver": "n5", "kvstore": f"file://{folder}/a.n5"}
    tensorstore.open(spec, create=True, dtype="uint16", shape=(5, 4, 3)).result()[:] = VOXELS[0].T
    (folder / "png").mkdir()
    for z in range(2):
        imageio.imwrite(folder / f"png/{z}.png", VOXELS[0, z])
    return {
        "npy": ("a.npy", {}),
        "nifti": ("a.nii.gz", {}),
        "tiff": ("a.tif", {}),
        "zarr": ("a.zarr", {"channel": 1}),
        "hdf5": ("a.h5", {}),
        "n5": ("a.n5", {}),
        "slices": ("png", {}),
        "crop": ("a.zarr", {"channel": 0, "roi": (0, 2, 1, 4, 2, 5)}),
        "channels": ("a.zarr", {"channel": [0, 1]}),
    }


STORED = {
    "npy": (
        "RawArray(place=Place(url='/a.npy'), shape=(3, 4, 5), dtype=dtype('float32'), chunks=(1, 4, 5), "
        "layout=Layout(shape=(3, 4, 5), dtype=dtype('>f4'), codec='raw', start=128, skip=0), view=View(axes=(0, 1, "
        "2), index=()), scaling=None)"
    ),
    "nifti": (
        "RawArray(place=Place(url='/a.nii.gz'), shape=(3, 4, 5), dtype=dtype('float32'), chunks=(1, 4, 5), "
        "layout=Layout(shape=(3, 4, 5), dtype=dtype('<u2'), codec='gzip', start=0, skip=352), view=View(axes=(0, 1, "
        "2), index=()), scaling=(0.5, 2.0))"
    ),
    "tiff": (
        "TiffStack(place=Place(url='/a.tif'), shape=(3, 4, 5), dtype=dtype('uint16'), chunks=(1, 1, 5), "
        "planes=((Place(url='/a.tif'), 176), (Place(url='/a.tif'), 216), (Place(url='/a.tif'), 256)), raw=True)"
    ),
    "zarr": ("StoredArray(place=Place(url='/a.zarr'), index=(1,), axes=(1, 2, 3))"),
    "hdf5": (
        "Hdf5Array(place=Place(url='/a.h5'), shape=(3, 4, 5), dtype=dtype('uint16'), chunks=(1, 1, 5), path='image', "
        "view=View(axes=(0, 1, 2), index=()))"
    ),
    "n5": (
        "N5Array(place=Place(url='/a.n5'), shape=(3, 4, 5), dtype=dtype('uint16'), chunks=(3, 4, 5), "
        "view=View(axes=(0, 1, 2), index=()))"
    ),
    "slices": (
        "Pictures(place=Place(url='/png'), shape=(2, 4, 5), dtype=dtype('uint16'), chunks=(1, 4, 5), "
        "files=(Place(url='/png/0.png'), Place(url='/png/1.png')))"
    ),
    "crop": (
        "Cropped(place=Place(url='/a.zarr'), shape=(2, 3, 3), dtype=dtype('uint16'), chunks=(2, 3, 3), "
        "whole=StoredArray(place=Place(url='/a.zarr'), index=(0,), axes=(1, 2, 3)), start=(0, 1, 2))"
    ),
    "channels": (
        "Combined(place=Place(url='/a.zarr'), shape=(3, 4, 5), dtype=dtype('float32'), chunks=(3, 4, 5), "
        "parts=(StoredArray(place=Place(url='/a.zarr'), index=(0,), axes=(1, 2, 3)), "
        "StoredArray(place=Place(url='/a.zarr'), index=(1,), axes=(1, 2, 3))), weights=(1.0, 1.0))"
    ),
}


@pytest.mark.parametrize("kind", STORED)
def test_each_kind_of_array_is_described_as_stored_results_have_it(kind, tmp_path):
    name, options = write_inputs(tmp_path)[kind]
    description = open_source(tmp_path / name, (1, 1, 1), **options).array.describe()
    assert description.text.replace(str(tmp_path), "") == STORED[kind]


def test_files_and_their_description_give_the_stored_digest(tmp_path):
    (tmp_path / "x").write_bytes(b"abc")
    os.utime(tmp_path / "x", ns=(1, 1_700_000_000_123_000_000))
    assert (
        fingerprint([StorePath.of(tmp_path)], Description("Tag", {"shape": (3,)})) == "0941be04f91a9a8025c2a015acef0218"
    )
