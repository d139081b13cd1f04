"""Where episodes run: a `concurrent.futures` executor, and how to mend it."""

import os
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Executor

import cv2
import loky

from gym_protoobjects.extras import require

DEFAULT_TIMEOUT = 600.0  # Seconds.
MAX_WORKERS = 1024
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_ORPHAN_CHECK_SECONDS = 0.5
_CONNECT_SECONDS = 10


class Pool:
    """An executor that belongs to the caller, and so is neither restarted nor shut down.

    Attributes:
        lost_worker: What a future raises when its worker died.
        task_seconds: The least work that is worth a task's overhead.
    """

    lost_worker: type[Exception] = BrokenExecutor
    task_seconds = 0.01

    def __init__(self, executor: Executor, workers: int) -> None:
        self.executor = executor
        self._workers = workers

    def workers(self) -> int:
        """Return how many tasks can run at once."""
        return self._workers

    def restart(self) -> None:
        """Replace the workers that have died or hung."""

    def close(self) -> None:
        """Release what the pool started."""


class LocalPool(Pool):
    """Processes on this machine. They start afresh, so a script needs no `__main__` guard."""

    def __init__(self, workers: int) -> None:
        super().__init__(self._start(workers), workers)

    @staticmethod
    def _start(workers: int) -> Executor:
        return loky.ProcessPoolExecutor(
            workers, initializer=_prepare_worker, initargs=(os.getpid(),), env=_ONE_THREAD
        )

    def restart(self) -> None:
        self.close()
        self.executor = self._start(self._workers)

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)  # type: ignore[call-arg]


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

    task_seconds = 0.1

    def __init__(self, address: str) -> None:
        distributed = require("distributed", "cluster")
        self.lost_worker = distributed.KilledWorker
        self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        self.executor = self._client.get_executor(pure=False)

    def workers(self) -> int:
        return sum(self._client.nthreads().values())

    def restart(self) -> None:
        # The cluster may be shared: restart only the workers that are stuck on episodes.
        stuck = [
            worker
            for worker, keys in self._client.processing().items()
            if any(str(key).startswith("play_task") for key in keys)
        ]
        self._client.restart_workers(stuck, raise_for_error=False)

    def close(self) -> None:
        self._client.close()


def open_pool(workers: int | None, scheduler: str | None, executor: Executor | None) -> Pool:
    """Return the pool that these settings ask for; by default, a process for each usable core."""
    if scheduler is not None:
        return DaskPool(scheduler)
    workers = loky.cpu_count() if workers is None else workers
    if not 1 <= workers <= MAX_WORKERS:
        raise ValueError(f"workers must be from 1 to {MAX_WORKERS}, got {workers}")
    return LocalPool(workers) if executor is None else Pool(executor, workers)
