"""Each object's weight in a decision, and its picture."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import toys  # noqa: F401
from gym_protoobjects import ProtoObjectObservation
from gym_protoobjects.vision.drawing import ATTENTION, OUTLINE
from protoobject_policies import Agent, Policy, PoolingPolicy
from protoobject_policies.pictures import decision, media, panels


class ByRed(Policy):
    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space, [0])
        self.calls = 0

    def act(self, observation):
        self.calls += 1
        objects = observation["objects"] if isinstance(observation, dict) else observation
        return int((objects[:, 0] > 0).any())


def pooling(*spaces):
    policy = PoolingPolicy(*spaces, heads=[{"red": (1, 0.2), "x": (0, 1)}])
    policy.block("output")[:] = np.random.default_rng(0).normal(size=(16, 2))
    return policy


@pytest.mark.parametrize("max_objects", [None, 5])
@pytest.mark.parametrize("make", [ByRed, pooling])
def test_only_the_object_that_is_used_has_weight(make, max_objects):
    env = ProtoObjectObservation(gym.make("Sides-v0"), max_objects=max_objects)
    agent = Agent(env, make(env.observation_space, env.action_space))
    assert agent.weigh(env.reset(seed=0)[0]) == pytest.approx([0, 1, 0], abs=1e-6)
    assert not getattr(agent.policy, "calls", 0)


@pytest.mark.parametrize("name", ["car-racing", "car-racing-best", "breakout"])
def test_weighing_changes_nothing(name):
    agent = Agent.load(name)
    agent.policy.temperature = 1
    twin = copy.deepcopy(agent)
    with agent.make_env() as env:
        observation = env.reset(seed=0)[0]
        for _ in range(30):
            weights, action = agent.weigh(observation), agent.act(observation)
            assert np.array_equal(action, twin.act(observation))
            assert len(weights) == len(observation) and weights.sum() == pytest.approx(1)
            if name == "car-racing":
                assert set(np.flatnonzero(weights)) == set(agent.policy.attended())
            observation = env.step(action)[0]


def test_the_picture_marks_the_player_and_hides_nothing_that_weighs():
    agent = Agent.load("breakout")
    with agent.make_env() as env:
        observation = env.reset(seed=0)[0]
        for _ in range(60):
            picture = decision.weighed(agent, env, observation)[""]
            stages = env.get_wrapper_attr("stages")()
            plain = panels.panel(stages.frame, decision.HEIGHT)
            for left, top, width, height in 2 * stages.boxes[agent.weigh(observation) > 0.05]:
                window = np.s_[top : top + height, left : left + width]
                assert width > 100 or np.array_equal(picture[window], plain[window])
            observation = env.step(agent.act(observation))[0]
        assert all((picture == colour).all(axis=-1).any() for colour in (ATTENTION, OUTLINE))
        assert decision.action_names(env)(1) == "fire"


def test_a_gif_keeps_to_its_size_and_its_last_frame(tmp_path):
    frames = np.random.default_rng(0).choice(np.uint8([0, 255]), (100, 80, 80, 3))
    media.write_video(tmp_path / "a.gif", frames, 20, gif_bytes=100_000)
    assert 40_000 < (tmp_path / "a.gif").stat().st_size <= 100_000
    with Image.open(tmp_path / "a.gif") as gif:
        gif.seek(gif.n_frames - 1)
        assert np.array_equal(gif.convert("RGB"), frames[-1])
