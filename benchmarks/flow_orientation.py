"""How often `outward` is right at each level of confidence, and `flow` when the ends are known.

    python benchmarks/flow_orientation.py GRAPH...

Each GRAPH has its true directions in `flow`; one with none is taken to be a tree drawn from its root, as SWC is.
Tree phantoms are always scored.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import vascdask
from vascdask.evaluation.arterial import arterial_tree
from vascdask.graph.loading import load_graph
from vascdask.orientation.outward import LEAST_CONFIDENCE

LEVELS = [LEAST_CONFIDENCE - 1e-6, 0.8, 0.9, 0.97, 1]


def scored(name, graph):
    """On a looped bed, outward is with the flow between forks that divide it, and against it between those that join
    it. A vessel from one kind to the other has no outward direction, so any answer counts as half right."""
    flow = graph.segments.flow.to_numpy() if graph.segments.flow.any() else np.ones(len(graph.segments), int)
    degree, surplus = np.bincount(graph.ends.ravel()), np.bincount(graph.ends.ravel(), np.outer(flow, (1, -1)).ravel())
    truth = flow * np.sign((np.sign(surplus) * (degree > 2))[graph.ends].sum(1))
    tips, kinds = graph.nodes.node_id[degree == 1], np.where(surplus[degree == 1] > 0, "inlet", "outlet")
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame({"node_id": tips, "kind": kinds}).to_csv(ends := Path(folder) / "ends.csv", index=False)
        looped = len(graph.segments) >= len(graph.nodes)
        found = vascdask.orient(graph, ends=ends if looped else None, vessels=None if looped else "arteries").segments
    right, directed = (np.average(v, weights=found.length_um) for v in (found.flow == flow, found.outward != 0))
    print(f"{name}: {directed:.3f} of the length has `outward`, {right:.3f} the right `flow`", "(with ends)" * looped)
    kind = name if looped else "phantoms" if name.startswith("phantom") else "trees"
    return found.assign(kind=kind, right=np.where(truth == 0, 0.5, found.outward == truth))[found.outward != 0]


if __name__ == "__main__":
    graphs = {f"phantom {seed}": arterial_tree((100, 100, 100), seed) for seed in range(3)}
    graphs |= {Path(name).name: load_graph(name) for name in sys.argv[1:]}
    table = pd.concat([scored(*item) for item in graphs.items()], ignore_index=True)
    groups = table.groupby(["kind", pd.cut(table.outward_confidence, LEVELS, precision=2)], observed=True)
    print(groups.agg(segments=("right", "size"), said=("outward_confidence", "mean"), right=("right", "mean")).round(3))
