"""A random bed whose arteries, capillaries and veins are known, with radii as an image would give them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vascdask.evaluation.bed import grow_bed
from vascdask.evaluation.rendering import WIDE_RADIUS_UM
from vascdask.graph.chains import incidence
from vascdask.graph.proximity import label_pieces
from vascdask.graph.tables import POSITION, Graph
from vascdask.methods.orientation.geometry import inside_graph, summarise_segments

# Each bed, tree or branch draws its own figure from these ranges, which are wide ones around those of mouse cortex.
CAPILLARY_UM = (1.8, 3.5)  # the median radius
CAPILLARY_SPREAD = (0.05, 0.2)  # of the logarithm of their true radii
REGIONAL_SPREAD = (0.0, 0.2)  # the same from place to place, as the blur and the brightness change...
REGION_UM = (40.0, 150.0)  # ...over about this distance
THINNEST_TRUNK = (1.1, 1.9)  # in capillaries; a trunk tapers to their width, and is one of them from here on
THINNEST_BRANCH = (1.4, 2.2)  # a thinner one is a capillary, though the first of those are wider than the rest
SWAY_UM, SWAY_LENGTH_UM = (0.5, 4.0), 15.0  # every vessel is bent by about so much, over about such a length
WAVES = 16  # in a smooth random field
ROOT = (2.0, 5.0)  # in capillaries
SIDE_BRANCH = (0.3, 0.85)  # of its parent's radius
MAIN_BRANCH = (0.8, 1.0)  # the same for the straightest
RESPONSE = (0.5, 1.3)  # the power of the true width that is measured; blur and thresholds bend that scale...
FLOOR = (0.4, 1.2)  # ...and no vessel is measured thinner than this, in capillaries
RADIUS_ERROR = (0.03, 0.15)  # of the logarithm, for each segment
OUTLIERS, OUTLIER_ERROR = 0.05, 0.35  # the share of segments that a neighbour or a shadow spoils, and by how much


def bare_bed(side_um: float, seed: int) -> Graph:
    """The shape of a bed around a few trunks. It takes far longer to make than `type_bed` takes."""
    return grow_bed(np.full(3, side_um), np.random.default_rng(seed), wide_vessels=True).graph()


def type_bed(bed: Graph, seed: int) -> Graph:
    """Give a bare bed its `vessel_class` and new radii. Its trunks are arteries and veins in turn, and they taper."""
    rng, ends = np.random.default_rng(seed), bed.ends
    leaving = summarise_segments(bed, inside_graph(bed.nodes))["leaving"].astype(float)
    starts, arms = incidence(ends, len(bed.nodes))
    thinnest, width = rng.uniform(*THINNEST_BRANCH), np.zeros(len(ends))
    tree, tree_at = np.full(len(ends), -1), np.full(len(bed.nodes), -1)
    trunks = np.flatnonzero(bed.segments.mean_radius_um >= WIDE_RADIUS_UM)
    tree[trunks] = np.unique(label_pieces(ends[trunks]), return_inverse=True)[1]
    tree_at[ends[trunks]] = tree[trunks, None]
    middles = bed.nodes[POSITION].to_numpy()[ends].mean(1)
    for number in range(tree.max() + 1):
        own = middles[tree == number]
        depth = own[:, np.ptp(own, axis=0).argmax()]
        left = (depth.max() - depth) / (np.ptp(depth) or 1)
        width[tree == number] = 1 + (rng.uniform(*ROOT) - 1) * left ** rng.uniform(0.5, 1.5)
    tree[width < rng.uniform(*THINNEST_TRUNK)] = -1

    waiting = [(segment, side) for segment in np.flatnonzero(tree >= 0) for side in (0, 1)]
    for segment, side in waiting:  # which grows as branches are added
        node = ends[segment, side]
        around = [(arm, int(ends[arm, 1] == node)) for arm in arms[starts[node] : starts[node + 1]] if arm != segment]
        around.sort(key=lambda arm: leaving[arm] @ leaving[segment, side])
        for rank, (arm, end) in enumerate(around):
            if tree[arm] < 0 and not width[arm]:
                width[arm] = width[segment] * rng.uniform(*(SIDE_BRANCH if rank else MAIN_BRANCH))
                if width[arm] >= thinnest and tree_at[ends[arm, 1 - end]] < 0:
                    tree[arm] = tree_at[ends[arm, 1 - end]] = tree[segment]
                    waiting.append((arm, 1 - end))

    width = np.maximum(width, (tree < 0) * rng.lognormal(0, rng.uniform(*CAPILLARY_SPREAD), len(ends)))
    width *= np.exp(rng.uniform(*REGIONAL_SPREAD) * _smooth_field(middles, rng.uniform(*REGION_UM), rng))
    error = np.where(rng.random(len(ends)) < OUTLIERS, OUTLIER_ERROR, rng.uniform(*RADIUS_ERROR))
    radius = rng.uniform(*CAPILLARY_UM) * np.maximum(
        (width * rng.lognormal(0, error)) ** rng.uniform(*RESPONSE), rng.uniform(*FLOOR)
    )
    classes = np.where(tree < 0, "capillary", np.where(tree % 2, "vein", "artery"))
    places = bed.points[POSITION].to_numpy()
    sway = rng.uniform(*SWAY_UM) * np.column_stack([_smooth_field(places, SWAY_LENGTH_UM, rng) for _ in POSITION])
    typed = Graph.from_arrays(ends, np.column_stack([places + sway, radius.repeat(np.diff(bed.offsets))]), bed.offsets)
    return replace(typed, segments=typed.segments.assign(vessel_class=classes, tree=tree))


def _smooth_field(positions: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """Random values of variance 1, which are alike within about `length`."""
    phases = positions @ rng.normal(0, 1 / length, (3, WAVES)) + rng.uniform(0, 2 * np.pi, WAVES)
    return np.cos(phases.astype(np.float32)).sum(1) * np.sqrt(2 / WAVES)


def class_f1(truth: Graph, found: np.ndarray, kinds: Sequence[str] = ("artery", "vein")) -> float:
    """The mean of the F1 scores of these classes, by length."""
    length, true = truth.segments.length_um.to_numpy(), truth.segments.vessel_class.to_numpy()
    pairs = [(found == kind, true == kind) for kind in kinds]
    return float(np.mean([2 * length[a & b].sum() / (length[a].sum() + length[b].sum()) for a, b in pairs]))
