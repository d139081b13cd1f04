"""Teach Stable-Baselines3's PPO to drive FastCarRacing-v3 from proto-objects, or from pixels."""

import math
import time
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
import torch
import typer
from gymnasium.wrappers import RepeatAction, TransformAction
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from gym_protoobjects import ProtoObjectObservation
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.sb3 import ProtoObjectFeatures

REPEAT = 4  # frames a step
# Steering, gas and brake. Gas against a light brake settles at a safe speed, so PPO starts there.
CRUISE, REACH = np.array([0, 0.4, 0.06]), np.array([0.6, 0.2, 0.03])
BRIGHTER_BLUE = [0] * 11 + [0.25]  # Tells the grey road from the black dashboard.
PATIENCE = 8  # steps without a new tile, after which a training episode ends
ENVS, ROLLOUT = 32, 2048  # side by side; steps between updates
VALIDATE_EVERY, VALIDATION_EPISODES = 20 * ROLLOUT, 64


class GiveUp(gym.Wrapper):
    """End an episode once the car has left the road."""

    def reset(self, **options: Any) -> tuple[Any, dict]:
        self.idle = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.idle = 0 if reward > 0 else self.idle + 1
        return observation, reward, terminated or self.idle >= PATIENCE, truncated, info


def make_env(pixels: bool) -> gym.Env:
    env = RepeatAction(gym.make("FastCarRacing-v3"), REPEAT)
    env = TransformAction(env, lambda action: CRUISE + REACH * action, gym.spaces.Box(-1, 1, (3,)))
    return env if pixels else ProtoObjectObservation(env, max_objects=64, params=BRIGHTER_BLUE)


def make_model(pixels: bool, seed: int = 0) -> PPO:
    envs = DummyVecEnv([lambda: GiveUp(make_env(pixels))] * ENVS)
    features = {} if pixels else {"features_extractor_class": ProtoObjectFeatures}
    return PPO(
        "CnnPolicy" if pixels else "MultiInputPolicy",
        VecNormalize(envs, norm_obs=False),
        policy_kwargs={"log_std_init": -1, **features},
        learning_rate=3e-4 if pixels else 1e-3,
        n_steps=ROLLOUT // ENVS,
        batch_size=256,
        n_epochs=4,
        gae_lambda=0.9,
        seed=seeds.TRAINING[seed * ENVS],  # PPO seeds the environments with this and the next ones.
        device="cpu",
    )


def play(model: PPO, pixels: bool, tracks: range) -> np.ndarray:
    """Return the score of one whole episode on each track."""
    envs = DummyVecEnv([lambda: make_env(pixels)] * len(tracks))
    envs.seed(tracks.start)
    observations, scores, driving = envs.reset(), np.zeros(len(tracks)), np.ones(len(tracks), bool)
    while driving.any():
        actions, _ = model.predict(observations, deterministic=True)
        observations, rewards, over, _ = envs.step(actions)
        scores += rewards * driving
        driving &= ~over
    return scores


def main(
    pixels: Annotated[bool, typer.Option(help="Train CnnPolicy instead.")] = False,
    steps: Annotated[int, typer.Option(min=1, help="The limit on training steps.")] = 1_000_000,
    seconds: Annotated[float, typer.Option(help="The limit on training's CPU time.")] = math.inf,
    target: Annotated[float, typer.Option(help="Stop once validation is surely above.")] = 840,
    episodes: Annotated[int, typer.Option(min=1, help="Test episodes.")] = 100,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: Annotated[Path, typer.Option(help="For the model.")] = Path("runs/sb3-ppo"),
) -> None:
    """Train until a limit or the target is reached, save the model, and score it on test seeds."""
    torch.set_num_threads(1)
    out.mkdir(parents=True, exist_ok=True)
    model, spent = make_model(pixels, seed), 0.0
    model.set_logger(Logger(None, []))
    while model.num_timesteps < steps and spent < seconds:
        started = time.process_time()
        model.learn(ROLLOUT, reset_num_timesteps=False)
        spent += time.process_time() - started
        if model.num_timesteps % VALIDATE_EVERY == 0:
            scores = play(model, pixels, seeds.VALIDATION[:VALIDATION_EPISODES])
            print(f"{model.num_timesteps} steps, {spent:.0f} s: validation {scores.mean():.0f}")
            if scores.mean() - margin(scores) > target:
                break

    path = out / f"{'pixels' if pixels else 'objects'}-seed-{seed}.zip"
    model.save(path)
    print(f"saved {path} after {model.num_timesteps} steps in {spent:.1f} s of CPU time")
    scores = play(model, pixels, seeds.TEST[:episodes])
    print(f"test score {scores.mean():.1f} +- {margin(scores):.1f}, 95% interval (n={episodes})")


if __name__ == "__main__":
    typer.run(main)
