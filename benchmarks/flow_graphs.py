"""Graphs whose true `outward` is known: 1 or -1, or 0 for a vessel that has none, where any answer is half right."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import vascdask
from vascdask.evaluation.arterial import arterial_tree
from vascdask.evaluation.bed import PATH_POINTS, grow_bed
from vascdask.evaluation.rendering import WIDE_RADIUS_UM, render
from vascdask.evaluation.samples import SampledGraph
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, POSITION, Graph
from vascdask.results.loading import load_graph

MRA_VOXEL_UM = 620.0  # BraVa's
WIDTHS = (1.0, 1.6)  # of the arteries as drawn; wider ones touch more often, which makes false loops
BED_UM = 420.0  # holds four wide vessels
ARTERY_MMHG, VEIN_MMHG = 50.0, 15.0


def with_outward(graph, outward):
    return replace(graph, segments=graph.segments.assign(outward=outward))


def solved(graph, ends):
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(ends).to_csv(file := Path(folder) / "ends.csv", index=False)
        return vascdask.orient(graph, ends=file)


def surplus(graph):
    """How many more segments leave each node than enter it."""
    return np.bincount(graph.ends.ravel(), np.outer(graph.segments.flow, (1, -1)).ravel())


def looped(graph):
    """Outward is with the flow between forks that divide it, and against it between those that join it."""
    dividing = np.sign(surplus(graph)) * (np.bincount(graph.ends.ravel()) > 2)
    return with_outward(graph, graph.segments.flow * np.sign(dividing[graph.ends].sum(1)))


def bed(seed, gaps=0.0):
    """A cube cut from a random bed after its flow was solved, in which about the share `gaps` of the vessels are then
    broken. Arterioles and venules take turns, and open on one side."""
    rng = np.random.default_rng(seed)
    beads = grow_bed(np.full(3, BED_UM), rng, wide_vessels=True)
    whole = beads.graph()
    wide = whole.ends[whole.segments.mean_radius_um >= WIDE_RADIUS_UM]
    mouths = whole.nodes.iloc[np.flatnonzero(np.bincount(wide.ravel()) == 1)]
    axis = POSITION[np.argmin(mouths[POSITION].min())]
    mouths = mouths[mouths[axis] < 0]
    artery = (mouths[POSITION].drop(columns=axis) > BED_UM / 2).sum(axis=1) % 2 == 0
    ends = {"node_id": mouths.node_id, "kind": np.where(artery, "inlet", "outlet")}
    whole = looped(solved(whole, ends | {"pressure_mmhg": np.where(artery, ARTERY_MMHG, VEIN_MMHG)}))
    beads = replace(beads, links=beads.links[rng.random(len(beads.links)) >= gaps / PATH_POINTS])
    return labelled(beads.clip(np.full(3, BED_UM)).graph(), whole, 2.0)


def phantom(seed, leaf_um):
    """Its radii are measured with an error of a tenth."""
    tree = arterial_tree((100, 100, 100), seed)
    points = tree.points[POINT].to_numpy() * leaf_um / tree.points.radius_um.min()
    points[:, 3] *= np.random.default_rng(seed).lognormal(0, 0.1, len(tree.segments)).repeat(2)
    return with_outward(Graph.from_arrays(tree.ends, points, tree.offsets), 1)


def arteries(file):
    """BraVa draws all from the basilar artery, so up it and down the carotids: those are the tips wider than it."""
    tree = load_graph(f"{file}:mm")
    radius, at_tip = tree.segments.mean_radius_um, np.bincount(tree.ends.ravel())[tree.ends] == 1
    return with_outward(tree, np.where(at_tip[:, 1] & (radius > radius[at_tip[:, 0]].max()), -1, 1))


def retraced(tree, width):
    """What `vascdask run` makes of a mask of the tree."""
    points = tree.points.assign(radius_um=width * tree.points.radius_um.clip(0.75 * MRA_VOXEL_UM))
    points[POSITION] -= points[POSITION].min()
    tree, size = replace(tree, points=points), (MRA_VOXEL_UM,) * 3
    mask = render(tree, tuple(int(far / MRA_VOXEL_UM) + 1 for far in points[POSITION].max()), size) >= 0.5
    with tempfile.TemporaryDirectory() as folder:
        found = vascdask.run(mask, folder, voxel_size=size, segmented=True, workers=1).graph
    return labelled(found, tree, MRA_VOXEL_UM)


def labelled(graph, truth, step):
    """Each segment gets the direction of the true vessels that it lies along, if they mostly agree."""
    ours, true = SampledGraph.of(graph, step), SampledGraph.of(truth, step)
    nearest = true.tree.query(ours.points[:, :3])[1]
    along = (ours.tangents * true.tangents[nearest]).sum(1) * truth.segments.outward.to_numpy()[true.owners[nearest]]
    agreement = polylines.sums(along, ours.offsets) / np.diff(ours.offsets)
    return with_outward(graph, np.sign(agreement) * (np.abs(agreement) > 0.5))


def families(folder):
    """Lists of graphs by kind. `folder` has BraVa's SWC files, and folders of tables with modelled `flow`."""
    people = [arteries(file) for file in sorted(folder.glob("*.swc"))]
    return {
        "tree phantoms": [phantom(*pair) for pair in enumerate((1, 2, 4, 18))],
        "generated beds": [bed(seed) for seed in range(4)],
        "generated beds, broken": [bed(seed, 0.2) for seed in range(4, 8)],
        "arteries": people,
        "arteries, retraced": [retraced(tree, width) for tree in people for width in WIDTHS],
    } | {path.name: [looped(load_graph(path))] for path in sorted(folder.iterdir()) if path.is_dir()}
