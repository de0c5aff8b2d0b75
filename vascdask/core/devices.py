"""Run the same kernels on the CPU or on a CUDA GPU.

A portable kernel is an ordinary numba kernel that makes no array, returns nothing, and loops over `jit.share_out`.
On the CPU that is every index in turn. For the GPU the same source is compiled again by numba-cuda, with the kernels
that it calls, and each thread takes a share of the indices. Arrays on the GPU are CuPy's, which work like NumPy's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from vascdask.errors import VascdaskError

Array = Any  # NumPy's on the CPU, and CuPy's on the GPU
GPU_WORKER_BYTES = 2 * 2**30  # allowed for a process's CUDA context and the arrays of its largest chunk


@dataclass(frozen=True)
class Device:
    """`xp` is the module of its arrays, and `solvers` its twin of `scipy.sparse.linalg`."""

    xp: ModuleType
    solvers_name: str
    is_gpu: bool

    @property
    def solvers(self) -> ModuleType:
        return import_module(self.solvers_name)

    def download(self, array: Array) -> np.ndarray:
        return array if self.xp is np else array.get()

    def launch(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Run a portable kernel that shares out about `count` indices."""
        if not self.is_gpu:
            kernel(*arguments)
        else:
            from vascdask.core.gpu import launch_on_gpu

            launch_on_gpu(kernel, count, *arguments)


CPU = Device(np, "scipy.sparse.linalg", is_gpu=False)


def dask_resources(name: str | None) -> dict[str, float]:
    """What a task on this device asks of its worker, and what each worker that we start for it offers."""
    return {"GPU": 1} if name == "cuda" else {}


def count_gpu_workers() -> int:
    """How many workers the free memory of this machine's GPU holds; at least one."""
    free_bytes, _ = open_device("cuda").xp.cuda.runtime.memGetInfo()
    return max(free_bytes // GPU_WORKER_BYTES, 1)


@cache
def open_device(name: str) -> Device:
    """The CPU, or this process's current GPU."""
    if name == "cpu":
        return CPU
    try:
        cupy, _, cuda = map(import_module, ("cupy", "numba_cuda", "numba.cuda"))
    except ImportError:
        raise VascdaskError("--device cuda needs CuPy and numba-cuda: pip install 'vascdask[cuda]'") from None
    if not cuda.is_available():
        raise VascdaskError("--device cuda needs an NVIDIA GPU and its driver, and this machine has none to use")
    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # a chunk with few vessels cannot fill a GPU
    return Device(cupy, "cupyx.scipy.sparse.linalg", is_gpu=True)
