"""Fixtures for real processes and servers. Everything listens on loopback, and every credential is a dummy."""

import json
import logging
import multiprocessing
import os
import re
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import quote, unquote

import psutil
import pytest
from werkzeug.serving import make_server

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 180

# Calls `action` just before the `count`-th write or move whose target holds `part`.
TRAP = """
import os, signal, sys, time
from vascdask.cli import main
from vascdask.core.storage import StorePath

def trap(part, action, count=1):
    seen = []
    def watched(method, target):
        def call(*arguments):
            if part in str(arguments[target]) and (seen.append(1) or len(seen) == count):
                action()
            return method(*arguments)
        return call
    StorePath._put, StorePath.move_to = watched(StorePath._put, 0), watched(StorePath.move_to, 1)

def kill():
    os.kill(os.getpid(), signal.SIGKILL)
"""


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def has_ended(process: psutil.Process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def forked():
    """Start `vascdask ARGUMENTS` after the code `first`, in a process that has the slow imports behind it."""
    context, processes = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["vascdask.commands.run.command", "distributed"])

    def start(*arguments, first=""):
        code = f"{TRAP}\nos.environ.update(environment)\n{first}\nsys.exit(main(arguments))"
        names = {"arguments": list(map(str, arguments)), "environment": dict(os.environ)}
        processes.append(context.Process(target=exec, args=(code, names)))
        processes[-1].start()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.join()


def status_of(process):
    process.join(PATIENCE_SECONDS)
    return process.exitcode


@pytest.fixture
def started():
    """Start `python -m ARGUMENTS`."""
    processes = []

    def start(*arguments, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(subprocess.Popen(command, **{"stderr": subprocess.DEVNULL} | options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@contextmanager
def serving(application, ssl_context=None):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(LOOPBACK, 0, application, threaded=True, ssl_context=ssl_context)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server.port
    finally:
        server.shutdown()
        server.server_close()


class Bucket:
    """moto's S3 server. It also answers Google's XML API, which differs in two headers and in its quoting."""

    def __init__(self):
        from moto.server import create_backend_app

        self.name, self.moto, self.lock = f"bucket{uuid.uuid4().hex}", create_backend_app("s3"), threading.Lock()
        self.url, self.requests, self.refusal = f"s3://{self.name}", 0, lambda number: None
        self.keys = set()

    def __call__(self, request, respond):
        for name in ("RAW_URI", "REQUEST_URI"):
            path, mark, query = request[name].partition("?")
            request[name] = quote(unquote(path)) + mark + query
        if source := request.get("HTTP_X_GOOG_COPY_SOURCE"):
            request["HTTP_X_AMZ_COPY_SOURCE"] = unquote(source)
        if request.get("HTTP_X_GOOG_IF_GENERATION_MATCH") == "0":
            request["HTTP_IF_NONE_MATCH"] = "*"
        self.keys.update(re.findall(r"Credential=([^/]+)", request.get("HTTP_AUTHORIZATION", "")))
        request["HTTP_AUTHORIZATION"] = "any"  # moto keeps objects from the anonymous
        with self.lock:  # moto's create-only write is not atomic, as S3's is
            self.requests += 1
            if status := self.refusal(self.requests):
                request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
                respond(status, [("Content-Length", "0" if request["REQUEST_METHOD"] == "HEAD" else "9")])
                return [] if request["REQUEST_METHOD"] == "HEAD" else [b"dummy-key"]
            return list(self.moto(request, respond))


@pytest.fixture
def bucket(monkeypatch):
    """A new bucket, as `bucket.url`. `bucket.refusal` maps a request's number to an HTTP error, or to None."""
    bucket = Bucket()
    with serving(bucket) as port:
        address = f"{LOOPBACK}:{port}"
        bucket.endpoint = f"http://{address}"
        account = {"gcs_base_url": f"http://{address}", "disable_oauth": True}
        account |= dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
        for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "SERVICE_ACCOUNT"))]:
            monkeypatch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_METADATA_ENDPOINT": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "dummy-key",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_REGION": "us-east-1",
            "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account),
            "GCE_METADATA_HOST": address,
            "GCE_METADATA_IP": address,
        }.items():
            monkeypatch.setenv(name, value)
        connection = HTTPConnection(address)
        connection.request("PUT", f"/{bucket.name}")
        assert connection.getresponse().status == 200
        connection.close()
        yield bucket
