"""The tree method on a GPU against one core: equal graphs, and the time of each step.

python benchmarks/tree_devices.py [TILES]      TILES of 256³ voxels along each axis of the whole run (2)
"""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")

import sys
import tempfile
from functools import partial
from timeit import repeat
from unittest.mock import patch

import numpy as np

import vascdask
from vascdask.core.boxes import Box
from vascdask.core.devices import open_device
from vascdask.evaluation.arterial import VOXEL_UM, angiogram, arterial_tree
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees import block, energy
from vascdask.methods.trees.ridges import Scales, find_ridge_points, subtract_background

TREE, CHUNK, NOISE, SIZE = (100, 100, 100), 256, 15, (VOXEL_UM,) * 3


def make_image(edge):
    """One tree repeated, under noise that is not."""
    clean = np.pad(angiogram(arterial_tree(TREE), TREE, 0), [(0, edge - side) for side in TREE], "wrap")
    return (1000 + clean + NOISE * np.random.default_rng(0).standard_normal(clean.shape, np.float32)).astype(np.uint16)


def filter_image(image, calibration, device):
    box, values = Box.of(image.shape), subtract_background(image, calibration, device)
    return find_ridge_points(values, box, box, image.shape, Scales.of(calibration), 0.3, device)


def time_steps(largest_radius):
    """Each step is timed from arrays in the computer's memory to results there, so transfers count."""
    image, box = make_image(CHUNK), Box.of(CHUNK)
    figures = {"smoothing": 0.7 * VOXEL_UM, "background": 1000, "noise": 4, "contrast": 90, "is_mask": False}
    calibration = Calibration(SIZE, largest_radius=largest_radius * VOXEL_UM, blur=(18, 18, 18), **figures)
    points = filter_image(image, calibration, open_device("cpu"))
    near = block.find_neighbourhood(points, subtract_background(image, calibration), box, 512, calibration, None)
    steps = {
        f"vesselness at {len(Scales.of(calibration).contrast) - 1} scales": partial(filter_image, image, calibration),
        "Levenberg-Marquardt": partial(energy.fit_tangents, near.points, near.pairs, VOXEL_UM, "absolute"),
    }
    signs, totals = (np.zeros(len(near.points), bool),), np.zeros(2)
    with patch.object(energy, "minimise_pairs", lambda *_: signs):  # TRW-S runs on the CPU in either case
        for name, step in steps.items():
            cpu, gpu = (np.median(repeat(partial(step, open_device(d)), number=1, repeat=7)) for d in ("cpu", "cuda"))
            totals += cpu, gpu
            print(f"{name}: {1000 * cpu:.0f} ms on one core, {1000 * gpu:.1f} ms on the GPU, {cpu / gpu:.1f} times")
    print(f"both, with {len(near.points):,} points: {totals[0] / totals[1]:.1f} times")


def compare_runs(edge):
    image, results = make_image(edge), []
    for device in ("cpu", "cuda"):
        run = partial(vascdask.run, voxel_size=SIZE, method="tree", device=device, workers=1)
        with tempfile.TemporaryDirectory() as folder:
            run(image[:64, :64, :64], f"{folder}/compiling")
            result = run(image, f"{folder}/result")
            results.append(result.graph)
            print(device, f"{len(result.segments):,} segments; seconds:", result.summary["timings"])
    cpu, gpu = results
    print("equal ids and ends:", cpu.segments[["source", "target"]].equals(gpu.segments[["source", "target"]]))
    if len(cpu.points) == len(gpu.points):
        print(f"the greatest difference in a point or radius: {(cpu.points - gpu.points).abs().max(axis=None):.2g} µm")


if __name__ == "__main__":
    for radius in (2, 5):
        time_steps(radius)
    compare_runs(CHUNK * int(sys.argv[1] if sys.argv[1:] else 2))
