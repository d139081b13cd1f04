import pickle

import gymnasium as gym
import numpy as np
import pytest

import digits
from protoobject_policies import Agent, ReservoirPolicy
from protoobject_policies.saccades.reservoir import Reservoir
from protoobject_policies.saccades.rollout import Rollout

IMAGES, LABELS = digits.arrays()[2:]


def make(env_options=None, **options):
    env = gym.make("SaccadeMNIST-v0", images=IMAGES, labels=LABELS, **env_options or {})
    policy = ReservoirPolicy(env.observation_space, env.action_space, **{"neurons": 60, **options})
    policy.set_params(np.random.default_rng(0).normal(0, 0.2, policy.num_params))
    return env, policy


def matrix(links, columns):
    full = np.zeros((len(links.sources), columns))
    np.add.at(full, (np.arange(len(full))[:, None], links.sources), links.weights)
    return full


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"leak": 0.4, "inputs": 7, "input_scale": 6},
        {"inputs": 0, "links": 10, "spectral_radius": 1, "evidence_decay": 0},
        {"inputs": 0, "leak": 0.5, "spectral_radius": 0},
    ],
)
def test_the_dynamics_are_the_papers_equation(options, noisy):
    rng, (_, policy) = np.random.default_rng(1), make(**options)
    design, wiring = policy.design, policy.wiring
    w_in = matrix(wiring.inputs, 75) if wiring.dense_inputs is None else wiring.dense_inputs
    w = matrix(wiring.recurrent, 60)
    reservoir = Reservoir(design, wiring, trials=37)
    for _ in range(2):
        reservoir.reset()
        s = trace = np.zeros((60, 37))
        for _ in range(5):
            seen = rng.random((37, 3, 5, 5), np.float32)
            noise = rng.standard_normal(s.shape, np.float32) if noisy else None
            drive = w @ np.tanh(s) + w_in @ seen.reshape(37, -1).T + wiring.biases[:, None]
            s = (1 - design.leak) * s + design.leak * drive + (noise if noisy else 0)
            trace = design.evidence_decay * trace + np.tanh(s)
            np.testing.assert_allclose(reservoir.see(seen, noise), np.tanh(s), atol=5e-4)
            np.testing.assert_allclose(reservoir.trace, trace, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_spectral_radius_is_the_one_asked_for(seed):
    _, policy = make(neurons=400, links=10, spectral_radius=1, seed=seed)
    radius = abs(np.linalg.eigvals(matrix(policy.wiring.recurrent, 400))).max()
    assert radius == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("env_options", [{}, {"can_stop": True, "glimpse_cost": 0.1}])
def test_a_batch_plays_as_the_policy_does_alone(env_options):
    env, policy = make(env_options, confidence=0.85)
    batch = Rollout(Agent(env, policy), 40).play(seed=90)
    policy = pickle.loads(pickle.dumps(policy))
    for n in range(40):
        env.reset(seed=90 + n)
        trials = env.unwrapped.trials
        trials.gaze[0] = batch.gazes[0, :, n]
        policy.reset()
        seen, over, rewards = trials.look()[0], False, []
        while not over:
            np.testing.assert_allclose(trials.gaze[0], batch.gazes[len(rewards), :, n], atol=1e-4)
            action = policy.act(seen)
            seen, reward, over, *_ = env.step(action)
            rewards.append(reward)
        assert (action["answer"], len(rewards)) == (batch.answers[n], batch.glimpses[n])
        assert sum(rewards) == pytest.approx(batch.right[n] - batch.costs[n], abs=1e-6)
    np.testing.assert_allclose(policy.answer @ batch.trace, batch.scores, atol=1e-4)
    assert (len(set(batch.glimpses)) > 1) == bool(env_options)


@pytest.mark.parametrize(
    "options", [{"neurons": 0}, {"neurons": 10**9}, {"leak": 0}, {"input_scale": np.nan}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make(**options)


def test_other_observations_are_refused():
    env = gym.make("CarRacing-v0")
    with pytest.raises(ValueError, match="FoveatedObservation"):
        ReservoirPolicy(env.observation_space, env.action_space)
    with pytest.raises(ValueError, match="expected a glimpse"):
        make()[1].act(np.zeros((3, 9, 9)))
