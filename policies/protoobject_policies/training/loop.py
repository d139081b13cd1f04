"""The outer loop of training: limits, validation, checkpoints, signals and the progress bar."""

import math
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace

from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from protoobject_policies.agent import Agent
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.signals import exit_on_sigterm
from protoobject_policies.training.directory import Checkpoint, Row, RunDirectory
from protoobject_policies.training.learner import Learner, Report, Settings

# Checkpoints follow each generation, but take no more than this share of the time.
_SAVING_SHARE = 0.005
_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining} {desc}"


def train(
    agent: Agent,
    settings: Settings,
    out: str | os.PathLike[str] | None = None,
    *,
    progress: bool = True,
) -> Agent:
    """Train from the agent's present parameters, and return the best agent on validation seeds.

    Args:
        agent: Stays as it is.
        settings: `Evolution`, `PPO` or `Reinforce`.
        out: The run's directory. If it holds this run already, training resumes. With none,
            nothing is kept.
        progress: Whether to show a progress bar.
    """
    with ExitStack() as stack:
        stack.enter_context(exit_on_sigterm())
        out = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        learner = stack.enter_context(settings.learner(agent))
        directory = stack.enter_context(RunDirectory(out, agent, settings))
        # BLAS rounds differently with more threads, which would tie the result to the machine.
        stack.enter_context(threadpool_limits(1))
        checkpoint = _run(learner, settings, directory, progress)
    best = agent.on()
    best.set_params(checkpoint.best()[1])
    return best


def _run(
    learner: Learner, settings: Settings, directory: RunDirectory, progress: bool
) -> Checkpoint:
    saved = directory.start()
    now = saved or Checkpoint(learner.params(), learner=learner.state())
    if saved and not _finished(saved, settings):
        learner.restore(saved.learner)
    next_save = 0.0
    share = _share_done(now, settings)
    bar = tqdm(total=1, initial=share, bar_format=_BAR, smoothing=0, disable=not progress)
    bar.mininterval = 0.2 if sys.stderr.isatty() else 10
    try:
        while not _finished(now, settings):
            now = _advance(now, learner, settings)
            bar.set_description_str(_status(now), refresh=False)
            bar.update(_share_done(now, settings) - bar.n)
            if (started := time.monotonic()) >= next_save:
                directory.save(now)
                next_save = started + (time.monotonic() - started) / _SAVING_SHARE
    finally:
        bar.close()
        if now.log:
            directory.save(now)
        else:
            directory.abandon()
    return now


def _advance(before: Checkpoint, learner: Learner, settings: Settings) -> Checkpoint:
    """Run one generation. The result is a new value, so an interruption leaves `before` whole."""
    clock = _Clock()
    log = before.log
    if log and before.last.generation not in before.history:
        # That validation only closed a shorter run. Forget it, as an unbroken run never had it.
        log = (*log[:-1], log[-1]._replace(validation_mean=math.nan, validation_margin=math.nan))

    generation = before.last.generation + 1
    report = learner.step(generation - 1)
    row = clock.charge(before.last, report)._replace(
        generation=generation,
        episodes=before.last.episodes + report.episodes,
        steps=before.last.steps + report.steps,
        train_mean=float(report.scores.mean()),
        train_best=float(report.scores.max()),
        validation_mean=math.nan,
        validation_margin=math.nan,
    )
    after = Checkpoint(learner.params(), (*log, row), before.history, learner.state())

    scheduled = generation % settings.validate_every == 0
    if scheduled or _share_done(after, settings) >= 1:
        report = learner.validate()
        row = clock.charge(row, report)._replace(
            validation_mean=float(report.scores.mean()), validation_margin=margin(report.scores)
        )
        history = {**before.history, generation: after.params} if scheduled else before.history
        after = replace(after, log=(*log, row), history=history)
    return after


class _Clock:
    """Adds the time since its last reading to a row of the log."""

    def __init__(self) -> None:
        self._wall, self._cpu = time.monotonic(), time.thread_time()

    def charge(self, row: Row, report: Report) -> Row:
        wall, cpu = self._wall, self._cpu
        self._wall, self._cpu = time.monotonic(), time.thread_time()
        return row._replace(
            seconds=row.seconds + self._wall - wall,
            cpu_seconds=row.cpu_seconds + self._cpu - cpu + report.worker_seconds,
        )


def _share_done(checkpoint: Checkpoint, settings: Settings) -> float:
    row = checkpoint.last
    shares = (
        row.generation / settings.generations,
        row.seconds / 60 / (settings.minutes or math.inf),
        row.steps / (settings.steps or math.inf),
    )
    return min(1.0, max(shares))


def _finished(checkpoint: Checkpoint, settings: Settings) -> bool:
    reached = settings.target is not None and checkpoint.best()[0] >= settings.target
    return reached or _share_done(checkpoint, settings) >= 1


def _status(checkpoint: Checkpoint) -> str:
    row, best = checkpoint.last, checkpoint.best()[0]
    validation = "" if math.isnan(best) else f", best validation {best:.4g}"
    return f"generation {row.generation}, score {row.train_mean:.4g}{validation}"
