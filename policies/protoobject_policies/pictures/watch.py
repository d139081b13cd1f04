"""An agent at play, through each stage of its vision."""

from collections.abc import Iterator
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects import PatchObservation, ProtoObjectObservation
from gym_protoobjects.vision.drawing import ATTENTION, draw_objects
from gym_protoobjects.wrappers.pixels import wrapper_chain
from protoobject_policies.agent import Agent
from protoobject_policies.files import AnyPath, output_path
from protoobject_policies.pictures import media, panels
from protoobject_policies.rollouts.evaluation import for_testing
from protoobject_policies.training.checkpoint import Checkpoint

_SNAPSHOTS = 6


def watch(agent: Agent, out: AnyPath, seed: int = 0, steps: int = 3000) -> None:
    """Write a GIF or MP4 of one episode: frame, convolution, quantisation and attention.

    A patch agent shows its frame and chosen patches, and any other the environment's own picture.

    Args:
        agent: Plays its own environment.
        out: Ends in .gif or .mp4.
        seed: The episode's seed.
        steps: The most steps to show.
    """
    with _open(agent) as env:
        frames = (panels.side_by_side(_view(agent, env)) for _ in _play(agent, env, seed, steps))
        media.write_video(out, frames, env.metadata.get("render_fps") or media.DEFAULT_FPS)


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
        actions = list(_play(agent, env, seed, steps))
        for generation in np.array(list(history))[picks].tolist():
            agent.set_params(history[generation])
            agent.reset()
            agent.act(agent.tune(env).reset(seed=seed)[0])
            for action in actions[:-1]:
                agent.act(env.step(action)[0])
            (_, frame), *rest = _view(agent, env).items()
            rows.append(panels.side_by_side({f"generation {generation}": frame, **dict(rest)}))
    media.write_picture(path, np.vstack(rows))


def _open(agent: Agent) -> gym.Env:
    segments = any(issubclass(part.cls, ProtoObjectObservation) for part in agent.recipe.wrappers)
    return for_testing(agent).make_env(**({} if segments else {"render_mode": "rgb_array"}))


def _play(agent: Agent, env: gym.Env, seed: int, steps: int) -> Iterator[Any]:
    """Yield each action while the environment still shows the frame that led to it."""
    if steps < 1:
        raise ValueError(f"steps must be at least 1, got {steps}")
    observation = env.reset(seed=seed)[0]
    agent.reset(seed)
    for _ in range(steps):
        action = agent.act(observation)
        yield action
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            return


def _view(agent: Agent, env: gym.Env) -> dict[str, NDArray]:
    attended = list(agent.policy.attended())
    for wrapper in wrapper_chain(env):
        if isinstance(wrapper, ProtoObjectObservation):
            stages = wrapper.stages()
            view = panels.stage_panels(stages)
            shown = panels.largest_rows(stages, wrapper.max_objects)[attended]
            return {**view, "attention": draw_objects(view["frame"], stages, shown, outlines=False)}
    frame = panels.panel(np.asarray(env.render()))
    for wrapper in wrapper_chain(env):
        if isinstance(wrapper, PatchObservation):
            return {"frame": frame, "attention": _mark_patches(frame, wrapper, attended)}
    return {"frame": frame}


def _mark_patches(frame: NDArray, wrapper: PatchObservation, attended: list[int]) -> NDArray:
    marked = frame.copy()
    scale = np.divide(frame.shape[:2], wrapper.size)
    reach = wrapper.centres[0] + 0.5  # The first patch starts in the corner.
    for centre in wrapper.centres[attended] + 0.5:
        top_left, bottom_right = (((centre + s * reach) * scale).astype(int) for s in (-1, 1))
        cv2.rectangle(marked, top_left[::-1].tolist(), bottom_right[::-1].tolist(), ATTENTION, 2)
    return marked
