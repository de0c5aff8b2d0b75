"""Keep Dask's profiler from deadlocking Python 3.11.

The profiler calls `sys._current_frames` 100 times a second. That holds the interpreter's list of threads while it may
collect garbage, and a thread that starts or ends meanwhile stops the process for good:
https://github.com/python/cpython/issues/106883
"""

import gc
import sys
import threading
from types import FrameType

_current_frames, _LOCK = sys._current_frames, threading.RLock()


def guard_current_frames() -> None:
    if sys.version_info < (3, 12):
        sys._current_frames = _current_frames_without_gc


def _current_frames_without_gc() -> dict[int, FrameType]:
    with _LOCK:
        collects = gc.isenabled()
        gc.disable()
        try:
            return _current_frames()
        finally:
            if collects:
                gc.enable()
