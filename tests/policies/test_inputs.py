"""What the policies refuse, and what a copy of one remembers."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import toys
from gym_protoobjects import FEATURES, ObjectForm, PatchObservation
from protoobject_policies import Agent, AttentionPolicy, Policy, PoolingPolicy

ACTIONS = gym.spaces.Box(-1, 1, (2,))
both = pytest.mark.parametrize("kind", [AttentionPolicy, PoolingPolicy])


def randomised(policy):
    policy.set_params(np.random.default_rng(0).normal(0, 0.3, policy.num_params))
    return policy


def rows(seed, width=11):
    return np.random.default_rng(seed).uniform(-1, 1, (5, width)).astype(np.float32)


def test_columns_are_found_by_name():
    usual = randomised(PoolingPolicy(ObjectForm().space(), ACTIONS))
    turned = randomised(PoolingPolicy(ObjectForm(FEATURES[::-1]).space(), ACTIONS))
    np.testing.assert_array_equal(usual.act(rows(0)), turned.act(rows(0)[:, ::-1]))


@both
@pytest.mark.parametrize(
    ("space", "message"),
    [
        (lambda: PatchObservation(gym.make("Wage-v0")).observation_space, "no (names|columns)"),
        (lambda: gym.spaces.Sequence(gym.spaces.Box(-1, 1, (13,))), "no (names|columns)"),
        (lambda: ObjectForm(("x", "mass")).space(), "one of x, mass; got 'y'"),
        (lambda: ObjectForm(others={"speed": ACTIONS}).space(), "would ignore speed"),
        (lambda: ObjectForm(max_objects=4, others={"speed": ACTIONS}).space(), "ignore speed"),
        (lambda: gym.vector.utils.batch_space(ObjectForm(max_objects=4).space(), 2), "one set"),
    ],
)
def test_spaces_that_it_cannot_use(kind, space, message):
    with pytest.raises(ValueError, match=message):
        kind(space(), ACTIONS)


@both
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_token_that_is_no_number_is_refused_and_forgotten(kind, bad):
    policy, twin = (randomised(kind(ObjectForm().space(), ACTIONS)) for _ in range(2))
    spoiled = rows(0)
    spoiled[2, 3] = bad
    with pytest.raises(ValueError, match="NaN or infinity"):
        policy.act(spoiled)
    np.testing.assert_array_equal(policy.act(rows(1)), twin.act(rows(1)))


@both
def test_a_batch_is_not_one_set(kind):
    batch = {"objects": np.zeros((2, 4, 11), np.float32), "mask": np.ones((2, 4), np.int8)}
    with pytest.raises(ValueError, match="one observation at a time"):
        kind(ObjectForm(max_objects=4).space(), ACTIONS).act(batch)


class Counting(Policy):
    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space, np.zeros(2))
        self.layers, self.squash, self.steps = [self.params[:1]], lambda x: x / 9, []

    def act(self, observation):
        self.steps.append(observation[0, 0])
        return self.squash(self.layers[0] + sum(self.steps))


@pytest.mark.parametrize("kind", [AttentionPolicy, PoolingPolicy, Counting])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_as_the_original(kind, clone):
    policy = randomised(kind(ObjectForm().space(), ACTIONS))
    policy.temperature = 0.5
    for seed in range(3):
        policy.act(rows(seed))
    twin = clone(policy)
    for each in (policy, twin):
        each.set_params(2 * each.params)
    for seed in range(3):
        np.testing.assert_array_equal(twin.act(rows(seed)), policy.act(rows(seed)))


def test_an_agent_that_draws_its_actions_is_saved_so_and_repeats_for_a_seed(tmp_path):
    agent = toys.agent()
    agent.policy.temperature = 1.0
    agent.save(tmp_path / "agent.npz")
    agent = Agent.load(tmp_path)

    def actions(seed):
        agent.reset(seed)
        return [agent.act(rows(0)) for _ in range(30)]

    assert actions(1) == actions(1) != actions(2)
