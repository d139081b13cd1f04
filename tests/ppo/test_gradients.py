"""The hand-written gradients against PyTorch's."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from gym_protoobjects import FEATURES, ObjectForm
from protoobject_policies import ActionMap, PoolingPolicy, TablePolicy
from protoobject_policies.policies import table_kernels
from protoobject_policies.policies.cues import COUNT_BITS, ROW_BITS
from protoobject_policies.policies.network import Network
from protoobject_policies.policies.running import Adam, Moments
from protoobject_policies.ppo import objective
from protoobject_policies.ppo.distributions import Distribution


@pytest.mark.parametrize(("sizes", "steps"), [((2, 16, 3), 40), ((19, 5, 1), 7), ((1, 1, 2), 1)])
def test_outputs_and_gradient_through_time(sizes, steps):
    rng = np.random.default_rng(steps)
    network = Network(*sizes)
    weights = rng.normal(0, 0.4, network.size).astype(np.float32)
    inputs = rng.normal(size=(steps, network.inputs)).astype(np.float32)
    pull = rng.normal(size=(steps, network.outputs))
    state = rng.normal(size=(2, network.hidden)).astype(np.float32)
    outputs, backward = network.run(weights, inputs, state)

    first, second, last = (torch.tensor(x, requires_grad=True) for x in network.layers(weights))
    named = {"bias_ih_l0": first[0], "weight_ih_l0": first[1:].T}
    named |= {"bias_hh_l0": second[0], "weight_hh_l0": second[1:].T}
    lstm = torch.nn.LSTM(network.inputs, network.hidden)
    fed = torch.tensor(inputs, requires_grad=True)
    hidden, _ = torch.func.functional_call(lstm, named, (fed, (*torch.tensor(state)[:, None],)))
    expected = hidden @ last[1:] + last[0]
    (expected * torch.tensor(pull)).sum().backward()

    np.testing.assert_allclose(outputs, expected.detach(), atol=1e-5)
    gradient = np.concatenate([layer.grad.ravel() for layer in (first, second, last)])
    np.testing.assert_allclose(backward(pull)[0], gradient, atol=1e-4)
    np.testing.assert_allclose(backward(pull)[1], fed.grad, atol=1e-4)


def reference_odds(space, outputs, choices, log_spread):
    """PyTorch's log-probabilities and entropies."""
    kinds = torch.distributions
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        is_box = isinstance(space, spaces.Box)
        one = kinds.Normal(outputs, log_spread.exp()) if is_box else kinds.Bernoulli(logits=outputs)
        return one.log_prob(choices).sum(1), one.entropy().sum(1) + 0 * outputs.sum(1)
    sizes = np.ravel(getattr(space, "nvec", 5)).tolist()
    parts = [kinds.OneHotCategorical(logits=x) for x in outputs.split(sizes, 1)]
    logs = sum(x.log_prob(y) for x, y in zip(parts, choices.split(sizes, 1), strict=True))
    return logs, sum(part.entropy() for part in parts)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(5),
        spaces.MultiDiscrete([2, 3]),
        spaces.MultiBinary(5),
        spaces.Box(0, 1, (5,)),
    ],
    ids=str,
)
def test_the_objective_in_each_action_space(space):
    rng, distribution = np.random.default_rng(0), Distribution(ActionMap(space))
    distribution.log_spread = rng.normal(0, 0.2, 5)
    old, advantage = rng.normal(size=(200, 5)), rng.normal(size=200)
    choices = distribution.choices(old + rng.normal(size=old.shape))
    new = torch.tensor(old + rng.normal(0, 0.3, old.shape), requires_grad=True)
    log_spread = torch.tensor(distribution.log_spread, requires_grad=True)
    logs, entropy = reference_odds(space, new, torch.tensor(choices), log_spread)
    before, _ = reference_odds(space, torch.tensor(old), torch.tensor(choices), log_spread)
    ratio, gain = (logs - before.detach()).exp(), torch.tensor(advantage)
    surrogate = torch.minimum(ratio * gain, ratio.clamp(0.8, 1.2) * gain)
    assert 20 < (surrogate < ratio * gain).sum() < 180
    (surrogate + 0.3 * entropy).sum().backward()

    odds, old_logs = (
        distribution.odds(new.detach().numpy(), choices),
        distribution.odds(old, choices).logs,
    )
    weights = objective.surrogate_weights(odds.logs, old_logs, advantage, 0.2)
    gradient = weights[:, None] * odds.likelihood + 0.3 * odds.entropy
    np.testing.assert_allclose(gradient, new.grad, atol=1e-10)
    if distribution.is_normal:
        np.testing.assert_allclose(
            distribution.spread_gradient(odds, weights, 0.3), log_spread.grad / 200
        )


