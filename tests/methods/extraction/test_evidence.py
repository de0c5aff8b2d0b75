"""The learned evidence depends on the image around a point, and on nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from vascdask.methods.contrast_map import VESSEL, code_of
from vascdask.methods.extraction import evidence, networks
from vascdask.methods.extraction.block import measure_axis
from vascdask.methods.extraction.patches import patch_features
from vascdask.methods.extraction.skeleton import BlockContext
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.image_model import Calibration

SHAPE, SIZE = (40, 64, 120), (1.0, 1.0, 1.0)
CALIBRATION = Calibration(SIZE, 2, 2, (1, 1, 1), 0.7, contrast=25, is_mask=False)


@pytest.fixture
def traced(tubes):
    """A vessel, and a cell beside it."""
    dye = tubes(SHAPE, (2, (15, 12, -5), (24, 23, 130)), (3.5, (20, 46, 58), (21, 48, 63)))
    contrast = 30 * ndimage.gaussian_filter(dye.astype(np.float32), 1.2)
    context = BlockContext.whole(code_of(contrast) + np.uint8(VESSEL) * (contrast > 8), CALIBRATION)
    return measure_axis(medial_axis(contrast > 8, SIZE), context), context


def test_a_vessel_is_likely_and_a_cell_is_not(traced):
    skeleton = evidence.measure_evidence(*traced)
    odds, in_cell = skeleton.evidence[skeleton.chains.vertices], skeleton.path[:, 1] > 35
    assert np.median(odds[~in_cell]) > 3
    assert odds[in_cell].mean() < 1


@pytest.mark.parametrize("axis", range(3))
def test_a_mirror_image_has_the_same_patches(traced, axis):
    skeleton, context = traced
    position, rows = skeleton.position.copy(), np.flatnonzero(skeleton.path[:, 1] < 35)
    position[:, axis] = SHAPE[axis] - 1 - position[:, axis]
    mirrored = replace(context, contrast_map=np.flip(context.contrast_map, axis).copy())
    (own,), (other,) = (
        patch_features(skeleton, rows, context),
        patch_features(skeleton.replace_values(position=position), rows, mirrored),
    )
    np.testing.assert_allclose(other, own, atol=1e-4)


def test_the_odds_of_a_row_do_not_depend_on_its_batch():
    model = networks.load_model(evidence.PATCHES)
    features = np.random.default_rng(0).uniform(-2, 1, (200, len(model[0]) - 1))
    alone = [networks.log_odds(model, row[None])[0] for row in features]
    assert networks.log_odds(model, features).tolist() == alone


def test_a_false_stretch_is_cut_out_of_a_long_chain(traced):
    skeleton, context = traced
    odds = np.where(np.abs(skeleton.position[:, 2] - 60) < 15, -3.0, 4.0)
    cut = evidence.cut_false_stretches(skeleton.replace_values(evidence=odds), context)
    assert cut.lengths.tolist() == pytest.approx([45, 45], abs=3)
