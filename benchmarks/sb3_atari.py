"""Stable-Baselines3's PPO on Atari, at equal CPU time on one core.

    python benchmarks/sb3_atari.py calibration    # on our objects, with and without calibration
    python benchmarks/sb3_atari.py race           # its CnnPolicy against the general agent

The settings of `CnnPolicy` are RL Zoo's for Atari. Games have ALE v5's defaults.
"""

import os
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial

import gymnasium as gym
import numpy as np
import torch
import typer
from stable_baselines3 import PPO
from stable_baselines3.common.atari_wrappers import AtariWrapper
from stable_baselines3.common.vec_env import DummyVecEnv

from gym_protoobjects import (
    EgocentricObservation,
    ObjectVelocityObservation,
    ProtoObjectObservation,
)
from protoobject_policies import evaluate, learn
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.sb3 import ProtoObjectFeatures
from protoobject_policies.training.checkpoint import Checkpoint

GAMES = ("Breakout", "Boxing", "Asterix")
ENVS, EPISODES, MAX_OBJECTS = 8, 20, 64
PIXELS = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01, "clip_range": 0.1}
OBJECTS = {"n_steps": 64, "batch_size": 128, "n_epochs": 4, "ent_coef": 0.01, "gae_lambda": 0.9}
Make = Callable[[bool], gym.Env]  # Given whether it is for training.
app = typer.Typer()


def game(name: str, **options: str) -> gym.Env:
    return gym.make(f"ale_py:ALE/{name}-v5", **options)


def pixels(name: str, training: bool) -> gym.Env:
    helps = {"terminal_on_life_loss": training, "clip_reward": training}
    env = AtariWrapper(game(name), noop_max=0, frame_skip=1, **helps)
    return gym.wrappers.FrameStackObservation(gym.wrappers.ReshapeObservation(env, (84, 84)), 4)


def objects(name: str, calibrate: bool) -> Make:
    options, looks = {"max_objects": MAX_OBJECTS}, None
    if calibrate:
        seen = ProtoObjectObservation.calibrated(game(name), seeds.TRAINING.start, **options)
        ego = EgocentricObservation.calibrated(seen, seeds.TRAINING.start)
        options, looks = seen.options, (ego.player, ego.scenery)

    def make(training: bool) -> gym.Env:
        env = ObjectVelocityObservation(ProtoObjectObservation(game(name), **options))
        env = EgocentricObservation(env, *looks) if looks else env
        return gym.wrappers.ClipReward(env, -1, 1) if training else env

    return make


def trained(policy: str, make: Make, until: float, **settings: object) -> PPO:
    """Train until this process has used so many seconds of CPU time."""
    envs = DummyVecEnv([partial(make, True)] * ENVS)
    model = PPO(policy, envs, seed=seeds.TRAINING.start, **settings)
    return model.learn(10**9, lambda *_: time.process_time() < until)


def tested(model: PPO, make: Make) -> list[float]:
    """Whole games on test seeds, with actions drawn as in training."""
    scores, env = [], make(False)
    for seed in seeds.TEST[:EPISODES]:
        observation, over = env.reset(seed=seed)[0], [False]
        scores.append(0.0)
        while not any(over):
            observation, reward, *over, _ = env.step(model.predict(observation)[0])
            scores[-1] += float(reward)
    return scores


def shown(scores: list[float]) -> str:
    return f"{np.mean(scores):,.1f} ± {margin(scores):,.1f}"


@app.command()
def calibration(seconds: float = 80) -> None:
    """A row for each game: the score and steps without calibration, then with it."""
    extractor = {"features_extractor_class": ProtoObjectFeatures}
    for name in GAMES:
        cells = []
        for calibrate in (False, True):
            until = time.process_time() + seconds
            make = objects(name, calibrate)
            settings = {"policy_kwargs": extractor, "learning_rate": 0.002, **OBJECTS}
            model = trained("MultiInputPolicy", make, until, **settings)
            cells += [shown(tested(model, make)), f"{model.num_timesteps:,}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


@app.command()
def race(minutes: float = 30, share: float = 1 / 50) -> None:
    """`CnnPolicy`'s Breakout score after `minutes`, and ours within a `share` of that time."""
    make, until = partial(pixels, "Breakout"), time.process_time() + 60 * minutes
    model = trained("CnnPolicy", make, until, learning_rate=2.5e-4, **PIXELS)
    scores = shown(tested(model, make))
    print(f"| CnnPolicy | {60 * minutes:,.0f} | {model.num_timesteps:,} | {scores} |", flush=True)
    with tempfile.TemporaryDirectory() as out:
        # A quarter of the time is left for calibration, the worker's start and validation.
        limits = {"minutes": 0.75 * share * minutes, "validation_episodes": 2}
        before = _cpu_seconds()
        agent = learn("ALE/Breakout-v5", out, workers=1, progress=False, **limits)
        seconds, steps = _cpu_seconds() - before, Checkpoint.read(out).last.steps
    scores = shown(evaluate(agent, EPISODES, workers=1, progress=False).scores.tolist())
    print(f"| The general agent | {seconds:,.0f} | {steps:,} | {scores} |")


def _cpu_seconds() -> float:
    """Of this process, and of the children that have ended."""
    return sum(os.times()[:4])


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "A frame has")
    app()