@pytest.mark.parametrize("space", [spaces.Discrete(4), spaces.MultiBinary(4)], ids=str)
def test_drawn_actions_have_the_odds_that_are_climbed(space):
    actions, rng, outputs = ActionMap(space), np.random.default_rng(0), np.array([[1, 0, -1, 0.5]])
    distribution = Distribution(actions)
    choices = distribution.choices(outputs + [actions.noise(rng) for _ in range(20_000)])
    np.testing.assert_allclose(
        choices.mean(0), distribution.odds(outputs, choices[:1]).means[0], atol=0.015
    )


def test_the_pooling_heads():
    rng = np.random.default_rng(0)
    heads = [{"x": (0.2, 0.7), "red": (1, 0.9)}, {"y": (-0.3, 0.5), "x": (0, 1)}]
    policy = PoolingPolicy(ObjectForm().space(), spaces.Discrete(2), heads)
    policy.encoder += rng.normal(0, 0.3, policy.encoder.size).astype(np.float32)
    records = [rng.uniform(-1, 1, (count, 11)).astype(np.float32) for count in (3, 0, 7)]
    inputs, backward = policy.inputs_for(records)
    pull = rng.normal(size=inputs.shape)

    names = ("head_bias", "head_gain", "head_shift")
    bias, gain, shift = (torch.tensor(policy.block(x), requires_grad=True) for x in names)
    centres = torch.tensor([[0.2, 0, 1], [0, -0.3, 0]])
    scales = torch.tensor([[1 / 0.7, 0, 1 / 0.9], [1, 2, 0]])
    expected = []
    for tokens in records:
        measures = (torch.tensor(tokens[:, None, [3, 4, 0]]) - centres) * scales
        scores = bias - ((gain * measures - shift) ** 2).sum(2) / 2
        weights = torch.cat([scores, torch.zeros(1, 2)]).softmax(0)[:-1, :, None]
        expected.append(torch.cat([weights * measures[..., :2], weights], 2).sum(0).ravel())
    (torch.stack(expected) * torch.tensor(pull)).sum().backward()
    np.testing.assert_allclose(inputs, torch.stack(expected).detach(), atol=1e-5)
    gradient = np.concatenate([x.grad.ravel() for x in (bias, gain, shift)])
    np.testing.assert_allclose(backward(pull), gradient, atol=1e-4)


