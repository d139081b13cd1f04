"""Evolve a policy of your own, with six weights, on Atari Pong. It needs the `atari` extra."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import numpy as np
import typer

from gym_protoobjects import FEATURES, ObjectVelocityObservation, ProtoObjectObservation
from protoobject_policies import Agent, Policy, evaluate, evolve

RED, GREEN, BLUE, X, Y, WIDTH = map(FEATURES.index, ("red", "green", "blue", "x", "y", "width"))
VX, VY = len(FEATURES), len(FEATURES) + 1
STAY, UP, DOWN = 0, 2, 3
PADDLE_HEIGHT = 2 * 16 / 210  # in the units of y


class Paddle(Policy):
    """Find the ball and our paddle, and move by a weighted sum of what they do."""

    def __init__(self, observation_space: gym.Space, action_space: gym.Space) -> None:
        super().__init__(observation_space, action_space, np.zeros(6))
        self.rows: list[int] = []

    def act(self, objects: np.ndarray) -> int:
        white = objects[:, [RED, GREEN, BLUE]].min(axis=1) > 0
        green = objects[:, GREEN] > objects[:, RED]
        balls = np.flatnonzero(white & (objects[:, WIDTH] < -0.9))  # The walls are white too,
        paddles = np.flatnonzero(green & (objects[:, X] > 0.7))  # and our score is green.
        self.rows = [*balls[:1], *paddles[:1]]
        if len(self.rows) < 2:
            return STAY

        ball, paddle = objects[self.rows]
        gap, distance = (ball[Y] - paddle[Y]) / PADDLE_HEIGHT, paddle[X] - ball[X]
        cues = [gap, gap * distance, ball[VY], ball[VY] * distance, paddle[VY], 1]
        push = self.params @ cues
        return DOWN if push > 1 else UP if push < -1 else STAY

    def attended(self) -> Sequence[int]:
        return self.rows


def main(
    generations: Annotated[int, typer.Option(min=1)] = 30,
    max_steps: Annotated[int, typer.Option(min=1, help="Of a training episode.")] = 600,
    episodes: Annotated[int, typer.Option(min=1, help="Whole games to test on.")] = 20,
    workers: Annotated[int | None, typer.Option(min=1, help="By default, one a core.")] = None,
    out: Annotated[Path, typer.Option(help="The run's directory.")] = Path("runs/pong"),
) -> None:
    """Evolve the weights from zero, and play whole games on test seeds."""
    env = ProtoObjectObservation(gym.make("ale_py:ALE/Pong-v5"))
    env = ObjectVelocityObservation(env, full_speed=0.1)
    agent = evolve(
        Agent(env, Paddle(env.observation_space, env.action_space)),
        out,
        generations=generations,
        population=8,
        episodes=1,
        max_steps=max_steps,
        sigma=1.0,
        step_sizes={"wrappers": 0},  # The policy counts on the plain colours.
        validate_every=10,
        validation_episodes=3,
        workers=workers,
    )
    print("weights", agent.policy.params.round(2))
    print(evaluate(agent, episodes, workers=workers))


if __name__ == "__main__":
    typer.run(main)
