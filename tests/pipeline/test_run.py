import re
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
import tifffile
import zarr
from distributed import Client

import vascdask
from vascdask.core.storage import StorePath
from vascdask.engine import cluster
from vascdask.graph.tables import POSITION
from vascdask.volumes.ome import write_ome_zarr

ROUNDING_UM = 1e-4  # a few steps of a float32


def test_the_graph_follows_the_truth(phantom, phantom_result):
    scores = vascdask.score(phantom_result, phantom.truth)
    assert scores["mean_error"] < 0.025
    assert abs(scores["length_bias"]) < 0.02


def test_the_folder_keeps_the_contract(phantom, phantom_result):
    folder = phantom_result.folder.path
    nodes, segments, points = (pd.read_parquet(folder / f"{name}.parquet") for name in ("nodes", "segments", "points"))
    assert segments.segment_id.tolist() == list(range(len(segments)))
    assert nodes.node_id.is_unique and (points.radius_um > 0).all()
    place, by_segment = nodes.set_index("node_id")[POSITION], points.groupby("segment_id")[POSITION]
    assert np.array_equal(by_segment.first(), place.loc[segments.source])
    assert np.array_equal(by_segment.last(), place.loc[segments.target])
    assert 2 not in dict(phantom_result.to_networkx().degree).values()
    mask = zarr.open_array(folder / "mask.ome.zarr" / "0", mode="r")
    assert (mask.shape, mask.dtype) == (phantom.image.shape, np.uint8)
    assert np.unique(mask[:]).tolist() == [0, 1]
    assert phantom_result.summary["format_version"] == phantom_result.summary["chunk_count"] == 1


@pytest.mark.parametrize("options", [{"chunk": 32}, {"chunk": 48, "workers": 2}])
def test_chunks_and_workers_change_nothing(phantom_path, phantom_result, tmp_path, same_tables, options):
    result = vascdask.run(phantom_path, tmp_path, **options)
    assert result.summary["chunk_count"] >= 18
    assert np.array_equal(result.mask, phantom_result.mask)
    same_tables(result, phantom_result, ROUNDING_UM)


def test_blocks_within_a_chunk_change_nothing(phantom, phantom_result, trace, monkeypatch):
    monkeypatch.setattr("vascdask.pipeline.job.SLAB_PLANES", 8)
    assert np.array_equal(trace(phantom.image, phantom.voxel_size).mask, phantom_result.mask)


@pytest.mark.parametrize("kind", ["numpy", "fortran", "dask", "xarray", "tiff", "float"])
def test_every_kind_of_input_gives_one_graph(phantom, phantom_path, phantom_result, tmp_path, same_tables, kind):
    tifffile.imwrite(tmp_path / "stack.tif", phantom.image)
    source = {
        "numpy": phantom.image,
        "fortran": np.asfortranarray(phantom.image),
        "float": phantom.image.astype(float),
        "dask": da.from_array(phantom.image, 50),
        "xarray": vascdask.open_volume(phantom_path),
        "tiff": tmp_path / "stack.tif",
    }[kind]
    size = None if kind == "xarray" else phantom.voxel_size
    same_tables(vascdask.run(source, tmp_path / "out", voxel_size=size), phantom_result)


def test_positions_include_the_translation(phantom, phantom_result, tmp_path):
    write_ome_zarr(StorePath.of(tmp_path / "in.zarr"), phantom.image, phantom.voxel_size, (100, -50, 7))
    moved = vascdask.run(tmp_path / "in.zarr", tmp_path / "out")
    for table in ("nodes", "points"):
        shift = getattr(moved, table)[POSITION] - getattr(phantom_result, table)[POSITION]
        assert np.allclose(shift, (100, -50, 7))


def test_the_callers_client_does_the_work(phantom, phantom_result, tmp_path, same_tables):
    with Client(
        processes=False, protocol="tcp://", n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        result = vascdask.run(da.from_array(phantom.image, 50), tmp_path, voxel_size=phantom.voxel_size, chunk=64)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 8
    same_tables(result, phantom_result, ROUNDING_UM)


def test_our_own_cluster_listens_on_loopback_only_and_leaves_no_process():
    with cluster.on_this_machine(1) as workers:
        worker = psutil.Process(workers.executor.submit(lambda: __import__("os").getpid()).result())
        sockets = [s for p in (psutil.Process(), worker) for s in p.net_connections() if s.status == "LISTEN"]
        assert sockets and {s.laddr.ip for s in sockets} == {"127.0.0.1"}
        assert workers.client.scheduler.address.startswith("tls://")
    assert not worker.is_running()


def test_a_script_needs_no_main_guard(phantom_path, phantom_result, tmp_path):
    call = f"vascdask.run({str(phantom_path)!r}, 'out', workers=2, chunk=64)"
    (tmp_path / "script.py").write_text(f"import vascdask\nprint(len({call}.segments))")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{len(phantom_result.segments)}\n", "")


@pytest.mark.parametrize("kind", ["zero", "constant", "normal", "poisson", "nan", "tiny"])
def test_an_image_with_no_vessels_gives_none(trace, kind):
    rng, shape = np.random.default_rng(0), (64, 96, 96)
    image = {
        "zero": np.zeros(shape, np.uint16),
        "constant": np.full(shape, 7, np.uint8),
        "normal": rng.normal(100, 5, shape),
        "poisson": rng.poisson(0.5, shape).astype(np.uint8),
        "nan": np.full(shape, np.nan),
        "tiny": rng.normal(100, 5, (2, 3, 2)),
    }[kind]
    assert len(trace(image).segments) == 0


def test_progress_numbers_the_steps_of_one_stage(phantom_path, tmp_path, capsys):
    vascdask.run(phantom_path, tmp_path / "result", progress=True)
    labels = re.findall(r"^(.+?) +\d+/\d+ in ", capsys.readouterr().err, re.MULTILINE)
    assert {"paint", "paint 2"} <= set(labels)
    assert len(labels) == len(set(labels))
