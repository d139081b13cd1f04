"""What PPO finds out about a game's rewards as it plays."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

_LINEAR = 2  # Usual rewards, up to which squashing changes little.
_GAPS = 2000  # The latest ones that are kept.
_LEAST_GAPS, _GAP_QUANTILE, _GAP_FACTOR, _LEAST_PATIENCE = 200, 0.95, 8, 64
_SCARCE_STEPS = 200  # Rewards that come less often than once in so many steps are scarce.
_RATE_STEPS = 20_000  # Over which that is judged.


class RewardSense:
    """The size of a usual reward, how long one may be in coming, and whether they are scarce.

    Attributes:
        unit: The median size of the first positive rewards, or before those of the negative ones.
    """

    def __init__(self) -> None:
        self.unit, self._is_final = 1.0, False
        self._gaps, self._rate = np.zeros(0, np.int64), 0.0

    def include(self, rewards: NDArray, gaps: Sequence[int]) -> None:
        """Take in a round's rewards, and the steps between its positive ones."""
        gains = rewards[rewards > 0]
        if not self._is_final and rewards.any():
            self.unit = float(np.median(gains if gains.size else -rewards[rewards < 0]))
            self._is_final = bool(gains.size)
        self._gaps = np.append(self._gaps, np.array(gaps, np.int64))[-_GAPS:]
        share = min(1, len(rewards) / _RATE_STEPS)
        self._rate += share * (np.count_nonzero(rewards) / len(rewards) - self._rate)

    def squashed(self, rewards: NDArray) -> NDArray:
        """Return the rewards with a usual one near 1, and one a hundred times as large near 9."""
        return _LINEAR * np.arcsinh(rewards / self.unit / _LINEAR)

    @property
    def patience(self) -> float:
        """The steps without a positive reward that mean that an episode is going nowhere."""
        if len(self._gaps) < _LEAST_GAPS:
            return math.inf
        place = int(_GAP_QUANTILE * len(self._gaps))
        return max(_LEAST_PATIENCE, _GAP_FACTOR * int(np.partition(self._gaps, place)[place]))

    @property
    def scarcity(self) -> float:
        """1 while no reward comes, and 0 once they come often."""
        return max(0.0, 1 - _SCARCE_STEPS * self._rate)

    def state(self) -> Mapping[str, ArrayLike]:
        """Return all that `restore` needs."""
        return {"unit": self.unit, "final": self._is_final, "gaps": self._gaps, "rate": self._rate}

    def restore(self, state: Mapping[str, NDArray]) -> None:
        """Carry on from `state()`."""
        self.unit, self._is_final = float(state["unit"]), bool(state["final"])
        self._gaps, self._rate = state["gaps"], float(state["rate"])
