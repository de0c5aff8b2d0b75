import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import vascdask
from vascdask.engine.cluster import in_this_thread
from vascdask.engine.slurm import Slurm
from vascdask.pipeline import sizing
from vascdask.pipeline.memory import MemoryModel, format_bytes
from vascdask.pipeline.sizing import ComputeOptions

GIB = 2**30
BRAIN = MemoryModel((4000, 6000, 8000), (1.0, 1.0, 1.0), 2, False)


@pytest.fixture
def machine(monkeypatch):
    def sized(cores, gibibytes):
        monkeypatch.setattr(sizing, "core_count", lambda: cores)
        monkeypatch.setattr(sizing, "machine_bytes", lambda: int(gibibytes * GIB))
        monkeypatch.setattr(sizing, "SMALL_RUN_BYTES", 0)

    return sized


def test_the_chunk_shrinks_before_the_workers_do(machine):
    chosen = []
    for gibibytes in (256, *np.geomspace(64, 0.9, 30)):
        machine(16, gibibytes)
        chosen.append(sizes := ComputeOptions().sizes_on_this_machine(BRAIN))
        assert sizes.total_bytes <= gibibytes * GIB
    steps = list(dict.fromkeys((sizes.chunk, sizes.workers) for sizes in chosen))
    assert steps[:3] == [(512, 16), (384, 16), (256, 16)] and steps[-1] == (128, 1)


def test_what_is_given_is_kept_or_refused(machine):
    machine(16, 8)
    assert 1 < ComputeOptions(512).sizes_on_this_machine(BRAIN).workers < 8
    assert ComputeOptions.of(None, 6, None).sizes_on_this_machine(BRAIN).chunk < 512
    with pytest.raises(vascdask.VascdaskError, match="allows 8 GiB; lower --chunk or lower --workers"):
        ComputeOptions.of(512, 16, None).sizes_on_this_machine(BRAIN)


def test_a_cluster_is_sized_by_its_tightest_worker():
    def chunk(*limits):
        return ComputeOptions().sizes_on_cluster(BRAIN, limits).chunk

    assert chunk() == chunk((0, 64)) == chunk((4 * GIB, 1)) == 512
    assert chunk((4 * GIB, 1), (4 * GIB, 4)) < 512


def test_slurm_workers_are_sized_for_before_any_has_started():
    def chunk(memory):
        slurm = Slurm(min(psutil.net_if_addrs()), jobs=2, cores=8, memory=memory)
        workers = replace(in_this_thread(), planned=slurm.limits)
        with ComputeOptions.of(None, None, workers).start(BRAIN) as (_, sizes):
            assert sizes.workers == 16
            return sizes.chunk

    assert chunk("32GiB") == 512 > chunk("8GiB")
    with pytest.raises(vascdask.VascdaskError, match="its limit is 256 MiB"):
        chunk("2GiB")


def test_a_refusal_keeps_the_result_that_was_to_be_replaced(machine, tubes, tmp_path):
    mask, options = tubes((16, 32, 32), (2, (8, 8, 0), (8, 8, 31))), {"voxel_size": (1, 1, 1), "segmented": True}
    vascdask.run(mask, tmp_path, **options)
    machine(2, 0.125)
    with pytest.raises(vascdask.VascdaskError, match="of memory, and this machine allows 128 MiB"):
        vascdask.run(mask, tmp_path, overwrite=True, **options)
    assert len(vascdask.run(mask, tmp_path, **options).segments) == 1


def test_the_limits_of_real_workers_are_read():
    image = np.broadcast_to(np.uint16(1), (1024,) * 3)
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://", "processes": False}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, memory_limit="3GiB", **private) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.raises(vascdask.VascdaskError, match="its limit is 3 GiB; lower --chunk"),
    ):
        vascdask.plan(image, voxel_size=(1, 1, 1), chunk=1024, scheduler=client)


def test_a_small_run_is_sized_without_importing_distributed():
    code = """
import sys
from vascdask.pipeline.sizing import ComputeOptions, MemoryModel
for edge in (256, 1024):
    ComputeOptions().sizes_on_this_machine(MemoryModel((edge,) * 3, (1, 1, 1), 2, False))
    print("distributed" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "True"]


def test_bytes_are_spelled_to_three_figures():
    assert [*map(format_bytes, (0, 999, 1010, 1023 * 2**20, 3 * 2**40))] == [
        "0 B",
        "999 B",
        "0.986 KiB",
        "0.999 GiB",
        "3 TiB",
    ]


@pytest.mark.parametrize(
    ("shape", "cores", "chunk"),
    [((100, 1024, 1024), 2, 512), ((100, 1024, 1024), 16, 256), ((25, 512, 512), 2, 256), ((25, 512, 512), 1, 512)],
)
def test_a_thin_stack_gets_large_chunks_unless_they_leave_workers_idle(machine, shape, cores, chunk):
    machine(cores, 64)
    assert ComputeOptions().sizes_on_this_machine(replace(BRAIN, shape=shape)).chunk == chunk
