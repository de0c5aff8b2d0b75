import logging
import uuid
import warnings

import numpy as np
import pytest

from vascdask.errors import VascdaskError
from vascdask.storage import Place


@pytest.fixture
def voxels():
    return np.random.default_rng(0).integers(1, 60000, (6, 10, 14), dtype=np.uint16)


@pytest.fixture
def remote():
    """A folder in an object store that lives in this process."""
    return Place.of(f"memory:///{uuid.uuid4().hex}")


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
