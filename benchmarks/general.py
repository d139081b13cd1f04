"""A training step of the general agent, beside the bare emulator and on one core or two."""

import time
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from harness import Row, timer_over
from protoobject_policies import load_experiment, train
from protoobject_policies.training import checkpoint

GAMES = ("Seaquest", "Amidar")
BARE_STEPS, GENERATIONS = 5000, 7


def step_seconds(name: str, workers: int) -> tuple[float, float]:
    """Time a step of training and one of random play, which take turns after each generation.

    These are means. A generation is too long to fall within a quiet spell, so the best turns
    would favour the bare emulator.
    """
    limits = {"generations": GENERATIONS, "validation_episodes": 1}
    with gym.make(name) as env:
        env.reset(seed=0)
        actions = [env.action_space.sample() for _ in range(BARE_STEPS)]
        bare = timer_over(lambda action: any(env.step(action)[2:4]) and env.reset(), actions)
        turns, started, steps = [], 0.0, 0

        def take_turn(row: checkpoint.Row) -> None:
            nonlocal started, steps
            turns.append(((time.perf_counter() - started) / (row.steps - steps), bare()))
            started, steps = time.perf_counter(), row.steps

        train(*load_experiment(name, workers=workers, **limits), progress=False, callback=take_turn)
    return tuple(np.mean(turns[1:-1], axis=0))  # The first starts workers, and the last validates.


def rows() -> Iterator[Row]:
    for game in GAMES:
        (one, bare), (two, bare_later) = (step_seconds(f"ale_py:ALE/{game}-v5", n) for n in (1, 2))
        yield Row(f"General training step, {game}", one, "A bare step", bare, 1 / 1.3)
        # The bare step shows how much the machine's speed changed between the two runs.
        yield Row("The same on two workers", two * bare / bare_later, "One worker", one, 1.7)
