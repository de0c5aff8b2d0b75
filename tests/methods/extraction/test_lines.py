from itertools import pairwise

import numpy as np
import pytest

from vascdask.methods.extraction.lines import running_midmean


def midmean_at(row, values, trusted, first, stop, reach):
    for span in (reach, 2 * reach, 4 * reach):
        near = slice(max(row - span, first), min(row + span + 1, stop))
        if len(found := np.sort(values[near][trusted[near]])):
            skip = (len(found) + 1) // 4
            return found[skip : len(found) - skip].mean()
    return values[row]


@pytest.mark.parametrize("share", [0, 0.05, 0.5, 1])
@pytest.mark.parametrize("reach", [1, 3, 12])
def test_the_running_midmean_is_that_of_each_window_alone(share, reach):
    rng, offsets = np.random.default_rng(0), np.array([0, 2, 7, 40, 200])
    values, trusted = rng.integers(0, 12, 200) * 1.0, rng.random(200) < share
    lines = pairwise(offsets)
    expected = [midmean_at(row, values, trusted, *line, reach) for line in lines for row in range(*line)]
    assert running_midmean(values, trusted, offsets, reach) == pytest.approx(expected)
