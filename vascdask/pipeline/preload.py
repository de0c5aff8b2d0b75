"""What worker processes load before they are forked. This module is quick to import, for the command line."""

from importlib import import_module


def preload_for_masks() -> None:
    """Import the libraries that tasks need, and read the compiled kernels from the disk."""
    for module in ("ortools.sat.python.cp_model", "pyarrow.parquet", "vascdask.pipeline.tasks"):
        import_module(module)
    from vascdask.pipeline.compilation import exercise_masks, load_kernels

    load_kernels(exercise_masks)


def preload() -> None:
    """The same, and what an image needs besides."""
    preload_for_masks()
    import_module("dask.array")
    from vascdask.pipeline.compilation import exercise_images, load_kernels

    load_kernels(exercise_images)
