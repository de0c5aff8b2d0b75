"""CZI, LIF, LSM and ND2."""

import sys
from functools import partial

import numpy as np
import pytest

from tests.volumes.writers import SIZE_UM, write_czi, write_lif, write_lsm, write_nd2
from vascdask.volumes import open_source

WRITERS = {"a.lif": write_lif, "a.nd2": write_nd2, "a.LSM": write_lsm, "lzw.lsm": partial(write_lsm, compression="lzw")}


@pytest.fixture
def both(voxels):
    return np.stack([voxels + 9, voxels], axis=1)


@pytest.mark.parametrize("name", WRITERS)
def test_one_channel_or_two(tmp_path, voxels, both, reads, refused, name):
    WRITERS[name](path := tmp_path / name, voxels[:, None])
    reads(path, voxels, SIZE_UM)
    WRITERS[name](path, both)
    refused("--channel: 0, 1" if "lsm" in name.lower() else r"--channel: 0 \(CD31\), 1 \(SMA\)", open_source, path)
    assert reads(path, voxels, SIZE_UM, channel=1).identity() != open_source(path, channel=0).identity()
    WRITERS[name](path, both[:1])
    refused("2-D", open_source, path, channel=1)


@pytest.mark.parametrize("name", WRITERS)
def test_truncation_is_found_on_opening(tmp_path, both, refused, name):
    WRITERS[name](path := tmp_path / name, both)
    whole = path.read_bytes()
    for share in (0.01, 0.3, 0.6, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        refused(name, open_source, path, channel=1)


def test_the_tiles_of_a_lif_are_series(tmp_path, voxels, both, reads, refused):
    write_lif(path := tmp_path / "a.lif", both, tile_count=2)
    refused(r"--series: 0 \(scan M0\), 1 \(scan M1\)", open_source, path)
    reads(path, voxels + 1, SIZE_UM, series="scan M1", channel=1)


def test_an_nd2_that_is_uncalibrated_or_was_stopped(tmp_path, both, refused):
    write_nd2(path := tmp_path / "a.nd2", both, is_calibrated=False)
    refused("no voxel size along y, x", open_source, path, channel=0)
    write_nd2(path, both, planned_depth=9)
    refused("stopped after 6 of its 9 frames", open_source, path, channel=0)


@pytest.mark.parametrize("first_z", [0, 3])
def test_the_scenes_of_a_czi_are_series(tmp_path, remote, voxels, both, refused, first_z):
    pytest.importorskip("pylibCZIrw")
    write_czi(path := tmp_path / "a.czi", both, first_z, scene_count=2)
    refused("2 series", open_source, path)
    refused(r"--channel: 0 \(CD31\), 1 \(SMA\)", open_source, path, series=1)
    source = open_source(path, series=1, channel=1)
    assert source.voxel_size == SIZE_UM
    for key in (np.s_[...], np.s_[1:5, 3:8, 2:9], np.s_[::2, 1::3, ::4]):
        np.testing.assert_array_equal(source.array[key], voxels[key] + 1, strict=True)
    refused("only from a disk", open_source, remote / "a.czi")
    path.write_bytes(path.read_bytes()[:9000])
    refused("cannot read", open_source, path)


def test_a_czi_with_a_plane_missing(tmp_path, voxels, refused):
    with pytest.importorskip("pylibCZIrw.czi").create_czi(str(tmp_path / "a.czi")) as file:
        for z in (0, 1, 3):
            file.write(voxels[z], plane={"Z": z})
    refused("lacks plane 2", open_source, tmp_path / "a.czi")


@pytest.mark.parametrize(
    ("extra", "module"), [("czi", "pylibCZIrw.czi"), ("lif", "liffile"), ("nd2", "nd2"), ("dicom", "pydicom")]
)
def test_a_missing_library_names_its_extra(tmp_path, refused, monkeypatch, extra, module):
    (path := tmp_path / f"a.{extra}").write_bytes(bytes(128) + b"DICM")
    monkeypatch.setitem(sys.modules, module, None)
    refused(rf"pip install 'vascdask\[{extra}\]'", open_source, path)


@pytest.mark.parametrize(
    ("name", "match"),
    [("a.OIR", "is an Olympus image, which vascdask does not read; .*bioformats2raw"), ("a.xyz", "convert other")],
)
def test_a_format_that_is_not_read_is_named(tmp_path, refused, name, match):
    (tmp_path / name).touch()
    for path in (tmp_path / name, tmp_path):
        refused(match, open_source, path)
