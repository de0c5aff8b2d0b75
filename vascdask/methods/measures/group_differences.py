"""The difference between two groups of animals in many measures at once, and its test."""

import warnings

import numpy as np
import pandas as pd

CONFIDENCE = 0.95
FEWEST_ANIMALS = 2  # in a group, for it to have a variance
RESAMPLES = 9999  # of a permutation test, which is exact if there are no more permutations than this
ROWS_AT_ONCE = 100  # each has a copy for every resample
ROUNDING = 1e-9  # of a measure's size; one that varies less within the groups is a constant, and is not tested
COLUMNS = ["animals", "control_animals", "mean", "control_mean", "difference", "ci_low", "ci_high", "p_value"]


def weigh_differences(group: np.ndarray, control: np.ndarray, is_paired: bool, permute: bool) -> pd.DataFrame:
    """`COLUMNS` for each row of two tables that have a column for each animal, and NaN where it lacks the measure.

    The interval is that of Welch's test, or of the paired t-test if the tables have the same animals.
    """
    known = np.isfinite(group), np.isfinite(control)
    if is_paired:
        known = (known[0] & known[1],) * 2
    patterns, kinds = np.unique(np.hstack(known), axis=0, return_inverse=True)
    found = np.full((len(group), len(COLUMNS)), np.nan)
    for kind, rows in pd.Series(kinds).groupby(kinds).indices.items():
        mine, theirs = np.split(patterns[kind], [group.shape[1]])
        found[rows] = _weigh_complete(group[rows][:, mine], control[rows][:, theirs], is_paired, permute)
    return pd.DataFrame(found, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[:2], int))


def _weigh_complete(group: np.ndarray, control: np.ndarray, is_paired: bool, permute: bool) -> np.ndarray:
    from scipy import stats

    found, counts = np.full((len(group), len(COLUMNS)), np.nan), (group.shape[1], control.shape[1])
    found[:, :2] = counts
    found[:, 2:4] = np.transpose([pd.DataFrame(values).mean(axis=1) for values in (group, control)])
    found[:, 4] = found[:, 2] - found[:, 3]
    if min(counts) < FEWEST_ANIMALS:
        return found
    spread = np.ptp(group - control, axis=1) if is_paired else np.ptp(group, axis=1) + np.ptp(control, axis=1)
    tested = np.flatnonzero(spread > ROUNDING * np.abs(found[:, 2:4]).max(1))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one of the groups may be constant
        for start in range(0, len(tested), ROWS_AT_ONCE):
            rows = tested[start : start + ROWS_AT_ONCE]
            pair = group[rows], control[rows]
            test = stats.ttest_rel(*pair, axis=1) if is_paired else stats.ttest_ind(*pair, axis=1, equal_var=False)
            found[rows, 5:7] = np.transpose(test.confidence_interval(CONFIDENCE))
            if permute:
                statistic, kind = (_mean_difference, "samples") if is_paired else (_welch_statistic, "independent")
                test = stats.permutation_test(
                    pair, statistic, permutation_type=kind, vectorized=True, n_resamples=RESAMPLES, axis=1, rng=0
                )
            found[rows, 7] = test.pvalue
    return found


def _mean_difference(group: np.ndarray, control: np.ndarray, axis: int) -> np.ndarray:
    return group.mean(axis) - control.mean(axis)


def _welch_statistic(group: np.ndarray, control: np.ndarray, axis: int) -> np.ndarray:
    variance = sum(values.var(axis, ddof=1) / values.shape[axis] for values in (group, control))
    return _mean_difference(group, control, axis) / np.sqrt(variance)
