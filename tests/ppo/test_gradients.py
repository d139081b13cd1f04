"""The hand-written gradients against PyTorch's."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from protoobject_policies.ppo import objective
from protoobject_policies.ppo.network import Network
from protoobject_policies.ppo.running import Adam, Moments


@pytest.mark.parametrize(("sizes", "steps"), [((2, 16, 3), 40), ((19, 5, 1), 7), ((1, 1, 2), 1)])
def test_outputs_and_gradient_through_time(sizes, steps):
    rng = np.random.default_rng(steps)
    network = Network(*sizes)
    weights = rng.normal(0, 0.4, network.size).astype(np.float32)
    inputs = rng.normal(size=(steps, network.inputs)).astype(np.float32)
    pull = rng.normal(size=(steps, network.outputs))
    outputs, backward = network.run(weights, inputs)

    first, second, last = (torch.tensor(x, requires_grad=True) for x in network.layers(weights))
    named = {"bias_ih_l0": first[0], "weight_ih_l0": first[1:].T}
    named |= {"bias_hh_l0": second[0], "weight_hh_l0": second[1:].T}
    lstm = torch.nn.LSTM(network.inputs, network.hidden)
    hidden, _ = torch.func.functional_call(lstm, named, torch.tensor(inputs))
    expected = hidden @ last[1:] + last[0]
    (expected * torch.tensor(pull)).sum().backward()

    np.testing.assert_allclose(outputs, expected.detach(), atol=1e-5)
    gradient = np.concatenate([layer.grad.ravel() for layer in (first, second, last)])
    np.testing.assert_allclose(backward(pull), gradient, atol=1e-4)


def test_the_three_terms_of_the_objective():
    rng = np.random.default_rng(0)
    old = rng.normal(size=(200, 4))
    new = torch.tensor(old + rng.normal(0, 0.3, old.shape), requires_grad=True)
    choices, advantage = rng.integers(4, size=200), rng.normal(size=200)
    chosen, logs = np.eye(4)[choices], log_softmax(new.detach().numpy(), axis=1)

    now, before = (torch.distributions.Categorical(logits=x) for x in (new, torch.tensor(old)))
    likelihood = now.log_prob(torch.tensor(choices))
    ratio = (likelihood - before.log_prob(torch.tensor(choices))).exp()
    gain = torch.tensor(advantage)
    surrogate = torch.minimum(ratio * gain, ratio.clamp(0.8, 1.2) * gain)
    assert 20 < (surrogate < ratio * gain).sum() < 180

    ours = objective.surrogate_gradient(logs, log_softmax(old, axis=1), chosen, advantage, 0.2)
    for term, gradient in [
        (surrogate, ours),
        (likelihood, objective.likelihood_gradient(logs, chosen)),
        (now.entropy(), objective.entropy_gradient(logs)),
    ]:
        (expected,) = torch.autograd.grad(term.sum(), new, retain_graph=True)
        np.testing.assert_allclose(gradient, expected, atol=1e-10)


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
