"""Each page of the guide is followed in an empty folder, and what it says of the outcome is checked."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import vascdask
from vascdask.cli import main

GUIDE = Path(__file__).parents[2] / "docs" / "guide"


def run_bash(text):
    """A block of vascdask's commands runs in this process, which saves the start-up of each."""
    lines = text.splitlines()
    if all(line.startswith("vascdask ") for line in lines):
        for line in lines:
            assert main(shlex.split(line, comments=True)[1:]) == 0, line
    else:
        subprocess.run(["bash", "-e", "-c", text], check=True)


@pytest.fixture
def follow(request, code_blocks, tmp_path, monkeypatch):
    """Run the page that the test is named after, which must name and make `files`. Returns its Python variables."""

    def run(*files):
        page = GUIDE / f"{request.node.name.removeprefix('test_').replace('_', '-')}.md"
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
        variables = {"__name__": "__main__"}
        for language, text, is_run in code_blocks(page):
            if is_run and language == "bash":
                run_bash(text)
            elif is_run:
                exec(compile(text, page.name, "exec"), variables)
        assert set(files) <= set(re.findall(r"[\w./-]+", page.read_text(encoding="utf-8")))
        assert [name for name in files if not Path(name).exists()] == []
        return variables

    return run


def test_every_page_has_a_test():
    pages = {f"test_{page.stem.replace('-', '_')}" for page in GUIDE.glob("*.md")}
    assert pages and pages <= globals().keys()


def test_first_stack(follow):
    ran = follow("result/report.html", "result/measures/regions.csv", "vessels.csv")
    exported = pd.read_csv("vessels.csv")
    assert len(exported) == len(ran["result"].segments) > len(ran["capillaries"]) > 0
    assert exported.cut_by_face.any()


def test_judging_and_correcting(follow):
    follow("result/report.html", "result-edits.csv", "edited")
    before, after = (vascdask.score(name, "phantom/truth") for name in ("result", "edited"))
    assert after["C_FNR"] < before["C_FNR"] and after["C_FPR"] < before["C_FPR"]
    assert after["G_FPR"] > before["G_FPR"]


def test_a_study(follow):
    tables = [f"comparison/{name}.csv" for name in ("animals", "tests", "differences")]
    ran = follow("field0/measures/regions.csv", "comparison/groups.png", *tables)
    assert ran["tests"].ci_high["length_density_mm_per_mm3"] < 0
    assert len(pd.read_csv("comparison/animals.csv")) == 6


def test_time_series(follow):
    matched = [f"matched/{name}" for name in ("overlay.png", "changes.csv", "registration.json")]
    states = follow(*matched, "tracks/tracks.png", "tracks/tracks.parquet")["states"]
    changes = pd.read_csv("matched/changes.csv").change
    assert changes[changes.isin(["lost", "gained", "wider", "narrower"])].tolist() == ["lost"]
    assert states[(states == "absent").any(axis=1)].to_numpy().tolist() == [["present", "absent", "present"]]


def test_whole_organs(follow):
    follow("trial/report.html", "organ/measures/regions.csv", "organ.precomputed")
    assert vascdask.open_result("organ").summary["chunk_count"] > 1
    assert {1, 2} <= set(pd.read_csv("organ/measures/regions.csv").region_id)


def test_your_own_network(follow):
    true_radius = follow("with-image/report.html", "mask-alone", "by-function")[
        "phantom"
    ].truth.points.radius_um.median()
    assert vascdask.open_result("with-image").points.radius_um.median() == pytest.approx(true_radius, rel=0.1)
    assert vascdask.open_result("mask-alone").points.radius_um.median() > 1.2 * true_radius


def test_nightly_inbox(follow):
    follow("archive/index.html", "archive/cohort.csv", "archive/results")
    assert vascdask.status("archive").state.tolist() == ["done", "done"]
    assert {"settings", "vascdask_version"} <= set(pd.read_csv("archive/cohort.csv"))
    assert len(list(Path("archive/results").glob("*/v1/exports/graph.csv"))) == 2
