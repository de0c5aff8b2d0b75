"""Compile and launch portable kernels on a GPU. Only runs that ask for one import this module."""

from functools import cache
from importlib import import_module
from types import FunctionType
from typing import Any

from numba.extending import is_jitted

from vascdask.core.jit import share_out

cuda = import_module("numba.cuda")  # numba-cuda takes over this name, and its types differ from numba's own

THREADS_PER_BLOCK, MOST_BLOCKS = 128, 2**13


def launch_on_gpu(kernel: Any, count: int, *arguments: Any) -> None:
    if count:
        compile_for_gpu(kernel)[min(-(-count // THREADS_PER_BLOCK), MOST_BLOCKS), THREADS_PER_BLOCK](*arguments)


@cache
def compile_for_gpu(kernel: Any, is_helper: bool = False) -> Any:
    """The twin of a CPU kernel, from the same source. numba-cuda compiles it on first use."""
    source = _share_among_threads if kernel is share_out else kernel.py_func
    used: dict[str, Any] = {name: source.__globals__.get(name) for name in source.__code__.co_names}
    helpers = {name: compile_for_gpu(value, is_helper=True) for name, value in used.items() if is_jitted(value)}
    twin = FunctionType(source.__code__, source.__globals__ | helpers | {"RUN_LENGTH": 1})
    twin.__qualname__ += "_on_gpu"  # which keeps its machine code apart from the CPU's on the disk
    return cuda.jit(device=True)(twin) if is_helper else cuda.jit(cache=True)(twin)


def _share_among_threads(count: int) -> range:
    return range(cuda.grid(1), count, cuda.gridsize(1))
