"""The share of a tracing's errors that the first tenth of the viewer's queue of doubts shows.

    python benchmarks/doubts.py                 on our own phantoms, on which the ranking was tuned
    python benchmarks/doubts.py RESULT TRUTH    on a result and its true graph

`vascdask/evaluation/queues.py` defines the errors.
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import vascdask
from vascdask.commands.score import compare_graphs
from vascdask.commands.view.doubts import list_doubts
from vascdask.commands.view.drawing import is_within
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.queues import find_errors, first_entries
from vascdask.graph import polylines
from vascdask.graph.tables import POINT, POSITION
from vascdask.methods.editing.places import TOLERANCE_UM
from vascdask.volumes.rasters import Frame

SHAPE = (128, 224, 224)
SHUFFLES = 10
PHANTOMS = {
    "noisy": ("noisy", {}),
    "faint stretches": ("lightsheet", {"faint_share": 0.2, "faint_level": 0.08, "snr_db": 20}),
    "uneven stain": ("twophoton", {"variation": 0.6, "faint_level": 0.15}),
    "specks and stripes": ("lightsheet", {"variation": 0.5, "artefacts": ("specks", "stripes", "seams")}),
}


def cut_to_volume(graph, result):
    """A true graph may run on beyond the image. Each stretch of it that lies inside becomes a segment."""
    points, owners = graph.points[POINT].to_numpy(), polylines.owners(graph.offsets)
    inside = is_within(points, Frame.of(result.summary).bounds)
    is_step = inside[1:] & inside[:-1] & (np.diff(owners) == 0)
    first, last = np.flatnonzero(np.diff(is_step, prepend=False, append=False)).reshape(-1, 2).T
    node_at = len(graph.nodes) + np.arange(len(points))
    node_at[graph.offsets[:-1]], node_at[graph.offsets[1:] - 1] = graph.ends.T
    rows = np.concatenate([np.arange(a, b + 1) for a, b in zip(first, last, strict=True)])
    ends, offsets = node_at[np.column_stack([first, last])], polylines.offsets_of(last - first + 1)
    return vascdask.Graph.from_arrays(ends, points[rows], offsets)


def measure(name, result, truth):
    found, true, _ = compare_graphs(result, cut_to_volume(vascdask.load_graph(truth), result))
    false, missed = find_errors(found, true.graph), find_errors(true, found.graph)
    queue = list_doubts(result)
    rows, places = pd.Index(result.segments.segment_id).get_indexer(queue.segment_id), queue[POSITION].to_numpy()

    def shown(order):
        firsts = first_entries(found.graph, places[order], rows[order]), first_entries(true.graph, places[order])
        return np.append(firsts[0][false], firsts[1][missed]) < len(queue) / 10

    ranked = shown(slice(None))
    by_chance = np.mean([shown(np.random.default_rng(seed).permutation(len(queue))) for seed in range(SHUFFLES)])
    print(
        f"{name}: {len(queue)} segments; the first tenth shows {ranked[: len(false)].sum()} of {len(false)} false and "
        f"{ranked[len(false) :].sum()} of {len(missed)} missed: {ranked.mean():.0%}, against {by_chance:.0%} by chance"
    )
    lost = true.graph.points[np.isin(true.graph.owners, missed)]
    is_near = (cdist(places, lost[:, :3]) <= lost[:, 3] + TOLERANCE_UM).any(1)
    return queue.assign(at_error=is_near | np.isin(rows, false))


if __name__ == "__main__":
    if sys.argv[1:]:
        queues = [measure(sys.argv[1], vascdask.open_result(sys.argv[1]), sys.argv[2])]
    else:
        queues = []
        for seed, (name, (kind, options)) in enumerate(PHANTOMS.items()):
            phantom = make_phantom(kind, SHAPE, seed=seed, **options)
            with tempfile.TemporaryDirectory() as folder:
                result = vascdask.run(phantom.image, folder, voxel_size=phantom.voxel_size)
                queues.append(measure(name, result, phantom.truth))
    print(pd.concat(queues).groupby("reason").at_error.agg(["count", "mean"]))
