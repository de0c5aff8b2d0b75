import numpy as np
import pytest
import zarr

import vascdask
from vascdask.cli import main


@pytest.fixture
def huge(tmp_path):
    """A header that claims 100,000³ voxels."""
    array = zarr.create_array(tmp_path / "huge.zarr", shape=(100_000,) * 3, chunks=(32,) * 3, dtype=np.uint8)
    array[8:13, 8:13, :32] = 1
    return str(tmp_path / "huge.zarr")


@pytest.mark.parametrize("command", ["run", "plan", "convert"])
def test_a_volume_past_the_limit_is_refused_in_one_line(huge, tmp_path, capsys, command):
    assert main([command, huge, "-o", str(tmp_path / "out"), "--voxel-size", "1", "1", "1"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "100,000 x 100,000 x 100,000 voxels, and the limit is 20,000,000,000,000" in line
    assert not (tmp_path / "out").exists()


def test_it_can_be_described_and_a_part_of_it_traced(huge, tmp_path):
    assert "too large" in vascdask.info(huge)["problem"]
    part = vascdask.run(huge, tmp_path / "out", voxel_size=(1, 1, 1), segmented=True, roi=(0, 20, 0, 20, 0, 32))
    assert len(part.segments) == 1
