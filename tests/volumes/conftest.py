import logging
import pickle
import uuid
import warnings
from pathlib import Path

import numpy as np
import pytest

from vascdask.core.storage import StorePath
from vascdask.errors import VascdaskError
from vascdask.volumes import open_source


@pytest.fixture
def voxels():
    return np.random.default_rng(0).integers(1, 60000, (6, 10, 14), dtype=np.uint16)


@pytest.fixture
def remote():
    """A folder in an object store that lives in this process."""
    return StorePath.of(f"memory:///{uuid.uuid4().hex}")


@pytest.fixture
def reads(tmp_path, remote):
    """Check that a path under `tmp_path`, and its copy in an object store, read like an array. Returns the source."""

    def check(path, expected, voxel_size=None, **choices):
        remote.delete()
        for file in filter(Path.is_file, tmp_path.rglob("*")):
            (remote / str(file.relative_to(tmp_path.parent))).write(file.read_bytes())
        for location in (remote / str(path.relative_to(tmp_path.parent)), path):
            source = open_source(location, None if voxel_size else (1, 1, 1), **choices)
            assert source.voxel_size == pytest.approx(voxel_size or (1, 1, 1), rel=1e-12)
            array = pickle.loads(pickle.dumps(source.array))
            for key in (np.s_[...], np.s_[1:5, 3:8, 2:9], np.s_[::2, 1::3, ::4], np.s_[-1], np.s_[:, 4:4]):
                np.testing.assert_array_equal(array[key], expected[key], strict=True)
        return source

    return check


@pytest.fixture
def refused(caplog, capfd):
    """Check that a call fails with one line that matches, and says nothing else."""

    def check(match, function, *arguments, **options):
        caplog.clear()
        with (
            caplog.at_level(logging.WARNING),
            warnings.catch_warnings(record=True) as warned,
            pytest.raises(VascdaskError, match=match) as caught,
        ):
            function(*arguments, **options)
        assert "\n" not in str(caught.value)
        assert (caplog.text, warned, *capfd.readouterr()) == ("", [], "", "")

    return check
