import numpy as np
import pytest

import vascdask
from vascdask.cli import main
from vascdask.pipeline import job

FORK = [(4, (16, 40, 0), (16, 40, 50)), (3, (16, 40, 50), (16, 70, 90)), (3, (16, 40, 50), (16, 10, 90))]


@pytest.fixture(scope="module")
def fork(tubes):
    return tubes((32, 80, 96), *FORK)


def along_x(result, column):
    x = result.graph.nodes.x_um.to_numpy()[result.graph.ends]
    return sorted(result.segments[column] * np.sign(x[:, 1] - x[:, 0]))


def test_a_run_is_oriented_across_the_parts_of_its_tables(fork, trace, monkeypatch):
    monkeypatch.setattr(job, "REGION_VOXELS", 32)
    result = trace(fork, vessels="veins", chunk=32)
    assert len((result.folder / "segments.parquet").names()) > 1
    assert along_x(result, "outward") == [1, 1, 1]
    assert along_x(result, "flow") == [-1, -1, -1]
    assert sorted(result.segments.branch_order) == [1, 2, 2]


def test_a_run_takes_a_root(fork, trace):
    assert along_x(trace(fork, root=(16, 70, 90)), "outward") == [-1, -1, 1]


def test_orientation_can_be_turned_off(fork, trace):
    assert not trace(fork, orient=False).segments.outward.any()
    with pytest.raises(vascdask.VascdaskError, match="--no-orient"):
        trace(fork, orient=False, vessels="veins")


def test_the_command_copies_a_result_and_overwrites_nothing(fork, trace, tmp_path, capsys):
    result = trace(fork)
    command = ["orient", str(result.folder), "-o", str(tmp_path / "out"), "--vessels", "arteries"]
    assert main(command) == 0
    copy = vascdask.open_result(tmp_path / "out")
    assert along_x(copy, "flow") == [1, 1, 1]
    assert copy.summary["settings"] == result.summary["settings"] | {"vessels": "arteries", "ends": None}
    assert main(command) == 1
    assert "not a new or empty folder" in capsys.readouterr().err
