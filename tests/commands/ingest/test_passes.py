import errno
import json
import os
import re
import signal
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest
import tifffile
from obstore.exceptions import PermissionDeniedError

import vascdask
from tests.services import status_of, until
from vascdask.cli import main
from vascdask.commands.ingest import command as ingest_command
from vascdask.commands.ingest import processing
from vascdask.core.sheets import read_sheet
from vascdask.core.storage import StorePath
from vascdask.volumes.ome import write_ome_zarr

pytestmark = pytest.mark.usefixtures("threads")
everywhere = pytest.mark.parametrize("places", ["disk", "s3"], indirect=True)


def command(places, *options):
    return ["ingest", str(places[0]), "-o", str(places[1]), *options]


def cohort(archive):
    return read_sheet(archive / "cohort.csv", {"dataset": str}).set_index("dataset")


def index(archive):
    rows = re.findall(r"<tr><td>([^<]*)<td [^>]*>([^<]*)", (archive / "index.html").read().decode())
    return {unescape(name): state for name, state in rows}


def states(archive):
    return vascdask.status(archive)[["state", "attempts"]].to_numpy().tolist()


def test_a_dataset_is_processed_once_and_a_changed_one_beside_the_old(places, stack):
    inbox, archive = places
    (inbox / "a.tif").write(stack(1))
    (inbox / "b.tif").write(stack(2))
    before = sorted(inbox.files())
    assert sorted(vascdask.ingest(*places).done) == ["a.tif", "b.tif"]
    assert sorted(inbox.files()) == before
    assert vascdask.ingest(*places).done_before == ["a.tif", "b.tif"]
    (inbox / "a.tif").write(stack(3))
    assert vascdask.ingest(*places).done == ["a.tif"]
    assert [len(vascdask.open_result(archive / path).segments) for path in vascdask.status(archive).result] == [1, 3, 2]
    assert cohort(archive).segments.to_dict() == {"a.tif": 3, "b.tif": 2}
    for path in vascdask.status(archive).result:
        assert f'href="{path}/report.html"' in (archive / "index.html").read().decode()
        assert (archive / path / "report.html").is_file()


def test_a_lost_record_costs_no_result(places, stack):
    inbox, archive = places
    for count in (1, 2):
        (inbox / "a.tif").write(stack(count))
        (archive / "ledger").delete()
        assert vascdask.ingest(*places).done == ["a.tif"]
    (folder,) = (archive.path / "results").iterdir()
    assert [len(vascdask.open_result(folder / version).segments) for version in ("v1", "v2")] == [1, 2]
    assert cohort(archive).vascdask_version.item() == vascdask.__version__


def test_new_settings_for_the_inbox_redo_nothing_unless_asked(places, stack):
    (places[0] / "a.tif").write(stack())
    vascdask.ingest(*places)
    length, file = cohort(places[1]).length_um.item(), places[0] / "vascdask.toml"
    file.write(file.read().replace(b"1, 1, 1", b"2, 2, 2"))
    assert not vascdask.ingest(*places).done
    assert vascdask.ingest(*places, reprocess=True).done == ["a.tif"]
    assert cohort(places[1]).length_um.item() == pytest.approx(2 * length, rel=0.02)


def test_what_another_release_traced_is_redone_only_if_asked(places, stack):
    (places[0] / "a.tif").write(stack())
    vascdask.ingest(*places)
    assert not vascdask.ingest(*places, reprocess=True).done
    (record,) = (places[1].path / "ledger").iterdir()
    record.write_text(record.read_text().replace(f'"{vascdask.__version__}"', '"0.1.0"'))
    assert not vascdask.ingest(*places).done
    assert vascdask.ingest(*places, reprocess=True).done == ["a.tif"]
    assert cohort(places[1]).vascdask_version.item() == vascdask.__version__


def test_a_copy_in_progress_is_waited_for_even_with_an_old_date(places, stack):
    (places[0] / "a.tif").write(stack()[:500])
    os.utime(places[0].path / "a.tif", (0, 0))
    assert vascdask.ingest(*places, settle_seconds=600).waiting == ["a.tif"]
    assert states(places[1]) == []
    assert index(places[1]) == {"a.tif": "waiting"} and b"<p>1 waiting" in (places[1] / "index.html").read()


