"""Object stores and web servers."""

import json
import signal
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import flask
import pytest
import tifffile
import trustme

import vascdask
from tests.services import LOOPBACK, serving, status_of
from vascdask import VascdaskError
from vascdask.core import object_stores
from vascdask.core.lease import EXPIRY_SECONDS, Busy, lease
from vascdask.core.storage import StorePath


@pytest.fixture(params=["disk", "s3", "gs"])
def folder(request, bucket, tmp_path):
    return StorePath.of(tmp_path if request.param == "disk" else f"{request.param}://{bucket.name}/folder")


def test_a_killed_run_resumes_on_s3_through_transient_errors(write_small, undisturbed, bucket, forked, same_tables):
    image, out = write_small(f"{bucket.url}/in #1%.zarr"), f"{bucket.url}/out"
    first = f"trap('{out}/points.parquet', kill)"
    assert status_of(forked("run", image, "-o", out, "--quiet", first=first)) == -signal.SIGKILL
    with pytest.raises(VascdaskError, match="unfinished"):
        vascdask.open_result(out)
    bucket.refusal = lambda number: {0: "503 Slow Down", 10: "500 Internal Error"}.get(number % 20)
    same_tables(vascdask.run(image, out), undisturbed)
    assert StorePath.of(bucket.url).names() == ["in #1%.zarr", "out"] and "zarr.json" not in StorePath.of(out).names()


def test_google_storage_uses_the_same_code(write_small, undisturbed, bucket, same_tables):
    same_tables(vascdask.run(write_small(f"gs://{bucket.name}/in.zarr"), f"gs://{bucket.name}/out"), undisturbed)


def test_a_refusal_is_one_line_without_the_servers_words(small, bucket):
    with pytest.raises(VascdaskError, match="404"):
        vascdask.run(small, "s3://absent-bucket/out")
    bucket.refusal = lambda _: "403 Forbidden"
    for places in ((small, f"{bucket.url}/out"), (f"{bucket.url}/in.zarr", f"{bucket.url}/out")):
        with pytest.raises(VascdaskError, match="credentials") as caught:
            vascdask.run(*places)
        assert "dummy" not in str(caught.value) and "\n" not in str(caught.value)


def test_a_web_server_is_read_but_not_written(write_small, undisturbed, tmp_path, monkeypatch, same_tables):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(LOOPBACK).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    tifffile.imwrite(tmp_path / "a b.tif", vascdask.open_volume(write_small(tmp_path / "in.zarr")).values)
    with serving(flask.Flask("site", static_folder=tmp_path, static_url_path=""), context) as port:
        site = f"https://{LOOPBACK}:{port}"
        for i, name in enumerate(["in.zarr", "a%20b.tif"]):
            same_tables(vascdask.run(f"{site}/{name}", tmp_path / str(i), voxel_size=(2, 1.3, 1.3)), undisturbed)
        with pytest.raises(VascdaskError, match="read-only"):
            vascdask.run(tmp_path / "in.zarr", f"{site}/out")


def test_an_upload_may_outlast_the_limit_on_silence(bucket, monkeypatch):
    monkeypatch.setattr(object_stores, "STALL_SECONDS", 0.3)
    monkeypatch.setattr(object_stores, "RETRY_SECONDS", 0)
    bucket.refusal, file = lambda _: time.sleep(0.6), StorePath.of(f"{bucket.url}/a")
    file.write(bytes(10**6))
    with pytest.raises(VascdaskError, match="no answer"):
        file.read()
    assert bucket.moto.test_client().get(f"/{bucket.name}/a", headers={"Authorization": "any"}).data == bytes(10**6)


def test_odd_names_are_kept(folder):
    names = sorted(["a b", "a#1", "50%", "%41", "why?", "é+=&", "[x]"])
    for name in names:
        (folder / name / name).write(name.encode())
    assert folder.names() == names
    assert [(folder / name / name).read().decode() for name in names] == names
    folder.delete()
    assert not folder.names()


def test_of_many_rivals_one_gets_the_lease(folder):
    with ExitStack() as held, ThreadPoolExecutor(6) as pool:

        def wins(_):
            with suppress(Busy):
                held.enter_context(lease(folder, folder))
                return 1
            return 0

        assert sum(pool.map(wins, range(6))) == 1
    assert not folder.names()


def test_a_claim_from_another_machine_holds_until_it_expires(folder):
    claim = {"host": "far", "machine": "far", "pid": 1, "renewed": time.time()}
    (folder / "1").write(json.dumps(claim).encode())
    with pytest.raises(Busy, match="process 1 on far"), lease(folder, folder):
        pass
    (folder / "1").write(json.dumps(claim | {"renewed": time.time() - EXPIRY_SECONDS}).encode())
    with lease(folder, folder):
        assert folder.names() == ["2"]
