"""From a network's real-valued outputs to an action of any standard space."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray

from gym_protoobjects.jit import kernel

# tanh only reaches a bound at infinity, so an action on a bound is approached to within this share.
_SATURATION = 0.995
_BLEND_TEMPERATURE = 0.5


@kernel()
def _squash(outputs: NDArray, bounds: NDArray, action: NDArray) -> None:
    for i in range(outputs.size):
        low, high, value = bounds[0, i], bounds[1, i], outputs[i]
        if math.isfinite(high - low):
            value = low + (high - low) / (1.0 + math.exp(-2.0 * value))  # tanh, onto [low, high]
        action[i] = low if value < low else high if value > high else value


@kernel()
def _largest(outputs: NDArray, ends: NDArray, first: int) -> NDArray[np.int64]:
    """The place of each group's largest output, counted from `first`."""
    places, start = np.empty(len(ends), np.int64), 0
    for group, end in enumerate(ends):
        best = start
        for place in range(start + 1, end):
            best = place if outputs[place] > outputs[best] else best
        places[group], start = best - start + first, end
    return places


class ActionMap:
    """Turns a vector of `size` outputs into an action.

    - A `Box` takes each output's tanh, stretched over the bounds. Where a bound is infinite, it
      takes the output itself, clipped.
    - A `Discrete` takes the largest output, and a `MultiDiscrete` the largest of each group. So
      does a `Box` with `levels`.
    - A `MultiBinary` takes each output's sign.

    Args:
        space: The actions.
        levels: Makes each number of a bounded `Box` a choice among so many. 0 leaves it smooth.

    Attributes:
        size: The number of outputs.
        groups: The outputs that compete in each choice.
        parts: The numbers in an action.
        is_normal: Whether a drawn output has normal noise.
    """

    def __init__(self, space: Space, levels: int = 0) -> None:
        self.space: Any = space
        self._convert: Callable[[NDArray], Any]
        sizes, self._levels = getattr(space, "nvec", None), np.zeros((0, 0))
        if isinstance(space, spaces.Box) and levels and space.is_bounded():
            steps = np.linspace(space.low.ravel(), space.high.ravel(), levels, axis=1, dtype=float)
            self._levels = (steps if space.dtype.kind == "f" else steps.round()).astype(space.dtype)
            sizes, self.size, self._convert = [levels] * len(steps), steps.size, self._levelled
        elif isinstance(space, spaces.Box):
            self.size = space.low.size
            self._bounds = np.array([space.low.ravel(), space.high.ravel()], dtype=np.float64)
            plain = space.dtype == np.float32 and len(space.shape) == 1
            self._convert = self._vector if plain else self._box
        elif isinstance(space, spaces.Discrete):
            self.size, self._convert = int(space.n), self._discrete
        elif isinstance(space, spaces.MultiDiscrete):
            self.size, self._convert = int(space.nvec.sum()), self._multi_discrete
        elif isinstance(space, spaces.MultiBinary):
            self.size, self._convert = math.prod(space.shape), self._multi_binary
        else:
            raise ValueError(
                f"actions must be a Box, Discrete, MultiDiscrete or MultiBinary, got {space}"
            )
        self._chooses = sizes is not None or isinstance(space, spaces.Discrete)
        self.is_normal = isinstance(space, spaces.Box) and not self._chooses
        self._ends = np.cumsum(self.size if sizes is None else sizes)
        self.groups = [slice(*ends) for ends in pairwise([0, *self._ends.tolist()])]
        self.parts = len(self.groups) if self._chooses else self.size

    def coarsely(self, outputs: NDArray) -> NDArray[np.int64]:
        """Return each of the action's `parts` as a small whole number above 0."""
        if self._chooses:
            return _largest(outputs, self._ends, 1)
        return 1 + (outputs > 0) + (abs(outputs) > 0.5) * 2 * self.is_normal

    def centred(self, outputs: NDArray) -> NDArray[np.float64]:
        """Return the outputs with each choice's mean taken away, since only differences count."""
        groups = (outputs[group].astype(np.float64) for group in self.groups)
        return np.concatenate([group - group.mean() * self._chooses for group in groups])

    def __call__(self, outputs: NDArray) -> Any:
        """Return the action for an array of `size` outputs."""
        if outputs.shape != (self.size,):
            raise ValueError(f"expected {self.size} outputs, got shape {outputs.shape}")
        return self._convert(outputs)

    def best(self, outputs: NDArray) -> Any:
        """As a call, but a `Box` of floats takes a weighted mean of its levels, which is smooth."""
        if not (self._levels.size and self._levels.dtype.kind == "f"):
            return self(outputs)
        scores = outputs.reshape(self._levels.shape) / _BLEND_TEMPERATURE
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        blend = (weights * self._levels).sum(axis=1) / weights.sum(axis=1)
        blend = blend.astype(self._levels.dtype).clip(self._levels[:, 0], self._levels[:, -1])
        return blend.reshape(self.space.shape)

    def noise(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """Return what to add to outputs so that their action is a draw from their distribution.

        That is the softmax for a choice, the sigmoid for a switch, and a normal one for a `Box`.
        """
        if self.is_normal:
            return rng.normal(size=self.size)
        return rng.gumbel(size=self.size) if self._chooses else rng.logistic(size=self.size)

    def choices_for(self, action: Any) -> NDArray[np.float64]:
        """Return ones for what an action chose and zeros for the rest; or else `outputs_for`."""
        if self._levels.size:
            nearest = abs(self._levels - np.reshape(action, (-1, 1)).astype(float)).argmin(axis=1)
            return np.eye(self._levels.shape[1])[nearest].ravel()
        if self.is_normal:
            return self.outputs_for(action)
        return np.array(spaces.flatten(self.space, action), np.float64)

    def outputs_for(self, action: ArrayLike) -> NDArray[np.float64]:
        """Return outputs that give this `Box` action, or one next to it."""
        target = np.asarray(action, dtype=np.float64).ravel()
        if not self.is_normal or target.size != self.size:
            raise ValueError(f"{target} is not an action of a Box, or not of {self.space}")
        low, high = self._bounds
        if not ((low <= target) & (target <= high)).all():
            raise ValueError(f"the action {target} lies outside {self.space}")
        bounded = np.isfinite(high - low) & (low < high)
        share = (target - low)[bounded] / (high - low)[bounded]
        outputs = target.copy()
        outputs[bounded] = np.arctanh(np.clip(2 * share - 1, -_SATURATION, _SATURATION))
        return outputs

    def _vector(self, outputs: NDArray, dtype: type = np.float32) -> NDArray:
        action: NDArray = np.empty(self.size, dtype)
        _squash(outputs, self._bounds, action)
        return action

    def _box(self, outputs: NDArray) -> NDArray:
        action = self._vector(outputs, np.float64).reshape(self.space.shape)
        return (action if self.space.dtype.kind == "f" else action.round()).astype(self.space.dtype)

    def _levelled(self, outputs: NDArray) -> NDArray:
        chosen = self._levels[np.arange(self.parts), _largest(outputs, self._ends, 0)]
        return chosen.reshape(self.space.shape)

    def _discrete(self, outputs: NDArray) -> int:
        return int(self.space.start) + int(outputs.argmax())

    def _multi_discrete(self, outputs: NDArray) -> NDArray:
        choices = _largest(outputs, self._ends, 0).reshape(self.space.shape)
        return (self.space.start + choices).astype(self.space.dtype)

    def _multi_binary(self, outputs: NDArray) -> NDArray:
        return (outputs > 0).astype(self.space.dtype).reshape(self.space.shape)
