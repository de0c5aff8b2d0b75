import os

import numpy as np
import pytest
import tifffile

from vascdask import VascdaskError
from vascdask.commands.ingest.inbox import Inbox
from vascdask.core.storage import StorePath
from vascdask.volumes.ome import write_ome_zarr


def found(inbox):
    return {dataset.name: dataset for dataset in Inbox(inbox, {}).datasets()}


@pytest.mark.parametrize("places", ["disk", "s3"], indirect=True)
def test_each_volume_is_one_dataset(places, stack, tmp_path, caplog):
    inbox, _ = places
    tifffile.imwrite(tmp_path / "plane.tif", np.ones((8, 8), np.uint8))
    write_ome_zarr(inbox / "lab/a.ome.zarr", np.ones((4, 4, 4), np.uint8), (1, 1, 1))
    for name in ("s1.tif", "s2.tif", "s3.TIF", "slices/deeper/b.tif", ".hidden/c.tif", "._s1.tif", "d.tif.part"):
        (inbox / name).write(stack())
    for name in ("z1.tif", "z2.tif", "z10.tif", "overview.tif"):
        (inbox / "slices" / name).write((tmp_path / "plane.tif").read_bytes())
    for name in ("e.mhd", "e.raw", "notes.xml", "half.zarr/0/zarr.json", "old/vascdask-work/f.tif", "typo.toml"):
        (inbox / name).write(b"")
    (inbox / "g.OIR").write(b"")
    assert sorted(found(inbox)) == [
        *("e.mhd", "half.zarr", "lab/a.ome.zarr", "s1.tif", "s2.tif", "s3.TIF", "slices", "slices/deeper/b.tif")
    ]
    assert "typo.toml is the settings file of no dataset" in caplog.text and "g.OIR and its like" in caplog.text


def test_snapshots_and_circles_of_links_hide_nothing(places, stack, tmp_path):
    inbox, _ = places
    for name in ("shot1.png", "shot2.png", "lab/a.tif"):
        (inbox / name).write(stack())
    (StorePath.of(tmp_path) / "far/b.tif").write(stack())
    for link, target in [("inbox/lab/up", "inbox"), ("inbox/far", "far"), ("far/self", "far"), ("inbox/x.tif", "gone")]:
        os.symlink(tmp_path / target, tmp_path / link)
    assert sorted(found(inbox)) == ["far/b.tif", "lab/a.tif"]


def test_settings_nearer_a_dataset_win(places, stack):
    inbox, _ = places
    for name in ("a.tif", "lab/b.tif", "lab/c.ome.tif"):
        (inbox / name).write(stack())
    (inbox / "lab/vascdask.toml").write(b"voxel-size = [2, 2, 2]\nlongest-bridge = 0")
    (inbox / "lab/c.toml").write(b"voxel-size = [3, 3, 3]")
    options = {name: Inbox(inbox, {"chunk": 64}).options_of(dataset) for name, dataset in found(inbox).items()}
    assert [each["voxel_size"][0] for each in options.values()] == [1, 2, 3]
    assert options["lab/c.ome.tif"] == {"chunk": 64, "voxel_size": [3, 3, 3], "segmented": True, "longest_bridge": 0}


@pytest.mark.parametrize("file", ["lab.toml", "lab/Vascdask.TOML", "lab/vascdask.toml.txt", "lab/A.toml.txt"])
def test_settings_apply_however_their_file_is_named(places, stack, file):
    inbox, _ = places
    (inbox / "lab/a.tif").write(stack())
    (inbox / file).write(b"voxel-size = [2, 2, 2]")
    os.rename(inbox.path / "vascdask.toml", inbox.path / "VascDask.toml.txt")
    assert Inbox(inbox, {}).options_of(found(inbox)["lab/a.tif"]) == {"voxel_size": [2, 2, 2], "segmented": True}


def test_looking_at_a_folder_does_not_change_it(places):
    inbox, _ = places
    write_ome_zarr(inbox / "a.zarr", np.ones((4, 4, 4), np.uint8), (1, 1, 1))
    dataset = found(inbox)["a.zarr"]
    assert dataset.found.size > 0
    (inbox / "a.zarr/0/.DS_Store").write(b"")
    assert not dataset.has_changed()
    (inbox / "a.zarr/0/c/0/0/0").delete()
    assert dataset.has_changed()


@pytest.mark.parametrize("text", ['[slurm]\nprologue = ["true"]', 'scheduler = "tcp://127.0.0.1:1"'])
def test_a_file_in_the_inbox_cannot_choose_machines_or_run_commands(places, text):
    (places[0] / "vascdask.toml").write(text.encode())
    with pytest.raises(VascdaskError, match="may not set"):
        Inbox(places[0], {})
