import contextlib
import json
import sys
import zipfile

import gymnasium as gym
import numpy as np
import pytest

import toys
from gym_protoobjects import ObjectVelocityObservation, ProtoObjectObservation
from protoobject_policies import Agent, AttentionPolicy, Policy, evaluate
from protoobject_policies.rollouts.episodes import play


@pytest.fixture
def saved(tmp_path):
    toys.randomised(toys.agent()).save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


def rewrite(path, config, /, **entries):
    with np.load(path) as npz:
        old = dict(npz)
    old["config"] = json.dumps(json.loads(old["config"].item()) | config).encode()
    np.savez(path, **(old | entries))
    return path


def test_a_saved_agent_is_the_same_agent(tmp_path):
    env = gym.make("CarRacing-v0", max_episode_steps=60, variation="bars")
    env = ObjectVelocityObservation(ProtoObjectObservation(env, size=(48, 64), max_objects=30))
    policy = AttentionPolicy(env.observation_space, env.action_space, k=2, transfer=["x", 12])
    agent = toys.randomised(Agent(env, policy))
    agent.save(tmp_path / "new" / "agent.npz")
    loaded = Agent.load(tmp_path / "new")

    expected = play(agent, agent.tune(env), 3)
    assert expected.steps == 60
    assert play(loaded, loaded.make_env(), 3)[:3] == expected[:3]
    wrapped = loaded.wrap(gym.make("CarRacing-v0"))
    assert np.array_equal(wrapped.get_wrapper_attr("get_params")(), agent.get_params()[:12])
    assert np.array_equal(loaded.get_params(), agent.get_params())


def test_the_file_is_small_and_plain(saved):
    with np.load(saved, allow_pickle=False) as npz:
        assert set(npz) == {"params", "config", "format_version"}
        assert npz["format_version"] == 2
        assert json.loads(npz["config"].item())["policy"]["name"] == "AttentionPolicy"
    assert saved.stat().st_size < 5000


class Constant(Policy):
    def __init__(self, observation_space, action_space, lean=0.0):
        super().__init__(observation_space, action_space, [0, lean])

    def act(self, observation):
        return int(self.params.argmax())


class Annotated(Constant):
    def __init__(self, observation_space, action_space, lean: Unimported = 0.0):  # noqa: F821
        super().__init__(observation_space, action_space, lean)


def test_annotations_that_only_a_type_checker_can_resolve(tmp_path):
    env = gym.make("Sides-v0")
    Agent(env, Annotated(env.observation_space, env.action_space, 1.0)).save(tmp_path / "a.npz")
    assert Agent.load(tmp_path / "a.npz").policy.options == {"lean": 1.0}


def test_a_users_own_policy(tmp_path):
    env = gym.make("Sides-v0")
    Agent(env, Constant(env.observation_space, env.action_space, 1.0)).save(tmp_path / "a.npz")
    loaded = Agent.load(tmp_path / "a.npz")
    assert (type(loaded.policy), loaded.policy.options) == (Constant, {"lean": 1.0})
    assert loaded.act(None) == 1


@pytest.mark.parametrize("key", ["policy", "wrappers", "env"])
def test_a_file_cannot_have_a_module_imported(saved, tmp_path, monkeypatch, key):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    part = {"name": "planted:Thing", "options": {}}
    rewrite(saved, {key: {"policy": part, "wrappers": [part], "env": "planted:Thing-v0"}[key]})
    with pytest.raises(ValueError, match="--import planted"):
        Agent.load(saved).make_env()
    assert "planted" not in sys.modules


@pytest.mark.parametrize(
    ("config", "entries", "message"),
    [
        ({}, {"format_version": 3}, "newer than"),
        ({}, {"params": np.zeros(5)}, "parameters"),
        ({}, {"params": np.array([print], object)}, "allow_pickle"),
        ({}, {"config": b"[1"}, "not an agent"),
        ({"policy": {"name": "os:getcwd", "options": {}}}, {}, "no policy called"),
        ({"policy": {"name": "AttentionPolicy", "options": {"k": -1}}}, {}, "k = -1"),
        ({"wrappers": [{"name": "RecordVideo", "options": {}}]}, {}, "writes files"),
        ({"action_space": {"type": "Graph"}}, {}, "unknown space"),
    ],
)
def test_a_bad_file_gets_one_line(saved, config, entries, message):
    with pytest.raises(ValueError, match=message) as caught:
        Agent.load(rewrite(saved, config, **entries))
    assert "\n" not in str(caught.value)
    assert str(saved) in str(caught.value)


def test_damaged_and_foreign_files(saved, tmp_path):
    whole, params = saved.read_bytes(), Agent.load(saved).get_params()
    for length in range(0, len(whole), 97):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            Agent.load(saved)
    for place in np.random.default_rng(0).integers(len(whole), size=300):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        with contextlib.suppress(ValueError):
            assert np.array_equal(Agent.load(saved).get_params(), params)
    np.savez(saved, params=np.zeros(3667))
    with pytest.raises(ValueError, match="format_version"):
        Agent.load(saved)
    with pytest.raises(FileNotFoundError, match="car-racing"):
        Agent.load(tmp_path / "absent.npz")


def test_a_file_that_unpacks_too_far_is_refused(saved):
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("params.npy", bytes(257 * 2**20))
    with pytest.raises(ValueError, match="over the limit"):
        Agent.load(saved)


def test_environments_that_do_not_fit():
    with pytest.raises(ValueError, match=r"gym\.make"):
        Agent(toys.Sides(), toys.agent().policy)
    with pytest.raises(RuntimeError, match="acts in Discrete"):
        evaluate(toys.agent().on("CarRacing-v0"), 1, **toys.in_thread())
