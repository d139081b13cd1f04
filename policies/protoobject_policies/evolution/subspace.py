"""Searching only the few directions in which a policy's behaviour can change.

Most changes to a controller's weights hardly alter its actions, while a few alter them a hundred
times as much. Steps of one size in every weight then overshoot along those few before they move the
rest at all. So the policy is run on recorded observations with its weights nudged, and the
search takes the main directions of response, each scaled to change the outputs equally. This is
Gauss-Newton whitening, with the Jacobian sketched by finite differences.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from protoobject_policies.agent import Agent
from protoobject_policies.options import Options
from protoobject_policies.rollouts.episodes import Outcome
from protoobject_policies.rollouts.player import Outcomes, Player
from protoobject_policies.rollouts.worker import Episode

EPISODES = 4
_FRAMES = 700  # Of each episode, at most.
_PROBES_PER_DIRECTION = 12
_NUDGE = 0.01  # Small enough to be linear, and well above float32's rounding.


class Subspace(Options):
    """Confines the search over a policy's smooth blocks to its main directions of response.

    In that search, `sigma` is roughly the root-mean-square change of the weighted outputs.

    Attributes:
        size: How many directions.
        every: Generations after which the directions are found anew, and the optimiser with them.
        damping: Added to each direction's response, which bounds the step along a feeble one.
        weights: How much each of the policy's outputs counts. One that counts less moves more.
    """

    size: int = Field(default=24, ge=2, le=256)
    every: int = Field(default=40, ge=1)
    damping: float = Field(default=0.02, gt=0)
    weights: list[Annotated[float, Field(ge=0)]] = Field(default=[1.0], min_length=1)

    def find(
        self, player: Player, params: NDArray, step_sizes: NDArray, seeds: list[int]
    ) -> tuple[NDArray, Outcomes]:
        """Return the directions as `(size, num_params)`, and the episodes spent on finding them.

        Args:
            player: Plays the agent.
            params: Where to look.
            step_sizes: Each parameter's natural scale; 0 leaves it out.
            seeds: The episodes to record.
        """
        sketch = partial(_probes, step_sizes, _PROBES_PER_DIRECTION * self.size, seeds[0])
        job = partial(_respond, sketch=sketch, weights=self.weights)
        episodes = [Episode(params, seed) for seed in seeds]
        outcomes, grams = zip(*player.run(job, episodes), strict=True)
        variances, mixes = np.linalg.eigh(np.mean(grams, axis=0))
        responses = np.sqrt(variances[-self.size :].clip(0))
        directions = (mixes[:, -self.size :] / (responses + self.damping)).T @ sketch()
        return directions / np.sqrt(self.size), Outcomes.of(outcomes, 1)


def _probes(step_sizes: NDArray, count: int, seed: int) -> NDArray:
    """Random directions, scaled so that the response to them has the whole Jacobian's spectrum."""
    noise = np.random.default_rng(seed).standard_normal((count, step_sizes.size))
    return noise * step_sizes / np.sqrt(count)


def _respond(
    agent: Agent, env: gym.Env, seed: int, sketch: Callable[[], NDArray], weights: list[float]
) -> tuple[Outcome, NDArray]:
    """Record an episode, and return the Gram matrix of the outputs' responses to the probes."""
    started = time.thread_time()
    params, policy = agent.get_params(), agent.policy
    observations = [env.reset(seed=seed)[0]]
    agent.reset(seed)
    while len(observations) < _FRAMES:
        observation, _, terminated, truncated, _ = env.step(agent.act(observations[-1]))
        observations.append(observation)
        if terminated or truncated:
            break

    def outputs_with(vector: NDArray) -> NDArray:
        agent.set_params(vector)
        agent.reset()
        outputs = np.empty((len(observations), policy.outputs.size))
        for row, observation in enumerate(observations):
            policy.act(observation)
            outputs[row] = policy.outputs
        return (outputs * np.resize(weights, policy.outputs.size)).ravel()

    base = outputs_with(params)
    responses = np.array([outputs_with(params + _NUDGE * p) - base for p in sketch()]) / _NUDGE
    gram = responses @ responses.T / len(observations)
    return Outcome(0.0, len(observations) - 1, 0, time.thread_time() - started), gram
