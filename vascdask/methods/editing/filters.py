"""Remove what is excluded, short or apart."""

from collections.abc import Callable

import numpy as np

from vascdask.graph import polylines
from vascdask.graph.chains import chains
from vascdask.graph.proximity import label_pieces
from vascdask.methods.editing.draft import Draft

Test = Callable[[np.ndarray], np.ndarray]  # of points of shape (4, n): z, y, x and radius


def remove_excluded(draft: Draft, is_excluded: Test, longest_step: float) -> None:
    """Cut the vessels where they enter an excluded region, to within `longest_step`, and keep what is outside."""
    for edges, steps in draft.batches():
        fine = steps.subdivide(longest_step)
        outside = ~is_excluded(fine.points)
        touched = ~np.logical_and.reduceat(outside, fine.offsets[:-1])
        draft.remove(edges[touched])
        for i in np.flatnonzero(touched & np.logical_or.reduceat(outside, fine.offsets[:-1])):
            own = slice(fine.offsets[i], fine.offsets[i + 1])
            _keep_outside(draft, edges[i], fine.points[:, own].T.copy(), outside[own])


def prune_spurs(draft: Draft, shortest: float, are_dead_ends: Test) -> None:
    """Remove the segments from a junction to a dead end that are shorter than `shortest`, until none is left.

    The shortest go first, and a junction keeps two arms, so a vessel that ends in a small fork keeps its length.
    """
    nodes = draft.nodes
    while len(kept := draft.kept):
        links = draft.edges["ends"][kept]
        whole, degrees = chains(links, len(nodes)), np.bincount(links.ravel(), minlength=len(nodes))
        lengths = polylines.sums(draft.edges["length"][kept[whole.links]], whole.link_offsets)
        tips, bases = np.take_along_axis(whole.ends, degrees[whole.ends].argsort(1), 1).T
        spurs = np.flatnonzero((lengths < shortest) & (degrees[tips] == 1) & (degrees[bases] > 2))
        spurs = spurs[are_dead_ends(nodes[tips[spurs]].T)]
        if not len(spurs):
            return
        spurs = spurs[np.lexsort((lengths[spurs], bases[spurs]))]
        rank = np.arange(len(spurs)) - np.searchsorted(bases[spurs], bases[spurs])
        draft.remove(kept[whole.links[np.isin(whole.link_owners, spurs[rank < degrees[bases[spurs]] - 2])]])


def remove_short_pieces(draft: Draft, shortest: float) -> None:
    """Remove the connected pieces whose vessels add up to less than `shortest`."""
    pieces, lengths = _measure_pieces(draft)
    draft.remove(draft.kept[lengths[pieces] < shortest])


def keep_largest_piece(draft: Draft) -> None:
    pieces, lengths = _measure_pieces(draft)
    if len(pieces):
        draft.remove(draft.kept[pieces != pieces[lengths[pieces].argmax()]])


def _measure_pieces(draft: Draft) -> tuple[np.ndarray, np.ndarray]:
    """The connected piece of each edge that is kept, and the length of each piece."""
    edges = draft.edges[draft.kept]
    pieces = label_pieces(edges["ends"])
    return pieces, np.bincount(pieces, edges["length"])


def _keep_outside(draft: Draft, edge: int, path: np.ndarray, outside: np.ndarray) -> None:
    source, target = draft.edges["ends"][edge]
    for start, stop in np.flatnonzero(np.diff(outside, prepend=False, append=False)).reshape(-1, 2):
        if stop - start > 1:
            first = source if start == 0 else draft.add_node(path[start])
            last = target if stop == len(path) else draft.add_node(path[stop - 1])
            draft.add_edge((first, last), path[start:stop], edge)
