"""Part the vessels that cross or touch without joining.

The program has a variable for each way to read a place with four arms as two vessels. Its utility is the log-odds of
that reading, by a small network that `vascdask.training` fits. A junction takes part in at most one reading.
"""

from dataclasses import replace

import numpy as np

from vascdask.methods.extraction.contact_features import contact_features
from vascdask.methods.extraction.contacts import NO_LINK, Contacts, find_contacts
from vascdask.methods.extraction.networks import MODELS_FILE, load_model, log_odds
from vascdask.methods.extraction.program import NOWHERE, BinaryProgram, solve
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph

CONTACTS = "contacts"  # the name of the model
CONTACTS_FILE = MODELS_FILE.with_name("passing.npz")
PASSING_ODDS = 2.75  # the log-odds that a contact needs, as the phantoms have far more of them than tissue has


def part_vessels(skeleton: SkeletonGraph, context: BlockContext) -> SkeletonGraph:
    if not len(contacts := find_contacts(skeleton, context)):
        return skeleton
    odds = log_odds(load_model(CONTACTS, CONTACTS_FILE), contact_features(skeleton, contacts, context))
    chosen = solve(build_program(contacts, odds - PASSING_ODDS))
    return let_pass(skeleton, contacts.subset(chosen)) if chosen.any() else skeleton


def build_program(contacts: Contacts, utility: np.ndarray) -> BinaryProgram:
    """No variable ends at a node, as the chains have been chosen. Those that share a junction sum to at most 1."""
    count = len(contacts)
    groups = np.unique(contacts.junctions.ravel(), return_inverse=True)[1]
    exclusive = np.unique(np.column_stack([groups, np.arange(count).repeat(2)]), axis=0)
    ends, certain = np.full((count, 2), NOWHERE), np.zeros(count, bool)
    return BinaryProgram(ends, utility, certain, np.empty((0, 4)), np.empty((0, 2), int), exclusive)


def let_pass(skeleton: SkeletonGraph, contacts: Contacts) -> SkeletonGraph:
    """Drop the junctions and their links, join the arms in pairs, and put each vessel back on its own course.

    No vertex is added, so each still has a voxel and a key of its own.
    """
    vertices = skeleton.chains.vertices
    away = np.arange(1, contacts.skipped.max())
    is_moved = away < contacts.skipped[..., None]
    moved = vertices[(contacts.row[..., None] + contacts.step[..., None] * away)[is_moved]]
    shares = (contacts.skipped[..., None] - away) / (contacts.skipped.sum(2) - 1)[..., None, None]
    shares[:, :, 1] = 1 - shares[:, :, 1]
    position, radius, wall_distance = skeleton.position.copy(), skeleton.radius.copy(), skeleton.wall_distance.copy()
    position[moved] = contacts.courses(shares.reshape(len(contacts), 2, -1)).reshape(*shares.shape, 3)[is_moved]
    # The other vessel widens an arm's profile for a little further than it draws its axis.
    clear = np.minimum(contacts.skipped * 3 // 2, np.diff(skeleton.chains.link_offsets)[contacts.chain] // 2)
    starts = vertices[contacts.row + contacts.step * np.maximum(clear, contacts.skipped)][..., None]
    for values in (radius, wall_distance):
        values[moved] = (values[starts[:, :, :1]] * (1 - shares) + values[starts[:, :, 1:]] * shares)[is_moved]

    dropped = skeleton.by_link(np.isin(np.arange(len(skeleton.chains)), contacts.link[contacts.link != NO_LINK]))
    dropped |= np.isin(skeleton.links, contacts.junctions).any(1)
    links = np.vstack([skeleton.links[~dropped], vertices[contacts.row + contacts.step].reshape(-1, 2)])
    return replace(skeleton, position=position, radius=radius, wall_distance=wall_distance, links=links)
