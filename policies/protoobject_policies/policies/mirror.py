"""Left-right symmetry, as a constraint on a policy's weights."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray

_SIDEWAYS = ("x", "vx", "dx")


class Reflection(NamedTuple):
    """What a mirror does to a vector: entry `i` becomes `signs[i] * vector[order[i]]`."""

    order: NDArray
    signs: NDArray

    @classmethod
    def swapping(cls, order: ArrayLike) -> Self:
        """Entries change places, and keep their signs."""
        return cls(np.asarray(order, np.int64), np.ones(np.size(order), np.float32))

    @classmethod
    def flipping(cls, signs: ArrayLike) -> Self:
        """Entries keep their places, and some change sign."""
        return cls(np.arange(np.size(signs)), np.asarray(signs, np.float32))

    @classmethod
    def of_columns(cls, columns: Sequence[str]) -> Self:
        """For the columns of an object that have these names."""
        if not all(columns):
            raise ValueError("mirror needs columns with names, to know which ones change sign")
        return cls.flipping([-1 if column in _SIDEWAYS else 1 for column in columns])

    @classmethod
    def of_actions(cls, space: Space, mirror: Sequence[int]) -> Self:
        """For a policy's outputs, from a sign for each `Box` entry or an image for each choice."""
        if isinstance(space, spaces.Box):
            if len(mirror) == space.low.size and set(mirror) <= {-1, 1}:
                return cls.flipping(mirror)
        elif isinstance(space, spaces.Discrete):
            choices = list(range(space.n))
            if sorted(mirror) == choices and [mirror[image] for image in mirror] == choices:
                return cls.swapping(mirror)
        raise ValueError(f"mirror = {list(mirror)} does not say how to mirror actions of {space}")

    @classmethod
    def joined(cls, parts: Sequence[Reflection]) -> Self:
        """For vectors laid end to end."""
        starts = np.cumsum([0, *(part.order.size for part in parts)])
        order = [start + part.order for start, part in zip(starts, parts, strict=False)]
        return cls(np.concatenate(order), np.concatenate([part.signs for part in parts]))

    def by(self, columns: Reflection) -> Reflection:
        """For a flattened matrix whose rows this reflects."""
        order = np.add.outer(self.order * columns.order.size, columns.order)
        return Reflection(order.ravel(), np.outer(self.signs, columns.signs).ravel())

    def symmetrise(self, vector: NDArray) -> NDArray:
        """Return the nearest vector that is its own reflection."""
        return vector / 2 + self.signs * vector[self.order] / 2
