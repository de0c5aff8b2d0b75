import io

import numpy as np
import pytest
import tifffile

from tests.services import bucket, forked  # noqa: F401
from vascdask.core.storage import StorePath
from vascdask.engine import cluster

SETTINGS = b"voxel-size = [1, 1, 1]\nsegmented = true\n[ingest]\nsettle-seconds = 0\n"


@pytest.fixture(scope="session")
def stack():
    """The bytes of a TIFF mask with `count` straight vessels."""

    def made(count=1):
        mask, buffer = np.zeros((12, 10 * count + 2, 24), np.uint8), io.BytesIO()
        for i in range(count):
            mask[4:8, 10 * i + 4 : 10 * i + 8] = 1
        tifffile.imwrite(buffer, mask)
        return buffer.getvalue()

    return made


@pytest.fixture
def places(request, tmp_path):
    """An inbox that holds only its settings, and an archive; on disk unless the parameter is "s3"."""
    on_s3 = getattr(request, "param", "") == "s3"
    root = StorePath.of(request.getfixturevalue("bucket").url if on_s3 else tmp_path)
    (root / "inbox/vascdask.toml").write(SETTINGS)
    return root / "inbox", root / "archive"


@pytest.fixture
def threads(monkeypatch):
    """A thread in place of the private cluster, which is slow to start. The value is code that does the same."""
    monkeypatch.setattr(cluster, "on_this_machine", lambda _, **__: cluster.in_this_process(1))
    return "from vascdask.engine import cluster; cluster.on_this_machine = lambda _, **__: cluster.in_this_process(1)\n"
