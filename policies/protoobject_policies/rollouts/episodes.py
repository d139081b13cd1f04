"""One episode: the plain Gymnasium loop, and the worker's end of a task."""

import math
import pickle
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium import spaces
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.errors import EpisodeError, located


@dataclass(frozen=True)
class Cutoff:
    """When training gives up on an episode. A reported score never has one.

    Attributes:
        max_steps: Stop after this many steps.
        patience: Stop after this many steps in a row without a positive reward. The episode is
            charged as if the last of them went on to the time limit, so giving up never pays.
        time_limit: The environment's own limit on steps, if it has one.
    """

    max_steps: int | None = None
    patience: int | None = None
    time_limit: int | None = None


PLAIN = Cutoff()


class Outcome(NamedTuple):
    """What one episode came to."""

    score: float
    steps: int
    tokens: int
    cpu_seconds: float


Job = Callable[[Agent, gym.Env, int], Any]


def play(agent: Agent, env: gym.Env, seed: int, cutoff: Cutoff = PLAIN) -> Outcome:
    """Play one episode of a wrapped environment."""
    started = time.thread_time()
    max_steps, patience = cutoff.max_steps or math.inf, cutoff.patience or math.inf
    space = env.observation_space
    padded = isinstance(space, spaces.Dict) and "mask" in space.spaces
    listed = isinstance(space, spaces.Sequence) or len(space.shape or ()) == 2
    act, step = agent.policy.act, env.step
    score, tokens, last_gain = 0.0, 0, 0

    observation: Any = env.reset(seed=seed)[0]
    agent.reset()
    for steps in count(1):
        tokens += len(observation) if listed else int(observation["mask"].sum()) if padded else 0
        observation, reward, terminated, truncated, _ = step(act(observation))
        reward = float(reward)
        if not math.isfinite(reward):
            raise ValueError(f"the reward at step {steps} is {reward}")
        score += reward
        if terminated or truncated or steps >= max_steps:
            break
        if reward > 0:
            last_gain = steps
        elif steps - last_gain >= patience:
            horizon = min(max_steps, cutoff.time_limit or math.inf)
            score += reward * (horizon - steps) if math.isfinite(horizon) else 0
            break
    return Outcome(score, steps, tokens, time.thread_time() - started)


class _Bench:
    """An agent and its open environment, kept from one task to the next."""

    def __init__(self, pickled_agent: bytes) -> None:
        self.pickled_agent = pickled_agent
        self.agent: Agent = pickle.loads(pickled_agent)  # From the trainer; never from a file.
        self.env = self.agent.make_env()
        weakref.finalize(self, self.env.close)


_local = threading.local()


class Task(NamedTuple):
    """A pickled agent and `Job`, and the `(parameters, seed)` of each episode to do it for."""

    agent: bytes
    job: bytes
    episodes: list[tuple[NDArray, int]]


def play_task(task: Task) -> list[Any]:
    """Return the job's result for each episode. Workers run this."""
    pickled_agent, job, episodes = task.agent, pickle.loads(task.job), task.episodes
    outcomes = []
    for params, seed in episodes:
        try:
            bench = getattr(_local, "bench", None)
            if bench is None or bench.pickled_agent != pickled_agent:
                bench = _local.bench = _Bench(pickled_agent)
            bench.agent.set_params(params)
            outcomes.append(job(bench.agent, bench.agent.tune(bench.env), seed))
        except Exception as error:
            _local.bench = None
            raise EpisodeError(f"the episode with seed {seed} raised {located(error)}") from error
    return outcomes
