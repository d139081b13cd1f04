import re
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

from gym_protoobjects import ObjectVelocityObservation, ProtoObjectObservation
from protoobject_policies import Agent
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.cutoffs import Cutoff
from protoobject_policies.rollouts.episodes import play

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, out, options):
    command = [sys.executable, EXAMPLES / name, "--out", out, *options.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.fixture(scope="module")
def car():
    return runpy.run_path(str(EXAMPLES / "sb3_ppo.py"))


def test_ppo_reports_what_its_saved_model_scores_on_the_plain_environment(car, tmp_path):
    last_line = run("sb3_ppo.py", tmp_path, "--steps 1 --episodes 2")
    model, returns = PPO.load(tmp_path / "objects-seed-0.zip"), []
    for seed in (0, 1):
        env, over = car["make_env"](pixels=False), [False]
        observation = env.reset(seed=seed)[0]
        returns.append(0.0)
        while not any(over):
            observation, reward, *over, _ = env.step(
                model.predict(observation, None, None, True)[0]
            )
            returns[-1] += reward
    reported = re.fullmatch(r"test score (\S+) \+- \S+, 95% interval \(n=2\)", last_line)[1]
    assert float(reported) == pytest.approx(np.mean(returns), abs=0.1)


@pytest.mark.parametrize("pixels", [False, True])
def test_ppo_trains_on_training_seeds(car, pixels):
    model = car["make_model"](pixels)
    model.get_env().reset()
    assert all(seed in seeds.TRAINING for seed in model.get_env().get_attr("np_random_seed"))
    assert model.predict(car["make_env"](pixels).reset(seed=0)[0])[0].shape == (3,)


def test_pong_evolves_and_reports(tmp_path):
    last_line = run("pong.py", tmp_path, "--generations 1 --max-steps 60 --episodes 1 --workers 1")
    assert re.match(r"ALE/Pong-v5: mean -?\d+\.\d+ \(n=1\)", last_line)
    assert (tmp_path / "agent.npz").is_file()


def test_pongs_policy_can_return_the_ball():
    env = ProtoObjectObservation(gym.make("ale_py:ALE/Pong-v5"))
    env = ObjectVelocityObservation(env, full_speed=0.1)
    paddle = runpy.run_path(str(EXAMPLES / "pong.py"))["Paddle"]
    agent = Agent(env, paddle(env.observation_space, env.action_space))
    still = play(agent, env, 0, Cutoff(400)).score
    agent.policy.set_params([2, 0, 2, 0, -1, 0])
    assert play(agent, env, 0, Cutoff(400)).score > still + 5


def test_the_cleanrl_script_learns():
    command = [sys.executable, EXAMPLES / "cleanrl_ppo.py", "toys:Sides-v0", "--steps", "8000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) > 6.5  # A coin gets 5, give or take 0.2.
