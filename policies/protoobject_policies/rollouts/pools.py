"""Where episodes run: a `concurrent.futures` executor, and how to mend it."""

import multiprocessing
import os
import queue
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Self

import cv2
import loky
import psutil

from protoobject_policies.rollouts.worker import Task, play_task

DEFAULT_TIMEOUT = 600.0  # Seconds.
# Starting a worker and compiling its kernels is no hang, whatever the timeout.
START_SECONDS = 120.0
MAX_WORKERS = 1024
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_ORPHAN_CHECK_SECONDS = 0.5


class Pool:
    """An executor that belongs to the caller, and so is neither restarted nor shut down.

    Attributes:
        faults: What is raised when a worker died or hung.
        task_seconds: The least work that is worth a task's overhead, for each worker that waits
            while tasks are handed out.
        times_itself: Whether a task that hangs raises TimeoutError by itself.
    """

    faults: tuple[type[Exception], ...] = (BrokenExecutor, TimeoutError)
    task_seconds = 0.004
    times_itself = False

    def __init__(self, executor: Executor, workers: int) -> None:
        self.executor = executor
        self._workers = workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.close(at_once=error is not None)

    def connected(self) -> AbstractContextManager[None]:
        """Return a context that names the cause if the workers go out of reach."""
        return nullcontext()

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
        super().__init__(start_processes(workers), workers)

    def restart(self) -> None:
        self.close(at_once=True)
        self.executor = start_processes(self._workers)

    def close(self, at_once: bool) -> None:
        self.executor.shutdown(kill_workers=at_once)  # type: ignore[call-arg]


class ThreadPool(Pool):
    """One thread, for a process that may have no children, as the worker of another pool."""

    def __init__(self) -> None:
        super().__init__(ThreadPoolExecutor(1), 1)

    def close(self, at_once: bool) -> None:
        self.executor.shutdown(wait=not at_once, cancel_futures=True)


class PinnedPool(Pool):
    """Local processes that can each be addressed, for work whose state stays in a worker.

    Attributes:
        members: A pool of one for each. A restart puts a new list here.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._start()

    def _start(self) -> None:
        self.members = [open_pool(1, None, None) for _ in range(self._workers)]
        self.executor = ThreadPoolExecutor(self._workers)
        self._idle: queue.SimpleQueue[Pool] = queue.SimpleQueue()
        for member in self.members:
            self._idle.put(member)

    def submit(self, task: Task) -> Future:
        def relay(idle: queue.SimpleQueue[Pool]) -> Any:
            member = idle.get()
            try:
                return member.submit(task).result()
            finally:
                idle.put(member)

        return self.executor.submit(relay, self._idle)

    def restart(self) -> None:
        self.close(at_once=True)
        self._start()

    def close(self, at_once: bool) -> None:
        self.executor.shutdown(wait=False, cancel_futures=True)
        for member in self.members:
            member.close(at_once)


def start_processes(count: int, idle_seconds: float | None = None) -> Any:
    """Return an executor whose processes use one thread each, and end when this one does."""
    options = {"initializer": _prepare_worker, "initargs": (os.getpid(),), "env": _ONE_THREAD}
    return loky.ProcessPoolExecutor(count, timeout=idle_seconds, **options)


def _prepare_worker(trainer: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the trainer too; it decides.
    cv2.setNumThreads(1)

    def follow_trainer() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(trainer)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_ORPHAN_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=follow_trainer, daemon=True).start()


def check_workers(workers: int | None) -> int:
    """Return the number of processes to use; for None, one for each usable core."""
    workers = loky.cpu_count() if workers is None else workers
    if not 1 <= workers <= MAX_WORKERS:
        raise ValueError(f"workers must be from 1 to {MAX_WORKERS}, got {workers}")
    return workers


def open_pool(workers: int | None, scheduler: str | None, executor: Executor | None) -> Pool:
    """Return the pool that these settings ask for; by default, a process for each usable core."""
    if scheduler is not None:
        from protoobject_policies.rollouts.cluster import DaskPool  # It builds on this module.

        return DaskPool(scheduler)
    workers = check_workers(workers)
    if executor is not None:
        return Pool(executor, workers)
    return ThreadPool() if multiprocessing.current_process().daemon else LocalPool(workers)
