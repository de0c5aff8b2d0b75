from itertools import product

import numpy as np
import pytest
import xarray

from tests.services import bucket  # noqa: F401
from vascdask.commands.measure.command import measure
from vascdask.evaluation.typed_graphs import graph_from_paths


@pytest.fixture
def measured(tmp_path_factory):
    """Measure a graph into a new folder, without maps unless they are asked for."""
    return lambda graph, **options: measure(graph, tmp_path_factory.mktemp("measures"), **{"maps": False} | options)


@pytest.fixture(scope="session")
def volume():
    """An array whose low corner is at the origin, with cubic voxels of this size."""

    def placed(array, size):
        centres = {axis: size * (np.arange(count) + 0.5) for axis, count in zip("zyx", array.shape, strict=True)}
        return xarray.DataArray(array, centres, ("z", "y", "x"))

    return placed


@pytest.fixture(scope="session")
def lattice():
    """Vessels of radius 2 on a cubic lattice of 50 µm, from face to face of a cube of 200 µm.

    Each 50 µm cell holds a junction, 150 µm of vessel and two loops.
    """
    stops = [0, 25, 75, 125, 175, 200]
    return graph_from_paths(
        [
            (2, np.roll([stops[i], a, b], axis), np.roll([stops[i + 1], a, b], axis))
            for axis, i, a, b in product(range(3), range(5), stops[1:-1], stops[1:-1])
        ]
    )
