"""What PPO climbs. The equations are those of Schulman et al. (2017)."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter


def discounted(values: NDArray, discount: float) -> NDArray:
    """Return, for each step, the discounted sum from there on."""
    return lfilter([1], [1, -discount], values[::-1])[::-1]


def advantages(
    rewards: NDArray, values: NDArray, terminated: bool, discount: float, trace: float
) -> NDArray:
    """Return how much better than expected each step turned out (Eq. 11 and 12)."""
    # After a time limit the task would have gone on, from a state much like the last one.
    following = np.append(values[1:], 0 if terminated else values[-1])
    return discounted(rewards + discount * following - values, discount * trace)


def surrogate_gradient(
    logs: NDArray, old_logs: NDArray, chosen: NDArray, advantage: NDArray, clip: float
) -> NDArray:
    """Return the gradient of the clipped surrogate (Eq. 7), by the outputs behind `logs`.

    Args:
        logs: The actions' log-probabilities, in a row for each step.
        old_logs: Those that the actions were drawn from.
        chosen: The actions taken, as rows of zeros with a one.
        advantage: Of each step.
        clip: How far from 1 the ratio of a new to an old probability still counts.
    """
    ratio = np.exp((chosen * (logs - old_logs)).sum(axis=1))
    weight = np.where((ratio - 1) * np.sign(advantage) > clip, 0, ratio * advantage)
    return weight[:, None] * likelihood_gradient(logs, chosen)


def likelihood_gradient(logs: NDArray, chosen: NDArray) -> NDArray:
    """Return the gradient of the chosen actions' log-probabilities."""
    return chosen - np.exp(logs)


def entropy_gradient(logs: NDArray) -> NDArray:
    """Return the gradient of each row's entropy."""
    odds = np.exp(logs)
    return odds * ((odds * logs).sum(axis=1, keepdims=True) - logs)
