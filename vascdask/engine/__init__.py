"""Run stages of tasks on Dask: workers, the task window, checkpoints, leases and progress."""
