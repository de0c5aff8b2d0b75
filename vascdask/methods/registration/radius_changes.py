"""Which matched vessels are wider or narrower by more than their own measurement error."""

import numpy as np
import pandas as pd
from scipy import optimize, special

from vascdask.methods.false_discoveries import q_values
from vascdask.methods.registration.networks import CentrelineSamples, evenly_spaced_rows

LEAST_WIDENING = np.log(1.2)  # a smaller change of radius is not reported, however exact the radii
LEAST_ERROR = 0.005  # of a radius; no tracing is better, and identical graphs would otherwise have none
FREEDOMS = (3.0, 100.0)  # degrees of freedom: from the heaviest tails that real tracings show, to all but Gaussian
PAIRS_PER_FREEDOM = 3  # a few pairs cannot show that large errors are rare
SLOPE_PRIOR = 0.5  # standard deviation of the effect of a trait on the log of the error, for one of the trait's own
SLOPE_LIMITS = ((-3, 3), (-3, 0), (0, 3))  # for radius, length and wavering: length can only help, and wavering harm
FITTED_PAIRS, MOST_FITS = 20_000, 4
LOPSIDED = 7.0  # over the root of the count: three standard errors of the ratio between the two sides' spreads
CLEAR_Q_VALUE = 0.02  # a match that has changed so clearly is left out of the next fit


def weigh_radius_changes(matches: pd.DataFrame, lines: tuple[CentrelineSamples, CentrelineSamples]) -> pd.DataFrame:
    """For each match: its `growth`, which is the log ratio of its radii, the `error` of that, and a `p_value`.

    The error follows Student's t, with a scale that depends on the vessel's radius, on its length, and on how much its
    radius wavers along it in both graphs. That law is fitted to the matches themselves. Errors go both ways alike, and
    real changes seldom do. So if one side of the median strays clearly further, it is fitted to the other alone. It is
    then fitted again without any match that has clearly changed.
    """
    if matches.empty:
        return pd.DataFrame(index=matches.index, columns=["growth", "error", "p_value"], dtype=float)
    fixed, moving = np.log(matches[["fixed_radius_um", "moving_radius_um"]].to_numpy(float).T)
    growth = moving - fixed
    wavering = np.hypot(_wavering(lines[0])[matches.fixed], _wavering(lines[1])[matches.moving])
    traits = np.column_stack(
        [np.maximum(fixed, moving), np.log1p(matches.shared_um), np.log(wavering + 4 * LEAST_ERROR)]
    )
    traits = (traits - traits.mean(0)) / (traits.std(0) + 1e-3)
    is_changed = np.zeros(len(growth), bool)
    for _ in range(MOST_FITS):
        error, p_value = _test_against(~is_changed, growth, traits)
        is_clear = (q_values(p_value) < CLEAR_Q_VALUE) & (np.abs(growth) > LEAST_WIDENING)
        if is_clear.sum() <= is_changed.sum() or is_clear.mean() > 0.5:
            break
        is_changed = is_clear
    return pd.DataFrame({"growth": growth, "error": error, "p_value": p_value}, matches.index)


def _test_against(unchanged: np.ndarray, growth: np.ndarray, traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The error and the p-value of every match, by the law of errors that the `unchanged` ones give."""
    residuals = growth - (common := np.median(growth[unchanged]))
    sides = unchanged & (residuals >= 0), unchanged & (residuals <= 0)
    spreads = [np.abs(residuals[rows]).mean() for rows in sides]
    is_lopsided = max(spreads) > min(spreads) * (1 + LOPSIDED / np.sqrt(unchanged.sum()))
    side = sides[int(np.argmin(spreads))] if is_lopsided else unchanged
    rows = np.flatnonzero(side)[evenly_spaced_rows(side.sum(), FITTED_PAIRS)]
    weights, freedom = _fit_errors(residuals[rows], traits[rows])
    error = _error_scales(weights, traits)
    # A small change that all vessels share is no evidence about any one: another focus or dose of dye gives as much.
    excess = (growth - np.clip(common, -LEAST_WIDENING, LEAST_WIDENING)) * np.sign(growth)
    return error, np.minimum(2 * special.stdtr(freedom, -excess / error), 1)


def _wavering(lines: CentrelineSamples) -> np.ndarray:
    """By segment, the standard error of the mean radius over that radius."""
    counts, radius = np.maximum(np.bincount(lines.segment), 1), lines.radius.astype(float)
    mean, square = (np.bincount(lines.segment, values) / counts for values in (radius, radius**2))
    return np.sqrt(np.maximum(square - mean**2, 0) / counts) / (mean + 1e-12)


def _error_scales(weights: np.ndarray, traits: np.ndarray) -> np.ndarray:
    return LEAST_ERROR + np.exp(weights[0] + traits @ weights[1:])


def _fit_errors(residuals: np.ndarray, traits: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest weights for `_error_scales`, and degrees of freedom."""

    def cost(guess: np.ndarray) -> float:
        freedom, scales = np.exp(guess[0]), _error_scales(guess[1:], traits)
        spread = np.log(scales * np.sqrt(freedom)) + special.betaln(0.5, freedom / 2)
        tails = (freedom + 1) / 2 * np.log1p((residuals / scales) ** 2 / freedom)
        return float(np.sum(spread + tails) + np.sum((guess[2:] / SLOPE_PRIOR) ** 2) / 2) / len(residuals)

    freedoms = np.log([FREEDOMS[0], np.clip(len(residuals) / PAIRS_PER_FREEDOM, *FREEDOMS)])
    start = [freedoms[0], np.log(np.median(np.abs(residuals)) + LEAST_ERROR), *np.zeros(traits.shape[1])]
    bounds = [tuple(freedoms), (-10, 2), *SLOPE_LIMITS]
    best = optimize.minimize(cost, start, method="L-BFGS-B", bounds=bounds).x
    return best[1:], float(np.exp(best[0]))
