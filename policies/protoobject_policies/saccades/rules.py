"""Two ways from a batch of rewards to a change of the read-outs. Neither sees a label."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from protoobject_policies.saccades.rollout import Batch, Exploration, times

f32 = np.float32


class Rule(ABC):
    """Explores the answers, and says in which direction the read-outs should move.

    Args:
        offered: The answers that the task's images can have. Only these are tried and learned.
    """

    def __init__(self, offered: NDArray) -> None:
        self.offered = offered

    @abstractmethod
    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> NDArray:
        """Return noise to add to the offered answers' scores, before the largest is taken."""

    @abstractmethod
    def directions(self, batch: Batch, exploration: Exploration) -> tuple[NDArray, NDArray]:
        """Return the changes, for a step of 1, of the motor read-out and the offered answers'."""

    def calibrate(self, play: Callable[[], Batch]) -> None:  # noqa: B027 - not every rule needs it
        """Adapt to the states that the policy now visits."""

    def state(self) -> dict[str, NDArray]:
        """Return what the rule remembers, beyond what `calibrate` measures."""
        return {}

    def restore(self, state: Mapping[str, NDArray]) -> None:  # noqa: B027
        """Carry on from `state()`."""


def _motor_gradient(batch: Batch, advantages: NDArray) -> NDArray:
    """The mean over trials of advantage * sum(e h^T): REINFORCE's gradient times sigma^2."""
    weighted = batch.noise * (advantages / len(advantages))
    return times(weighted, batch.rates.transpose(0, 2, 1)).sum(axis=0)


class PaperRule(Rule):
    """REINFORCE with Gaussian noise on every output and the mean reward as baseline; RMSprop."""

    ANSWER_NOISE = 0.5
    SQUARES_DECAY = 0.9
    EPSILON = 1e-8

    def __init__(self, offered: NDArray) -> None:
        super().__init__(offered)
        self._mean_squares: dict[str, NDArray] = {}

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> NDArray:
        return self.ANSWER_NOISE * rng.standard_normal(shape, f32)

    def directions(self, batch: Batch, exploration: Exploration) -> tuple[NDArray, NDArray]:
        returns = batch.right - batch.costs
        advantages = returns - returns.mean()
        motor = _motor_gradient(batch, advantages) / exploration.motor_noise**2
        noise = np.asarray(exploration.answer_noise)[self.offered]
        answer = (noise * advantages) @ batch.trace.T / (len(returns) * self.ANSWER_NOISE**2)
        return self._rmsprop("motor", motor), self._rmsprop("answer", answer)

    def _rmsprop(self, name: str, gradient: NDArray) -> NDArray:
        before = self._mean_squares.get(name, gradient**2)
        squares = self.SQUARES_DECAY * before + (1 - self.SQUARES_DECAY) * gradient**2
        self._mean_squares[name] = squares
        return gradient / (np.sqrt(squares) + self.EPSILON)

    def state(self) -> dict[str, NDArray]:
        return dict(self._mean_squares)

    def restore(self, state: Mapping[str, NDArray]) -> None:
        self._mean_squares = {name: state[name] for name in ("motor", "answer")}


class NaturalRule(Rule):
    """A softmax over the answers, and gradients whitened by the second moment of the states."""

    # Added to the second moment's diagonal, in units of its mean eigenvalue.
    MOTOR_DAMPING = 1.0
    ANSWER_DAMPING = 0.02
    SAMPLES_A_NEURON = 2
    MIN_SAMPLES = 2000

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> NDArray:
        return rng.gumbel(size=shape)  # The largest is then a draw from the softmax.

    def calibrate(self, play: Callable[[], Batch]) -> None:
        rates, traces = [], []
        while True:
            batch = play()
            neurons, trials = batch.trace.shape
            traces.append(batch.trace.T.copy())
            # Each trial gives one of its states, in turn.
            states = batch.rates if len(batch.rates) else batch.trace[None]
            rates.append(states[np.arange(trials) % len(states), :, np.arange(trials)])
            if len(traces) * trials >= max(self.SAMPLES_A_NEURON * neurons, self.MIN_SAMPLES):
                break
        self._motor_whitener = _damped_inverse(np.concatenate(rates), self.MOTOR_DAMPING)
        self._answer_whitener = _damped_inverse(np.concatenate(traces), self.ANSWER_DAMPING)

    def directions(self, batch: Batch, exploration: Exploration) -> tuple[NDArray, NDArray]:
        scores = batch.scores[self.offered]
        answered = self.offered[:, None] == batch.answers
        belief = _softmax(scores)
        # What the reward adds to it: the answer was the label, or the label is among the others.
        posterior = _softmax(np.where(answered == (batch.right > 0), scores, f32(-1e30)))
        # This climbs r log p(answer) + (1 - r) log(1 - p(answer)).
        answer = (posterior - belief) @ batch.trace.T / scores.shape[1]
        # The chance of being right, as far as it is known, is less noisy than the reward itself.
        returns = (posterior * belief).sum(axis=0) - batch.costs
        motor = _motor_gradient(batch, returns - returns.mean())
        return times(motor, self._motor_whitener), (self._answer_whitener @ answer.T).T


def _softmax(scores: NDArray) -> NDArray:
    # The floor keeps out denormal numbers, which are slow in the products that follow.
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -40))
    return odds / odds.sum(axis=0)


def _damped_inverse(samples: NDArray, damping: float) -> NDArray:
    moment = samples.T @ samples
    moment /= len(samples)
    moment[np.diag_indices_from(moment)] += damping * (moment.diagonal().mean() or 1)
    factor = linalg.cho_factor(moment.T, overwrite_a=True, check_finite=False)
    upper, _ = linalg.lapack.spotri(factor[0], overwrite_c=True)
    upper = np.triu(upper)
    inverse = upper + upper.T
    np.fill_diagonal(inverse, upper.diagonal())
    return inverse
