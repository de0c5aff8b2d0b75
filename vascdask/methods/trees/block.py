"""The steps of the tree method that follow the filter, for the points around one chunk."""

from dataclasses import dataclass

import numpy as np

from vascdask.core.boxes import Box, Index
from vascdask.core.devices import CPU, Device
from vascdask.graph.pieces import Pieces
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees import forks, topology
from vascdask.methods.trees.energy import fit_tangents
from vascdask.methods.trees.neighbours import DEEPEST_DIP, NEAR, chords, dips, find_neighbours, longest_gap
from vascdask.methods.trees.ridges import Scales, estimate_radii, suppress_across_scales

MARGIN = 16  # voxels past the longest link, over which a line's fit or a fork's arm still matters


@dataclass(frozen=True)
class Neighbourhood:
    """RIDGE records in order of key, the pairs of them that may be joined, and the image's dip between each pair."""

    points: np.ndarray
    pairs: np.ndarray
    dips: np.ndarray
    voxel: float  # the longest side


def halo(calibration: Calibration) -> Index:
    voxel = max(calibration.voxel_size)
    reach = longest_gap(Scales.of(calibration).total_blur[-2], voxel) + MARGIN * voxel
    return tuple(np.ceil(reach / calibration.spacing).astype(int).tolist())


def inside(box: Box, keys: np.ndarray, shape: Index) -> np.ndarray:
    return box.holds(np.column_stack(np.unravel_index(keys, shape)))


def find_neighbourhood(
    points: np.ndarray, image: np.ndarray, window: Box, lumen: float, calibration: Calibration, longest: float | None
) -> Neighbourhood:
    """From the ridge points of all scales in a window, and the image that fills it."""
    voxel = max(calibration.voxel_size)
    points = estimate_radii(suppress_across_scales(points, voxel), lumen)
    pairs = find_neighbours(points, voxel, np.inf if longest is None else longest)
    dip = dips(points, pairs, image, np.array(window.start), calibration.spacing)
    return Neighbourhood(points, pairs[dip < DEEPEST_DIP], dip[dip < DEEPEST_DIP], voxel)


def link_points(
    near: Neighbourhood, owned: np.ndarray, curvature: str, joining: str, device: Device = CPU
) -> tuple[np.ndarray, ...]:
    """Fit the lines, and choose among the pairs whose first point is `owned`.

    Returns the owned points, the chosen links as pairs of keys, and OPEN_LINK records for those that may close a loop
    through other chunks.
    """
    pairs, shared = near.pairs, np.zeros(len(owned), bool)
    points, penalty = fit_tangents(near.points, pairs, near.voxel, curvature, device), 1 + topology.DIP_COST * near.dips
    costs = topology.arc_lengths(points, pairs) * penalty
    if joining == "arborescence":  # other links only mend what two chunks' arborescences disagree about
        costs += topology.NEW_TREE * near.voxel * ~topology.confluent_links(points, pairs, penalty, near.voxel)
    chosen = owned[pairs[:, 0]]
    shared[pairs[owned[pairs[:, 0]] != owned[pairs[:, 1]]]] = True
    kept, undecided = topology.spanning_forest(pairs[chosen], costs[chosen], shared)
    undecided["link"], undecided["between"] = kept.cumsum()[undecided["link"]] - 1, points["key"][undecided["between"]]
    return points[owned], points["key"][pairs[chosen][kept]], undecided


def extract_pieces(points: np.ndarray, links: np.ndarray, core: Box, shape: Index, calibration: Calibration) -> Pieces:
    """The pieces that `core` owns. Links to keys that are not among the points are left out."""
    points, voxel = points.take(np.argsort(points["key"], kind="stable")), max(calibration.voxel_size)
    rows_of_keys = np.searchsorted(points["key"], links)
    links = rows_of_keys[(np.append(points["key"], -1)[rows_of_keys] == links).all(1)]
    found = forks.prune_twigs(points, links[np.lexsort(links.T)], voxel)
    if not len(found):
        return Pieces.empty()
    gap = chords(points["position"], found.vertices, np.roll(found.vertices, -1))[1] > NEAR * voxel
    gap[found.end_rows] = gap[found.end_rows[:, 1] - 1] = False  # the step to a fork is always blind
    unknown = np.full(len(gap), np.nan)  # this method has neither an aspect ratio nor a model of its confidence
    support = points["signal_to_noise"][found.vertices]
    rows = [forks.centrelines(points, found, voxel), unknown, support, gap | np.roll(gap, 1), unknown]
    return Pieces.of_chains(found, points["key"], inside(core, points["key"], shape), np.column_stack(rows))
