"""Run stages of tasks on Dask: workers, the task window, checkpoints and progress."""
