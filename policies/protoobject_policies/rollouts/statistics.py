"""Intervals and tests, as the paper reports them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95


def margin(scores: ArrayLike) -> float:
    """Return half the width of the mean's 95% Student t interval; NaN for a single score."""
    values = np.asarray(scores, dtype=np.float64)
    if values.size < 2:
        return float("nan")
    return float(stats.sem(values) * stats.t.ppf((1 + CONFIDENCE) / 2, values.size - 1))


def mann_whitney(first: ArrayLike, second: ArrayLike) -> tuple[float, float]:
    """Return U for the first sample, and the two-sided p-value."""
    result = stats.mannwhitneyu(first, second, alternative="two-sided")
    return float(result.statistic), float(result.pvalue)
