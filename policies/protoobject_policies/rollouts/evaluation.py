"""An agent's score: the game's own return on test seeds."""

import math
import time
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from protoobject_policies.agent import Agent, random_agent
from protoobject_policies.rollouts import cutoffs, seeds
from protoobject_policies.rollouts.episodes import Outcome, play
from protoobject_policies.rollouts.player import Outcomes, Player
from protoobject_policies.rollouts.pools import DEFAULT_TIMEOUT, open_pool
from protoobject_policies.rollouts.statistics import mann_whitney, margin
from protoobject_policies.rollouts.worker import Episode
from protoobject_policies.tasks.open_game import OpenGame
from protoobject_policies.tasks.recipe import Recipe

_FLOOR_SECONDS = 3
_LARGE_BYTES = 2**20


@dataclass(frozen=True)
class Evaluation:
    """The returns of test seeds 0, 1, 2 and so on, and what the agent saw.

    Attributes:
        env: The environment's id.
        scores: One return for each seed.
        objects_per_frame: The mean number of tokens; 0 if the observations are no set.
    """

    env: str
    scores: NDArray
    objects_per_frame: float

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.scores.mean())

    @property
    def margin(self) -> float:
        """Half the width of the mean's 95% interval; NaN for one episode."""
        return margin(self.scores)

    def summary(self) -> dict[str, Any]:
        """Return the evaluation as plain data for JSON."""
        half = self.margin
        return {
            "env": self.env,
            "episodes": self.scores.size,
            "mean": self.mean,
            "interval": None if math.isnan(half) else [self.mean - half, self.mean + half],
            "objects_per_frame": self.objects_per_frame,
            "scores": self.scores.tolist(),
        }

    def __str__(self) -> str:
        digits = 2 if abs(self.scores).max() > 1 else 4
        spread = f" +- {self.margin:.{digits}f}, 95% interval" if self.scores.size > 1 else ""
        seen = f", {self.objects_per_frame:.1f} objects per frame" if self.objects_per_frame else ""
        return f"{self.env}: mean {self.mean:.{digits}f}{spread} (n={self.scores.size}){seen}"


def for_testing(agent: Agent) -> Agent:
    """Apply the `metadata["test_options"]` of the game, such as a split of its data, if not set."""
    recipe = agent.recipe
    options = getattr(recipe.creator(), "metadata", {}).get("test_options", {})
    unchosen = {name: value for name, value in options.items() if name not in recipe.options}
    return agent.on(**unchosen) if unchosen else agent


def _play_whole(agent: Agent, env: gym.Env, seed: int, cutoff: cutoffs.Cutoff) -> Outcome:
    outcome = play(agent, env, seed, cutoff)
    if outcome.ending != cutoffs.Ending.GAME:
        raise ValueError(
            f"the game had not ended after {outcome.steps:,} steps, so it has no score; give it a "
            "time limit, with the environment option max_episode_steps"
        )
    return outcome


def evaluate(
    agent: Agent,
    episodes: int = 100,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Evaluation:
    """Score an agent on the first `episodes` test seeds, which training never uses.

    Args:
        agent: Plays its own environment; for another, pass `agent.on(env_id)`.
        episodes: How many seeds.
        workers: How many processes; by default, one for each core.
        scheduler: The address of a Dask scheduler to play on instead.
        executor: Any `concurrent.futures` executor to play on instead.
        progress: Whether to show a progress bar.
    """
    return evaluate_each([agent], 1, episodes, workers, scheduler, executor, progress)[0]


def evaluate_each(
    agents: Iterable[Agent],
    count: int,
    episodes: int,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> list[Evaluation]:
    """`evaluate` each of `count` agents, on one set of workers."""
    if not 1 <= episodes <= len(seeds.TEST):
        raise ValueError(f"episodes must be from 1 to {len(seeds.TEST):,}, got {episodes}")
    results, hidden, player = [], None if progress else True, None
    with (
        open_pool(workers, scheduler, executor) as pool,
        tqdm(total=count * episodes, unit="episode", leave=False, disable=hidden) as bar,
    ):
        for agent in map(for_testing, agents):
            player, params = player or Player(agent, pool, DEFAULT_TIMEOUT), agent.get_params()
            player.change(agent)
            job = partial(_play_whole, cutoff=player.limited(cutoffs.TEST))
            chosen = [Episode(params, seed) for seed in seeds.TEST[:episodes]]
            # Each task carries the agent. For a large one, a first round shows how many episodes
            # can share a task.
            first = pool.workers() if params.nbytes > _LARGE_BYTES else episodes
            parts = filter(None, (chosen[:first], chosen[first:]))
            played = Outcomes.of(
                [x for part in parts for x in player.timed(job, part, bar.update)], 1
            )
            seen = played.tokens.sum() / played.steps.sum()
            results.append(Evaluation(agent.recipe.id, played.score[0], seen))
    return results


def random_floor(recipe: Recipe, episodes: int) -> NDArray:
    """Return random play's scores on the validation seeds, as many as end within a few seconds."""
    agent, scores = random_agent(recipe.bare()), []
    cutoff = cutoffs.Cutoff(endless=cutoffs.VALIDATION_STEPS, deadline=time.time() + _FLOOR_SECONDS)
    with closing(OpenGame(agent.recipe)) as game:
        for seed in seeds.VALIDATION[:episodes]:
            outcome = play(agent, game.fresh(), seed, cutoff)
            if outcome.ending == cutoffs.Ending.TIMEOUT:
                break
            scores.append(outcome.score)
    return np.array(scores)


def compare(first: Evaluation, second: Evaluation) -> dict[str, Any]:
    """Return both summaries, and `u` and `p` of the paper's two-sided Mann-Whitney U test."""
    u, p = mann_whitney(first.scores, second.scores)
    return {"a": first.summary(), "b": second.summary(), "u": u, "p": p}