def test_the_index_lists_what_waits_for_its_turn_and_what_is_not_read(places, stack, monkeypatch):
    inbox, archive = places
    odd = ["lab/b.oir", "lab/c.OIR", "d.zip", "<b>.txt", "typo.toml", *(f"mri/{i}.mrc" for i in range(30))]
    for name in ["a.tif", *odd, "Thumbs.db", ".hidden", "e.mhd", "e.raw"]:
        (inbox / name).write(stack())
    seen, is_small = [], processing.is_small
    monkeypatch.setattr(ingest_command, "is_small", lambda *given: seen.append(index(archive)) or is_small(*given))
    vascdask.ingest(*places)
    not_read = dict.fromkeys([*odd[:5], "mri/0.mrc and 29 like it"], "not read")
    assert seen[0] == {"a.tif": "waiting", "e.mhd": "waiting"} | not_read
    assert index(archive) == {"a.tif": "done", "e.mhd": "failed"} | not_read
    assert list(cohort(archive).index) == ["a.tif", "e.mhd"]
    (inbox / "a.tif").write(stack(2))
    vascdask.ingest(*places, settle_seconds=600)
    assert index(archive)["a.tif"] == "waiting" and b"/v1/report.html" in (archive / "index.html").read()


def test_a_lasting_fault_is_recorded_and_stops_nothing_else(places, stack, capsys):
    inbox, archive = places
    for name, data in {"cut.tif": stack()[:500], "good.tif": stack(), "typo.tif": stack()}.items():
        (inbox / name).write(data)
    (inbox / "typo.tif.toml").write(b"voxel-sise = [1, 1, 1]")
    assert main(command(places, "--json")) == 3
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert lines[-1]["counts"]["failed"] == 2
    assert main(["status", str(archive), "--json"]) == 0
    cut, good, typo = json.loads(capsys.readouterr().out)
    assert "truncated" in cut["cause"] and good["state"] == "done" and "did you mean voxel-size" in typo["cause"]
    assert main(command(places)) == 0
    assert main(command(places, "--retry-failed")) == 3
    (inbox / "typo.tif.toml").delete()
    (inbox / "cut.tif").write(stack())
    assert main(command(places)) == 0
    assert states(archive) == [["done", 1]] * 3


