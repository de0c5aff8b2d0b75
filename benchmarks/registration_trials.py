"""How often `register` is right: on distorted copies, on small fields, and on graphs that have nothing in common.

python benchmarks/registration_trials.py [copies] [fields] [unrelated]
"""

import re
import sys

import numpy as np
import pandas as pd

import vascdask
from vascdask.evaluation.distortion import crop_graph, distort, drop_segments, match_rates, random_network


def f1(fixed, copy):
    try:
        return match_rates(vascdask.register(fixed, copy.graph).node_matches, copy.nodes, fixed.nodes.node_id)["f1"]
    except vascdask.VascdaskError:
        return np.nan


def copies(rng):
    """Side branches missed in either graph, so that vessels are split differently; at the limits of scale."""
    for scale in (0.5, 1, 2):
        bases = [random_network(1000, rng) for _ in range(4)]
        scores = [
            f1(drop_segments(g, 0.15, rng), distort(drop_segments(g, 0.15, rng), rng, 4, 0.02, scale)) for g in bases
        ]
        print(f"15% of the segments missed, scale {scale}: F1 {np.mean(scores):.3f}")


def fields(rng):
    whole = random_network(10_000, rng)
    for side in (0.14, 0.17, 0.2, 0.3):
        corners = rng.uniform(0, 1 - side, (6, 3))
        parts = [distort(crop_graph(whole, tuple(low), tuple(low + side)), rng, 3, 0.01, 1.5) for low in corners]
        scores, size = pd.Series([f1(whole, part) for part in parts]), np.mean([len(part.nodes) for part in parts])
        print(f"{size:.0f} nodes in 10,000: {scores.count()} of {len(scores)} aligned, lowest F1 {scores.min():.3f}")


def unrelated(rng):
    for sizes in ((15, 15), (30, 30), (60, 60), (200, 200), (1000, 1000), (5000, 30)):
        strengths = []
        for _ in range(10):
            try:
                strengths.append(
                    vascdask.register(*(random_network(n, rng) for n in sizes)).summary["alignment"]["strength"]
                )
            except vascdask.VascdaskError as error:
                strengths += map(int, re.findall(r"strength (\d+)", str(error)))
        print(f"unrelated, {sizes} nodes: {len(strengths)} pairs, greatest strength {max(strengths):.0f}", flush=True)


if __name__ == "__main__":
    for suite in (copies, fields, unrelated):
        if suite.__name__ in sys.argv or len(sys.argv) == 1:
            suite(np.random.default_rng(0))
