"""Fit the weights of `classify` to generated beds, and score them on other generated beds.

    python benchmarks/classes.py

No traced graph takes part in the fit.
"""

import numpy as np
from scipy.optimize import minimize

from vascdask.evaluation.typed_beds import bare_bed, class_f1, type_bed
from vascdask.graph.tables import POSITION
from vascdask.methods.classification.evidence import gather_evidence
from vascdask.methods.classification.growth import (
    CLASS_NAMES,
    WEIGHTS,
    Weights,
    choose_classes,
    class_chances,
)
from vascdask.methods.orientation.geometry import inside_graph, summarise_segments

SIDE_UM = 300.0  # holds four trunks
DRAWS = 80  # of classes and radii, on each bed
SEEDED_SHARE = 0.8  # of the trees in the fit; a person overlooks some
START = Weights(-4.0, 0.6, 3.0, 1.0, 1.0, -4.0, 0.2)
BOUNDS = [(-10, 10)] * 5 + [(-10, -1), (0, 1)]  # `unseeded` is the logarithm of a probability
SUREST = 1 - 1e-6  # keeps the likelihood finite


def make_cases(seed, seeded_share):
    """Each is a typed bed, the arguments of `class_chances`, which segments are in seeded trees and in any tree,
    and their shares of the length."""
    bare, rng = bare_bed(SIDE_UM, seed), np.random.default_rng(seed)
    for draw in range(DRAWS):
        bed = type_bed(bare, seed * DRAWS + draw)
        radius, length, tree = (bed.segments[name].to_numpy() for name in ("mean_radius_um", "length_um", "tree"))
        seeds = np.zeros(len(tree), np.int8)
        for number in np.flatnonzero(rng.random(tree.max() + 1) < seeded_share):
            own = np.flatnonzero(tree == number)
            marked = rng.choice(own[np.argsort(-radius[own])[: 1 + len(own) // 2]])  # a person marks a wide part
            seeds[marked] = CLASS_NAMES.index(bed.segments.vessel_class[marked])
        leaving = summarise_segments(bed, inside_graph(bed.nodes))["leaving"]
        evidence = gather_evidence(bed.ends, bed.nodes[POSITION].to_numpy(), leaving, radius, length)
        yield bed, (evidence, seeds), (np.isin(tree, tree[seeds > 0]), tree >= 0), length / length.sum()


def surprise(weights, cases):
    """The negative log likelihood, by length, of which segments are in seeded trees, and which are capillaries."""
    total = 0
    for _, arguments, truths, shares in cases:
        for chance, truth in zip(class_chances(*arguments, Weights(*weights))[1:], truths, strict=True):
            total -= shares @ np.log(np.where(truth, chance, 1 - chance).clip(1 - SUREST))
    return total


def above_radius(bed, arguments, least):
    """The plain method: grow from the seeds through every segment that is `least` capillaries wide."""
    ends, (evidence, seeds), radius = bed.ends, arguments, bed.segments.mean_radius_um.to_numpy()
    kinds, at_node = seeds.copy(), np.zeros(ends.max() + 1, np.int8)
    while True:
        np.maximum.at(at_node, ends, kinds[:, None])
        reached = np.where((kinds == 0) & (radius >= least * evidence.radius), at_node[ends].max(1), 0)
        if not reached.any():
            return class_f1(bed, np.take(CLASS_NAMES, kinds))
        kinds += reached


def grown(bed, arguments, weights):
    return class_f1(bed, np.take(CLASS_NAMES, choose_classes(*class_chances(*arguments, weights))))


if __name__ == "__main__":
    training = [case for seed in (0, 1) for case in make_cases(seed, SEEDED_SHARE)]
    found = minimize(surprise, START, (training,), "SLSQP", bounds=BOUNDS, tol=1e-3, options={"eps": 0.02})
    print("fitted:", fitted := Weights(*found.x.round(2).tolist()))
    held_out = [case[:2] for case in make_cases(2, 1)]
    for name, weights in (("the fitted weights", fitted), ("those in use", WEIGHTS)):
        print(f"F1 with {name}: {np.mean([grown(*case, weights) for case in held_out]):.3f}")
    plain = [np.mean([above_radius(*case, least) for case in held_out]) for least in np.arange(1.1, 2.2, 0.1)]
    print(f"F1 of growing through all above the best radius: {max(plain):.3f}")
