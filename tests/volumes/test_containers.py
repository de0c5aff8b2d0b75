"""Imaris, HDF5, BigDataViewer and N5."""

import json
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest
import tensorstore

from vascdask.volumes import open_source


def spelt(group, **attributes):
    for name, value in attributes.items():
        group.attrs[name] = np.frombuffer(str(value).encode(), "S1")


def write_n5(path, voxels, **attributes):
    metadata = {"blockSize": [8, 4, 4], "compression": {"type": "gzip"}} | attributes
    spec = {"driver": "n5", "kvstore": f"file://{path}/", "metadata": metadata}
    tensorstore.open(spec, create=True, dtype=voxels.dtype, shape=voxels.T.shape).result()[...] = voxels.T


@pytest.mark.parametrize("home", ["DataSet", "Workflows/InitialImages/DataSet"])
def test_imaris_is_cropped_and_may_sit_behind_a_soft_link(tmp_path, voxels, reads, refused, home):
    path = tmp_path / "a.ims"
    with h5py.File(path, "w") as file:
        for number, name in enumerate(["CD31", "(name not specified)"]):
            channel = file.create_group(f"{home}/ResolutionLevel 0/TimePoint 0/Channel {number}")
            padded = np.pad(voxels + number, [(0, 2), (0, 6), (0, 2)])
            channel.create_dataset("Data", data=padded, chunks=(4, 8, 8), **hdf5plugin.LZ4())
            spelt(channel, ImageSizeZ=6, ImageSizeY=10, ImageSizeX=14)
            spelt(file.create_group(f"DataSetInfo/Channel {number}"), Name=name)
        extents = {"ExtMin0": 1, "ExtMax0": 1.014, "ExtMin1": 0, "ExtMax1": 0.0032549, "ExtMin2": -0.012, "ExtMax2": 0}
        spelt(file.create_group("DataSetInfo/Image"), Unit="mm", **extents)
        if home != "DataSet":
            file["DataSet"] = h5py.SoftLink(f"/{home}")
    refused(r"--channel: 0 \(CD31\), 1$", open_source, path)
    assert reads(path, voxels + 1, (2, 0.32549, 1), channel=1).origin == (-11, 0.162745, 1000.5)
    with h5py.File(path, "r+") as file:
        del file[home]
    refused("holds no Imaris image", open_source, path)


def test_hdf5_datasets_are_series(tmp_path, voxels, reads, refused):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file["notes"] = [1, 2]
    refused("no dataset of three axes", open_source, path)
    with h5py.File(path, "r+") as file:
        file["scan/raw"] = voxels.astype(">u2")
        file["scan/raw"].attrs["element_size_um"] = np.float32([2, 0.32549, 0.5])
        file.create_dataset("exported", data=np.stack([voxels.T, voxels.T + 1], -1), compression="gzip")
        file["exported"].attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "xyzc"]})
    refused(r"2 series; choose one with --series: 0 \(exported\), 1 \(scan/raw\)", open_source, path)
    refused("no series 'raw'", open_source, path, series="raw")
    reads(path, voxels, (2, 0.32549, 0.5), series="scan/raw")
    reads(path, voxels + 1, series="0", channel=1)
    path.write_bytes(path.read_bytes()[:2000])
    refused("cannot read .*truncated", open_source, path)


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_virtual_dataset_needs_its_sources(tmp_path, voxels, refused, is_absolute):
    (first := tmp_path / "first").mkdir()
    layout = h5py.VirtualLayout(voxels.shape, voxels.dtype)
    for z in (0, 3):
        with h5py.File(first / f"{z}.h5", "w") as file:
            file["part"] = voxels[z : z + 3]
        layout[z : z + 3] = h5py.VirtualSource(
            str(first / f"{z}.h5") if is_absolute else f"{z}.h5", "part", (3, 10, 14)
        )
    with h5py.File(first / "a.h5", "w") as file:
        file.create_virtual_dataset("whole", layout)
    folder = first.rename(tmp_path / "moved")
    source = open_source(folder / "a.h5", (1, 1, 1))
    np.testing.assert_array_equal(source.array[...], voxels)
    before = source.identity()
    with h5py.File(folder / "3.h5", "r+") as file:
        file.move("part", "another name")
    assert source.identity() != before
    refused("needs part in .*3.h5, which is missing", open_source, folder / "a.h5")
    (folder / "3.h5").unlink()
    refused("virtual dataset that needs .*3.h5, which is missing", open_source, folder / "a.h5")


