"""The task's rules, for a batch of trials. Both environments are thin shells around this."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from gym_protoobjects.envs.saccades import datasets
from gym_protoobjects.envs.saccades.scene import Scene
from gym_protoobjects.vision.checks import whole_number
from gym_protoobjects.vision.glimpse import STRIDES, check_fovea, check_saccades, glimpse

MAX_GLIMPSES = 1000
MAX_BATCH_BYTES = 2**31
_MAX_FIXATION_DRAWS = 1000  # Enough to find a lone pixel; a last, blind draw then stands.


class Trials:
    """A batch of images, each with a gaze on it. The options are those of `SaccadeMNIST-v0`.

    Args:
        count: How many trials run side by side.
        data: A folder with MNIST's four IDX files, or an .npz of `x_train`, `y_train`, `x_test` and
            `y_test`. By default the folder in PROTOOBJECTS_MNIST, or else MNIST is downloaded.
        split: "train", "validation" (a sixth of the training images, held out) or "test".
        images: Instead of `data`, an array (N, H, W) or (N, H, W, 1|3), all of which is used.
        labels: A whole number from 0 for each of `images`.
        digits: Show only these labels. The answers keep their numbers.
        fovea: An odd number of samples a side.
        glimpses: How many a trial has, at most.
        can_stop: Whether the action has a `stop`, to answer before the last glimpse.
        glimpse_cost: Taken from the reward for each glimpse after the first.
        canvas: The side of a black canvas to centre the image on. By default the image is the
            canvas, or 80 for MNIST with a distractor.
        distractor: A white square: "fixed" to the image's right, or at a "random" side.

    Attributes:
        canvases: What each trial looks at.
        gaze: Each trial's (x, y) in pixels. Like `labels`, it is for analysis, and never observed.
        labels: Each trial's right answer.
        over: Which trials have ended.
    """

    def __init__(
        self,
        count: int,
        /,
        *,
        data: str | os.PathLike[str] | None = None,
        split: str = "train",
        images: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        digits: Iterable[int] | None = None,
        fovea: int = 5,
        glimpses: int = 5,
        can_stop: bool = False,
        glimpse_cost: float = 0.0,
        canvas: int | None = None,
        distractor: str | None = None,
    ) -> None:
        self.fovea = check_fovea(fovea)
        self.glimpses = whole_number("glimpses", glimpses, 1, MAX_GLIMPSES)
        if not isinstance(glimpse_cost, int | float | np.number) or not 0 <= glimpse_cost <= 1:
            raise ValueError(f"glimpse_cost must be from 0 to 1, got {glimpse_cost!r}")
        if can_stop not in (True, False):
            raise ValueError(f"can_stop must be true or false, got {can_stop!r}")
        self.can_stop, self.glimpse_cost = bool(can_stop), float(glimpse_cost)

        if images is None and labels is None:
            dataset = datasets.load(data, split)
        elif images is None or labels is None or data is not None:
            raise ValueError("give either data, or both images and labels")
        else:
            dataset = datasets.from_arrays(images, labels)
        self.dataset = dataset if digits is None else dataset.only(digits)
        self.scene = Scene(dataset.images.shape[1:], canvas, distractor)

        shape = (len(STRIDES), self.fovea, self.fovea, *self.scene.shape[2:])
        trial_bytes = math.prod(self.scene.shape) + 4 * math.prod(shape)
        count = whole_number("num_envs", count, 1, MAX_BATCH_BYTES // trial_bytes)
        self.observation_space = spaces.Box(0, 1, shape, np.float32)
        self.action_space = spaces.Dict(
            answer=spaces.Discrete(dataset.classes),
            saccade=spaces.Box(-np.inf, np.inf, (2,), np.float32),
        )
        if can_stop:
            self.action_space["stop"] = spaces.Discrete(2)

        self.canvases = np.zeros((count, *self.scene.shape), np.uint8)
        self.gaze = np.zeros((count, 2))
        self.labels = np.zeros(count, np.int64)
        self.over = np.ones(count, bool)
        self._seen = np.zeros(count, np.int64)

    def start(self, rng: np.random.Generator, seed: int | None = None, which: Any = ...) -> None:
        """Begin new trials: on random images, or with a seed on the images from that number on."""
        rows, count = self.dataset.rows, len(self.over[which])
        if seed is None:
            chosen = rows[rng.integers(len(rows), size=count)]
        else:
            chosen = rows[(seed % len(rows) + np.arange(count)) % len(rows)]
        canvases = self.scene.compose(self.dataset.images[chosen], rng)
        self.canvases[which] = canvases
        self.gaze[which] = self._first_fixations(canvases, rng)
        self.labels[which] = self.dataset.labels[chosen]
        self.over[which] = False
        self._seen[which] = 1

    def _first_fixations(self, canvases: NDArray, rng: np.random.Generator) -> NDArray:
        """Draw uniformly over the canvas, again and again until the periphery sees some ink."""
        # Draws from which the content is out of sight would all be rejected, so none is made.
        reach = STRIDES[-1] * (self.fovea // 2)
        low = np.maximum(self.scene.content[0] - reach, 0) - 0.5
        span = np.minimum(self.scene.content[1] + reach, self.scene.shape[1::-1]) - 0.5 - low
        gazes = np.empty((len(canvases), 2))
        pending = np.arange(len(canvases))
        for draw in range(_MAX_FIXATION_DRAWS):
            gazes[pending] = drawn = low + span * rng.random((len(pending), 2))
            blind = ~_any_each(glimpse(canvases, drawn, self.fovea)[:, -1])
            if draw == 0 and blind.any():
                blind[blind] = _any_each(canvases[blind])  # A blank image has no ink to find.
            if not blind.any():
                break
            pending, canvases = pending[blind], canvases[blind]
        return gazes

    def look(self) -> NDArray[np.float32]:
        """Return each trial's glimpse."""
        return glimpse(self.canvases, self.gaze, self.fovea)

    def act(self, action: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
        """Answer or move on, in each trial that is not over, and return the rewards.

        Args:
            action: A dict, as the action space describes.
            shape: The shape of its answers: `()` for a lone trial.
        """
        try:
            saccades, answers = action["saccade"], action["answer"]
            stops = action["stop"] if self.can_stop else None
        except KeyError, IndexError, TypeError:
            raise ValueError(
                f"an action is a dict of {list(self.action_space)}, got {action!r:.80}"
            ) from None
        moves = check_saccades(saccades, (*shape, 2))
        answers = _check_choices("answer", answers, shape, self.dataset.classes)
        ending = self._seen >= self.glimpses
        if self.can_stop:
            ending |= _check_choices("stop", stops, shape, 2) == 1

        running = ~self.over
        moving = running & ~ending
        self.gaze += moves * moving[:, None]
        self._seen += moving
        self.over = ~moving
        return (running & ending & (answers == self.labels)) - self.glimpse_cost * moving

    def saccades_to_centre(self) -> NDArray[np.float64]:
        """Return the saccades that a teacher would demonstrate: to the middle of each image."""
        return self.scene.centre - self.gaze


def _any_each(batch: NDArray) -> NDArray[np.bool_]:
    return np.asarray(batch.any(axis=tuple(range(1, batch.ndim))))


def _check_choices(name: str, value: Any, shape: tuple[int, ...], count: int) -> NDArray:
    choices = np.asarray(value)
    if choices.shape == shape and choices.dtype.kind in "bui":
        # A reduction costs more than the rest of a lone trial's step.
        low, high = (choices.min(), choices.max()) if shape else (int(choices),) * 2
        if low >= 0 and high < count:
            return choices
    raise ValueError(
        f"{name} must be whole numbers from 0 to {count - 1}, of shape {shape}, got {value!r:.80}"
    )
