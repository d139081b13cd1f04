import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy.special import softmax

from gym_protoobjects import PatchObservation, ProtoObjectObservation
from protoobject_policies import Agent, AttentionPolicy

OBJECTS = spaces.Sequence(spaces.Box(-1, 1, (11,)), stack=True)
FREE = spaces.Box(-np.inf, np.inf, (3,))


def random_policy(seed=0, cls=AttentionPolicy, space=OBJECTS, **options):
    policy = cls(space, FREE, **options)
    policy.set_params(np.random.default_rng(seed).normal(0, 0.6, policy.num_params))
    return policy


def tokens(rng, count):
    return rng.uniform(-1, 1, (count, 11)).astype(np.float32)


def reference_importance(policy, x):
    d, slopes = policy.options["d"], policy.block("slopes").astype(float)
    before, after = np.split(slopes, [11]) if slopes.size else (1, 1)
    embedded = np.maximum(before * x, x) @ policy.block("attention").T
    embedded = embedded + policy.block("attention_bias")
    queries, keys = np.split(np.maximum(after * embedded, embedded), 2, axis=1)
    return softmax(queries @ keys.T / np.sqrt(d), axis=1).sum(axis=0)


def torch_cell(policy):
    cell = torch.nn.LSTMCell(len(policy.block("input")), policy.options["hidden"])
    names = {"ih": "input", "hh": "recurrent"}
    state = {f"weight_{k}": torch.tensor(policy.block(v).T) for k, v in names.items()}
    state |= {f"bias_{k}": torch.tensor(policy.block(f"{v}_bias")) for k, v in names.items()}
    cell.load_state_dict(state)
    return cell.requires_grad_(False)


@pytest.mark.parametrize(
    ("k", "d", "hidden", "columns", "prelu"),
    [(1, 2, 16, [3, 4], True), (10, 4, 16, [3, 4], True), (3, 1, 5, [0, 10, 5], False)],
)
def test_matches_a_plain_reference(k, d, hidden, columns, prelu):
    policy = random_policy(k=k, d=d, hidden=hidden, transfer=columns, prelu=prelu)
    rng, cell, state = np.random.default_rng(1), torch_cell(policy), None
    for count in [12, 1, 0, 40, 2, 7, 133]:
        x = tokens(rng, count)
        votes = reference_importance(policy, x) if count else np.zeros(0)
        top = np.argsort(-votes, kind="stable")[:k]
        inputs = np.zeros((k, len(columns)), np.float32)
        inputs[: len(top)] = x[top][:, columns]
        state = cell(torch.tensor(inputs.ravel()), state)
        expected = state[0].numpy() @ policy.block("output") + policy.block("output_bias")

        np.testing.assert_allclose(policy.act(x), expected, atol=2e-5)
        np.testing.assert_allclose(policy.importance(x), votes, rtol=1e-4, atol=1e-6)
        assert policy.attended() == top.tolist()


def test_importance_sums_over_queries_not_along_the_softmax():
    votes = random_policy().importance(tokens(np.random.default_rng(0), 20))
    assert votes.sum() == pytest.approx(20, rel=1e-5)
    assert votes.std() > 0.1


def test_huge_scores_do_not_overflow():
    policy = random_policy()
    policy.set_params(policy.params * 300)
    x = tokens(np.random.default_rng(0), 30)
    assert np.isfinite(policy.act(x)).all()
    assert policy.attended() == [reference_importance(policy, x).argmax()]


@pytest.mark.parametrize("seed", range(5))
def test_order_and_padding_do_not_matter(seed):
    rng, policy = np.random.default_rng(seed), random_policy(seed, k=3)
    x = tokens(rng, 9)
    padded = {"objects": np.vstack([x, tokens(rng, 4)]), "mask": np.repeat(np.int8([1, 0]), [9, 4])}
    actions = []
    for observation in (x, rng.permutation(x), padded, x.astype(np.float64)[::-1]):
        policy.reset()
        actions.append(policy.act(observation))
    assert all(np.array_equal(action, actions[0]) for action in actions)


