import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from vascdask.core.boxes import Box
from vascdask.core.devices import Device
from vascdask.methods.image_model import Calibration
from vascdask.methods.trees.energy import fit_tangents
from vascdask.methods.trees.neighbours import find_neighbours
from vascdask.methods.trees.ridges import Scales, find_ridge_points

pytest.importorskip("numba_cuda")


def test_every_kernel_that_is_launched_compiles_to_ptx(monkeypatch):
    import numba
    from numba import cuda

    from vascdask.core.gpu import compile_for_gpu

    launched, target = {}, SimpleNamespace(compute_capability=(7, 5))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: target)  # asked of each helper function

    class Recording(Device):
        def launch(self, kernel, count, *arguments):
            launched[kernel] = tuple(map(numba.typeof, arguments))
            kernel(*arguments)

    device, box = Recording(np, "scipy.sparse.linalg", is_gpu=False), Box.of(16)
    image = np.zeros(box.shape, np.float32)
    image[8, 8] = 1
    points = find_ridge_points(image, box, box, box.shape, Scales.of(Calibration((1, 1, 1))), 0.3, device)
    fit_tangents(points, find_neighbours(points, 1.0, np.inf), 1.0, "absolute", device)
    assert len(launched) == 10
    for kernel, types in launched.items():
        assert (
            ".visible .entry"
            in cuda.compile_ptx(compile_for_gpu(kernel).py_func, types, cc=target.compute_capability)[0]
        )


def test_the_simulated_gpu_finds_the_points_and_lines_that_the_cpu_does():
    script, simulating = Path(__file__).with_name("on_simulated_gpu.py"), {"NUMBA_ENABLE_CUDASIM": "1"}
    done = subprocess.run([sys.executable, script], env=os.environ | simulating, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