def test_the_table_and_its_layers():
    rng = np.random.default_rng(0)
    form = ObjectForm((*FEATURES, "vx", "vy", "dx", "dy", "player", "scenery"))
    policy = TablePolicy(form.space(), spaces.Discrete(3), rows=40, width=6, hidden=9)
    policy.set_params(rng.normal(0, 0.5, policy.num_params))
    rows, counts, bounds = (
        rng.integers(30, size=50),
        rng.integers(1, 5, 50),
        np.array([0, 20, 21, 50]),
    )
    kinds = rng.integers(5, size=50)
    cues, batch = (
        (rows | (counts | kinds << COUNT_BITS) << ROW_BITS).astype(np.int32),
        np.array([2, 0, 1]),
    )
    critic, pull = (rng.normal(size=size).astype(np.float32) for size in (10, (3, 4)))

    first, second, outputs = table_kernels.forward(cues, bounds, batch, policy.layers)
    by_sums, dense = table_kernels.backward(
        first, second, pull[:, :3], pull[:, 3], policy.layers, critic
    )
    scratch, by_table = table_kernels.make_scratch(40, 6), np.zeros((40, 6))
    used = table_kernels.gather(cues, bounds, batch, by_sums, policy.layers[-1], scratch)
    by_gates = table_kernels.gate_gradient(
        cues, bounds, batch, by_sums, policy.layers[0], policy.layers[-1]
    )
    by_table[used] = scratch[1][: len(used)]

    tensors = [torch.tensor(x, requires_grad=True) for x in (*policy.layers, critic)]
    table, table_bias, hidden, hidden_bias, output, output_bias, gates, value = tensors
    sums = torch.nn.functional.embedding_bag(
        torch.tensor(rows), table, torch.tensor(bounds[:-1]), mode="sum",
        per_sample_weights=torch.tensor(counts**-0.5, dtype=torch.float32) * gates[kinds],
    )[batch]  # fmt: skip
    layer = ((sums + table_bias).relu() @ hidden + hidden_bias).relu()
    expected = torch.column_stack([layer @ output + output_bias, layer @ value[:-1] + value[-1]])
    (expected * torch.tensor(pull)).sum().backward()
    np.testing.assert_allclose(outputs, expected.detach()[:, :3], atol=1e-5)
    np.testing.assert_allclose(by_gates, (gates * gates.grad).detach(), atol=1e-4)
    np.testing.assert_allclose(by_table, table.grad, atol=1e-5)
    np.testing.assert_allclose(
        dense, np.concatenate([x.grad.ravel() for x in (*tensors[1:-2], value)]), atol=1e-4
    )


def test_the_tables_optimisers():
    rng = np.random.default_rng(0)
    weights, theirs = np.zeros(5), torch.zeros(5, requires_grad=True)
    adam, moments = torch.optim.Adam([theirs], 0.1, eps=1e-6, maximize=True), np.zeros((2, 5), "f4")
    for update, gradient in enumerate(rng.normal(size=(9, 5)).astype(np.float32), 1):
        weights += table_kernels.adam(gradient, moments, update, 0.1)
        theirs.grad = torch.tensor(gradient)
        adam.step()
    np.testing.assert_allclose(weights, theirs.detach(), atol=1e-4)

    table, scratch = np.ones((3, 2), np.float32), table_kernels.make_scratch(3, 2)
    scratch[1][0], scratch[2][0] = (30, -40), 0.5
    table_kernels.rmsprop(table, np.int32([2]), scratch, np.zeros((3, 2), np.float32), 1.0)
    np.testing.assert_allclose(
        table, [[1, 1], [1, 1], [0.7 + 0.3 * 2**0.5, 0.7 - 0.4 * 2**0.5]], rtol=1e-5
    )


@pytest.mark.parametrize(("terminated", "expected"), [(True, [-0.5, -2]), (False, [0, 0])])
def test_a_time_limit_is_no_death(terminated, expected):
    rewards, values = np.array([2.0, 2.0]), np.array([4.0, 4.0])
    assert objective.advantages(rewards, values, terminated, 0.5, 0.5).tolist() == expected


def test_adam():
    position = torch.zeros(5, dtype=torch.float64, requires_grad=True)
    theirs = torch.optim.Adam([position], 1, (0.9, 0.99), eps=1e-12, maximize=True)
    ours, travelled = Adam.empty(5), 0
    for gradient in np.random.default_rng(0).normal(size=(20, 5)):
        position.grad = torch.tensor(gradient)
        theirs.step()
        ours = ours.including(gradient)
        travelled += ours.direction()
    np.testing.assert_allclose(travelled, position.detach())


def test_moments_of_parts_are_those_of_the_whole():
    table = np.random.default_rng(0).normal(size=(50, 3)).cumsum(axis=0)
    moments = Moments.empty(3)
    for part in np.split(table, [1, 20]):
        moments = moments.including(part)
    np.testing.assert_allclose([moments.mean, moments.variance], [table.mean(0), table.var(0)])
