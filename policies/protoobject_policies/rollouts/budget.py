"""What is left of a run's steps and time, within a generation."""

import math
import time
from collections.abc import Callable
from typing import Any


class OutOfBudget(Exception):
    """The work in hand does not fit.

    Attributes:
        finished: The results of the first episodes, as far as all of them are in.
    """

    finished: tuple[Any, ...] = ()


class Budget:
    """Counts steps as they are played, and ends the work when they or the time run out.

    Attributes:
        spent: The steps since `allow`.
        deadline: A `time.time()`.
        watcher: Called whenever there may be progress to show.
    """

    def __init__(self) -> None:
        self.watcher: Callable[[], object] = lambda: None
        self.allow()

    def allow(self, steps: float = math.inf, seconds: float = math.inf) -> None:
        """Start counting anew."""
        self.spent, self._steps, self.deadline = 0, steps, time.time() + seconds

    @property
    def steps_left(self) -> float:
        """How many more may be played; below zero once too many were."""
        return self._steps - self.spent

    def spend(self, steps: int) -> None:
        """Count steps, and raise `OutOfBudget` if a limit is passed."""
        self.spent += steps
        self.watcher()
        if self.steps_left < 0 or time.time() >= self.deadline:
            raise OutOfBudget
