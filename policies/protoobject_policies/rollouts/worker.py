"""The worker's end of a task."""

import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.errors import EpisodeError, located
from protoobject_policies.tasks.open_game import OpenGame

# It returns an `Outcome`, or a tuple that begins with one.
Job = Callable[[Agent, gym.Env, int], Any]


class Episode(NamedTuple):
    """The parameters and seed to play, and a temperature if not the agent's own."""

    params: NDArray
    seed: int
    temperature: float | None = None


class Task(NamedTuple):
    """A pickled agent and `Job`, the episodes to do it for, and the seconds that make a hang."""

    agent: bytes
    job: bytes
    episodes: list[Episode]
    timeout: float


class _Bench:
    """An agent and its open game, kept from one task to the next."""

    def __init__(self, pickled_agent: bytes) -> None:
        self.pickled_agent = pickled_agent
        self._agent: Agent = pickle.loads(pickled_agent)  # From the trainer; never from a file.
        self._temperature = self._agent.policy.temperature
        self._game = OpenGame(self._agent.recipe)

    def run(self, job: Job, episode: Episode) -> Any:
        agent, chosen = self._agent, episode.temperature
        agent.set_params(episode.params)
        agent.policy.temperature = self._temperature if chosen is None else chosen
        return job(agent, agent.fit(self._game.fresh()), episode.seed)


_local = threading.local()


def play_task(task: Task) -> list[Any]:
    """Return the job's result for each episode."""
    job, results = pickle.loads(task.job), []
    for episode in task.episodes:
        try:
            bench = getattr(_local, "bench", None)
            if bench is None or bench.pickled_agent != task.agent:
                bench = _local.bench = _Bench(task.agent)
            results.append(bench.run(job, episode))
        except Exception as error:
            _local.bench = None
            cause = located(error)
            raise EpisodeError(f"the episode with seed {episode.seed} raised {cause}") from error
    return results
