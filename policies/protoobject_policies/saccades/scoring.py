"""Accuracy on every image of a split, once each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.saccades.rollout import Batch, Exploration, Rollout

BATCH = 250


class Accuracy(NamedTuple):
    """Each image's label, the answer that it got, and the glimpses that this took."""

    labels: NDArray
    answers: NDArray
    glimpses: NDArray

    @property
    def mean(self) -> float:
        """The share of right answers."""
        return float(np.mean(self.labels == self.answers))

    @property
    def recall(self) -> dict[int, float]:
        """That share for each label. A learner can give up on a label altogether."""
        labels = np.unique(self.labels).tolist()
        return {k: float(np.mean(self.answers[self.labels == k] == k)) for k in labels}


def sweep(
    rollout: Rollout, limit: int | None = None, exploration: Exploration | None = None
) -> Iterator[tuple[Batch, NDArray]]:
    """Play the split's images in order, up to `limit`; yield each batch and its labels."""
    count = len(rollout.trials.dataset.rows[:limit])
    for first in range(0, count, rollout.env.num_envs):
        batch = rollout.play(first, exploration)
        wanted = slice(count - first)  # The last batch wraps round to the first images.
        yield Batch(*(field[..., wanted] for field in batch)), rollout.labels[wanted]


def accuracy(agent: Agent, split: str = "test", **options: Any) -> Accuracy:
    """Show the agent each image once, from a random first fixation that is the same every time.

    Args:
        agent: A `ReservoirPolicy` on `SaccadeMNIST-v0`.
        split: Which images.
        **options: Replace the environment's.
    """
    played = sweep(Rollout(agent, BATCH, split=split, **options))
    parts = [(labels, batch.answers, batch.glimpses) for batch, labels in played]
    return Accuracy(*np.concatenate(parts, axis=1))
