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


@kernel()
def _squash(outputs: NDArray, bounds: NDArray, action: NDArray) -> None:
    for i in range(outputs.size):
        low, high, value = bounds[0, i], bounds[1, i], outputs[i]
        if math.isfinite(high - low):
            value = low + (high - low) / (1.0 + math.exp(-2.0 * value))  # tanh, onto [low, high]
        action[i] = low if value < low else high if value > high else value


class ActionMap:
    """Turns a vector of `size` outputs into an action.

    | Space | Rule |
    |---|---|
    | `Box` | tanh, stretched over the bounds; where a bound is infinite, the output, clipped |
    | `Discrete` | The largest output |
    | `MultiDiscrete` | The largest output of each group |
    | `MultiBinary` | Each output's sign |
    """

    def __init__(self, space: Space) -> None:
        self.space: Any = space
        self._convert: Callable[[NDArray], Any]
        if isinstance(space, spaces.Box):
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
        sizes = np.ravel(getattr(space, "nvec", self.size))
        self.groups = [slice(*ends) for ends in pairwise([0, *sizes.cumsum().tolist()])]
        self._chooses = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        self.parts = len(self.groups) if self._chooses else self.size

    def coarsely(self, outputs: NDArray) -> Any:
        """Return each of the action's `parts` as a small whole number above 0."""
        if self._chooses:
            return [1 + outputs[group].argmax() for group in self.groups]
        return 1 + (outputs > 0) + (abs(outputs) > 0.5) * 2 * isinstance(self.space, spaces.Box)

    def centred(self, outputs: NDArray) -> NDArray[np.float64]:
        """Return the outputs with each choice's mean taken away, since only differences count."""
        groups = (outputs[group].astype(np.float64) for group in self.groups)
        return np.concatenate([group - group.mean() * self._chooses for group in groups])

    def __call__(self, outputs: NDArray) -> Any:
        """Return the action for an array of `size` outputs."""
        if outputs.shape != (self.size,):
            raise ValueError(f"expected {self.size} outputs, got shape {outputs.shape}")
        return self._convert(outputs)

    def noise(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """Return what to add to outputs so that their action is a draw from their distribution.

        That is the softmax for a choice, the sigmoid for a switch, and a normal one for a `Box`.
        """
        if isinstance(self.space, spaces.Box):
            return rng.normal(size=self.size)
        draw = rng.logistic if isinstance(self.space, spaces.MultiBinary) else rng.gumbel
        return draw(size=self.size)

    def outputs_for(self, action: ArrayLike) -> NDArray[np.float64]:
        """Return outputs that give this `Box` action, or one next to it."""
        target = np.asarray(action, dtype=np.float64).ravel()
        if not isinstance(self.space, spaces.Box) or target.size != self.size:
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

    def _discrete(self, outputs: NDArray) -> int:
        return int(self.space.start) + int(outputs.argmax())

    def _multi_discrete(self, outputs: NDArray) -> NDArray:
        choices = np.reshape([outputs[group].argmax() for group in self.groups], self.space.shape)
        return (self.space.start + choices).astype(self.space.dtype)

    def _multi_binary(self, outputs: NDArray) -> NDArray:
        return (outputs > 0).astype(self.space.dtype).reshape(self.space.shape)
