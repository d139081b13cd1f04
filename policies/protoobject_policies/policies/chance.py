"""The player that any other should beat."""

from copy import deepcopy
from typing import Any

from gymnasium import Space

from protoobject_policies.policies.base import Policy
from protoobject_policies.policies.trainable import NOISE_STREAM


class RandomPolicy(Policy):
    """Takes `action_space.sample()` at every step, whatever it sees."""

    def __init__(self, observation_space: Space, action_space: Space) -> None:
        super().__init__(observation_space, action_space, ())
        self._space = deepcopy(action_space)
        self.seed(0)

    def seed(self, seed: int) -> None:
        """Fix the draws of the coming episode."""
        self._space.seed(seed + (NOISE_STREAM << 32))

    def act(self, observation: Any) -> Any:
        """Return a random action."""
        return self._space.sample()
