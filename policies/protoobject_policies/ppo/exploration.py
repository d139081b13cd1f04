"""A worker's part: an episode with sampled actions, recorded as the controller saw it."""

from typing import Any, NamedTuple, SupportsFloat, cast

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.ppo.teaching import Taught
from protoobject_policies.rollouts.cutoffs import Cutoff
from protoobject_policies.rollouts.episodes import Outcome, play
from protoobject_policies.tasks.scoreboard import Scoreboard

_NOISE_STREAM = 1  # Apart from the environment's own stream, which has the same seed.


class Trajectory(NamedTuple):
    """One episode. Each array has a row for each step.

    Attributes:
        outcome: What it came to.
        inputs: The controller's.
        choices: The index of the output that was acted on.
        advice: That of the teacher's action; without a teacher, the same.
        rewards: What followed.
        terminated: Whether the task itself ended it, and no limit.
    """

    outcome: Outcome
    inputs: NDArray[np.float32]
    choices: NDArray[np.int64]
    advice: NDArray[np.int64]
    rewards: NDArray[np.float64]
    terminated: bool


class _Sampler(gym.Wrapper):
    """Replaces the policy's best action with one drawn from the softmax of its outputs."""

    def __init__(self, env: gym.Env, policy: Any, seed: int, taught: Taught | None) -> None:
        super().__init__(env)
        self._policy, self._taught = policy, taught
        self._rng = np.random.default_rng([seed, _NOISE_STREAM])
        self.steps: list[tuple[NDArray, int, int, float]] = []
        self.terminated = False

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        policy, first = self._policy, int(self._policy.action_space.start)
        choice = int((policy.outputs + self._rng.gumbel(size=policy.outputs.size)).argmax())
        advice = int(self._taught.advice) - first if self._taught else choice
        result = self.env.step(first + choice)
        self.steps.append((policy.inputs.copy(), choice, advice, float(result[1])))
        self.terminated = bool(result[2] and not result[3])  # ViZDoom sets both at a timeout.
        return result


def explore(
    agent: Agent, env: gym.Env, seed: int, cutoff: Cutoff, teacher: Agent | None
) -> Trajectory:
    """Play and record one episode on a `Stage`. The seed fixes the sampling too."""
    taught = None
    if teacher:
        taught = Taught(cast(Scoreboard, Scoreboard.under(env)), teacher)
        env = agent.tune(agent.recipe.wrap(taught))
    sampler = _Sampler(env, agent.policy, seed, taught)
    outcome = play(agent, sampler, seed, cutoff)
    inputs, choices, advice, rewards = map(np.array, zip(*sampler.steps, strict=True))
    return Trajectory(outcome, inputs, choices, advice, rewards, sampler.terminated)
