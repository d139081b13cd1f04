"""Training a suite's runs side by side, each in a process of its own."""

import hashlib
import importlib
import json
import multiprocessing
import os
import pickle
import threading
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym
import loky
import psutil
from tqdm.auto import tqdm

from protoobject_policies.config import read_config, settings_of_run
from protoobject_policies.errors import one_line
from protoobject_policies.experiment import load_experiment
from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.names import imported
from protoobject_policies.rollouts.pools import check_workers, start_processes
from protoobject_policies.signals import exit_on_sigterm
from protoobject_policies.suites.plan import PLAN, Job, plan, read_plan, write_plan
from protoobject_policies.training.board import TensorBoard
from protoobject_policies.training.directory import AGENT, is_finished
from protoobject_policies.training.loop import train
from protoobject_policies.training.record import read_record


class SuiteError(ValueError):
    """Some runs failed. The others went on to their end.

    Attributes:
        failures: The cause, by the run's directory.
    """

    def __init__(self, failures: dict[Path, str], total: int) -> None:
        by_cause = {cause: path for path, cause in reversed(failures.items())}
        causes = "; ".join(f"{path}: {cause}" for cause, path in reversed(by_cause.items()))
        super().__init__(f"{len(failures)} of {total} runs failed. {causes}")
        self.failures = dict(failures)


class _Order(NamedTuple):
    """A job, and what a fresh process needs in order to do it."""

    job: Job
    folder: Path
    workers: int
    imports: Sequence[str]
    registered: Mapping[str, Any]
    tensorboard: bool