def test_a_transient_fault_is_retried_a_bounded_number_of_times(places, stack, monkeypatch):
    def fail(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    (places[0] / "a.tif").write(stack())
    with monkeypatch.context() as broken:
        broken.setattr(processing, "run_workflow", fail)
        assert [main(command(places)) for _ in range(4)] == [75, 75, 3, 0]
    assert states(places[1]) == [["failed", 3]] and "Stale" in cohort(places[1]).cause.item()
    assert vascdask.ingest(*places, retry_failed=True).done == ["a.tif"]


def test_a_stores_reply_reaches_no_log_or_record(places, stack, monkeypatch, capsys):
    def fail(*_):
        raise PermissionDeniedError("<AWSAccessKeyId>dummy-key</AWSAccessKeyId>")

    (places[0] / "a.tif").write(stack())
    monkeypatch.setattr(processing, "run_workflow", fail)
    assert main(command(places)) == 3
    assert "PermissionDenied" in (cause := cohort(places[1]).cause.item())
    assert "dummy-key" not in cause + capsys.readouterr().err


def test_odd_names_stay_text(places, stack, capsys):
    inbox, archive = places
    names = ["=1+1.tif", '<img src=x>&"#?.tif', "two\nlines\x1b[2J.tif", "мышь, 1.tif"]
    for name in names:
        (inbox / name).write(stack())
    assert sorted(vascdask.ingest(*places).done) == sorted(names)
    assert sorted(pd.read_csv(archive.path / "cohort.csv").dataset) == sorted(
        ["'=1+1.tif", names[1], r"two\nlines\x1b[2J.tif", names[3]]
    )
    page = (archive / "index.html").read().decode()
    assert "<img" not in page and escape(names[1]) in page
    main(["status", str(archive)])
    assert len(capsys.readouterr().out.splitlines()) == 5


def test_the_settings_can_name_an_atlas_exports_and_a_graph(places, phantom, phantom_result, monkeypatch):
    inbox, archive = places
    monkeypatch.setattr(processing, "SMALL_VOXELS", 0)  # as a large volume goes
    tifffile.imwrite(inbox.path / "a.tif", phantom.image)
    write_ome_zarr(inbox / "atlas.zarr", np.full((8, 8, 8), 7, np.uint16), (25, 25, 25))
    (inbox / "vascdask.toml").write(
        f"""voxel-size = {list(phantom.voxel_size)}
        register-to = "{phantom_result.folder}"
        exports = ["graphml"]
        [measure]
        atlas = "atlas.zarr"
        maps = false""".encode()
    )
    assert vascdask.ingest(*places, settle_seconds=0).done == ["a.tif"]
    result = archive / cohort(archive).result.item()
    assert len(vascdask.load_graph(result / "exports/graph.graphml").segments) == len(phantom_result.segments)
    assert 7 in read_sheet(result / "measures/regions.csv", ["region"]).region_id.tolist()
    assert (result / "registration/node_matches.parquet").is_file()


def test_an_archive_inside_the_inbox_is_no_dataset_and_other_folders_are_refused(places, stack, tmp_path, capsys):
    inbox, _ = places
    (inbox / "a.tif").write(stack())
    assert [vascdask.ingest(inbox, inbox / "archive").done for _ in range(2)] == [["a.tif"], []]
    (StorePath.of(tmp_path) / "theirs/index.html").write(b"")
    for wrong in ((inbox, inbox), (inbox, tmp_path / "theirs"), (tmp_path / "absent", tmp_path / "new")):
        assert main(command(wrong)) == 1
        assert len(capsys.readouterr().err.splitlines()) == 1


@everywhere
def test_overlapping_passes_share_no_dataset(places, stack, forked, threads):
    for i in range(4):
        (places[0] / f"{i}.tif").write(stack())
    # The first pass stalls in its first dataset, holding two claims, while two more race for the rest.
    first = forked(*command(places), first=f"{threads}trap('/written/', lambda: time.sleep(600))")
    until(lambda: len((places[1] / "ledger").names()) == 2)
    assert [status_of(rival) for rival in [forked(*command(places), first=threads) for _ in range(2)]] == [0, 0]
    assert sorted(states(places[1])) == [["done", 1]] * 2 + [["running", 1]] * 2
    assert sorted(cohort(places[1]).state) == ["done", "done", "running", "running"]

    def markers():
        return {file for file in places[1].files() if "/thinned/" in file.name and "/mask/" in file.name}

    until(lambda: any("/solved/" in file.name for file in places[1].files()))
    first.kill()
    first.join()
    kept = markers()
    assert sorted(states(places[1])) == [["done", 1]] * 2 + [["interrupted", 1]] * 2
    assert len(vascdask.ingest(*places).done) == 2
    assert cohort(places[1]).segments.tolist() == [1] * 4 and len(kept) == 3 and kept <= markers()


def test_a_dataset_that_kills_every_pass_is_given_up(places, stack, forked, threads):
    (places[0] / "a.tif").write(stack())
    for _ in range(3):
        assert status_of(forked(*command(places), first=f"{threads}trap('/results/', kill)")) == -signal.SIGKILL
    assert vascdask.ingest(*places).failed == ["a.tif"]


def test_watch_repeats_the_pass_until_it_is_stopped(places, stack, forked, threads):
    watcher = forked(*command(places, "--watch", "--interval", "0.05"), first=threads)
    until((places[1] / "index.html").is_file)
    (places[0] / "a.tif").write(stack())
    until(lambda: states(places[1]) == [["done", 1]])
    watcher.terminate()
    assert status_of(watcher) == 75
