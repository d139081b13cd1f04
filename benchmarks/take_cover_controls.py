"""Do the Take Cover agents see? Score them beside blind players, and with the wrong objects.

Run: python benchmarks/take_cover_controls.py [--episodes N] [AGENT ...]
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
import typer
from tqdm import trange

from protoobject_policies import Agent
from protoobject_policies.rollouts.statistics import mann_whitney, margin

SHIPPED = ["take-cover", "take-cover-k10", "take-cover-best", "take-cover-evolved"]
RECORDINGS = 16  # Together they outlast any episode.
LEFT, RIGHT = 1, 2
MIDDLE_TO_WALL_TICS = 56
WALL_TO_WALL_TICS = 102


def random_play(seed: int) -> Iterator[int]:
    """Any of the three actions, drawn anew at every tic."""
    generator = np.random.default_rng(seed)
    while True:
        yield int(generator.integers(3))


def sweep(seed: int) -> Iterator[int]:
    """From wall to wall, turning on arrival. Odd seeds set off to the right."""
    first, second = (RIGHT, LEFT) if seed % 2 else (LEFT, RIGHT)
    yield from [first] * MIDDLE_TO_WALL_TICS
    yield from itertools.cycle([second] * WALL_TO_WALL_TICS + [first] * WALL_TO_WALL_TICS)


def score(env: gym.Env, seed: int, act: Callable[[Any], int]) -> float:
    """The tics that one episode lasts."""
    observation, _ = env.reset(seed=seed)
    total, terminated, truncated = 0.0, False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        total += float(reward)
    return total


def blind(env: gym.Env, seed: int, actions: Iterator[int]) -> float:
    """The score of these actions, whatever is on the screen."""
    return score(env, seed, lambda _: next(actions))


def seeing_and_misled(agent: Agent, episodes: int) -> tuple[list[float], list[float]]:
    """The agent's scores as it is, and when shown what it saw on the seeds before instead."""
    recordings: deque[list[Any]] = deque(maxlen=RECORDINGS)

    def seeing(seed: int) -> float:
        def act(objects: Any) -> int:
            recordings[0].append(objects)
            return agent.act(objects)

        agent.reset()
        recordings.appendleft([])
        return score(env, seed, act)

    def misled(seed: int) -> float:
        agent.reset()
        shown = itertools.cycle(itertools.chain.from_iterable(recordings))
        return blind(env, seed, map(agent.act, shown))

    with agent.make_env() as env:
        seeing(episodes)  # For seed 0 to be misled by.
        pairs = [(misled(seed), seeing(seed)) for seed in trange(episodes, leave=False)]
    return [pair[1] for pair in pairs], [pair[0] for pair in pairs]


def summary(scores: list[float]) -> str:
    """The mean with its 95% interval, and the standard deviation."""
    return f"{np.mean(scores):.0f} ± {margin(scores):.0f}, SD {np.std(scores, ddof=1):.0f}"


def main(agents: Annotated[list[str], typer.Argument()] = SHIPPED, episodes: int = 1000) -> None:
    """Print scores on seeds 0 to EPISODES - 1, and two-sided Mann-Whitney p-values."""
    # Resolution changes the picture and not the game, so blind players get the cheapest.
    with gym.make("gym_protoobjects:DoomTakeCover-v0", resolution="160x120") as env:
        random, swept = (
            [blind(env, seed, player(seed)) for seed in trange(episodes, leave=False)]
            for player in (random_play, sweep)
        )
    print(f"Random actions: {summary(random)}\nSweep: {summary(swept)}")
    for name in agents:
        seeing, misled = seeing_and_misled(Agent.load(name), episodes)
        p_sweep, p_misled = (mann_whitney(seeing, other)[1] for other in (swept, misled))
        print(f"{name}: {summary(seeing)}; against the sweep, p = {p_sweep:.0e}")
        print(f"  misled: {summary(misled)}; p = {p_misled:.0e}")


if __name__ == "__main__":
    typer.run(main)
