"""Where episodes run: a `concurrent.futures` executor, and how to mend it."""

import math
import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

import cv2
import loky

from gym_protoobjects.extras import require
from protoobject_policies.rollouts.episodes import Task, play_task

DEFAULT_TIMEOUT = 600.0  # Seconds.
MAX_WORKERS = 1024
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_ORPHAN_CHECK_SECONDS = 0.5
_CONNECT_SECONDS = 10
_IDLE_SECONDS = 600


class Pool:
    """An executor that belongs to the caller, and so is neither restarted nor shut down.

    Attributes:
        faults: What is raised when a worker died or hung.
        task_seconds: The least work that is worth a task's overhead, for each worker that waits
            while tasks are handed out.
    """

    faults: tuple[type[Exception], ...] = (BrokenExecutor, TimeoutError)
    task_seconds = 0.004

    def __init__(self, executor: Executor, workers: int) -> None:
        self.executor = executor
        self._workers = workers

    def workers(self) -> int:
        """Return how many tasks can run at once."""
        return self._workers

    def submit(self, task: Task) -> Future:
        """Start a task."""
        return self.executor.submit(play_task, task)

    def restart(self) -> None:
        """Replace the workers that have died or hung."""

    def close(self, at_once: bool) -> None:
        """Release what was started. Unless `at_once`, workers first close their environments."""


class LocalPool(Pool):
    """Processes on this machine. They start afresh, so a script needs no `__main__` guard."""

    def __init__(self, workers: int) -> None:
        super().__init__(self._start(workers), workers)

    @staticmethod
    def _start(workers: int) -> Executor:
        return loky.ProcessPoolExecutor(workers, **_worker_options())

    def restart(self) -> None:
        self.close(at_once=True)
        self.executor = self._start(self._workers)

    def close(self, at_once: bool) -> None:
        self.executor.shutdown(kill_workers=at_once)  # type: ignore[call-arg]


def _worker_options() -> dict[str, Any]:
    return {"initializer": _prepare_worker, "initargs": (os.getpid(),), "env": _ONE_THREAD}


def _prepare_worker(trainer: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the trainer too; it decides.
    cv2.setNumThreads(1)

    def follow_trainer() -> None:
        while os.getppid() == trainer:
            time.sleep(_ORPHAN_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=follow_trainer, daemon=True).start()


class DaskPool(Pool):
    """The workers of a Dask scheduler, which itself replays the tasks of a worker that dies."""

    task_seconds = 0.05

    def __init__(self, address: str) -> None:
        distributed = require("distributed", "cluster")
        self.faults = (*self.faults, distributed.KilledWorker)
        self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        self.executor = self._client.get_executor(pure=False)

    def workers(self) -> int:
        return len(self._client.nthreads())

    def submit(self, task: Task) -> Future:
        # As one string of bytes, which Dask does not search for dependencies.
        return self.executor.submit(_play_on_dask, pickle.dumps(task))

    def restart(self) -> None:
        # The cluster may be shared: restart only the workers that are stuck on episodes.
        stuck = [
            worker
            for worker, keys in self._client.processing().items()
            if any(str(key).startswith(_play_on_dask.__name__) for key in keys)
        ]
        self._client.restart_workers(stuck, raise_for_error=False)

    def close(self, at_once: bool) -> None:
        self._client.close()


def _play_on_dask(pickled_task: bytes) -> list[Any]:
    """Spread a task over a process for each of the Dask worker's threads.

    Threads would share one interpreter lock. And Dask spends milliseconds on a task, so it can feed
    a few large workers where it could not feed a hundred small ones.
    """
    task: Task = pickle.loads(pickled_task)
    cores = require("distributed", "cluster").get_worker().state.nthreads
    if cores == 1:
        return play_task(task)
    multiprocessing.current_process().daemon = False  # A daemon may have no children.
    executor = loky.get_reusable_executor(cores, timeout=_IDLE_SECONDS, **_worker_options())
    size = math.ceil(len(task.episodes) / cores)
    starts = range(0, len(task.episodes), size)
    parts = [task._replace(episodes=task.episodes[start : start + size]) for start in starts]
    return [result for results in executor.map(play_task, parts) for result in results]


def open_pool(workers: int | None, scheduler: str | None, executor: Executor | None) -> Pool:
    """Return the pool that these settings ask for; by default, a process for each usable core."""
    if scheduler is not None:
        return DaskPool(scheduler)
    workers = loky.cpu_count() if workers is None else workers
    if not 1 <= workers <= MAX_WORKERS:
        raise ValueError(f"workers must be from 1 to {MAX_WORKERS}, got {workers}")
    return LocalPool(workers) if executor is None else Pool(executor, workers)
