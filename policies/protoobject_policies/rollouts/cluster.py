"""Episodes on a Dask cluster, which may be shared with other people's jobs."""

import math
import multiprocessing
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any

from gym_protoobjects.extras import require
from protoobject_policies.errors import WorkerError
from protoobject_policies.rollouts.pools import START_SECONDS, Pool, start_processes
from protoobject_policies.rollouts.worker import Task, play_task

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 600


class DaskPool(Pool):
    """The workers of a Dask scheduler, which itself replays the tasks of a worker that dies.

    On each worker the episodes run in processes of this pool's own. Only those are ever ended, and
    the worker itself times them, so waiting behind another job is no hang.
    """

    task_seconds = 0.05
    times_itself = True

    def __init__(self, address: str) -> None:
        distributed = require("distributed", "cluster")
        self.faults = (*self.faults, distributed.KilledWorker)
        self._address, self._name = address, uuid.uuid4().hex
        self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        self.executor = self._client.get_executor(pure=False)

    @contextmanager
    def connected(self) -> Iterator[None]:
        try:
            yield
        except self.faults:
            raise
        except Exception as error:
            if self._client.status == "running" and not isinstance(
                error, futures.CancelledError | OSError
            ):
                raise
            raise WorkerError(
                f"the connection to the Dask scheduler at {self._address} was lost; "
                "once it is back, run the same command again"
            ) from error

    def workers(self) -> int:
        return len(self._client.nthreads())

    def submit(self, task: Task) -> futures.Future:
        # As one string of bytes, which Dask does not search for dependencies.
        return self.executor.submit(_play_on_dask, self._name, pickle.dumps(task))

    def on_each_worker(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call a function on each of the workers that can still be reached."""
        if self._client.status == "running":
            with suppress(OSError):
                self._client.run(function, *arguments, on_error="ignore")

    def restart(self) -> None:
        self.on_each_worker(_dismiss, self._name, True)

    def close(self, at_once: bool) -> None:
        self.on_each_worker(_dismiss, self._name, at_once)
        self._client.close()


class _Crew:
    """A process for each of a Dask worker's threads.

    Threads would share one interpreter lock. And Dask spends milliseconds on a task, so it can feed
    a few large workers where it could not feed a hundred small ones.
    """

    def __init__(self) -> None:
        self.size = require("distributed", "cluster").get_worker().state.nthreads
        multiprocessing.current_process().daemon = False  # A daemon may have no children.
        self.executor = start_processes(self.size, _IDLE_SECONDS)
        futures.wait([self.executor.submit(int) for _ in range(self.size)], START_SECONDS)
        self.last_heard = time.monotonic()

    def play(self, task: Task) -> list[Any]:
        size = math.ceil(len(task.episodes) / self.size)
        starts = range(0, len(task.episodes), size)
        parts = [task._replace(episodes=task.episodes[start : start + size]) for start in starts]
        running = [self.executor.submit(play_task, part) for part in parts]
        for future in running:
            future.add_done_callback(lambda _: setattr(self, "last_heard", time.monotonic()))
        began = time.monotonic()
        while futures.wait(running, min(1, task.timeout)).not_done:
            if time.monotonic() - max(began, self.last_heard) > task.timeout:
                raise TimeoutError
        return [result for future in running for result in future.result()]


_crews: dict[str, _Crew] = {}
_hiring = threading.Lock()


def _play_on_dask(pool: str, pickled_task: bytes) -> list[Any]:
    with _hiring:
        crew = _crews[pool] = _crews.get(pool) or _Crew()
    try:
        return crew.play(pickle.loads(pickled_task))
    except RuntimeError as error:
        if _crews.get(pool) is crew:
            raise
        raise futures.BrokenExecutor from error  # It was dismissed meanwhile.


def _dismiss(pool: str, at_once: bool) -> None:
    if crew := _crews.pop(pool, None):
        crew.executor.shutdown(wait=False, kill_workers=at_once)
