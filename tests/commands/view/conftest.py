import shutil

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import vascdask
from vascdask.core.storage import StorePath
from vascdask.evaluation.rendering import render
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.volumes.ome import write_ome_zarr

SHAPE, VOXEL_SIZE, ORIGIN = (32, 160, 192), (2, 1, 1), (100, 2000, -300)
# In the plane z = 32 µm, from the origin: a vessel with a gap, a crossing, and a fork.
VESSELS = [
    (3, (32, 30, -5), (32, 30, 80)),
    (3, (32, 30, 112), (32, 30, 200)),
    (3, (32, 90, -5), (32, 90, 200)),
    (3, (32, 55, 50), (32, 170, 50)),
    (3, (32, 90, 140), (32, 170, 150)),
]


@pytest.fixture(scope="session")
def drawn_result(tmp_path_factory):
    """These vessels, traced from an image with long voxels that lies far from the origin."""
    folder = tmp_path_factory.mktemp("drawn")
    light = 20 + 200 * gaussian_filter(render(graph_from_paths(VESSELS), SHAPE, VOXEL_SIZE), 0.8)
    image = np.random.default_rng(0).poisson(light).astype(np.uint16)
    write_ome_zarr(StorePath.of(folder / "image.ome.zarr"), image, VOXEL_SIZE, ORIGIN)
    return vascdask.run(folder / "image.ome.zarr", folder / "result", longest_bridge=0)


@pytest.fixture
def result(drawn_result, tmp_path):
    """A copy, beside which marks may be written."""
    return vascdask.open_result(shutil.copytree(drawn_result.folder.path, tmp_path / "result"))


@pytest.fixture(scope="session")
def at():
    """The place at this y and x from the origin, in the plane of the vessels."""
    return lambda y, x: np.add(ORIGIN, (32.0, y, x))