def test_n5_with_the_settings_that_java_adds(tmp_path, voxels, reads):
    write_n5(tmp_path / "a.n5", voxels, compression={"type": "blosc", "cname": "blosclz", "clevel": 6, "shuffle": 0})
    attributes = json.loads((file := tmp_path / "a.n5/attributes.json").read_text())
    attributes["compression"]["nthreads"] = 1
    file.write_text(json.dumps(attributes))
    reads(tmp_path / "a.n5", voxels)


@pytest.mark.parametrize(
    "attributes",
    [
        {"pixelResolution": {"dimensions": [500, 325.49, 2000], "unit": "nm"}},
        {"resolution": [0.5, 0.32549, 2], "units": ["um"] * 3},
    ],
)
def test_n5(tmp_path, voxels, reads, attributes):
    voxels[:4, :4] = 0  # blocks that are not stored
    write_n5(tmp_path / "a.n5/raw/s0", voxels, **attributes)
    write_n5(tmp_path / "a.n5/raw/s1", voxels[::2, ::2, ::2])
    for name in ("a.n5", "a.n5/raw/s0"):
        reads(tmp_path / name, voxels, (2, 0.32549, 0.5))


@pytest.mark.parametrize(("tag", "name"), [("hdf5", "a.h5"), ("n5", "a.n5")])
def test_bigdataviewer(tmp_path, voxels, reads, refused, tag, name):
    setups, views = "", ""
    for number, (tile, channel) in enumerate(np.ndindex(2, 2)):
        setups += f"""<ViewSetup><id>{number}</id><name>dye {channel}</name>
            <voxelSize><unit>micron</unit><size>0.5 0.5 2</size></voxelSize>
            <attributes><channel>{channel}</channel><tile>{tile}</tile></attributes></ViewSetup>"""
        views += f"""<ViewRegistration timepoint="3" setup="{number}">
            <ViewTransform><affine>1 0 0 {100 * tile} 0 1 0 0 0 0 1 0</affine></ViewTransform>
            <ViewTransform><affine>0.5 0 0 0 0 0.5 0 0 0 0 2 0</affine></ViewTransform></ViewRegistration>"""
        if tag == "n5":
            write_n5(tmp_path / f"a.n5/setup{number}/timepoint3/s0", voxels + number)
            continue
        with h5py.File(tmp_path / name, "a") as file:
            file[f"s0{number}/resolutions"] = [[1, 1, 1]]
            file[f"t00003/s0{number}/0/cells"] = (voxels + number).view(np.int16)
    (tmp_path / "a.xml").write_text(f"""<SpimData><SequenceDescription>
        <ImageLoader><{tag} type="relative">{name}</{tag}></ImageLoader><ViewSetups>{setups}</ViewSetups>
        </SequenceDescription><ViewRegistrations>{views}</ViewRegistrations></SpimData>""")
    refused(r"--series: 0 \(tile 0\), 1 \(tile 1\)", open_source, tmp_path / "a.xml")
    refused(r"--channel: 0 \(dye 0\), 1 \(dye 1\)", open_source, tmp_path / "a.xml", series=1)
    for path in (tmp_path / "a.xml", tmp_path / name):
        identity = reads(path, voxels + 2, (2, 0.5, 0.5), series=1, channel=0).identity()
        assert (identity["affine"][0], identity["affine_unit"]) == ([0, 0, 1, 100], "um")


@pytest.mark.parametrize(("name", "module", "extra"), [("a.ims", "h5py", "hdf5"), ("a.n5", "tensorstore", "n5")])
def test_a_missing_library_names_its_extra(tmp_path, voxels, refused, monkeypatch, name, module, extra):
    (tmp_path / "a.ims").touch()
    write_n5(tmp_path / "a.n5", voxels)
    monkeypatch.setitem(sys.modules, module, None)
    refused(rf"pip install 'vascdask\[{extra}\]'", open_source, tmp_path / name)
