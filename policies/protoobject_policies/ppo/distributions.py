"""How likely an action is under a policy's outputs, for each kind of action space."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from protoobject_policies.policies.actions import ActionMap


class Odds(NamedTuple):
    """For a row of outputs and a choice at each step.

    Attributes:
        logs: The choice's log-probability, but for a constant.
        likelihood: Its gradient by the outputs.
        entropy: The gradient of the entropy by the outputs.
        means: The choice that the outputs give on average.
    """

    logs: NDArray
    likelihood: NDArray
    entropy: NDArray
    means: NDArray


class Distribution:
    """A softmax for each choice, a sigmoid for each switch, a normal for each output of a `Box`.

    Attributes:
        log_spread: The logarithm of each normal's standard deviation, which is learned too.
        log_constant: What `Odds.logs` lie above the true log-probabilities.
    """

    def __init__(self, actions: ActionMap) -> None:
        self._actions = actions
        self.is_normal = actions.is_normal
        self._is_binary = isinstance(actions.space, spaces.MultiBinary)
        self.log_spread = np.zeros(actions.size)
        self.log_constant = self.is_normal * actions.size * np.log(2 * np.pi) / 2

    def choices(self, drawn: NDArray) -> NDArray:
        """Return what counts of rows of drawn outputs: ones for what was chosen, or the numbers."""
        if self.is_normal or self._is_binary:
            return drawn.astype(np.float64) if self.is_normal else (drawn > 0) * 1.0
        groups = (drawn[:, group] for group in self._actions.groups)
        return np.hstack([np.eye(group.shape[1])[group.argmax(axis=1)] for group in groups])

    def odds(self, outputs: NDArray, choices: NDArray) -> Odds:
        """Return the `Odds` of each row's choice."""
        if self.is_normal:
            misses = (choices - outputs) / np.exp(self.log_spread)
            logs = -(misses**2 / 2 + self.log_spread).sum(axis=1)
            return Odds(logs, misses / np.exp(self.log_spread), np.zeros_like(misses), outputs)
        if self._is_binary:
            means, logs = expit(outputs), log_expit((2 * choices - 1) * outputs).sum(axis=1)
            return Odds(logs, choices - means, -outputs * means * (1 - means), means)
        logs, entropy = np.empty_like(outputs), np.empty_like(outputs)
        for group in self._actions.groups:
            shifted = outputs[:, group] - outputs[:, group].max(axis=1, keepdims=True)
            logs[:, group] = own = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
            shares = np.exp(own)
            entropy[:, group] = shares * ((shares * own).sum(axis=1, keepdims=True) - own)
        means = np.exp(logs)
        return Odds((choices * logs).sum(axis=1, dtype=logs.dtype), choices - means, entropy, means)

    def spread_gradient(self, odds: Odds, weights: NDArray, entropy: float) -> NDArray:
        """Return the gradient by `log_spread` of the weighted mean of `logs` and the entropy."""
        return (
            weights @ ((odds.likelihood * np.exp(self.log_spread)) ** 2 - 1) / len(weights)
            + entropy
        )
