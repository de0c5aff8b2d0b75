import gc

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import vascdask
from vascdask.core.storage import StorePath
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.pipeline.compilation import ensure_compiled
from vascdask.volumes.ome import write_ome_zarr

# Property tests try the same few examples in every run. They have no deadline, as the first may compile a kernel.
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # nothing that is imported becomes garbage, so the collector need not visit it again


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    """Test processes share one cache of kernels, and must not write it at once."""
    ensure_compiled()


@pytest.fixture(scope="session")
def phantom():
    return make_phantom("lightsheet", (72, 128, 128), seed=3)


@pytest.fixture(scope="session")
def phantom_path(phantom, tmp_path_factory):
    path = tmp_path_factory.mktemp("phantom") / "image.ome.zarr"
    write_ome_zarr(StorePath.of(path), phantom.image, phantom.voxel_size)
    return path


@pytest.fixture(scope="session")
def phantom_result(phantom_path, tmp_path_factory):
    """The phantom traced in one chunk. Tests must not change the folder."""
    return vascdask.run(phantom_path, tmp_path_factory.mktemp("traced") / "result")


@pytest.fixture(scope="session")
def tubes():
    """A mask of vessels given as (radius, point, point, ...)."""
    return lambda shape, *vessels, voxel_size=(1, 1, 1): render(graph_from_paths(vessels), shape, voxel_size) >= 0.5


@pytest.fixture
def trace(tmp_path_factory):
    """Run on an array; a boolean one is a mask."""

    def run(array, voxel_size=(1, 1, 1), **options):
        options = {"segmented": True} | options if array.dtype == bool else options
        return vascdask.run(array, tmp_path_factory.mktemp("run"), voxel_size=voxel_size, **options)

    return run


@pytest.fixture(scope="session")
def same_tables():
    def check(one, other, atol=1e-3):
        for name in ("nodes", "segments", "points"):
            a, b = getattr(one, name), getattr(other, name)
            assert list(a) == list(b)
            np.testing.assert_allclose(a.to_numpy(float), b.to_numpy(float), rtol=0, atol=atol)

    return check
