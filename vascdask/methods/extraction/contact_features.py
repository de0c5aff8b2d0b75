"""What the learned model is told of two vessels that may only touch: how well each runs on, and how far they miss."""

import numpy as np

from vascdask.methods.extraction import probes
from vascdask.methods.extraction.contacts import NO_LINK, Contacts
from vascdask.methods.extraction.discs import blur_along
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

ARM_SAMPLES = np.array([1, 1.5, 2])  # times the rows that thinning disturbed: where an arm's own values are read
LONGEST_ARM = 4.0  # wall distances of its junction; a longer one may run out of sight
CLEAREST = 40.0  # noise units; more contrast than this, or a mask's, tells no more


def contact_features(skeleton: SkeletonGraph, contacts: Contacts, context: BlockContext) -> np.ndarray:
    """A row for each contact. It is the same whichever vessel comes first, and whichever way each runs."""
    chains, unit, calibration = skeleton.chains, context.unit, context.calibration
    inward = np.minimum(
        contacts.skipped[..., None] * ARM_SAMPLES + 1, np.diff(chains.offsets)[contacts.chain, None] / 2
    )
    on_arms = chains.vertices[contacts.row[..., None] + contacts.step[..., None] * inward.astype(int)]
    radii, walls, contrasts = (
        np.log(np.maximum(values[on_arms], 0.3)).mean(3)
        for values in (skeleton.radius / unit, skeleton.wall_distance / unit, skeleton.contrast)
    )
    radius, wall, contrast = unit * np.exp(radii.mean(2)), unit * np.exp(walls.mean(2)), contrasts.mean(2)
    length = np.maximum(np.linalg.norm(contacts.chords, axis=2), 1e-3 * unit)
    ways = contacts.chords / length[..., None]
    first, second = contacts.inward[:, :, 0] - ways, -contacts.inward[:, :, 1] - ways
    offset, bend = (np.linalg.norm(first + sign * second, axis=2) for sign in (1, -1))
    along = _log_contrasts(contacts.sampled_courses, context) - contrast[..., None]
    at_junction = skeleton.wall_distance[chains.vertices[contacts.row]]
    of_vessels = [
        *(np.abs(np.diff(values))[..., 0] for values in (radii, walls, contrasts)),
        np.log(radius / unit),
        np.log(wall / radius),
        offset,
        np.arcsinh(offset * length / wall / 2),
        bend,
        np.log(length / wall + 0.5),
        np.abs(ways[..., 0]),
        along.min(2),
        along.max(2),
        np.log(at_junction.max(2) / wall),
        np.minimum(skeleton.lengths[contacts.chain] / at_junction, LONGEST_ARM).min(2),
        skeleton.bridged[chains.vertices[contacts.row + contacts.step]].any(2),
    ]
    thin_first = np.argsort(radius, axis=1)
    by_width = np.take_along_axis(np.stack(of_vessels, 2), thin_first[..., None], 1).reshape(-1, 2 * len(of_vessels))

    one, other = contacts.nearest_points
    miss = np.maximum(np.linalg.norm(other - one, axis=1), 1e-3 * unit)
    across = (other - one) / miss[:, None]
    between = _log_contrasts(one[:, None] + np.linspace(0, 1, 7)[:, None] * (other - one)[:, None], context)
    has_link = contacts.link != NO_LINK
    neck = skeleton.thinnest[contacts.link]
    neck = np.where(has_link, neck, at_junction[:, 0, 0])
    link = np.diff(skeleton.position[contacts.junctions], axis=1)[:, 0] / wall.sum(1, keepdims=True)
    shared = [
        np.arcsinh(2 * miss / radius.sum(1)),
        np.arcsinh(2 * miss / wall.sum(1)),
        np.arcsinh((miss - radius.max(1)) / radius.min(1)),
        np.arcsinh(miss / blur_along(across, calibration.total_blur)),
        np.abs(across[:, 0]),
        np.abs(np.vecdot(ways[:, 0], ways[:, 1])),
        np.abs(contrast[:, 0] - contrast[:, 1]),
        np.minimum(contrast.min(1), np.log(CLEAREST)),
        between.min(1) - contrast.min(1),
        between.min(1) - between[:, [0, -1]].min(1),
        between[:, 3] - contrast.max(1),
        np.log(neck / wall.min(1)),
        np.log(neck / at_junction.min((1, 2))),
        np.linalg.norm(link, axis=1),
        np.abs(np.vecdot(link, across)),
        has_link & (chains.vertices[contacts.row[:, 0, 0]] == chains.vertices[contacts.row[:, 0, 1]]),
    ]
    of_volume = [
        calibration.is_mask,
        *np.log([calibration.spacing.max(), *calibration.total_blur[:2]] / np.array(unit)),
    ]
    return np.column_stack([by_width, *shared, np.tile(of_volume, (len(contacts), 1))])


def _log_contrasts(points: np.ndarray, context: BlockContext) -> np.ndarray:
    return np.log(probes.contrasts_at(context.sampler, points.reshape(-1, 3)).clip(1)).reshape(points.shape[:-1])
