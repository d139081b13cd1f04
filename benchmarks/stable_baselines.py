"""PPO over proto-objects beside PPO over pixels, as examples/sb3_ppo.py sets them up."""

import runpy
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO

from harness import Row, seconds_per_call

EXAMPLE = Path(__file__).parents[1] / "examples" / "sb3_ppo.py"


def seconds_per_training_step(model: PPO) -> float:
    """Time one rollout with its update, after one to warm up."""
    model.learn(1)
    started = time.perf_counter()
    model.learn(1, reset_num_timesteps=False)
    return (time.perf_counter() - started) / (model.n_steps * model.n_envs)


def seconds_per_action(model: PPO) -> float:
    env = model.get_env().envs[0]
    env.reset(seed=0)
    for _ in range(15):  # Past the opening zoom, to a frame with the usual number of objects.
        observation = env.step(np.zeros(3))[0]
    return seconds_per_call(partial(model.predict, observation, deterministic=True))


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    make_model = runpy.run_path(str(EXAMPLE))["make_model"]
    objects, pixels = make_model(pixels=False), make_model(pixels=True)
    for name, measure, target in (
        ("PPO training step of 4 frames, FastCarRacing-v3", seconds_per_training_step, 5),
        ("PPO predict, one observation", seconds_per_action, None),
    ):
        yield Row(name, measure(objects), "CnnPolicy", measure(pixels), target)
