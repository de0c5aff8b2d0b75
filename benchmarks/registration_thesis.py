"""Repeat the sweeps of Almasi's Tables 5.2 to 5.4.

    python benchmarks/registration_thesis.py [GRAPH ...]

Each base graph is matched to two distorted copies of itself per row. As in the thesis, the pair starts aligned.
"""

import sys

import numpy as np
import pandas as pd

from vascdask.commands.register.inputs import RegistrationInput
from vascdask.evaluation.distortion import distort, drop_nodes, match_rates, random_network
from vascdask.methods.registration.assignment import match_nodes
from vascdask.methods.registration.evidence import TOLERANCES, Evidence
from vascdask.methods.registration.networks import total_turn
from vascdask.methods.registration.vessels import match_segments
from vascdask.results.loading import load_graph

UNITS_APART = 15  # the thesis's lengths are voxels; BraVa's nearest nodes are about this many MRA voxels apart
SWEEPS = {
    "5.2": [(alpha, 5, 100) for alpha in (0.1, 0.2, 0.3, 0.4, 0.5)],
    "5.3": [(0.1, sigma, 100) for sigma in (5, 10, 15, 20, 25)],
    "5.4": [(0.1, 5, reach) for reach in (10, 50, 100, 150, 200)],
}


def trial(base, alpha, sigma, reach, rng):
    fixed = RegistrationInput.of(base, None, "fixed").prepare()
    unit = np.median(fixed[0].tree.query(fixed[0].nodes, [2])[0]) / UNITS_APART
    copy = distort(drop_nodes(base, alpha, rng), rng, sigma * unit)
    moving = RegistrationInput.of(copy.graph, None, "moving").prepare()
    nodes = match_nodes(fixed[0], moving[0], TOLERANCES[-1] * fixed[0].spacing, reach * unit)
    edges = match_segments(fixed, moving, nodes, Evidence(1, 0)).matches.query("whole")
    row = {}
    for kind, rate, found, truth, ids, attributes in (
        ("node", "VSR", nodes, copy.nodes, lambda g: g.nodes.node_id, lambda n: n.nodes / unit),
        ("edge", "ESR", edges, copy.segments, lambda g: g.segments.segment_id, lambda n: shapes(n, unit)),
    ):
        mine, theirs = np.asarray(found.fixed), np.asarray(found.moving)
        table = pd.DataFrame({"fixed_id": ids(base).to_numpy()[mine], "moving_id": ids(copy.graph).to_numpy()[theirs]})
        scores = match_rates(table, truth, ids(base))
        right = truth.loc[table.moving_id].to_numpy() == table.fixed_id.to_numpy()
        squares = ((attributes(fixed[0])[mine] - attributes(moving[0])[theirs]) ** 2).sum(1)
        row |= {f"TPR {kind}": scores["tpr"], f"TNR {kind}": scores["tnr"], rate: squares.sum() / max(right.sum(), 1)}
    return row


def shapes(network, unit):
    return np.column_stack([network.length / unit, total_turn(network)])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    bases = [load_graph(name) for name in sys.argv[1:]] or [random_network(200, rng) for _ in range(5)]
    for name, rows in SWEEPS.items():
        means = [pd.DataFrame([trial(base, *row, rng) for base in 2 * bases]).mean() for row in rows]
        table = pd.DataFrame(means, pd.MultiIndex.from_tuples(rows, names=["α", "σ", "λ"]))
        print(f"Table {name}\n{table.round(2).to_string()}\n")
