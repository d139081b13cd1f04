"""Many episodes over a pool, with results that do not depend on the pool."""

import math
import pickle
import queue
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.errors import WorkerError
from protoobject_policies.rollouts.budget import Budget, OutOfBudget
from protoobject_policies.rollouts.cutoffs import PLAIN, Cutoff, Ending
from protoobject_policies.rollouts.episodes import Outcome, play
from protoobject_policies.rollouts.pools import START_SECONDS, Pool
from protoobject_policies.rollouts.settling import settle
from protoobject_policies.rollouts.worker import Episode, Job, Task

MAX_REPLAYS = 3
# A longer task would blur the line between slow and hung.
_MAX_TASK_SECONDS = 1.0
TICK_SECONDS = 0.25  # between looks at the budget, while workers play
# An episode that is still stepping stops by itself, at this share of the timeout.
_TIMEOUT_SHARE = 0.8

Progress = Callable[[int], object]


@dataclass(frozen=True)
class Outcomes:
    """The fields of `Outcome`, each as an array of `[candidate, seed]`."""

    score: NDArray
    steps: NDArray
    tokens: NDArray
    cpu_seconds: NDArray
    fitness: NDArray
    costs: NDArray
    ending: NDArray

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], candidates: int) -> Self:
        """Gather outcomes that are listed one candidate after another."""
        return cls(*np.array(outcomes).T.reshape(len(Outcome._fields), candidates, -1))


