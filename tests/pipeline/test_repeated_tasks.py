"""Dask starts a task again when its worker stops or falls silent, and the first copy may still be running."""

from uuid import uuid4

import numpy as np
import pytest

import vascdask
from vascdask.core.storage import StorePath
from vascdask.engine import cluster, runner
from vascdask.engine.checkpoints import load, save
from vascdask.pipeline import stages, tasks
from vascdask.volumes.ome import write_ome_zarr


@pytest.fixture(params=["disk", "store"])
def folder(request, tmp_path):
    return StorePath.of(tmp_path / "out" if request.param == "disk" else f"memory:///{uuid4().hex}")


def test_a_late_copy_does_not_take_freed_margins_for_zeros(phantom, trace, same_tables, tmp_path, monkeypatch):
    place, image = StorePath.of(f"memory:///{uuid4().hex}/in.zarr"), phantom.image[:40, :64, :96]
    write_ome_zarr(place, image, phantom.voxel_size)
    expected = trace(image, phantom.voxel_size, chunk=32)
    calls, run_and_mark, delete_margins = [], runner._run_and_mark, stages.delete_margins

    def repeat_tasks_while_freeing(job):
        for axis in "zyx":
            job.workspace.of("mask", f"margins/1-{axis}.zarr/c").delete()
        repeated = [run_and_mark(*call) for call in calls if call[0] is tasks.segment_chunk]
        assert len(repeated) == 12
        delete_margins(job)

    monkeypatch.setattr(runner, "_run_and_mark", lambda *call: calls.append(call) or run_and_mark(*call))
    monkeypatch.setattr(stages, "delete_margins", repeat_tasks_while_freeing)
    same_tables(vascdask.run(place, tmp_path, chunk=32), expected)


def write_in_parts(file):
    with file.open_to_write() as stream:
        stream.write(b"late")


@pytest.mark.parametrize("change", [lambda file: file.write(b"late"), write_in_parts, StorePath.delete_file, str])
def test_a_task_changes_nothing_with_what_it_read_after_another_copy_finished(folder, change):
    marker, output = folder / "markers/0.npz", folder / "output"
    output.write(b"right")

    def task():
        (folder / "early").write(b"")
        (folder / "early").finish_writes()
        with cluster.in_this_process(2) as other:
            other.submit("copy", save, marker, {"copy": np.array(1)}).result()
        output.read()
        change(output)
        return {"copy": np.array(2)}

    with cluster.in_this_process(1) as workers:
        results = runner.StageRunner(workers, False).run("late", marker.parent, task, [0], lambda _: ())
    assert (output.read(), results[0]["copy"], load(marker)["copy"]) == (b"right", 1, 1)
