"""What worker processes load before they are forked. This module is quick to import, for the command line."""

from importlib import import_module

PRELOADED_MODULES = ("dask.array", "ortools.sat.python.cp_model", "vascdask.pipeline.tasks")


def preload() -> None:
    """Import the libraries that tasks need, and read the compiled kernels from the disk."""
    for module in PRELOADED_MODULES:
        import_module(module)
    from vascdask.pipeline.compilation import load_kernels

    load_kernels()
