"""What a policy offers so that a gradient can train it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.base import Block, Policy

NOISE_STREAM = 1  # Apart from the environment's own stream, which has the same seed.


class Stretch(NamedTuple):
    """Consecutive steps of one episode.

    Attributes:
        memory: The policy's, before the first step.
        records: What `encode` gave at each step and, if the episode went on, for the next one.
        drawn: The outputs, with their noise, that each action came from.
        advice: A teacher's actions; None without one.
        rewards: What followed each action.
        terminated: Whether the task itself ended there, and no limit.
    """

    memory: NDArray
    records: list[NDArray]
    drawn: NDArray
    advice: list[Any] | None
    rewards: NDArray
    terminated: bool


# Takes the gradient of what is to be raised by the outputs, the same by the values, and a rate.
Climb = Callable[[NDArray, NDArray, float], None]


class Model(ABC):
    """A policy in training, with its critic and its optimiser. It changes the policy in place."""

    @abstractmethod
    def load(self, stretches: Sequence[Stretch], choices: NDArray) -> tuple[NDArray, NDArray]:
        """Take in new experience, and return the outputs and the critic's value for each record.

        Args:
            stretches: Their records count from 0, one stretch after another.
            choices: For each record, the action that was taken, as outputs that would give it.
        """

    @abstractmethod
    def batches(self, count: int, rng: np.random.Generator) -> list[NDArray]:
        """Share out the numbers of the records that led to an action, for one pass."""

    @abstractmethod
    def run(self, batch: NDArray) -> tuple[NDArray, NDArray, Climb]:
        """Return a batch's outputs and values now, and how to take a step from their gradients."""

    @abstractmethod
    def state(self) -> Mapping[str, ArrayLike]:
        """Return copies of all that `restore` needs, the policy's parameters aside."""

    @abstractmethod
    def restore(self, state: Mapping[str, NDArray]) -> None:
        """Carry on from `state()`."""

    def novelty(self) -> NDArray | float:
        """Return how unfamiliar each loaded record is, from 0 to 1."""
        return 0.0


class TrainablePolicy(Policy):
    """A policy that PPO can train. It implements `encode`, `respond` and `model`, and not `act`.

    Attributes:
        actions: Turns outputs into an action.
        memory: All that the policy carries from one step to the next. `reset` zeroes it.
        record: What `encode` gave in the latest `act`.
        drawn: The latest outputs, with the noise that `temperature` adds.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        params: ArrayLike | Mapping[str, Block],
        memory: NDArray | None = None,
        levels: int = 0,
    ) -> None:
        super().__init__(observation_space, action_space, params)
        self.actions = ActionMap(action_space, levels)
        self.memory = np.zeros(0, np.float32) if memory is None else memory
        self.outputs = self.drawn = np.zeros(self.actions.size, np.float32)
        self.record: NDArray = np.zeros(0)
        self.spread: NDArray | float = 1.0
        self.seed(0)

    @abstractmethod
    def encode(self, observation: Any) -> NDArray:
        """Return all that is needed of an observation, in a new array. This changes nothing."""

    @abstractmethod
    def respond(self, record: NDArray) -> None:
        """Fill in `outputs` for a record, and move `memory` on."""

    @abstractmethod
    def model(self, settings: Any) -> Model:
        """Return the model that trains this very policy, given the `PPO` settings."""

    def act(self, observation: Any) -> Any:
        """Return the best action or, above a `temperature` of 0, one that is drawn."""
        self.record = self.encode(observation)
        self.respond(self.record)
        self.drawn = self.outputs
        if not self.temperature:
            return self.actions.best(self.outputs)
        noise = self.actions.noise(self._rng)
        self.drawn = self.outputs + self.temperature * self.spread * noise
        return self.actions(self.drawn)

    def weigh(self, observation: Any) -> NDArray:
        """Return each object's share of how far the outputs move when it is left out."""
        return self._weigh_by_omission(observation)

    def _foresee(self, observation: Any) -> NDArray:
        """Return the outputs, less whatever has no bearing on the action."""
        memory, outputs = self.memory.copy(), self.outputs.copy()
        self.respond(self.encode(observation))
        foreseen = self.actions.centred(self.outputs)
        self.memory[...], self.outputs[...] = memory, outputs
        return foreseen

    def seed(self, seed: int) -> None:
        """Fix the draws of the coming episode."""
        self._rng = np.random.default_rng([seed, NOISE_STREAM])

    def reset(self) -> None:
        """Clear the memory."""
        self.memory[...] = 0

    def rounded(self, params: NDArray) -> NDArray:
        """Return trained parameters as they are to be validated and saved."""
        return params
