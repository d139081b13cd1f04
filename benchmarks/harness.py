"""Timing, and the rows that `python benchmarks` prints."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

TURNS, FEW_TURNS = 15, 3  # The second is for work that takes seconds.
TURN_SECONDS = 0.02

type Timer = Callable[[], float]  # It does some work, and returns the seconds for one unit of it.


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


def timer(call: Callable[[], object], units: int = 1) -> Timer:
    """Make a timer that repeats `call` for a turn. Each call does so many `units` of work."""

    def seconds() -> float:
        calls, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < TURN_SECONDS:
            batch = max(1, calls // 2)  # Few readings of the clock, for calls of a microsecond.
            for _ in range(batch):
                call()
            calls += batch
        return elapsed / calls / units

    return seconds


def timer_over[T](call: Callable[[T], object], inputs: Sequence[T]) -> Timer:
    """Make a timer for the mean of `call` over all the inputs."""

    def go_through() -> None:
        for each in inputs:  # Keeping the results would time the allocation of new pages too.
            call(each)

    return timer(go_through, len(inputs))


def fastest(*timers: Timer, turns: int = TURNS) -> list[float]:
    """Run the timers in turns, and return each one's best time.

    A virtual machine can run at half speed for seconds on end. Taking turns gives each the same
    chances, and the best time leaves out both such spells and the first call's compiling.
    """
    times = [[each() for each in timers] for _ in range(turns)]
    return [min(column) for column in zip(*times, strict=True)]


def race(
    name: str,
    ours: Timer,
    peer: str,
    theirs: Timer,
    target: float | None = None,
    turns: int = TURNS,
) -> Row:
    """Time ours beside a peer."""
    seconds, peer_seconds = fastest(ours, theirs, turns=turns)
    return Row(name, seconds, peer, peer_seconds, target)
