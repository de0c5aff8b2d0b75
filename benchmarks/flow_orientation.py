"""How often `outward` is right at each level of confidence, on graphs that the confidence was not fitted to.

    python benchmarks/flow_orientation.py FOLDER

FOLDER holds BraVa's SWC files, and folders of tables with modelled `flow`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from flow_graphs import families, solved, surplus
from scipy.optimize import minimize

from vascdask.commands.orient.loading import load_geometry
from vascdask.methods.orientation.outward import LEAST_CONFIDENCE, MESH_ODDS, MeshOdds, confidences, estimate_signs

LEVELS = [0.5, LEAST_CONFIDENCE, 0.8, 0.9, 0.97, 1.01]
SUREST = 1 - 1e-4  # keeps the likelihood finite


def guessed(kind, graph):
    """A row for each segment."""
    table, truth = pd.DataFrame(estimate_signs(load_geometry(graph, None, None)[1])), graph.segments
    right = 0.5 + 0.5 * table.sign * truth.outward
    return table.assign(kind=kind, right=right, radius=truth.mean_radius_um, length=truth.length_um)


def said(table, mesh_odds):
    return confidences(table.to_records(), table.radius.to_numpy(), mesh_odds)


def fitted(table):
    """The likeliest weights, if each kind counts alike."""
    weight, records = 1 / table.groupby("kind").kind.transform("size"), table.drop(columns="kind").to_records()

    def surprise(logs):
        chance = confidences(records, records.radius, MeshOdds(*np.exp(logs))).clip(max=SUREST)
        return -weight @ (records.right * np.log(chance) + (1 - records.right) * np.log1p(-chance))

    return MeshOdds(*np.exp(minimize(surprise, np.zeros(3), method="Nelder-Mead").x).tolist())


def report(table):
    """Mean confidence, share right and number of segments at each level; then the share of the length directed."""
    groups = table.groupby(["kind", pd.cut(table.said, LEVELS, right=False)], observed=True)
    cells = groups.apply(lambda rows: f"{rows.said.mean():.2f} / {rows.right.mean():.2f} ({len(rows)})").unstack()
    directed = (table.length * (table.said >= LEAST_CONFIDENCE)).groupby(table.kind).sum()
    print(cells.fillna("").assign(directed=directed / table.groupby("kind").length.sum()).round(3).to_string())


def share_with_ends(graph):
    """Of the length that flows as modelled, if only the kind of each tip is given."""
    tips = np.bincount(graph.ends.ravel()) == 1
    kinds = np.where(surplus(graph)[tips] > 0, "inlet", "outlet")
    found = solved(graph, {"node_id": graph.nodes.node_id[tips], "kind": kinds}).segments
    return np.average(found.flow == graph.segments.flow, weights=found.length_um)


if __name__ == "__main__":
    graphs = families(folder := Path(sys.argv[1]))
    table = pd.concat([guessed(kind, graph) for kind in graphs for graph in graphs[kind]], ignore_index=True)
    print(f"fitted to all: {fitted(table)}\nwith {MESH_ODDS}:")
    report(table.assign(said=said(table, MESH_ODDS)))
    print("with the weights fitted to the other sources:")
    sources = table.groupby(table.kind.str.partition(",")[0])
    report(pd.concat([rows.assign(said=said(rows, fitted(table.drop(rows.index)))) for _, rows in sources]))
    for name in sorted(graphs.keys() & {path.name for path in folder.iterdir()}):
        print(f"{name}, with ends: {share_with_ends(graphs[name][0]):.3f} of the length flows as modelled")
