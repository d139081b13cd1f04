"""Score two Take Cover players that never look at the screen.

Run: python benchmarks/take_cover_baselines.py [--episodes N]
"""

import itertools
from collections.abc import Iterator

import gymnasium as gym
import numpy as np
import typer
from tqdm import trange

from protoobject_policies.rollouts.statistics import margin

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


def score(env: gym.Env, seed: int, actions: Iterator[int]) -> float:
    """The tics that one episode lasts."""
    env.reset(seed=seed)
    total, terminated, truncated = 0.0, False, False
    while not (terminated or truncated):
        _, reward, terminated, truncated, _ = env.step(next(actions))
        total += float(reward)
    return total


def main(episodes: int = 500) -> None:
    """Print each player's mean over seeds 0 to EPISODES - 1, with its 95% interval."""
    # Resolution changes the picture and not the game, so blind players get the cheapest.
    with gym.make("gym_protoobjects:DoomTakeCover-v0", resolution="160x120") as env:
        for player in (random_play, sweep):
            scores = [score(env, seed, player(seed)) for seed in trange(episodes, leave=False)]
            print(
                f"{player.__name__}: {np.mean(scores):.0f} ± {margin(scores):.0f}, "
                f"SD {np.std(scores, ddof=1):.0f}, n={episodes}"
            )


if __name__ == "__main__":
    typer.run(main)
