"""Fit the model that tells two vessels that only touch from a junction, on images and masks of phantoms."""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

import numpy as np

from vascdask.core.boxes import Box
from vascdask.methods.calibration.estimation import calibrate_in_memory
from vascdask.methods.contrast_map import contrast_map_of_mask
from vascdask.methods.extraction.block import choose_vessels, measure_axis
from vascdask.methods.extraction.contact_features import contact_features
from vascdask.methods.extraction.contacts import Contacts, find_contacts
from vascdask.methods.extraction.evidence import measure_evidence
from vascdask.methods.extraction.passing import CONTACTS, CONTACTS_FILE
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph
from vascdask.methods.extraction.thinning import medial_axis
from vascdask.methods.image_model import Calibration
from vascdask.methods.segmentation.block import segment
from vascdask.methods.segmentation.lumens import filled_mask
from vascdask.training.crossings import rough_mask, smooth_phantom, tortuous_phantom
from vascdask.training.networks import Rows, fit_network, pick_rows
from vascdask.training.truth import Truth

TORTUOUS_PHANTOMS, SMOOTH_PHANTOMS = 330, 300
HIDDEN, STEPS, MOST_ROWS = (8,), 2000, 300


def fit_passing(seed: int, workers: Executor) -> None:
    """Replace the package's model."""
    found = workers.map(partial(_examples, seed), range(TORTUOUS_PHANTOMS + SMOOTH_PHANTOMS))
    examples = [rows for views in found for rows in views]
    layers = fit_network(CONTACTS, examples, HIDDEN, STEPS, np.random.default_rng(seed))
    np.savez(CONTACTS_FILE, allow_pickle=False, **{f"{CONTACTS}{k}": layer for k, layer in enumerate(layers)})


def _examples(seed: int, number: int) -> list[Rows]:
    return [
        _judge_contacts(skeleton, contacts, context, truth)
        for skeleton, context, truth in _trace_phantom(seed, number)
        if len(skeleton.links) and len(contacts := find_contacts(skeleton, context))
    ]


def _trace_phantom(seed: int, number: int) -> Iterator[tuple[SkeletonGraph, BlockContext, Truth]]:
    """The vessels that the program chooses in its image, and then in its mask."""
    rng = np.random.default_rng([seed, number, 2])
    phantom = (tortuous_phantom if number < TORTUOUS_PHANTOMS else smooth_phantom)(rng)
    if len(phantom.vessels.links) < 2:
        return
    image, size = phantom.image, phantom.voxel_size
    calibration, background = calibrate_in_memory(image, size)
    of_image = BlockContext.whole(segment(image, Box.of(image.shape), background, calibration), calibration)
    of_mask = BlockContext.whole(contrast_map_of_mask(rough_mask(phantom, rng)), Calibration(size))
    for context, is_seen in ((of_image, phantom.is_stained), (of_mask, np.ones(image.shape, bool))):
        skeleton = measure_axis(medial_axis(filled_mask(context.contrast_map, size), size), context)
        yield (
            choose_vessels(measure_evidence(skeleton, context), context),
            context,
            Truth.of(phantom.vessels, size, is_seen),
        )


def _judge_contacts(skeleton: SkeletonGraph, contacts: Contacts, context: BlockContext, truth: Truth) -> Rows:
    """A contact is true if a true vessel runs through each pair of arms, and none leads from one pair to the other.

    One with an arm that lies in no true vessel has no right answer, and is left out.
    """
    rows = np.minimum(2 * contacts.skipped, np.diff(skeleton.chains.offsets)[contacts.chain] // 2)
    points = skeleton.path[contacts.row + contacts.step * rows].reshape(-1, 4, 3)
    to_centre = np.linalg.norm(points - skeleton.position[contacts.junctions].mean(1, keepdims=True), axis=2)
    first, second, across = (
        truth.are_joined(points[:, a], points[:, b], to_centre[:, a] + to_centre[:, b])
        for a, b in ((0, 1), (2, 3), (0, 2))
    )
    is_known = truth.nearest(points)[1].all(1)
    features, true = contact_features(skeleton, contacts, context), first & second & ~across
    return pick_rows(features[is_known], true[is_known], MOST_ROWS)
