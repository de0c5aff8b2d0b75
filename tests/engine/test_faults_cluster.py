"""A cluster that someone else started: `dask scheduler` and `dask worker`, with TLS."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import dask.config
import pytest
import trustme
from distributed import Client, Security

import vascdask
from tests.services import LOOPBACK, until
from vascdask import VascdaskError
from vascdask.engine import cluster

PRIVATE = ("--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0")


def tls_settings(folder):
    authority, settings = trustme.CA(), {"require-encryption": True, "tls.ca-file": str(folder / "ca.pem")}
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("dask").private_key_and_cert_chain_pem.write_to_path(folder / "dask.pem")
    settings |= {f"tls.{role}.cert": str(folder / "dask.pem") for role in ("scheduler", "worker", "client")}
    return {f"distributed.comm.{name}": value for name, value in settings.items()}


def test_workers_come_and_go_over_tls_with_no_shared_disk(
    write_small, undisturbed, bucket, tmp_path, started, same_tables, monkeypatch, caplog
):
    settings = tls_settings(tmp_path)
    names = ("DASK_" + name.upper().replace(".", "__").replace("-", "_") for name in settings)
    environment = os.environ | dict(zip(names, map(str, settings.values()), strict=True))
    file = tmp_path / "scheduler.json"
    arguments = ("--protocol", "tls", "--port", 0, "--scheduler-file", file, *PRIVATE)
    scheduler = started("dask", "scheduler", *arguments, env=environment)
    address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]

    def worker():
        arguments = ("--no-nanny", "--nthreads", 1, "--memory-limit", 0, "--local-directory", tmp_path, *PRIVATE)
        return started("dask", "worker", address, *arguments, env=environment | {"AWS_ACCESS_KEY_ID": "workers-own"})

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    image, out = write_small(f"{bucket.url}/in.zarr"), f"{bucket.url}/out"
    (tmp_path / "other").mkdir()
    for stranger in ({}, tls_settings(tmp_path / "other") | {"distributed.comm.tls.ca-file": str(tmp_path / "ca.pem")}):
        with dask.config.set(stranger), pytest.raises(VascdaskError, match="cannot reach a Dask scheduler"):
            vascdask.run(image, out, scheduler=address)

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 60)
    with dask.config.set(settings), ThreadPoolExecutor() as pool:
        try:
            with Client(address, security=Security(), set_as_default=False) as watcher:

                def has_finished(count):
                    assert not run.done(), run.result()
                    return sum(watcher.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= count

                run = pool.submit(vascdask.run, image, out, scheduler=address, chunk=32)
                until(lambda: "waiting for a worker" in caplog.text)
                first = worker()
                until(lambda: has_finished(5))
                first.kill()
                second, _ = worker(), worker()
                until(lambda: len(watcher.nthreads()) == 2 and has_finished(8))
            second.terminate()
            same_tables(run.result(), undisturbed)
            assert bucket.keys == {"dummy-key", "workers-own"}

            before, run = bucket.requests, pool.submit(vascdask.run, image, f"{out}2", scheduler=address, chunk=32)
            until(lambda: bucket.requests > before + 100)
        finally:
            scheduler.kill()
        with pytest.raises(VascdaskError, match="lost the scheduler"):
            run.result()
