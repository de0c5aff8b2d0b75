import numpy as np
import pytest
import tifffile

from vascdask.volumes import open_source, open_volume

IMAGEJ = {"imagej": True, "metadata": {"axes": "ZYX"}}
LAYOUTS = {
    "described": {},
    "plain": {"metadata": None},
    "compressed": {"metadata": None, "compression": "lzw", "predictor": True, "rowsperstrip": 3},
    "tiled bigtiff": {"bigtiff": True, "tile": (16, 16), "compression": "zlib", "byteorder": ">"},
    "imagej": IMAGEJ,
    "imagej with one entry": IMAGEJ | {"byteorder": ">", "truncate": True},
    "ome": {"ome": True, "metadata": {"axes": "ZYX"}},
    "compressed ome": {"ome": True, "metadata": {"axes": "ZYX"}, "compression": "zlib"},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "stack.tif"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_like_numpy(path, voxels, reads, layout):
    tifffile.imwrite(path, voxels, **LAYOUTS[layout])
    reads(path, voxels)
    np.testing.assert_array_equal(open_volume(path, (1, 1, 1))[::-1, [3, 1]], voxels[::-1, [3, 1]])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_truncation_is_found_on_opening(path, voxels, refused, layout):
    tifffile.imwrite(path, voxels, **LAYOUTS[layout])
    whole = path.read_bytes()
    for size in range(0, len(whole) - 32, 37):  # tifffile may end a file with a few bytes that nothing needs
        path.write_bytes(whole[:size])
        refused(r"stack\.tif", open_source, path, (1, 1, 1))


def test_truncation_after_opening(path, voxels, refused):
    tifffile.imwrite(path, voxels)
    stack = open_source(path, (1, 1, 1)).array
    path.write_bytes(path.read_bytes()[:1000])
    refused("cannot read z 5:6, .* truncated", stack.__getitem__, 5)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_planes_appended_one_by_one(path, voxels, dtype):
    data = (voxels % 3).astype(dtype)
    for plane in data:
        tifffile.imwrite(path, plane, append=True)
    np.testing.assert_array_equal(open_source(path, (1, 1, 1)).array[...], data, strict=True)


@pytest.mark.parametrize(
    ("header", "resolution", "expected"),
    [
        ({"unit": "um", "spacing": 2}, (100000 / 32549, 4), (2, 0.25, 0.32549)),
        ({"unit": "\\u00B5m", "spacing": 3}, (2, 2), (3, 0.5, 0.5)),
        ({"unit": "mm", "spacing": 700, "zunit": "nm"}, (1000, 500), (0.7, 2, 1)),
        ({"unit": "pixel", "spacing": 2}, (2, 2), None),
        ({"unit": "um"}, (2, 2), None),
        ({"unit": "inch", "spacing": 1}, (72, 72), None),
        ({"unit": "um", "spacing": 1}, (72, 72), None),
    ],
)
def test_imagej_voxel_size(path, voxels, refused, header, resolution, expected):
    tifffile.imwrite(path, voxels, imagej=True, resolution=resolution, metadata={"axes": "ZYX"} | header)
    if expected:
        assert open_source(path).voxel_size == pytest.approx(expected, rel=1e-12)
    else:
        refused("--voxel-size", open_source, path)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("axes", ["TZCYX", "CTZYX"])
def test_ome_tiff_channels_and_voxel_size(path, voxels, refused, axes, compression):
    data = voxels + np.arange(4, dtype=np.uint16).reshape(2, 2, 1, 1, 1)
    metadata = {"axes": axes, "PhysicalSizeZ": 2, "PhysicalSizeY": 0.32549, "PhysicalSizeX": 700}
    metadata |= {"PhysicalSizeXUnit": "nm", "Channel": {"Name": ["CD31", "SMA"]}}
    stored = data.transpose(["TCZYX".index(axis) for axis in axes])
    tifffile.imwrite(path, stored, ome=True, metadata=metadata, compression=compression)
    refused(r"--channel: 0 \(CD31\), 1 \(SMA\)", open_source, path)
    volume = open_volume(path, channel=0, time=1)
    assert volume.attrs["voxel_size_um"] == (2, 0.32549, 0.7)
    np.testing.assert_array_equal(volume, voxels + 2)


def test_unusable_files(path, remote, voxels, refused):
    refused("does not exist", open_source, path)
    refused(r"cannot read .*absent\.tif", open_source, remote / "absent.tif")
    path.write_text("not an image")
    refused("not a TIFF", open_source, path)
    for match, data, options in [
        ("2-D", voxels[0], {}),
        ("2-D", voxels[:1], {}),
        ("2-D.* time axis", voxels, {"imagej": True, "metadata": {"axes": "TYX"}}),
        ("RGB", np.zeros((5, 8, 8, 3), np.uint8), {"photometric": "rgb"}),
        ("complex64", voxels.astype(np.complex64), {}),
        ("--voxel-size", voxels, {"resolution": (72, 72), "resolutionunit": "inch"}),
    ]:
        tifffile.imwrite(path, data, **options)
        refused(match, open_source, path)
    tifffile.imwrite(path, voxels[0, :5], append=True)
    refused("2 series", open_source, path)


@pytest.mark.parametrize(("unit", "pixels", "spacing"), [("um", 20000, 2), ("um", 20000, -2), ("cm", 20000, 0.0002)])
def test_imagej_resolution_per_centimetre(path, voxels, unit, pixels, spacing):
    header = {"description": f"ImageJ=1.53\nimages=6\nslices=6\nunit={unit}\nspacing={spacing}\n", "metadata": None}
    tifffile.imwrite(path, voxels, resolution=(pixels, pixels), resolutionunit="CENTIMETER", **header)
    assert open_source(path).voxel_size == (2, 0.5, 0.5)


def test_a_voxel_of_absurd_proportions_is_refused(path, voxels, refused):
    metadata = {"axes": "ZYX", "unit": "micron", "spacing": 1}
    tifffile.imwrite(path, voxels, imagej=True, resolution=(10000, 10000), metadata=metadata)
    refused("1 × 0.0001 × 0.0001 µm, 10,000 times .* --voxel-size", open_source, path)
    refused("1,000 times", open_source, path, (0.001, 1, 1))
    assert open_source(path, (100, 0.35, 0.35)).voxel_size == (100, 0.35, 0.35)