def train_suite(
    sources: Sequence[AnyPath],
    out: AnyPath,
    *,
    seeds: Sequence[int] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    changes: Mapping[str, Any] | None = None,
    start: AnyPath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    imports: Sequence[str] = (),
    tensorboard: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> list[Path]:
    """Train a run for each source, variant and seed, and return their directories.

    Calling it again resumes them. If some fail, it raises `SuiteError` once the rest have ended.

    Args:
        sources: Presets, configs or ids. With none, the runs that `out` lists are resumed.
        out: The suite's folder.
        seeds: By default, each config's own.
        vary: Values to try for keys of the config, in all their combinations.
        changes: As for `load_experiment`.
        start: Likewise.
        workers: How many cores to fill; by default, all.
        scheduler: The address of a Dask scheduler, whose workers can all reach `out`. Each of
            their threads then trains one run at a time.
        imports: Modules that register your environments, for each process to import.
        tensorboard: Whether each run writes its log for TensorBoard too.
        progress: Whether to show a progress bar.
        **overrides: Settings of the learner's, such as `steps`.
    """
    folder, changes = user_path(out).absolute(), {**(changes or {}), **overrides}
    cores = check_workers(workers)
    if sources:
        jobs = plan(sources, seeds, changes, vary or {}, start)
    elif seeds is not None or vary or start is not None:
        raise ValueError("to add seeds or variants to a suite, give its ids or configs again")
    else:
        jobs = [_resumed(job, folder, changes) for job in read_plan(folder)]
        if not jobs:
            raise FileNotFoundError(f"{folder} holds no suite: it has no {PLAN}")

    done = {job.place: job.done for job in read_plan(folder)}
    failures: dict[Path, str] = {}
    waiting: dict[str, str] = {}
    registered: dict[str, Any] = {}
    for job in jobs:
        try:
            env, digest = _check(job, folder, is_typed=bool(sources))
            is_same = digest == done.get(job.place) if sources else not changes
            if not (
                is_same
                and (folder / job.place / AGENT).is_file()
                and is_finished(folder / job.place)
            ):
                waiting[job.place] = digest
                if module := env.rpartition(":")[0]:
                    imports = [*dict.fromkeys([*imports, imported(module).__name__])]
                elif env in gym.registry:  # Perhaps by the user's script alone.
                    registered[env] = gym.registry[env]
        except Exception as error:
            failures[folder / job.place] = one_line(error)

    def record() -> None:
        sound = [job for job in jobs if job.place in waiting]
        if sources and sound:
            write_plan(folder, [job._replace(done=done.get(job.place)) for job in sound])

    record()
    each = 1 if scheduler else max(1, cores // max(1, len(waiting)))
    orders = [
        _Order(job, folder, each, imports, registered, tensorboard)
        for job in jobs
        if job.place in waiting
    ]
    with ExitStack() as stack:
        stack.enter_context(exit_on_sigterm())
        stack.callback(record)
        bar = stack.enter_context(tqdm(total=len(orders), unit="run", disable=not progress))
        running = stack.enter_context(_started(orders, cores, scheduler))
        for future in futures.as_completed(running):
            place = running[future].job.place
            try:
                messages, done[place] = future.result(), waiting[place]
            except (Exception, futures.CancelledError) as error:
                messages, failures[folder / place] = [], str(error) or "its worker was lost"
                bar.set_postfix_str(f"{len(failures)} failed", refresh=False)
            for message in messages:
                warnings.warn(f"{folder / place}: {message}", stacklevel=2)
            bar.update()
    if failures:
        raise SuiteError(failures, len(jobs))
    return [folder / job.place for job in jobs]


def _resumed(job: Job, folder: Path, changes: Mapping[str, Any]) -> Job:
    """A run that has begun goes on from its own record, whatever has become of its config."""
    if (folder / job.place / AGENT).is_file():
        return Job(job.place, str(folder / job.place), dict(changes))
    return job._replace(changes={**job.changes, **changes})


def _check(job: Job, folder: Path, is_typed: bool) -> tuple[str, str]:
    """Raise what can be seen without starting the run. Return its id, and a hash of its config."""
    if job.source == str(folder / job.place):
        settings_of_run(folder / job.place, job.changes)
        return read_record(folder / job.place)["agent"]["env"], ""
    # A list of runs may be somebody else's file, which like an agent must cause no import.
    load = importlib.import_module if is_typed else imported
    design, settings = read_config(job.source, job.changes, job.start, load)
    described = json.dumps([design.model_dump(), settings.describe(), job.start], default=str)
    return design.env, hashlib.sha256(described.encode()).hexdigest()


@contextmanager
def _started(
    orders: Sequence[_Order], cores: int, scheduler: str | None
) -> Iterator[dict[futures.Future, _Order]]:
    """Start the runs. Leaving early makes those that are under way save and end."""
    suite = uuid.uuid4().hex
    running: dict[futures.Future, _Order] = {}
    with ExitStack() as stack:
        if scheduler is None:
            executor: futures.Executor = stack.enter_context(futures.ThreadPoolExecutor(cores))
            stack.callback(_stop, suite)
        else:
            from protoobject_policies.rollouts.cluster import DaskPool  # It needs the extra.

            pool = DaskPool(scheduler)
            executor = pool.executor
            stack.callback(pool.close, at_once=False)
            stack.callback(pool.on_each_worker, _stop, suite)
        stack.callback(lambda: [future.cancel() for future in running])
        for order in orders:
            running[executor.submit(_in_own_process, suite, cloudpickle.dumps(order))] = order
        yield running


# The processes that are training, by suite; None once that suite was stopped.
_processes: dict[str, set[psutil.Process] | None] = {}
_lock = threading.Lock()


def _in_own_process(suite: str, order: bytes) -> list[str]:
    multiprocessing.current_process().daemon = False  # As a Dask worker is; those have no children.
    with start_processes(1) as executor:
        process = psutil.Process(executor.submit(os.getpid).result())
        with _lock:
            if (members := _processes.setdefault(suite, set())) is None:
                raise RuntimeError("it was stopped")
            members.add(process)
        try:
            return executor.submit(_train, order).result()
        except loky.BrokenProcessPool as error:
            raise RuntimeError("its process crashed or was killed") from error
        except SystemExit as error:
            raise RuntimeError("it was stopped") from error


def _stop(suite: str) -> None:
    with _lock:
        members, _processes[suite] = _processes.get(suite), None
    for process in members or ():
        with suppress(psutil.NoSuchProcess):
            process.terminate()


def _train(pickled: bytes) -> list[str]:
    """Do one job, and return its warnings."""
    try:
        job, folder, workers, imports, registered, tensorboard = pickle.loads(pickled)
        if not (folder / PLAN).is_file():
            raise ValueError(f"this worker cannot see {folder}; put it on a shared file system")
        with warnings.catch_warnings(record=True) as caught, ExitStack() as stack:
            for module in imports:
                importlib.import_module(module)
            for name, spec in registered.items():
                gym.registry.setdefault(name, spec)
            agent, settings = load_experiment(job.source, start=job.start, changes=job.changes)
            if "workers" in type(settings).model_fields:
                settings = settings.model_copy(update={"workers": workers, "scheduler": None})
            board = stack.enter_context(TensorBoard(folder / job.place)) if tensorboard else None
            train(agent, settings, folder / job.place, progress=False, callback=board)
    except Exception as error:
        raise RuntimeError(one_line(error)) from None  # The original may not survive pickling.
    return [*dict.fromkeys(str(warning.message) for warning in caught)]
