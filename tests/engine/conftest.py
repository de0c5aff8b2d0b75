import pytest

import vascdask
from tests.services import bucket, forked, started  # noqa: F401
from vascdask.core.storage import StorePath
from vascdask.volumes.ome import create_ome_zarr


@pytest.fixture(scope="session")
def write_small(phantom):
    """Write an image that has 12 chunks of 32."""

    def write(place):
        image = phantom.image[:40, :64, :96]
        stored = create_ome_zarr(
            StorePath.of(place), image.shape, image.dtype, phantom.voxel_size, (0, 0, 0), (40, 64, 48)
        )
        stored[...] = image
        return place

    return write


@pytest.fixture(scope="session")
def small(write_small, tmp_path_factory):
    return write_small(tmp_path_factory.mktemp("small") / "image.ome.zarr")


@pytest.fixture(scope="session")
def undisturbed(small, tmp_path_factory):
    result = vascdask.run(small, tmp_path_factory.mktemp("undisturbed"), chunk=32)
    assert len(result.segments) > 10
    return result