def test_ties_go_to_the_lower_index():
    policy = random_policy(k=4)
    policy.act(np.tile(tokens(np.random.default_rng(0), 1), (37, 1)))
    assert policy.attended() == [0, 1, 2, 3]


def test_memory_lasts_until_reset():
    policy, x = random_policy(), tokens(np.random.default_rng(0), 5)
    first, second = policy.act(x), policy.act(x)
    policy.reset()
    assert not np.array_equal(first, second)
    assert np.array_equal(policy.act(x), first)


@pytest.mark.parametrize(
    ("wrapper", "wrapper_options", "options", "count"),
    [
        (ProtoObjectObservation, {}, {}, 1406),
        (ProtoObjectObservation, {"kernel_size": 3}, {"k": 10, "d": 4}, 2682),
        (PatchObservation, {}, {"k": 10, "d": 4, "prelu": False, "grid": (23, 23)}, 3667),
    ],
)
def test_the_papers_parameter_counts(wrapper, wrapper_options, options, count):
    env = wrapper(gym.make("CarRacing-v0"), **wrapper_options)
    agent = Agent(env, AttentionPolicy(env.observation_space, env.action_space, **options))
    assert agent.num_params == count
    assert env.action_space.contains(agent.act(env.reset(seed=0)[0]))


def test_a_grid_transfers_each_tokens_place():
    policy = random_policy(space=spaces.Box(-1, 1, (6, 11)), k=3, grid=(2, 3))
    places = policy.transfer_function(np.zeros(0), np.array([0, 5, -1]))
    np.testing.assert_allclose(places, [[-2 / 3, -0.5], [2 / 3, 0.5], [0, 0]], atol=1e-6)


class Distance(AttentionPolicy):
    def transfer_function(self, features, rows):
        return np.array([np.hypot(*features)])


def test_any_transfer_function():
    policy, x = random_policy(cls=Distance), tokens(np.random.default_rng(0), 1)
    hidden, _ = torch_cell(policy)(torch.tensor([np.hypot(*x[0, 3:5])]))
    expected = hidden.numpy() @ policy.block("output") + policy.block("output_bias")
    np.testing.assert_allclose(policy.act(x), expected, atol=1e-5)


def test_a_pickled_policy_still_follows_set_params():
    x, copy = tokens(np.random.default_rng(0), 5), pickle.loads(pickle.dumps(random_policy(0, k=2)))
    other = random_policy(1, k=2)
    copy.set_params(other.params)
    assert np.array_equal(copy.act(x), other.act(x))


def test_a_warm_start_with_more_columns_acts_the_same():
    small = random_policy(k=2)
    large = AttentionPolicy(OBJECTS, FREE, k=2, transfer=["area", "y", "x"])
    large.inherit(small)
    x = tokens(np.random.default_rng(0), 5)
    np.testing.assert_allclose(large.act(x), small.act(x), atol=1e-6)
    with pytest.raises(ValueError, match="transfers"):
        small.inherit(large)
    with pytest.raises(ValueError, match="k is 2, not 1"):
        random_policy().inherit(small)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k"),
        ({"hidden": 10**6}, "hidden"),
        ({"transfer": ["z"]}, "'z'"),
        ({"transfer": [11]}, "below 11"),
        ({"grid": (2, 2)}, "grid"),
        ({"initial_action": [0]}, "not an action"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        AttentionPolicy(OBJECTS, FREE, **options)


def test_bad_input():
    policy = random_policy()
    with pytest.raises(ValueError, match="wrap the environment"):
        AttentionPolicy(spaces.Box(0, 255, (96, 96, 3)), FREE)
    with pytest.raises(ValueError, match=r"\(96, 96, 3\)"):
        policy.act(np.zeros((96, 96, 3)))
    with pytest.raises(ValueError, match="1394 parameters"):
        policy.set_params([1, 2])
    with pytest.raises(ValueError, match="not a finite"):
        policy.set_params(np.full(1394, 1e300))
