"""Stand-ins for the tasks of a run, for `many_cores.py`. Each waits, and returns a result of the real size.

The sizes are those of a run on the `lightsheet` phantom in chunks of 512³ voxels.
"""

import asyncio
import json
import pickle
from dataclasses import asdict

import numpy as np

from vascdask.graph.pieces import NODE
from vascdask.graph.stitching import CUT_PIECE
from vascdask.methods.calibration.sampling import CANDIDATE, MOST_CANDIDATES
from vascdask.methods.extraction.padding import OUTER_PLANES
from vascdask.methods.orientation.geometry import NEAREST
from vascdask.methods.orientation.outward import SUM_COUNT
from vascdask.pipeline import orientation, tasks

CHUNK = 512
SEGMENTS = 7600  # in a chunk
CROSSINGS = 290  # of vessels through one face of a chunk
DISPUTED = 50  # one chunk in so many disagrees with a neighbour at first
WAIT_SECONDS = 0.5  # about what a real task takes

_PLACES = np.column_stack(np.divmod(np.random.default_rng(0).choice(470**2, CROSSINGS, replace=False), 470)) + 21


async def simulate(call):
    """Takes what the client sent for a task. It waits on the worker's event loop, so a slot needs no thread."""
    _, (task, arguments, *_) = pickle.loads(call)
    await asyncio.sleep(WAIT_SECONDS)
    stand_in = globals().get(task.__name__.strip("_"), lambda *_: {})
    return {name: np.asarray(value) for name, value in stand_in(*arguments).items()}


def crossings(grid, number):
    """For each face of a chunk that has a neighbour: the keys of the vessels in it, and the step that leads out."""
    start, steps = grid.box(number).start, (grid.shape[1] * grid.shape[2], grid.shape[2], 1)
    for axis, step in enumerate(steps):
        first = np.dot(start, steps) + _PLACES @ (steps[:axis] + steps[axis + 1 :])
        if start[axis]:
            yield first, -step
        if start[axis] + CHUNK < grid.shape[axis]:
            yield first + (CHUNK - 1) * step, step


def compute_coarse_statistics(job, number):
    return {"candidates": np.zeros(-(-MOST_CANDIDATES // len(job.grid)), CANDIDATE)}


def calibrate_volume(job, candidates):
    return {"calibration": json.dumps(asdict(job.calibration))}


def segment_chunk(job, number):
    planes, start = np.r_[:OUTER_PLANES, CHUNK - OUTER_PLANES : CHUNK], job.grid.box(number).start
    return {"outer_planes": [(axis, start[axis] + plane, 6000) for axis in range(3) for plane in planes.tolist()]}


def thin_chunk(job, number, rounds_done, versions):
    return {"axis_voxels": 200_000, "interior_voxels": 0, "wall_distance": 12.0, "unfinished": rounds_done == 0}


def extract_chunk(job, number, factor, wall_distance, versions):
    faces = list(crossings(job.grid, number))
    keys, steps = np.concatenate([keys for keys, _ in faces]), np.repeat([step for _, step in faces], CROSSINGS)
    cut = np.zeros(len(keys), CUT_PIECE)
    cut["chunk"], cut["piece"] = number, np.arange(len(cut))
    cut["key"][:, 0], cut["key"][:, 1] = keys - 20 * steps, keys
    cut["partner"][:, 0], cut["partner"][:, 1] = NODE, keys + steps
    cut = cut[int(factor == 1 and number % DISPUTED == 0) :]
    return {"cut": cut, "regions": [number], "counts": [SEGMENTS - 3 * CROSSINGS]}


def write_region(job, number, stitched, first_id, segment_count, versions):
    for table in ("nodes", "points"):  # the client lists them
        job.table_part(table, number).write(b"")
    sampled = SEGMENTS // -(-segment_count // orientation.SAMPLED_RADII)
    evidence = {"reached": list(versions)[-14:], "radii": np.full(sampled, 3, "f4"), "root": np.empty(0, NEAREST)}
    return dict.fromkeys(tasks.REGION_TOTALS, SEGMENTS) | evidence


def solve_signs(job, part, box, regions, roots, scale):
    """Each vessel that leaves the part is a shared node. Nine in ten belong to one component."""
    faces = (face for region in job.regions.touching(box) for face in crossings(job.grid, region))
    leaving = [(keys, step) for keys, step in faces if not box.holds(_voxel(job, keys[0] + step))[0]]
    ids = np.concatenate([keys + min(step, 0) for keys, step in leaving])
    component = np.unique(np.where(ids % 10, 0, ids), return_inverse=True)[1]
    sums, counts = np.ones((component.max() + 1, SUM_COUNT)), np.ones((len(ids), 4), np.int32)
    return {"ids": ids, "counts": counts, "component": component, "sums": sums, "closed_totals": sums[0]}


def pass_orders(job, part, context):
    """The worst case: every part learns of a lower order in every round, until that of the first has reached it."""
    return {"orders": np.minimum(context.orders, min(context.orders.min() + 1, 1000 * part))}


def sample(job, grid, number, stride):
    return {"maps": np.full((3, *grid.box(number).coarsened(stride).shape), [[[[100]]], [[[200]]], [[[0]]]], "f4")}


def count_nodes(job, parts, shape, size):
    count = np.prod(shape) * len(parts) // len(job.regions)
    return {"cells": np.arange(count), "counts": np.ones(count, int)}


def sort_parts(job, number, parts):
    boxes = (job.regions.box(region, 1) for region in range(number, number + len(parts)))
    return {"regions": sorted({region for box in boxes for region in job.regions.touching(box)})}


def _voxel(job, key):
    return np.array([np.unravel_index(key, job.grid.shape)])
