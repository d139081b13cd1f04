"""One suite over every id that the package registers."""

import pickle
import subprocess
import sys
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence

import gym_protoobjects

IDS = [
    spec.id
    for spec in gym.registry.values()
    if str(spec.entry_point).startswith(gym_protoobjects.__name__)
]
every_id = pytest.mark.parametrize("env_id", IDS)


def trajectory(env, seed):
    env.action_space.seed(0)
    steps = [env.reset(seed=seed)]
    while len(steps) < 30 and not any(steps[-1][2:4]):
        steps.append(env.step(env.action_space.sample()))
    return steps


def test_the_ids():
    assert IDS == ["CarRacing-v0", "FastCarRacing-v3", "DoomTakeCover-v0", "SaccadeMNIST-v0"]


@every_id
@pytest.mark.filterwarnings("ignore:.*Box action space")
def test_gymnasiums_checker(env_id):
    with gym.make(env_id) as env:
        check_env(env.unwrapped, skip_render_check=True)


@every_id
def test_the_seed_decides_the_episode_in_every_copy(env_id):
    with gym.make(env_id) as env:
        expected = trajectory(env, 1)
        assert not data_equivalence(trajectory(env, 2), expected, exact=True)
        copies = [env, gym.make(EnvSpec.from_json(env.spec.to_json()))]
        for copy in [*copies, pickle.loads(pickle.dumps(env))]:
            with closing(copy):
                assert data_equivalence(trajectory(copy, 1), expected, exact=True)


@every_id
def test_every_render_mode(env_id):
    with gym.make(env_id) as env:
        modes = env.metadata["render_modes"]
    assert "rgb_array" in modes
    for mode in modes:
        with gym.make(env_id, render_mode=mode) as env:
            env.reset(seed=0)
            env.step(env.action_space.sample())
            picture = env.render()
        if mode == "human":
            assert picture is None
        else:
            assert (picture.dtype, picture.ndim, picture.shape[-1]) == (np.uint8, 3, 3)
            assert picture.std() > 0


def test_a_new_process_needs_no_extra_and_hears_no_warning():
    heavy = "cma torch matplotlib vizdoom ale_py Box2D pygame distributed protoobject_policies"
    program = f"""
import sys, gymnasium
gymnasium.make("gym_protoobjects:CarRacing-v0").reset(seed=0)
print(*[name for name in {heavy.split()} if name in sys.modules], end="")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
