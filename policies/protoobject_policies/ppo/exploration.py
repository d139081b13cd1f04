"""A worker's part: steps with drawn actions, recorded as the policy saw them."""

from typing import Any, SupportsFloat, cast

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.policies.trainable import Stretch, TrainablePolicy
from protoobject_policies.ppo.teaching import Taught
from protoobject_policies.rollouts.cutoffs import Cutoff
from protoobject_policies.rollouts.episodes import Outcome, play
from protoobject_policies.tasks.scoreboard import Scoreboard


class Recorder(gym.Wrapper):
    """Goes around an agent's environment in an `OpenGame`, and notes what each action came from.

    Attributes:
        stretches: Those that are complete.
    """

    def __init__(self, env: gym.Env, agent: Agent, teacher: Agent | None, lives: bool) -> None:
        self._taught = None
        if teacher:
            self._taught = Taught(cast(Scoreboard, Scoreboard.under(env)), teacher)
            env = agent.tune(agent.recipe.wrap(self._taught))
        super().__init__(env)
        self._policy, self._minds_lives = cast(TrainablePolicy, agent.policy), lives
        self.stretches: list[Stretch] = []
        self._steps: list[tuple[NDArray, NDArray, Any, float]] = []
        self._memory = np.zeros_like(self._policy.memory)
        self._lives = 0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._policy.reset()
        self.cut()
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        policy, advice = self._policy, self._taught and self._taught.advice
        result = _, reward, terminated, truncated, info = self.env.step(action)
        self._steps.append((policy.record, policy.drawn, advice, float(reward)))
        lives, before = info.get("lives", 0), self._lives
        self._lives = lives
        if terminated or truncated or (self._minds_lives and lives < before):
            # ViZDoom sets both flags at a timeout.
            self.cut(terminated=not truncated)
        return result

    def cut(self, terminated: bool = False, following: Any = None) -> None:
        """End a stretch, given the observation that follows if the episode goes on."""
        if self._steps:
            records, drawn, advice, rewards = map(list, zip(*self._steps, strict=True))
            records += [] if following is None else [self._policy.encode(following)]
            stretch = self._memory, records, np.array(drawn), advice if self._taught else None
            self.stretches.append(Stretch(*stretch, np.array(rewards), terminated))
        self._steps, self._memory = [], self._policy.memory.copy()

    def skip(self) -> None:
        """Forget what was recorded."""
        self._steps = []
        self.cut()
        self.stretches = []


def explore(
    agent: Agent,
    env: gym.Env,
    seed: int,
    cutoff: Cutoff,
    teacher: Agent | None = None,
    lives: bool = False,
    spread: NDArray | float = 1.0,
) -> tuple[Outcome, list[Stretch]]:
    """Play and record one whole episode. The seed fixes the draws too."""
    policy = cast(TrainablePolicy, agent.policy)
    recorder = Recorder(env, agent, teacher, lives)
    policy.temperature, policy.spread = 1.0, spread
    outcome = play(agent, recorder, seed, cutoff)
    policy.spread = 1.0
    recorder.cut()
    return outcome, recorder.stretches
