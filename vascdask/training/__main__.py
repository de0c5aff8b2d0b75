"""Refit the learned models on random phantoms, and write their weights into the package."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from vascdask.training.fit_passing import fit_passing
from vascdask.training.fit_utilities import fit_utilities

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    with ThreadPoolExecutor(options.threads) as threads:
        fit_utilities(options.seed, threads)
        fit_passing(options.seed, threads)
