"""Print the tables of docs/accuracy.md, as Markdown. It needs the `bench` extra.

python benchmarks/accuracy.py [kinds] [noise] [loss] [program] [--seeds N ...]
"""

import argparse
import sys
import tempfile
import time
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
import peer

import vascdask
from vascdask.commands.score import RATES, score
from vascdask.evaluation.imaging import simulate_image
from vascdask.evaluation.phantoms import Phantom, make_phantom
from vascdask.evaluation.recipes import KINDS
from vascdask.evaluation.rendering import WIDE_RADIUS_UM, render
from vascdask.evaluation.staining import vessel_brightness
from vascdask.graph import polylines
from vascdask.methods.extraction import selection

SEEDS = (101, 102, 103)  # none of which the tests use
CASES = ("mask", "broken", "lightsheet", "hollow", "twophoton", "noisy")
SNR_DB = (2, 3, 5, 7, 10, 15)
SEGMENTERS = ("crever", "level-set")
LOSS = 0.1  # of the vessels' length
THESIS = {  # Almasi 2015, Table 4.1, in the order of RATES
    "Almasi, CREVER": (0.082, 0.013, 0.044, 0.043, 0.062, 0.038),
    "Almasi, level set": (0.082, 0.013, 0.042, 0.047, 0.059, 0.043),
}
PERCENTAGES = {"length bias": "+.1%", "radius error": ".1%", "true change": "+.1%", "measured change": "+.1%"}

phantom_of = cache(make_phantom)


@cache
def trace(phantom, every_candidate=False, **settings):
    """The graph. With `every_candidate`, the steps that choose among the axis's chains do nothing."""
    steps = {
        name: (lambda skeleton, *_: skeleton) if every_candidate else getattr(selection, name)
        for name in ("prune_skeleton", "drop_redundant_branches", "select_edges")
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch.multiple(selection, **steps):
        result = vascdask.run(
            phantom.image, folder, voxel_size=phantom.voxel_size, segmented=phantom.is_mask, **settings
        )
        return result.graph


def figures(graph, phantom):
    found = score(graph, phantom.truth)
    named = {"mean": "mean_error", "length bias": "length_bias", "radius error": "radius_error"}
    return {rate: found[rate] for rate in RATES} | {title: found[name] for title, name in named.items()}


def kinds(seeds):
    """Each kind of phantom, beside the tuned peer and the thesis."""
    for kind in CASES:
        for phantom in (phantom_of(kind, seed=seed) for seed in seeds):
            theirs = peer.trace_tuned(phantom.image, phantom.voxel_size, phantom.is_mask, phantom.truth)
            for method, graph in (("vascdask", trace(phantom)), ("tuned peer", theirs)):
                yield {"phantom": f"`{kind}`", "method": method} | figures(graph, phantom)
    for method, rates in THESIS.items():
        published = dict(zip(RATES, rates, strict=True)) | {"mean": np.mean(rates)}
        yield {"phantom": "the thesis's, at 5 dB", "method": method} | published


def noise(seeds):
    """Both segmenters from 2 to 15 dB. With no wide vessel, the capillaries set the peak."""
    for snr_db in SNR_DB:
        for seed in seeds:
            phantom = make_phantom("noisy", seed=seed, snr_db=snr_db, wide_vessels=False)
            for segmenter in SEGMENTERS:
                graph = trace.__wrapped__(phantom, segmenter=segmenter)
                yield {"peak SNR": f"{snr_db} dB", "segmenter": f"`{segmenter}`"} | figures(graph, phantom)


def loss(seeds):
    """A bed imaged twice, the second time with fresh noise and light, and without a tenth of its length."""
    for kind in ("lightsheet", "twophoton"):
        for seed in seeds:
            whole, rng = phantom_of(kind, seed=seed), np.random.default_rng(seed)
            truth, lengths = whole.truth, whole.truth.segments.length_um.to_numpy()
            order = rng.permutation(np.flatnonzero(truth.segments.mean_radius_um < WIDE_RADIUS_UM))
            kept = np.ones(len(lengths), bool)
            kept[order[: np.abs(lengths[order].cumsum() - LOSS * lengths.sum()).argmin() + 1]] = False
            stain, true, found = vessel_brightness(truth, KINDS[kind], rng), [], []
            for present in (np.ones_like(kept), kept):
                brightness = stain * present[polylines.owners(truth.offsets)]
                dye = render(truth, whole.image.shape, whole.voxel_size, brightness=brightness)
                image = simulate_image(dye, KINDS[kind], None, rng)
                graph = trace.__wrapped__(Phantom(image, whole.voxel_size, truth, False, whole.mask))
                true.append(totals(truth, present))
                found.append(totals(graph, slice(None)))
            for row, total in enumerate(("length", "junctions")):
                changes = {"true change": true, "measured change": found}
                changes = {title: after[row] / before[row] - 1 for title, (before, after) in changes.items()}
                yield {"phantom": f"`{kind}`", "total": total} | changes


def totals(graph, rows):
    return graph.segments.length_um.to_numpy()[rows].sum(), (np.bincount(graph.ends[rows].ravel()) > 2).sum()


def program(seeds):
    """The mean error with every chain of the medial axis, then with the program's pruning, then with its bridges."""
    forms = {"every candidate": {"every_candidate": True}, "pruning only": {"longest_bridge": 0}, "the program": {}}
    for kind in CASES:
        for phantom in (phantom_of(kind, seed=seed) for seed in seeds):
            errors = {title: figures(trace(phantom, **form), phantom)["mean"] for title, form in forms.items()}
            yield {"phantom": f"`{kind}`"} | errors


def markdown(rows):
    """Rows with the same text are averaged."""
    table = pd.DataFrame(rows)
    table = table.groupby(list(table.select_dtypes(exclude="number")), sort=False, as_index=False).mean()

    def cell(title, value):
        if isinstance(value, str):
            return value
        return "" if np.isnan(value) else format(value, PERCENTAGES.get(title, ".3f"))

    lines = [list(table), *([cell(*item) for item in row.items()] for row in table.to_dict("records"))]
    lines = [f"| {' | '.join(line)} |" for line in lines]
    return "\n".join([lines[0], "|---" * table.shape[1] + "|", *lines[1:]])


def main():
    tables = {table.__name__: table for table in (kinds, noise, loss, program)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - tables.keys():
        parser.error(f"there is no table named {unknown.pop()}")
    for name in arguments.tables or tables:
        print(f"## {name}\n\n{markdown(tables[name](arguments.seeds))}\n", flush=True)
    print(f"{time.process_time():.0f} s of CPU", file=sys.stderr)


if __name__ == "__main__":
    main()
