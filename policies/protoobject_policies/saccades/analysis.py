"""What the paper measures on a trained agent, besides its accuracy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.spatial.distance import cdist

from gym_protoobjects.vision.glimpse import glimpse
from protoobject_policies.agent import Agent
from protoobject_policies.saccades.rollout import Exploration, Rollout
from protoobject_policies.saccades.scoring import BATCH, sweep

_RIDGE = 1e-6  # of the mean variance; saturated neurons make the scatter matrix singular


class Separation(NamedTuple):
    """Test images' states, projected on the linear discriminants of the validation images'.

    Attributes:
        points: [image, discriminant], the most telling discriminant first.
        labels: Each image's.
        accuracy: The share of the points that lie nearest to their own label's centre.
    """

    points: NDArray
    labels: NDArray
    accuracy: float


def discriminate(known: tuple[NDArray, NDArray], unseen: tuple[NDArray, NDArray]) -> Separation:
    """Fit Fisher's discriminants to `known` (states, labels), and apply them to `unseen`."""
    states, labels = known
    classes, index = np.unique(labels, return_inverse=True)
    centres = np.array([states[labels == label].mean(axis=0) for label in classes], np.float64)
    within = np.cov(states - centres[index], rowvar=False)
    within += _RIDGE * within.diagonal().mean() * np.eye(len(within))
    _, vectors = linalg.eigh(np.cov(centres, rowvar=False), within)
    axes = vectors[:, ::-1][:, : len(classes) - 1]
    points = unseen[0] @ axes
    nearest = classes[cdist(points, centres @ axes).argmin(axis=1)]
    return Separation(points, unseen[1], float(np.mean(nearest == unseen[1])))


def separation(agent: Agent, random_last_glimpse: bool) -> Separation:
    """Measure how well the final states tell the labels apart. Each call fits its own LDA."""
    return discriminate(
        _final_states(agent, "validation", random_last_glimpse),
        _final_states(agent, "test", random_last_glimpse),
    )


def _final_states(agent: Agent, split: str, random_last_glimpse: bool) -> tuple[NDArray, NDArray]:
    rollout, rng = Rollout(agent, BATCH, split=split), np.random.default_rng(0)

    def jump_anywhere(saccades: NDArray) -> NDArray:
        size = rollout.trials.scene.shape[1::-1]
        return rng.uniform(0, size, saccades.shape) - 0.5 - rollout.trials.gaze

    exploration = Exploration(rng, last_saccades=jump_anywhere) if random_last_glimpse else None
    parts = [(batch.trace.T.copy(), labels) for batch, labels in sweep(rollout, None, exploration)]
    states, labels = map(np.concatenate, zip(*parts, strict=True))
    return states, labels


class Distraction(NamedTuple):
    """Shares of the test trials.

    Attributes:
        right_from_digit: Answered rightly, of those whose first glimpse saw some of the digit.
        right_from_square: The same, of those whose first glimpse saw the square alone.
        ended_on_square: Those whose last fixation was on the square.
    """

    right_from_digit: float
    right_from_square: float
    ended_on_square: float


def distraction(agent: Agent) -> Distraction:
    """Measure how an agent whose environment has a distractor copes with it."""
    rollout = Rollout(agent, BATCH, split="test")
    trials, parts = rollout.trials, []
    for batch, labels in sweep(rollout):
        canvases = rollout.canvases[: len(labels)]
        squares = canvases.copy()
        squares[:, *trials.scene.box] = 0
        first = glimpse(canvases - squares, batch.gazes[0].T, trials.fovea)
        last = glimpse(squares, batch.gazes[batch.glimpses - 1, :, np.arange(len(labels))], fovea=1)
        seen = (view.reshape(len(labels), -1).any(axis=1) for view in (first, last))
        parts.append((batch.right > 0, *seen))
    right, saw_digit, on_square = np.concatenate(parts, axis=1)
    return Distraction(right[saw_digit].mean(), right[~saw_digit].mean(), on_square.mean())
