"""The share of a tracing's errors that the first tenth of the viewer's queue of doubts shows.

    python benchmarks/doubts.py                 on our own phantoms, on which the ranking was tuned
    python benchmarks/doubts.py RESULT TRUTH    on a result and its true graph

The errors are the false and the missed edges of `vascdask score`.
"""

import sys
import tempfile

import numpy as np
import pandas as pd

import vascdask
from vascdask.commands.score import compare_graphs
from vascdask.commands.view.doubts import list_doubts
from vascdask.evaluation.connections import judge_edges
from vascdask.evaluation.phantoms import make_phantom
from vascdask.evaluation.queues import rank_errors
from vascdask.graph.tables import POSITION

SHAPE = (128, 224, 224)
SHUFFLES = 10
PHANTOMS = {
    "noisy": ("noisy", {}),
    "faint stretches": ("lightsheet", {"faint_share": 0.2, "faint_level": 0.08, "snr_db": 20}),
    "uneven stain": ("twophoton", {"variation": 0.6, "faint_level": 0.15}),
    "specks and stripes": ("lightsheet", {"variation": 0.5, "snr_db": 16, "artefacts": ("specks", "stripes", "seams")}),
}


def measure(name, result, truth):
    found, true, _ = compare_graphs(result, truth)
    queue = list_doubts(result)
    rows, places = pd.Index(result.segments.segment_id).get_indexer(queue.segment_id), queue[POSITION].to_numpy()
    false, missed = (ranks < len(queue) / 10 for ranks in rank_errors(found, true, rows, places))
    orders = [np.random.default_rng(seed).permutation(len(queue)) for seed in range(SHUFFLES)]
    by_chance = np.hstack([ranks for order in orders for ranks in rank_errors(found, true, rows[order], places[order])])
    print(
        f"{name}: {len(queue)} segments; the first tenth shows {false.sum()} of {len(false)} false and {missed.sum()} "
        f"of {len(missed)} missed edges: {np.hstack([false, missed]).mean():.0%}, "
        f"against {(by_chance < len(queue) / 10).mean():.0%} in random order"
    )
    edge_of, is_wrong = judge_edges(found, true)[0]
    return queue.assign(is_false=np.append(is_wrong, np.nan)[edge_of[rows]])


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
    print(pd.concat(queues).groupby("reason").is_false.agg(["count", "mean"]))