class Player:
    """Plays an agent with any parameters on any seeds. Use it as a context manager.

    Args:
        agent: Gives the environment's recipe and the policy.
        pool: Closed with the player.
        timeout: Seconds without a finished task after which the workers count as hung.

    Attributes:
        budget: Every episode is counted against it.
        episode_seconds: How long an episode took when last `timed`, which sizes the next tasks.
    """

    def __init__(self, agent: Agent, pool: Pool, timeout: float) -> None:
        self._agent = agent
        self._pool = pool
        self._timeout = timeout
        self._pickled_agent = b""
        self._warm, self._workers = False, 0
        self.budget = Budget()
        self.episode_seconds = math.inf
        self._pending: dict[Future, list[int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._pool.close(at_once=error is not None)
        self._abandon()

    def play(
        self,
        candidates: NDArray,
        seeds: ArrayLike,
        cutoff: Cutoff = PLAIN,
        progress: Progress | None = None,
    ) -> Outcomes:
        """Play each candidate on its seeds, and tell `progress` of episodes as they end.

        `seeds` has a row for each candidate, or is one row that all of them play.
        """
        rows = np.asarray(candidates, np.float32)
        table = np.broadcast_to(seeds, (len(rows), np.shape(seeds)[-1])).tolist()
        pairs = zip(rows, table, strict=True)
        episodes = [Episode(params, seed) for params, own in pairs for seed in own]
        return Outcomes.of(self.play_each(episodes, cutoff, progress), len(candidates))

    def play_each(
        self, episodes: list[Episode], cutoff: Cutoff, progress: Progress | None = None
    ) -> list[Outcome]:
        """Return the outcome of each episode, in order."""
        outcomes = self.timed(partial(play, cutoff=self.limited(cutoff)), episodes, progress)

        def replay(indices: list[int], limits: Cutoff) -> list[Outcome]:
            job = partial(play, cutoff=self.limited(limits))
            return self.run(job, [episodes[index] for index in indices])

        try:
            return settle(outcomes, cutoff, replay)
        except OutOfBudget as stop:
            stop.finished = tuple(outcomes)
            raise

    def timed(
        self, job: Job, episodes: list[Episode], progress: Progress | None = None
    ) -> list[Any]:
        """As `run`, and note how long an episode took."""
        started = time.monotonic()
        results = self.run(job, episodes, progress)
        busy = min(len(episodes), max(1, self._workers))
        self.episode_seconds = (time.monotonic() - started) * busy / len(episodes) or math.inf
        return results

    def change(self, agent: Agent) -> None:
        """Play another agent from now on, on the same workers."""
        self._agent, self._pickled_agent, self.episode_seconds = agent, b"", math.inf

    def limited(self, cutoff: Cutoff) -> Cutoff:
        """Return `cutoff` with the limits of the budget and the timeout added."""
        budget, seconds = self.budget, _TIMEOUT_SHARE * self._timeout
        return replace(
            cutoff, seconds=seconds, steps_left=budget.steps_left, deadline=budget.deadline
        )

    def run(self, job: Job, episodes: list[Episode], progress: Progress | None = None) -> list[Any]:
        """Return `job(agent, env, seed)` for each episode, in order."""
        self._pickled_agent = self._pickled_agent or cloudpickle.dumps(self._agent.for_workers())
        results: dict[int, Any] = {}
        with self._pool.connected():
            try:
                self._run(cloudpickle.dumps(job), episodes, results, progress)
            except OutOfBudget as stop:
                first = takewhile(results.__contains__, range(len(episodes)))
                stop.finished = tuple(results[index] for index in first)
                if self._pending:
                    self._restart()
                raise
        return [results[index] for index in range(len(episodes))]

    def _run(
        self, job: bytes, episodes: list[Episode], results: dict, progress: Progress | None
    ) -> None:
        strikes: Counter[int] = Counter()
        while missing := [i for i in range(len(episodes)) if i not in results]:
            self._workers = self._pool.workers()
            try:
                self._warm_up(episodes[missing[0]])
                for indices in self._tasks(missing, strikes):
                    chosen = [episodes[i] for i in indices]
                    task = Task(self._pickled_agent, job, chosen, self._timeout)
                    self._pending[self._pool.submit(task)] = indices
                self._collect(results, self._timeout, progress)
            except self._pool.faults as fault:
                # Tasks start in order, so the oldest unfinished ones were running.
                running = list(self._pending.values())[: max(1, self._workers)]
                strikes.update([i for task in running for i in task] or missing[:1])
                seeds = {episodes[i].seed for i in missing if strikes[i] > MAX_REPLAYS}
                if seeds:
                    what = "hung" if type(fault) is TimeoutError else "crashed"
                    raise WorkerError(
                        f"a worker {what}, {MAX_REPLAYS + 1} times, in the episode with seed "
                        + " or ".join(map(str, sorted(seeds)))
                    ) from fault
                self._restart()

    def _restart(self) -> None:
        self._pool.restart()
        self._abandon()
        self._warm = False

    def _warm_up(self, episode: Episode) -> None:
        """One new worker takes a step alone, so that the rest find its compiled kernels on disk."""
        if not self._warm:
            one_step = pickle.dumps(partial(play, cutoff=Cutoff(max_steps=1)))
            timeout = max(self._timeout, START_SECONDS)
            task = Task(self._pickled_agent, one_step, [episode], timeout)
            self._pending[self._pool.submit(task)] = []
            self._collect({}, timeout, None)
            self._warm = True

    def _tasks(self, missing: list[int], strikes: Counter[int]) -> Iterator[list[int]]:
        """Batch episodes: large tasks first, for low overhead, and small ones to end together."""
        yield from ([i] for i in missing if strikes[i])  # Alone, so that a culprit can be named.
        rest = [i for i in missing if not strikes[i]]
        workers = max(1, self._workers)
        worthwhile = math.ceil(self._pool.task_seconds * workers / self.episode_seconds)
        least = min(worthwhile, math.ceil(len(rest) / workers))
        most = int(_MAX_TASK_SECONDS / self.episode_seconds)
        while rest:
            size = max(1, least, min(most, len(rest) // (2 * workers)))
            yield rest[:size]
            del rest[:size]

    def _collect(self, results: dict[int, Any], timeout: float, progress: Progress | None) -> None:
        finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        for future in self._pending:
            future.add_done_callback(finished.put)
        last_heard = time.monotonic()
        while self._pending:
            try:
                future = finished.get(timeout=TICK_SECONDS)
            except queue.Empty:
                self.budget.spend(0)
                if not self._pool.times_itself and time.monotonic() - last_heard > timeout:
                    raise TimeoutError from None
                continue
            last_heard, played = time.monotonic(), future.result()
            # The warm-up's task lists no episode, so its result is dropped.
            kept = dict(zip(self._pending.pop(future), played, strict=False))
            outcomes = [x if isinstance(x, Outcome) else x[0] for x in kept.values()]
            self.budget.spend(sum(outcome.steps for outcome in outcomes))
            if any(outcome.ending == Ending.TIMEOUT for outcome in outcomes):
                warnings.warn(
                    f"an episode was stopped, still running as the timeout of {timeout:g} s neared",
                    stacklevel=1,
                )
            results.update(kept)
            if progress:
                progress(len(kept))

    def _abandon(self) -> None:
        for future in self._pending:
            future.cancel()
        self._pending.clear()
