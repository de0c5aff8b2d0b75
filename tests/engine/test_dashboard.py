import logging
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from distributed import Client

import vascdask
from tests.services import LOOPBACK
from vascdask.cli import main
from vascdask.engine import cluster, dashboard
from vascdask.engine.dashboard import DEFAULT_PORT, Dashboard


@pytest.mark.parametrize(
    ("option", "host", "port"),
    [
        (True, LOOPBACK, DEFAULT_PORT),
        (":9000", LOOPBACK, 9000),
        ("9000", LOOPBACK, 9000),
        ("node-7", "node-7", DEFAULT_PORT),
        ("0.0.0.0", "0.0.0.0", DEFAULT_PORT),
        ("0.0.0.0:0", "0.0.0.0", 0),
    ],
)
def test_the_address_is_loopback_unless_a_host_is_named(option, host, port):
    assert Dashboard.of(option) == Dashboard(host, port)


@pytest.mark.parametrize("option", ["http://a:1", "a:b", ":70000", ":", "a:1,b:2"])
def test_a_malformed_address_is_refused(option):
    with pytest.raises(vascdask.VascdaskError, match="HOST:PORT"):
        Dashboard.of(option)


def test_a_small_run_serves_the_page_at_the_link_that_it_prints(small, undisturbed, tmp_path, monkeypatch, same_tables):
    pages, listening = [], set()

    class Visitor(logging.Handler):
        def emit(self, record):
            link = urlsplit(record.getMessage().removeprefix("dashboard: "))
            assert link.hostname == LOOPBACK
            with closing(HTTPConnection(link.netloc)) as connection:
                connection.request("GET", link.path)
                pages.append(connection.getresponse().read())
            listening.update(s.laddr.ip for s in psutil.Process().net_connections() if s.status == "LISTEN")

    monkeypatch.setattr(logging.getLogger("vascdask"), "handlers", [Visitor()])
    assert main(["run", str(small), "-o", str(tmp_path), "--chunk", "32", "--dashboard", "--quiet"]) == 0
    assert [b"Task Stream" in page for page in pages] == [True] and listening == {LOOPBACK}
    same_tables(vascdask.open_result(tmp_path), undisturbed)


@pytest.mark.parametrize("command", ["run", "settings", "plan", "convert", "register", "ingest"])
def test_each_command_that_starts_workers_passes_on_the_address(command, small, undisturbed, tmp_path, monkeypatch):
    class Started(BaseException):
        pass

    def start(count, *, dashboard, **_):
        raise Started(dashboard)

    monkeypatch.setattr(cluster, "on_this_machine", start)
    (tmp_path / "settings.toml").write_text("dashboard = '127.0.0.2:9000'")
    address, graph = ["--dashboard-address", "127.0.0.2:9000"], undisturbed.folder
    arguments = {
        "settings": ["run", small, "--settings", tmp_path / "settings.toml"],
        "register": ["register", graph, graph, *address],
        "ingest": ["ingest", small.parent, "--settle-seconds", 0, *address],
    }.get(command, [command, small, *address])
    with pytest.raises(Started) as caught:
        main([*map(str, arguments), "-o", str(tmp_path / "out")])
    assert caught.value.args == (Dashboard("127.0.0.2", 9000),)


def test_without_bokeh_the_extra_is_named_before_anything_is_written(small, tmp_path, monkeypatch):
    monkeypatch.setattr(dashboard, "find_spec", lambda _: None)
    with pytest.raises(vascdask.VascdaskError, match=re.escape("vascdask[dashboard]")):
        vascdask.run(small, tmp_path / "out", dashboard=True)
    assert not (tmp_path / "out").exists()


def test_a_running_scheduler_gives_its_own_link_and_keeps_its_address(small, tmp_path, caplog):
    with Client(
        processes=False, protocol="tcp://", n_workers=1, host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0"
    ) as client:
        vascdask.convert(small, tmp_path / "a.zarr", dashboard=True)
        assert f"dashboard: {client.dashboard_link}" in caplog.messages
        with pytest.raises(vascdask.VascdaskError, match="keeps its own dashboard address"):
            vascdask.convert(small, tmp_path / "b.zarr", dashboard=":9000")


def test_a_file_in_an_inbox_cannot_open_the_dashboard(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/vascdask.toml").write_text("dashboard = true")
    with pytest.raises(vascdask.VascdaskError, match="may not set dashboard"):
        vascdask.ingest(tmp_path / "inbox", tmp_path / "archive")
