"""What PPO climbs. The equations are those of Schulman et al. (2017)."""

import numpy as np
from numpy.typing import NDArray

from gym_protoobjects.jit import kernel

MAX_LOG_RATIO = 10.0


@kernel()
def discounted(values: NDArray, discount: float) -> NDArray:
    """Return, for each step, the discounted sum from there on."""
    sums, total = np.empty(len(values)), 0.0
    for step in range(len(values) - 1, -1, -1):
        sums[step] = total = values[step] + discount * total
    return sums


def advantages(
    rewards: NDArray, values: NDArray, terminated: bool, discount: float, lambda_: float
) -> NDArray:
    """Return how much better than expected each step turned out (Eq. 11 and 12).

    `values` may have one more entry, for the state that follows. If it has none and a limit ended
    the steps, the task would have gone on from a state much like the last one.
    """
    steps = len(rewards)
    following = np.append(values[1:steps], 0 if terminated else values[-1])
    return discounted(rewards + discount * following - values[:steps], discount * lambda_)


def surrogate_weights(logs: NDArray, old_logs: NDArray, advantage: NDArray, clip: float) -> NDArray:
    """Return the gradient of the clipped surrogate (Eq. 7) by each action's log-probability.

    Args:
        logs: Those log-probabilities.
        old_logs: The ones that the actions were drawn with.
        advantage: Of each step.
        clip: How far from 1 the ratio of a new to an old probability still counts.
    """
    ratio = np.exp(np.minimum(logs - old_logs, MAX_LOG_RATIO), dtype=np.float64)
    return np.where((ratio - 1) * np.sign(advantage) > clip, 0, ratio * advantage)
