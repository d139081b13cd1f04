import importlib
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.error import DependencyNotInstalled
from gymnasium.wrappers import FrameStackObservation, TimeLimit
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from gym_protoobjects import ObjectVelocityObservation, ProtoObjectObservation
from protoobject_policies import Agent, AttentionPolicy, load_experiment
from protoobject_policies.sb3 import ProtoObjectFeatures, wrap_padded

FEATURES = {"features_extractor_class": ProtoObjectFeatures, "net_arch": [16]}
ROLLOUTS = {"n_steps": 16, "batch_size": 64, "n_epochs": 4, "policy_kwargs": FEATURES}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


class WhichSide(gym.Env):
    """Say on which side the red square is. The green one below it means nothing."""

    observation_space = gym.spaces.Box(0, 255, (16, 16, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal(), {}

    def step(self, action):
        reward = float(action == self.side)
        return self.deal(), reward, False, False, {}

    def deal(self):
        self.side, _ = sides = self.np_random.integers(2, size=2)
        frame = np.zeros((16, 16, 3), np.uint8)
        for channel, side in enumerate(sides):
            top, left = self.np_random.integers(1, 4) + 8 * channel, 1 + 11 * side
            frame[top : top + 3, left : left + 3, channel] = 255
        return frame


def which_side():
    return ProtoObjectObservation(TimeLimit(WhichSide(), 5), max_objects=4)


@pytest.mark.parametrize(
    ("algorithm", "policy", "settings"),
    [
        (PPO, "MultiInputPolicy", ROLLOUTS),
        # Episodes of 5 steps in rollouts of 16 make it pad its sequences with all-zero masks.
        (
            RecurrentPPO,
            "MultiInputLstmPolicy",
            {**ROLLOUTS, "policy_kwargs": {**FEATURES, "lstm_hidden_size": 16}},
        ),
        (
            DQN,
            "MultiInputPolicy",
            {"policy_kwargs": FEATURES, "buffer_size": 2048, "train_freq": 1},
        ),
    ],
)
def test_each_algorithm_learns_and_survives_saving(algorithm, policy, settings, tmp_path):
    envs = make_vec_env(which_side, 8)
    model = algorithm(policy, envs, learning_rate=5e-3, gamma=0, seed=0, **settings).learn(2560)
    model.save(tmp_path / "model.zip")
    loaded = algorithm.load(tmp_path / "model.zip")
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())
    assert evaluate_policy(loaded, envs, 24)[0] > 4.5  # Chance is 2.5.


def test_velocities_and_stacked_frames_train():
    env = FrameStackObservation(ObjectVelocityObservation(which_side()), 2, padding_type="zero")
    model = PPO("MultiInputPolicy", env, **{**ROLLOUTS, "batch_size": 16}, seed=0)
    weights = model.policy.features_extractor.encoder[0].weight
    before = weights.detach().clone()
    model.learn(16)
    assert weights.isfinite().all()
    assert (weights != before)[:, 12].any()  # The column of vy.


def agent_of(env):
    return Agent(env, AttentionPolicy(env.observation_space, env.action_space))


def test_an_agents_preprocessing_is_reused_and_stays_frozen():
    options = {"size": (48, 48), "bits": 2, "kernel_size": 3}
    params = np.random.default_rng(0).normal(0, 0.05, 84).astype(np.float32)
    env = ProtoObjectObservation(gym.make("CarRacing-v0"), **options, params=params)
    agent = agent_of(ObjectVelocityObservation(env))
    described = agent.describe()

    padded = wrap_padded(gym.make("FastCarRacing-v3"), agent, max_objects=128)
    PPO("MultiInputPolicy", padded, **{**ROLLOUTS, "batch_size": 16}).learn(16)

    observation = padded.reset(seed=0)[0]
    expected = agent.wrap(gym.make("FastCarRacing-v3")).reset(seed=0)[0]
    np.testing.assert_array_equal(observation["objects"][observation["mask"] == 1], expected)
    np.testing.assert_array_equal(padded.get_wrapper_attr("get_params")(), params)
    assert agent.describe() == described


def test_an_agent_without_objects_is_refused():
    agent = load_experiment("car-racing-patches")[0]
    with pytest.raises(ValueError, match=r"no ProtoObjectObservation.*PatchObservation"):
        wrap_padded(gym.make("CarRacing-v0"), agent, 32)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    monkeypatch.delitem(sys.modules, "protoobject_policies.sb3")
    with pytest.raises(DependencyNotInstalled, match=r'pip install "gym-protoobjects\[sb3\]"'):
        importlib.import_module("protoobject_policies.sb3")
