"""The project's JIT decorators."""

import os
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
RUN_LENGTH = 2048  # values that a portable kernel takes together, so that its loops vectorise; on a GPU it is 1


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    numba keeps it beside the source or, for a read-only install, in the user's cache folder. With neither writable
    it goes to a temporary folder that only this user can enter.
    """
    return _cached(function)


def leaf(function: Function) -> Function:
    """A kernel that makes no array, and is called for each voxel. Counting references to its arguments is left out."""
    return _cached(function, _nrt=False)


def fused(function: Function) -> Function:
    """A `leaf` that rounds a product and a sum once, together, as a GPU does. Both then give the same float32."""
    return _cached(function, _nrt=False, fastmath={"contract"})


def _cached(function: Function, **options: Any) -> Function:
    options["no_cfunc_wrapper"] = True  # no kernel is passed as a value, so none needs compiling for that
    compiled = numba.njit(nogil=True, error_model="numpy", forceinline=True, **options)(function)
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        try:
            compiled.enable_caching()
        except RuntimeError:
            folder = tempfile.mkdtemp(prefix="vascdask-kernels-")
            os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
            compiled.enable_caching()
    return cast(Function, compiled)


@leaf
def share_out(count: int) -> range:
    """The indices below `count` that are the caller's to work on: all of them, unless it is a thread of a GPU."""
    return range(count)
