"""A batch of whole trials: the loop that training, scoring and the figures all share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects.envs.saccades import SaccadeClassificationVector
from protoobject_policies.agent import Agent
from protoobject_policies.saccades.policy import ReservoirPolicy
from protoobject_policies.saccades.reservoir import Reservoir

MAX_HISTORY_BYTES = 2**31


def times(rows: NDArray, matrix: NDArray) -> NDArray:
    """`rows @ matrix`, a row at a time: for two rows, BLAS is twice as fast this way."""
    return (rows[..., None, :] @ matrix[..., None, :, :])[..., 0, :]


class Exploration(NamedTuple):
    """How trials depart from the policy's own choices.

    Attributes:
        rng: The source of all the noise.
        motor_noise: The standard deviation of a saccade's, in pixels.
        state_noise: That of the potentials'.
        answer_noise: Added to the scores, [answer, trial], before the largest is taken.
        last_saccades: Replaces the last saccades, [trial, 2], given the intended ones.
    """

    rng: np.random.Generator
    motor_noise: float = 0.0
    state_noise: float = 0.0
    answer_noise: NDArray | float = 0.0
    last_saccades: Callable[[NDArray], NDArray] | None = None


class Batch(NamedTuple):
    """What happened. The last axis is the trial; `rates` and `trace` last until the next batch.

    Attributes:
        rates: [saccade, neuron], at each glimpse but the last.
        noise: [saccade, 2], the saccade made less the one intended; 0 after a trial's end.
        gazes: [glimpse, 2]; NaN after a trial's end.
        trace: [neuron], when the answer was given.
        scores: [answer], at the same time.
        answers: What was answered.
        right: The answer's reward, 1 or 0.
        costs: What the glimpses took from it.
        glimpses: How many there were.
    """

    rates: NDArray
    noise: NDArray
    gazes: NDArray
    trace: NDArray
    scores: NDArray
    answers: NDArray
    right: NDArray
    costs: NDArray
    glimpses: NDArray


class Rollout:
    """Plays a copy of an agent's policy on the batched form of its environment.

    Args:
        agent: A `ReservoirPolicy` on `SaccadeMNIST-v0`.
        size: Trials in a batch.
        **options: Replace the environment's.

    Attributes:
        canvases: What the latest batch was shown.
        labels: Its right answers, which are for analysis: no learning rule gets them.
    """

    def __init__(self, agent: Agent, size: int, **options: Any) -> None:
        agent = agent.on(**options)
        spec = agent.recipe.registration()
        if not isinstance(agent.policy, ReservoirPolicy):
            raise ValueError(f"this needs a ReservoirPolicy, got {type(agent.policy).__name__}")
        env = None
        if spec.vector_entry_point and not agent.recipe.wrappers:
            env = gym.make_vec(spec, size, **{**agent.recipe.options, "render_mode": None})
        if not isinstance(env, SaccadeClassificationVector):
            raise ValueError(f"this needs SaccadeMNIST-v0 with no wrappers, got {agent.recipe.id}")
        self.env, self.trials, self.policy = env, env.trials, agent.policy
        for side in ("observation_space", "action_space"):
            if getattr(self.policy, side) != getattr(self.trials, side):
                raise ValueError(
                    f"the agent's {side} is {getattr(self.policy, side)}, "
                    f"but the environment's is {getattr(self.trials, side)}"
                )
        design, glimpses = self.policy.design, self.trials.glimpses
        if 4 * design.neurons * glimpses * size > MAX_HISTORY_BYTES:
            raise ValueError(
                f"{size:,} trials of {glimpses} glimpses and {design.neurons:,} neurons would take "
                f"over {MAX_HISTORY_BYTES:,} bytes"
            )
        self._reservoir = Reservoir(design, self.policy.wiring, size, glimpses)

    def play(self, seed: int | None = None, exploration: Exploration | None = None) -> Batch:
        """Play one trial in each sub-environment."""
        size, limit = self.env.num_envs, self.trials.glimpses
        policy, reservoir = self.policy, self._reservoir
        noise = np.zeros((limit - 1, 2, size), np.float32)
        gazes = np.full((limit, 2, size), np.nan)
        scores = np.zeros((len(policy.answer), size), np.float32)
        answers, glimpses = np.zeros((2, size), np.int64)
        right, costs = np.zeros((2, size), np.float32)
        trace = np.empty_like(reservoir.trace) if self.trials.can_stop else reservoir.trace
        running = np.ones(size, bool)

        observations, _ = self.env.reset(seed=seed)
        # A trial that stops early gives its place in the environment to another.
        self.canvases, self.labels = self.trials.canvases.copy(), self.trials.labels.copy()
        reservoir.reset()
        for step in range(limit):
            np.copyto(gazes[step], self.trials.gaze.T, where=running)
            glimpses += running
            rates = reservoir.see(observations, self._state_noise(exploration))
            stop = np.full(size, step == limit - 1)
            if self.trials.can_stop or stop.all():
                # A trial that has ended keeps the scores, and so the answer, that it ended with.
                np.copyto(scores, policy.answer @ reservoir.trace, where=running)
                answers = (scores + (exploration.answer_noise if exploration else 0)).argmax(axis=0)
            if self.trials.can_stop:
                np.copyto(trace, reservoir.trace, where=running)
                stop |= policy.is_sure(scores)
            ending, running = running & stop, running & ~stop

            saccades = np.zeros((2, size), np.float32)
            if step < limit - 1:
                intended = times(policy.motor, rates)
                saccades = self._explore(intended, exploration, is_last=step == limit - 2)
                noise[step] = (saccades - intended) * running
            action = {"saccade": saccades.T, "answer": answers, "stop": stop}
            observations, rewards, *_ = self.env.step(action)
            right += rewards * ending
            costs -= rewards * running
        rates = reservoir.rates[: limit - 1]
        return Batch(rates, noise, gazes, trace, scores, answers, right, costs, glimpses)

    def _state_noise(self, exploration: Exploration | None) -> NDArray | None:
        if exploration is None or not exploration.state_noise:
            return None
        draws = exploration.rng.standard_normal(self._reservoir.trace.shape, np.float32)
        return exploration.state_noise * draws

    @staticmethod
    def _explore(intended: NDArray, exploration: Exploration | None, is_last: bool) -> NDArray:
        if exploration is None:
            return intended
        draws = exploration.rng.standard_normal(intended.shape, np.float32)
        saccades = intended + exploration.motor_noise * draws
        if is_last and exploration.last_saccades:
            saccades[:] = exploration.last_saccades(saccades.T).T
        return saccades
