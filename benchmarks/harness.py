"""Timing, and the rows that `python benchmarks` prints."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One measurement beside its peer's, both in seconds a call.

    Attributes:
        target: The least that `peer_seconds / seconds` should be.
    """

    name: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None


def seconds_per_call(call: Callable[[], object], budget: float = 0.3, rounds: int = 5) -> float:
    """Return the median, over a few rounds and after one call to warm up, of a call's mean time."""
    call()
    means = []
    for _ in range(rounds):
        calls, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < budget / rounds:
            batch = max(1, calls // 2)  # Few readings of the clock, for calls of a microsecond.
            for _ in range(batch):
                call()
            calls += batch
        means.append(elapsed / calls)
    return statistics.median(means)
