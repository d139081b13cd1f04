"""What a few runs on each of several tasks support, after Agarwal et al. (2021)."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from protoobject_policies.rollouts.statistics import CONFIDENCE

ENOUGH_SEEDS = 5  # With fewer, the bootstrap's intervals are clearly too narrow.
_RESAMPLES, _BATCH = 2000, 250


class Estimate(NamedTuple):
    """A statistic and its 95% interval, which is NaN if some task has a single run."""

    value: NDArray
    low: NDArray
    high: NDArray


def interquartile_mean(tasks: Sequence[ArrayLike]) -> Estimate:
    """Return the mean of the middle half of all runs' scores, in which each task weighs the same.

    Args:
        tasks: For each, its runs' scores along the last axis.
    """
    return _bootstrapped(_middle, tasks)


def improvement(first: Sequence[ArrayLike], second: Sequence[ArrayLike]) -> Estimate:
    """Return the chance that a run of `first` beats one of `second`, on a task drawn at random."""
    return _bootstrapped(_wins, [*first, *second])


def _middle(*tasks: NDArray, axis: int = -1) -> NDArray:
    scores = np.concatenate(tasks, axis=-1)
    count = scores.shape[-1]
    weights = np.concatenate([np.full(x.shape[-1], 1 / x.shape[-1] / len(tasks)) for x in tasks])
    order, cut = scores.argsort(axis=-1), count // 4 / count  # As SciPy's `trim_mean` cuts.
    kept = np.diff(weights[order].cumsum(axis=-1).clip(cut, 1 - cut), prepend=cut)
    return np.average(np.take_along_axis(scores, order, -1), -1, kept)


def _wins(*samples: NDArray, axis: int = -1) -> NDArray:
    firsts, seconds = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    margins = (x[..., None] - y[..., None, :] for x, y in zip(firsts, seconds, strict=True))
    return np.mean([(1 + np.sign(margin).mean(axis=(-2, -1))) / 2 for margin in margins], axis=0)


def _bootstrapped(statistic: Callable[..., NDArray], groups: Sequence[ArrayLike]) -> Estimate:
    """SciPy resamples each group by itself, which is the stratified bootstrap."""
    samples = [np.asarray(group, np.float64) for group in groups]
    value = statistic(*samples)
    if min(sample.shape[-1] for sample in samples) < 2:
        return Estimate(value, value * math.nan, value * math.nan)
    result = stats.bootstrap(
        samples,
        statistic,
        n_resamples=_RESAMPLES,
        batch=_BATCH,
        axis=-1,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=0,
    )
    return Estimate(value, *result.confidence_interval)
