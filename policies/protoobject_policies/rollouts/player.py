"""Many episodes over a pool, with results that do not depend on the pool."""

import math
import pickle
import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.errors import WorkerError
from protoobject_policies.rollouts.episodes import PLAIN, Cutoff, Job, Outcome, Task, play
from protoobject_policies.rollouts.pools import Pool

MAX_REPLAYS = 3
# A longer task would blur the line between slow and hung.
_MAX_TASK_SECONDS = 1.0
# Starting a worker and compiling its kernels is no hang, whatever the timeout.
_START_SECONDS = 120.0

Episode = tuple[NDArray, int]
Progress = Callable[[int], object]


@dataclass(frozen=True)
class Outcomes:
    """The fields of `Outcome`, each as an array of `[candidate, seed]`."""

    score: NDArray
    steps: NDArray
    tokens: NDArray
    cpu_seconds: NDArray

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
        episode_seconds: How long an episode took in the latest `play`, which sizes the next tasks.
    """

    def __init__(self, agent: Agent, pool: Pool, timeout: float) -> None:
        self._agent = agent
        self._pool = pool
        self._timeout = timeout
        self._pickled_agent = b""
        self._warm = False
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
        seeds: Sequence[int],
        cutoff: Cutoff = PLAIN,
        progress: Progress | None = None,
    ) -> Outcomes:
        """Play every candidate on every seed, and tell `progress` of episodes as they end."""
        episodes = [
            (params, seed) for params in np.asarray(candidates, np.float32) for seed in seeds
        ]
        started = time.monotonic()
        outcomes = self.run(partial(play, cutoff=cutoff), episodes, progress)
        busy = min(len(episodes), max(1, self._pool.workers()))
        self.episode_seconds = (time.monotonic() - started) * busy / len(episodes) or math.inf
        return Outcomes.of(outcomes, len(candidates))

    def run(self, job: Job, episodes: list[Episode], progress: Progress | None = None) -> list[Any]:
        """Return `job(agent, env, seed)` for each `(parameters, seed)`, in order."""
        self._pickled_agent = self._pickled_agent or cloudpickle.dumps(self._agent.for_workers())
        pickled_job = cloudpickle.dumps(job)
        outcomes: dict[int, Any] = {}
        strikes: Counter[int] = Counter()
        while missing := [i for i in range(len(episodes)) if i not in outcomes]:
            try:
                self._warm_up(episodes[missing[0]])
                for task in self._tasks(missing, strikes):
                    self._pending[self._submit(pickled_job, [episodes[i] for i in task])] = task
                self._collect(outcomes, self._timeout, progress)
            except self._pool.faults as fault:
                # Tasks start in order, so the oldest unfinished ones were running.
                running = list(self._pending.values())[: max(1, self._pool.workers())]
                strikes.update([i for task in running for i in task] or missing[:1])
                seeds = {episodes[i][1] for i in missing if strikes[i] > MAX_REPLAYS}
                if seeds:
                    what = "hung" if type(fault) is TimeoutError else "crashed"
                    raise WorkerError(
                        f"a worker {what}, {MAX_REPLAYS + 1} times, in the episode with seed "
                        + " or ".join(map(str, sorted(seeds)))
                    ) from fault
                self._pool.restart()
                self._abandon()
                self._warm = False
        return [outcomes[i] for i in range(len(episodes))]

    def _submit(self, pickled_job: bytes, episodes: list[Episode]) -> Future:
        return self._pool.submit(Task(self._pickled_agent, pickled_job, episodes))

    def _warm_up(self, episode: Episode) -> None:
        """One new worker takes a step alone, so that the rest find its compiled kernels on disk."""
        if not self._warm:
            one_step = pickle.dumps(partial(play, cutoff=Cutoff(max_steps=1)))
            self._pending[self._submit(one_step, [episode])] = []
            self._collect({}, max(self._timeout, _START_SECONDS), None)
            self._warm = True

    def _tasks(self, missing: list[int], strikes: Counter[int]) -> Iterator[list[int]]:
        """Batch episodes: large tasks first, for low overhead, and small ones to end together."""
        yield from ([i] for i in missing if strikes[i])  # Alone, so that a culprit can be named.
        rest = [i for i in missing if not strikes[i]]
        workers = max(1, self._pool.workers())
        worthwhile = math.ceil(self._pool.task_seconds * workers / self.episode_seconds)
        least = min(worthwhile, math.ceil(len(rest) / workers))
        most = int(_MAX_TASK_SECONDS / self.episode_seconds)
        while rest:
            size = max(1, least, min(most, len(rest) // (2 * workers)))
            yield rest[:size]
            del rest[:size]

    def _collect(self, outcomes: dict[int, Any], timeout: float, progress: Progress | None) -> None:
        finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        for future in self._pending:
            future.add_done_callback(finished.put)
        while self._pending:
            try:
                future = finished.get(timeout=timeout)
            except queue.Empty:
                if self._pool.workers():  # With none, a cluster is still in the queue.
                    raise TimeoutError from None
                continue
            results = future.result()
            # The warm-up's task lists no episode, so its result is dropped.
            outcomes.update(zip(self._pending.pop(future), results, strict=False))
            if progress:
                progress(len(results))

    def _abandon(self) -> None:
        for future in self._pending:
            future.cancel()
        self._pending.clear()
