"""Refit the learned models on random phantoms, and write their weights into the package."""

import argparse
from concurrent.futures import ProcessPoolExecutor

from vascdask.pipeline.compilation import ensure_compiled
from vascdask.training.fit_passing import fit_passing
from vascdask.training.fitting import fit_models

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    ensure_compiled()
    with ProcessPoolExecutor(options.workers) as workers:
        fit_models(options.seed, workers)
    with ProcessPoolExecutor(options.workers) as workers:  # new ones, which read the new weights
        fit_passing(options.seed, workers)
