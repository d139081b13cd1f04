"""Glimpses, the saccade task and the reservoir, on generated images."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from gym_protoobjects.vision.glimpse import glimpse, glimpse_offsets
from gym_protoobjects.wrappers.foveated import FoveatedObservation
from harness import Row, Timer, fastest, race, timer, timer_over
from protoobject_policies import Agent, Reinforce, ReservoirPolicy
from protoobject_policies.saccades.reservoir import Reservoir

BATCH = 512
RNG = np.random.default_rng(0)
IMAGES = RNG.integers(256, size=(2000, 28, 28), dtype=np.uint8)
LABELS = RNG.integers(10, size=len(IMAGES))


def glimpses(fovea: int) -> Row:
    images, gazes = IMAGES[:BATCH], RNG.uniform(0, 27, (BATCH, 2))
    border = 2 * fovea
    padded = np.pad(images, ((0, 0), (border, border), (border, border))) / np.float32(255)
    offsets = glimpse_offsets(fovea).reshape(-1, 2) @ [1, padded.shape[2]]
    starts = np.arange(BATCH) * padded[0].size

    def gather() -> np.ndarray:
        centres = (np.rint(gazes).astype(int) + border) @ [1, padded.shape[2]]
        return padded.take((starts + centres)[:, None] + offsets)

    return race(
        f"{BATCH} glimpses, {fovea}x{fovea}",
        timer(lambda: glimpse(images, gazes, fovea)),
        "NumPy take from padded images",
        timer(gather),
    )


def batched_step() -> Row:
    def steps(mode: str) -> Timer:
        env = gym.make_vec("SaccadeMNIST-v0", BATCH, mode, images=IMAGES[:100], labels=LABELS[:100])
        env.reset(seed=0)
        return timer_over(env.step, [env.action_space.sample()] * 6)

    name = f"SaccadeMNIST-v0, a step of {BATCH}, resets included"
    return race(name, steps("vector_entry_point"), "SyncVectorEnv", steps("sync"))


def wrapper_step() -> Row:
    def steps(env: gym.Env) -> Timer:
        env.reset(seed=0)
        action = env.action_space.sample()
        return timer(lambda: any(env.step(action)[2:4]) and env.reset())

    name = "FoveatedObservation on CarRacing-v0, a step"
    wrapped = steps(FoveatedObservation(gym.make("CarRacing-v0")))
    return race(name, wrapped, "CarRacing-v0 alone", steps(gym.make("CarRacing-v0")))


def reservoir_step(policy: ReservoirPolicy, trials: int) -> Row:
    seen = RNG.random((trials, *policy.observation_space.shape), np.float32)
    reservoir, neurons = Reservoir(policy.design, policy.wiring, trials), policy.design.neurons
    w_in, w = (
        sparse.csr_array(
            (
                links.weights.ravel(),
                (np.indices(links.sources.shape)[0].ravel(), links.sources.ravel()),
            ),
            shape=(neurons, columns),
        )
        for links, columns in (
            (policy.wiring.inputs, seen[0].size),
            (policy.wiring.recurrent, neurons),
        )
    )
    rates, biases = reservoir.see(seen).copy(), policy.wiring.biases[:, None]

    def with_scipy() -> np.ndarray:
        return 0.75 * rates + np.tanh(w_in @ seen.reshape(trials, -1).T + w @ rates + biases)

    return race(
        f"{neurons:,} neurons take in a glimpse, batch of {trials}",
        timer(lambda: reservoir.see(seen)),
        "SciPy sparse + NumPy",
        timer(with_scipy),
    )


def rows() -> Iterator[Row]:
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        yield from (glimpses(5), glimpses(9), batched_step(), wrapper_step())

        data = Path(folder) / "data.npz"
        np.savez(data, x_train=IMAGES, y_train=LABELS, x_test=IMAGES, y_test=LABELS)
        env = gym.make("SaccadeMNIST-v0", data=str(data))
        policy = ReservoirPolicy(env.observation_space, env.action_space)
        yield from (reservoir_step(policy, 1), reservoir_step(policy, BATCH))

        def trial() -> None:
            observation, over = env.reset()[0], False
            policy.reset()
            while not over:
                observation, _, over, *_ = env.step(policy.act(observation))

        yield Row("A trial of five glimpses, through gym.make and act", *fastest(timer(trial)))
        with Reinforce(episodes=BATCH).learner(Agent(env, policy)) as learner:
            learner.step(0)
            yield Row("A training trial", *fastest(timer(lambda: learner.step(50), BATCH)))
