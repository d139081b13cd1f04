"""Running averages. An update makes a new value, so a checkpoint can keep the old one."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99
_TINY = 1e-12


class Moments(NamedTuple):
    """The mean and the variance of each column, over all rows so far."""

    rows: NDArray
    mean: NDArray
    variance: NDArray

    @classmethod
    def empty(cls, columns: int) -> Self:
        """Before any row."""
        return cls(np.zeros(()), np.zeros(columns), np.zeros(columns))

    def including(self, table: NDArray) -> Moments:
        """Return the moments with these rows added."""
        share = len(table) / (self.rows + len(table))
        shift = table.mean(axis=0, dtype=np.float64) - self.mean
        within = (1 - share) * self.variance + share * table.var(axis=0, dtype=np.float64)
        between = share * (1 - share) * shift**2
        return Moments(self.rows + len(table), self.mean + share * shift, within + between)


class Adam(NamedTuple):
    """The optimiser of Kingma and Ba (2015)."""

    updates: NDArray
    mean: NDArray
    square: NDArray

    @classmethod
    def empty(cls, size: int) -> Self:
        """Before any gradient."""
        return cls(np.zeros(()), np.zeros(size), np.zeros(size))

    def including(self, gradient: NDArray) -> Adam:
        """Return the optimiser after one more gradient."""
        return Adam(
            self.updates + 1,
            _MOMENTUM * self.mean + (1 - _MOMENTUM) * gradient,
            _SQUARE_MOMENTUM * self.square + (1 - _SQUARE_MOMENTUM) * gradient**2,
        )

    def direction(self) -> NDArray:
        """Return the step uphill, at a learning rate of 1."""
        mean = self.mean / (1 - _MOMENTUM**self.updates)
        return mean / (np.sqrt(self.square / (1 - _SQUARE_MOMENTUM**self.updates)) + _TINY)
