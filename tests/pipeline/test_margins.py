"""An input in an object store is read once for its statistics and once to be segmented, with no halos."""

from collections import Counter
from uuid import uuid4

import numpy as np
import obstore
import pytest

import vascdask
from vascdask.core.boxes import Grid
from vascdask.core.storage import StorePath
from vascdask.methods.image_model import Calibration
from vascdask.pipeline import margins
from vascdask.pipeline.job import Job
from vascdask.pipeline.workspace import Workspace
from vascdask.settings import Settings
from vascdask.volumes.arrays import StoredArray
from vascdask.volumes.ome import write_ome_zarr


@pytest.mark.parametrize(("halo", "planes_again"), [((9, 31, 48), 0), ((33, 5, 5), 1)])
def test_halos_come_from_the_margins_as_far_as_those_reach(tmp_path, monkeypatch, halo, planes_again):
    voxels, grid = np.random.default_rng(0).integers(0, 99, (150, 140, 170), np.uint16), Grid.of((150, 140, 170), 112)
    voxels[:, 110::4, 111] = 60_000  # stuck pixels beside a seam
    image = StoredArray.create(StorePath.of(f"memory:///{uuid4().hex}"), grid.shape, np.uint16, grid.chunk)
    image[...] = voxels
    job = Job(image, grid, (0, 0, 0), Calibration((1, 1, 1)), Settings(), Workspace(StorePath.of(tmp_path)), grid.whole)
    margins.create_margins(job)
    margins.save_margins(job, grid.whole, cleaned := job.read_image(grid.whole))
    fetched, get = Counter(), obstore.get
    monkeypatch.setattr(obstore, "get", lambda store, key, **kw: fetched.update([key]) or get(store, key, **kw))
    for number in grid:
        window = grid.box(number, halo)
        found = margins.ChunkReader(job, grid.box(number), window).read(window)
        np.testing.assert_array_equal(found, cleaned[window.slices])
    assert [count for key, count in fetched.items() if "/c/" in key] == [1 + planes_again] * len(grid)


@pytest.mark.parametrize("binning", [1, 2])
def test_an_input_in_a_store_gives_the_same_result_and_no_work_is_kept_in_vain(
    phantom, trace, same_tables, tmp_path, binning
):
    folder, image = StorePath.of(f"memory:///{uuid4().hex}"), phantom.image[:40, :80, :80]
    write_ome_zarr(folder / "in.zarr", image, phantom.voxel_size)
    result = vascdask.run(folder / "in.zarr", tmp_path, chunk=32, binning=binning)
    same_tables(result, on_disk := trace(image, phantom.voxel_size, chunk=32, binning=binning))
    assert np.array_equal(result.mask, on_disk.mask)
    work = result.folder / "vascdask-work/mask"
    assert not {"margins", "coarse-mask.zarr"} & set(work.names())
    assert set(Counter(file.name.rpartition("/")[2] for file in (work / "axis").files()).values()) == {1}
