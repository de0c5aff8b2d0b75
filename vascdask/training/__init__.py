"""Fit the package's learned models to random phantoms: `python -m vascdask.training`."""
