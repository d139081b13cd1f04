"""SB3's PPO over proto-objects beside its PPO over pixels, and our own PPO beside SB3's."""

import runpy
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

import protoobject_policies as ours
from gym_protoobjects import ProtoObjectObservation
from harness import FEW_TURNS, Row, Timer, fastest, race, timer
from protoobject_policies.sb3 import ProtoObjectFeatures
from runs import seconds_per_run_step

EXAMPLE = Path(__file__).parents[1] / "examples" / "sb3_ppo.py"


def training_timer(model: PPO | RecurrentPPO) -> Timer:
    """A step of a rollout, with its share of the update."""
    return timer(partial(model.learn, 1, reset_num_timesteps=False), model.n_steps * model.n_envs)


def action_timer(model: PPO) -> Timer:
    env = model.get_env().envs[0]
    env.reset(seed=0)
    for _ in range(15):  # Past the opening zoom, to a frame with the usual number of objects.
        observation = env.step(np.zeros(3))[0]
    return timer(partial(model.predict, observation, deterministic=True))


def recurrent_ppo() -> Row:
    """Both with LSTMs of 16 units, and three passes in four batches over what was played."""
    bare = gym.make("CarRacing-v0", continuous=False)
    env = ProtoObjectObservation(bare, max_objects=128)
    agent = ours.Agent(env, ours.PoolingPolicy(env.observation_space, env.action_space))
    settings = ours.PPO(generations=6, episodes=4, validation_episodes=1, workers=1)
    step = seconds_per_run_step(agent, settings)
    options = {"features_extractor_class": ProtoObjectFeatures, "lstm_hidden_size": 16}
    sizes = {"n_steps": 4000, "batch_size": 1000, "n_epochs": 3}
    peer = RecurrentPPO("MultiInputLstmPolicy", env, policy_kwargs=options, **sizes)
    name = "Our PPO, a training step on CarRacing-v0"
    return Row(name, step, "RecurrentPPO", *fastest(training_timer(peer), turns=2))


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    make_model = runpy.run_path(str(EXAMPLE))["make_model"]
    objects, pixels = make_model(pixels=False), make_model(pixels=True)
    name = "SB3's PPO, a training step of 4 frames, FastCarRacing-v3"
    yield race(name, training_timer(objects), "CnnPolicy", training_timer(pixels), 5, FEW_TURNS)
    name = "SB3's predict, one observation"
    yield race(name, action_timer(objects), "CnnPolicy", action_timer(pixels))
    yield recurrent_ppo()
