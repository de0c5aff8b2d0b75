import runpy
from pathlib import Path

import pytest

from tests.services import bucket  # noqa: F401


@pytest.mark.parametrize("script", sorted(Path(__file__).parents[1].glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs_and_says_what_it_found(script, bucket, tmp_path, monkeypatch, capsys):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VASCDASK_BUCKET", bucket.url)
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip()
