import numpy as np
import pytest
from scipy import ndimage

from vascdask.pipeline.workspace import Workspace
from vascdask.settings import MASK
from vascdask.volumes.arrays import StoredArray

SHAPE = (40, 72, 90)


@pytest.fixture(scope="session")
def vessels(tubes):
    """Two vessels of radius 3 along x."""
    return tubes(SHAPE, (3, (14, 20, -5), (14, 20, 95)), (3, (26, 40, -5), (26, 44, 95)))


@pytest.fixture(scope="session")
def image_of():
    def image_of(mask):
        noise = np.random.default_rng(0).normal(0, 10, mask.shape)
        return (100 + 200 * ndimage.gaussian_filter(mask * 1.0, 0.8) + noise).astype(np.uint16)

    return image_of


@pytest.fixture(scope="session")
def image(vessels, image_of):
    return image_of(vessels)


@pytest.fixture(scope="session")
def given_mask():
    """The mask that the user's segmenter made in a run."""
    return lambda result: StoredArray(Workspace(result.folder).of(MASK, "given/mask.zarr"))[:, :, :]
