"""Run by test_devices.py, in a process where numba simulates a GPU. Its arrays are NumPy's."""

import numpy as np

from vascdask.core import devices, gpu
from vascdask.core.boxes import Box
from vascdask.methods.trees.energy import fit_tangents
from vascdask.methods.trees.neighbours import find_neighbours
from vascdask.methods.trees.ridges import Scales, find_ridge_points

gpu.THREADS_PER_BLOCK, gpu.MOST_BLOCKS = 3, 2
SIMULATED = devices.Device(np, "scipy.sparse.linalg", is_gpu=True)

box, image = Box.of((5, 9, 12)), np.random.default_rng(0).normal(0, 0.01, (5, 9, 12)).astype(np.float32)
image[2, 2] = image[2, 2:, 6] = 1
scales = Scales(np.array([1.2, 1, 1]), np.array([0.5, 0.7]), np.array([0.9, 1.1]), np.array([0.1, 0.1]))
cpu, simulated = (
    find_ridge_points(image, box, box, box.shape, scales, 0.3, device) for device in (devices.CPU, SIMULATED)
)
assert len(cpu) > 12
for name in cpu.dtype.names:
    np.testing.assert_allclose(simulated[name], cpu[name], rtol=1e-4, atol=1e-4)

pairs = find_neighbours(cpu, 1.2, np.inf)
on_cpu, on_gpu = (fit_tangents(cpu, pairs, 1.2, "absolute", device) for device in (devices.CPU, SIMULATED))
assert np.abs(on_cpu["position"] - cpu["position"]).max() > 1e-3
for name in ("position", "tangent"):
    np.testing.assert_allclose(on_gpu[name], on_cpu[name], atol=1e-6)
