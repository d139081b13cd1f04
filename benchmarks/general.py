"""A training step of the general agent, beside the bare emulator and on one core or two."""

from collections.abc import Iterator

import gymnasium as gym

from harness import Row, fastest, timer_over
from protoobject_policies import load_experiment
from runs import seconds_per_run_step

GAMES = ("Seaquest", "Amidar")
STEPS, GENERATIONS = 2000, 5


def bare_step(name: str) -> float:
    """Random play, with its resets."""
    with gym.make(name) as env:
        env.reset(seed=0)
        actions = [env.action_space.sample() for _ in range(STEPS)]
        steps = timer_over(lambda action: any(env.step(action)[2:4]) and env.reset(), actions)
        return fastest(steps, turns=GENERATIONS)[0]


def rows() -> Iterator[Row]:
    for game in GAMES:
        name, limits = (
            f"ale_py:ALE/{game}-v5",
            {"generations": GENERATIONS, "validation_episodes": 1},
        )
        one, two = (
            seconds_per_run_step(*load_experiment(name, workers=n, **limits)) for n in (1, 2)
        )
        yield Row(f"General training step, {game}", one, "A bare step", bare_step(name), 1 / 1.3)
        yield Row("The same on two workers", two, "One worker", one, 1.7)
