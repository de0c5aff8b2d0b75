"""The false discovery rate of many tests."""

import numpy as np


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values. A test that could not be made is NaN, and does not count."""
    from scipy.stats import false_discovery_control

    adjusted, made = np.full(len(p_values), np.nan), np.isfinite(p_values)
    adjusted[made] = false_discovery_control(p_values[made])
    return adjusted
