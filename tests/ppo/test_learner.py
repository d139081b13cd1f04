from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import toys
from gym_protoobjects import ObjectVelocityObservation, ProtoObjectObservation
from protoobject_policies import (
    PPO,
    Agent,
    AttentionPolicy,
    Policy,
    PoolingPolicy,
    evaluate,
    load_experiment,
    train,
)
from protoobject_policies.ppo.exploration import explore
from protoobject_policies.rollouts.cutoffs import PLAIN
from protoobject_policies.tasks.open_game import OpenGame
from protoobject_policies.training.checkpoint import Checkpoint


class Contrary(Policy):
    """Always gives the wrong side, from objects that have velocities."""

    def __init__(self, observation_space, action_space, mark=0):
        super().__init__(observation_space, action_space, [mark])

    def act(self, objects):
        assert objects.shape[1] == 13
        return int(objects[objects[:, 0] > 0][0, 3] < 0)


def contrary(mark=0):
    env = ObjectVelocityObservation(ProtoObjectObservation(gym.make("Sides-v0")))
    return Agent(env, Contrary(env.observation_space, env.action_space, mark))


def pupil(env=None, **options):
    env = ProtoObjectObservation(env or gym.make("Sides-v0"))
    heads = [{"red": (1, 0.4), "x": (0, 1)}]
    return Agent(env, PoolingPolicy(env.observation_space, env.action_space, heads, **options))


def learn(agent, out=None, **settings):
    return train(agent, PPO(executor=ThreadPoolExecutor(1), **settings), out, progress=False)


def score(agent):
    return evaluate(agent, 10, **toys.in_thread()).mean


@pytest.mark.parametrize("options", [{}, {"mirror": [1, 0]}])
def test_it_learns_the_controller_and_unless_told_the_encoder(options):
    novice = pupil(**options)
    before = novice.get_params()
    learned = learn(novice, generations=15, encoder=False)
    whole = learn(novice, generations=15)
    assert score(whole) == toys.STEPS and (whole.policy.encoder != novice.policy.encoder).any()
    assert score(novice) < 7 < toys.STEPS == score(learned)
    np.testing.assert_array_equal(novice.get_params(), before)
    fixed = slice(-novice.policy.controller.size)
    np.testing.assert_array_equal(learned.get_params()[fixed], before[fixed])


def test_the_agent_draws_its_actions_only_if_that_validates_better():
    env = gym.make("Turns-v0")
    assert learn(pupil(env), generations=1, learning_rate=1e-9).policy.temperature == 1
    assert learn(pupil(), generations=15).policy.temperature == 0


class Turns(toys.Wage):
    """Pays for each change of action, and ends with both flags set, as ViZDoom's timeouts do."""

    before = None

    def step(self, action):
        frame, _, over, _, info = super().step(action)
        reward, self.before = float(self.steps > 1 and action != self.before), action
        return frame, reward, over, over, info


gym.register("Turns-v0", Turns, kwargs={"still": True})


def test_a_timeout_with_both_flags_is_no_death():
    agent = pupil(gym.make("Turns-v0"))
    assert not explore(agent, agent.make_env(), 0, PLAIN)[1][0].terminated


def test_hard_attention():
    env = ProtoObjectObservation(gym.make("Sides-v0"))
    novice = Agent(env, AttentionPolicy(env.observation_space, env.action_space, k=3))
    assert score(learn(novice, generations=25)) == toys.STEPS


class Scaled(toys.Sides):
    """The same task, with other numbers for its actions and rewards."""

    def __init__(self, unit):
        super().__init__()
        self.action_space, self.unit = gym.spaces.Discrete(2, start=5), unit

    def step(self, action):
        frame, reward, *rest = super().step(action - 5)
        return frame, reward * self.unit, *rest


gym.register("Scaled-v0", Scaled, max_episode_steps=toys.STEPS)


@pytest.mark.parametrize("unit", [0, 1e-5, 1e6])
def test_any_unit_of_reward_and_any_first_action(unit):
    learned = learn(pupil(gym.make("Scaled-v0", unit=unit)), generations=15)
    assert score(learned) == pytest.approx(toys.STEPS * unit)


def test_a_teacher_sees_through_its_own_wrappers_and_changes_nothing():
    agent = toys.randomised(pupil())
    game = OpenGame(agent.recipe)
    env = game.fresh()
    alone, taught = (explore(agent, env, 3, PLAIN, teacher)[1][0] for teacher in (None, contrary()))
    np.testing.assert_array_equal(taught.drawn, alone.drawn)
    np.testing.assert_array_equal(taught.advice != taught.drawn.argmax(axis=1), alone.rewards)
    assert 0 < alone.rewards.sum() < toys.STEPS


def test_the_teacher_leads_and_then_lets_go(tmp_path):
    contrary().save(tmp_path / "teacher.npz")
    settings = {"teacher": tmp_path / "teacher.npz", "teaching": 60, "validate_every": 10}
    learn(pupil(), tmp_path / "run", generations=90, **settings)
    log = Checkpoint.read(tmp_path / "run").log
    assert log[9].validation_mean < 2 < 9.5 < log[-1].validation_mean


def test_resuming_and_the_number_of_workers_change_nothing(tmp_path):
    train(pupil(), PPO(generations=6, workers=2), tmp_path / "unbroken", progress=False)
    for generations in (1, 4, 6):
        learn(pupil(), tmp_path / "broken", generations=generations)
    first, second = ((tmp_path / x / "agent.npz").read_bytes() for x in ("unbroken", "broken"))
    assert first == second


def test_a_run_knows_its_teacher_by_its_parameters(tmp_path):
    for name, mark in [("first", 0), ("moved", 0), ("other", 1)]:
        contrary(mark).save(tmp_path / f"{name}.npz")
    learn(pupil(), tmp_path / "run", generations=1, teacher=tmp_path / "first.npz")
    learn(pupil(), tmp_path / "run", generations=2, teacher=tmp_path / "moved.npz")
    with pytest.raises(ValueError, match=r"other settings: training\.teacher"):
        learn(pupil(), tmp_path / "run", generations=3, teacher=tmp_path / "other.npz")


def test_a_config_finds_its_teacher_beside_it(tmp_path):
    pupil().save(tmp_path / "wise.npz")
    (tmp_path / "my.toml").write_text('env = "Sides-v0"\n[ppo]\nteacher = "wise.npz"')
    assert load_experiment(tmp_path / "my.toml")[1].teacher == tmp_path / "wise.npz"


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        (contrary, {}, "got Contrary"),
        (pupil, {"stretch": 8, "scheduler": "tcp://127.0.0.1:1"}, "leave the scheduler out"),
        (pupil, {"teacher": "take-cover-best"}, r"teacher acts in Discrete\(3\)"),
        (pupil, {"teacher": "nobody"}, "there is no file nobody"),
        (pupil, {"teacher": 3}, "teacher"),
    ],
)
def test_what_it_refuses(agent, settings, message, tmp_path):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        learn(agent(), tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
