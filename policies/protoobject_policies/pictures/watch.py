"""An agent at play, and how its vision changed over a run."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects import ProtoObjectObservation
from gym_protoobjects.vision.drawing import enlarge
from protoobject_policies.agent import Agent
from protoobject_policies.files import AnyPath, output_path
from protoobject_policies.pictures import decision, media, panels
from protoobject_policies.rollouts.cutoffs import VALIDATION_STEPS
from protoobject_policies.rollouts.evaluation import for_testing
from protoobject_policies.tasks.scoreboard import Scoreboard
from protoobject_policies.training.checkpoint import Checkpoint

GIF_BYTES = 4_900_000
_SNAPSHOTS = 6


def watch(agent: Agent, out: AnyPath, seed: int = 0, steps: int = VALIDATION_STEPS) -> None:
    """Write a GIF or MP4 of an episode, with `Agent.weigh`'s weights, the action and the score.

    Beside the frame stand its convolution and quantisation. A GIF skips frames as needed to stay
    under 5 MB, and an MP4 has them all.

    Args:
        agent: Plays its own environment.
        out: Ends in .gif or .mp4.
        seed: The episode's seed.
        steps: The most steps to show.
    """
    with _open(agent) as env:
        board, name = cast(Scoreboard, Scoreboard.under(env)), decision.action_names(env)
        weigh = partial(decision.weighed, agent, env)

        def frames() -> Iterator[NDArray]:
            for step, (views, action) in enumerate(_play(agent, env, seed, steps, weigh)):
                status = f"score {round(board.score, 2):,g}   step {step:,}"
                yield decision.composed(views, status, f"action {name(action)}")

        fps = env.metadata.get("render_fps") or media.DEFAULT_FPS
        media.write_video(out, frames(), fps, GIF_BYTES)


def watch_history(directory: AnyPath, out: AnyPath, seed: int = 0, steps: int = 100) -> None:
    """Draw how a run's segmentation and attention changed: a row for each of a few generations.

    Every row sees the same frame, the one that the run's best agent reaches after `steps`.
    """
    path = output_path(out, ".png")
    run, agent = Checkpoint.read(directory), Agent.load(directory)
    history = {**run.history, run.last.generation: run.params}
    picks = np.unique(np.linspace(0, len(history) - 1, _SNAPSHOTS).round().astype(int))
    rows = []
    with _open(agent) as env:
        actions = [action for _, action in _play(agent, env, seed, steps, lambda _: None)]
        for generation in np.array(list(history))[picks].tolist():
            agent.set_params(history[generation])
            agent.reset(seed)
            observation = agent.tune(env).reset(seed=seed)[0]
            for action in actions[:-1]:
                agent.act(observation)
                observation = env.step(action)[0]
            (_, marked), *rest = decision.weighed(agent, env, observation).items()
            stages = {caption: enlarge(stage, marked.shape[:2]) for caption, stage in rest}
            rows.append(panels.side_by_side({f"generation {generation}": marked, **stages}))
    media.write_picture(path, np.vstack(rows))


def _open(agent: Agent) -> gym.Env:
    segments = any(issubclass(part.cls, ProtoObjectObservation) for part in agent.recipe.wrappers)
    recipe = for_testing(agent).recipe.on(None, {} if segments else {"render_mode": "rgb_array"})
    return agent.fit(recipe.wrap(Scoreboard(recipe.make_game())))


def _play(
    agent: Agent, env: gym.Env, seed: int, steps: int, look: Callable[[Any], Any]
) -> Iterator[tuple[Any, Any]]:
    """Yield `look(observation)` and the action, while the environment still shows that frame."""
    if steps < 1:
        raise ValueError(f"steps must be at least 1, got {steps}")
    observation, board = env.reset(seed=seed)[0], cast(Scoreboard, Scoreboard.under(env))
    agent.reset(seed)
    for _ in range(steps):
        seen = look(observation)
        yield seen, (action := agent.act(observation))
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            if truncated or not (resumed := board.goes_on(env)):
                return
            observation = resumed[0]
            agent.reset()
