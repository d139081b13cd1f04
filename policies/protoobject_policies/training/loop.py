"""The outer loop of training: limits, validation, checkpoints, signals and the progress bar."""

import math
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from protoobject_policies.agent import Agent
from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.rollouts.budget import OutOfBudget
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.signals import exit_on_sigterm
from protoobject_policies.training.checkpoint import Checkpoint, Row
from protoobject_policies.training.directory import AGENT, RunDirectory
from protoobject_policies.training.learner import Learner, Settings
from protoobject_policies.training.record import SETTINGS

# Checkpoints follow each generation, but take no more than this share of the time.
_SAVING_SHARE = 0.005
# Once the steps or the time are spent, the last validation gets the larger of these.
_CLOSING_SECONDS, _CLOSING_SHARE = 20.0, 0.1
_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining} {desc}"

Callback = Callable[[Row], object]


def train(
    agent: Agent,
    settings: Settings,
    out: AnyPath | None = None,
    *,
    progress: bool = True,
    callback: Callback | None = None,
) -> Agent:
    """Train from the agent's present parameters, and return the best agent on validation seeds.

    Args:
        agent: Stays as it is.
        settings: `Evolution`, `PPO` or `Reinforce`.
        out: The run's directory. If it holds this run already, training resumes. With none,
            nothing is kept.
        progress: Whether to show a progress bar.
        callback: Is given each new `Row` of the log. If it returns False, the run ends as at a
            limit, and can be resumed.
    """
    with ExitStack() as stack:
        stack.enter_context(exit_on_sigterm())
        out = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        if (user_path(out) / AGENT).is_file() and (user_path(out) / SETTINGS).is_file():
            agent, settings = settings.resuming(agent, user_path(out))
        else:
            settings = settings.beginning(agent)
        learner = stack.enter_context(settings.learner(agent))
        directory = stack.enter_context(RunDirectory(out, agent, settings))
        # BLAS rounds differently with more threads, which would tie the result to the machine.
        stack.enter_context(threadpool_limits(1))
        checkpoint = _Run(learner, settings, directory).finish(progress, callback)
        _advise(checkpoint, directory)
    return checkpoint.best().like(agent)


def _advise(checkpoint: Checkpoint, directory: RunDirectory) -> None:
    if checkpoint.unfinished and len(checkpoint.log) == 1:
        warnings.warn("the limit came within the first generation; raise it to learn", stacklevel=3)
    best = checkpoint.best().score
    for name, score in checkpoint.earlier.items():
        if not best >= score:
            message = f"{directory.path / name}, the best before the run was extended, validated"
            warnings.warn(f"{message} at {score:.5g}, and agent.npz at {best:.5g}", stacklevel=3)


class _Run:
    """Takes a run to its limits. Each state is a new value, so an interruption leaves one whole."""

    def __init__(self, learner: Learner, settings: Settings, directory: RunDirectory) -> None:
        self._learner, self._settings, self._directory = learner, settings, directory
        self._seconds = 60 * (settings.minutes or math.inf)
        self._steps = settings.steps or math.inf
        saved = directory.start()
        self._now = saved or Checkpoint(learner.params(), learner=learner.state())
        if saved and not self._finished():
            learner.restore(saved.learner)
        self._clock = _Clock()
        self._stepping = False

    def finish(self, progress: bool, callback: Callback | None) -> Checkpoint:
        share = self._share_done(self._now)
        bar = tqdm(total=1, initial=share, bar_format=_BAR, miniters=0, disable=not progress)
        bar.mininterval, bar.smoothing = 0.2 if sys.stderr.isatty() else 5, 0
        self._learner.budget.watcher = lambda: self._show(bar)
        next_save = 0.0
        try:
            while not self._finished():
                self._now = self._advance(self._reopened(self._now))
                self._show(bar)
                answer = callback and callback(self._now.last)
                if answer is False or answer is np.False_:
                    self._close_early()
                    break
                if (started := time.monotonic()) >= next_save:
                    self._directory.save(self._now)
                    next_save = started + (time.monotonic() - started) / _SAVING_SHARE
        finally:
            bar.close()
            if self._now.log:
                self._directory.save(self._now)
                self._directory.note(self._learner.findings())
            else:
                self._directory.abandon()
        return self._now

    def _close_early(self) -> None:
        if math.isnan(self._now.last.validation_mean) and not self._finished():
            self._now = self._validated(self._now)

    def _reopened(self, closed: Checkpoint) -> Checkpoint:
        """Forget what only closed a shorter run, as an unbroken one never had it."""
        last = closed.last
        validated = not math.isnan(last.validation_mean)
        if last.generation in closed.history or not (validated or closed.unfinished):
            return closed
        if (best := closed.best()).generation not in closed.history and validated:
            earlier = {**closed.earlier, self._directory.keep(best): best.score}
            closed = replace(closed, earlier=earlier)
        closed = replace(closed, params=self._learner.params())
        if closed.unfinished:
            self._clock.owe(last, closed.log[-2] if closed.log[1:] else Row())
            return replace(closed, log=closed.log[:-1], unfinished=False)
        return closed.with_last(validation_mean=math.nan, validation_margin=math.nan)

    def _advance(self, now: Checkpoint) -> Checkpoint:
        """Run one generation, and validate it if that is due."""
        if self._is_due(now):  # The time ran out during it.
            return self._validated(now)
        now = self._stepped(now)
        return self._validated(now) if self._is_due(now) or self._share_done(now) >= 1 else now

    def _is_due(self, now: Checkpoint) -> bool:
        generation = now.last.generation
        scheduled = generation > 0 and generation % self._settings.validate_every == 0
        return scheduled and not now.unfinished and generation not in now.history

    def _stepped(self, before: Checkpoint) -> Checkpoint:
        learner, last = self._learner, before.last
        row = Row(last.generation + 1, *last[1:5])
        learner.budget.allow(self._steps - last.steps, self._seconds - self._clock.seconds(last))
        self._stepping = True
        try:
            report = learner.step(last.generation)
        except OutOfBudget:
            row = self._clock.charge(row, 0)
            if learner.budget.steps_left < 0:
                row = row._replace(steps=int(self._steps))
            else:
                steps, seconds = row.steps + learner.budget.spent, max(row.seconds, self._seconds)
                row = row._replace(steps=steps, seconds=seconds)
            return replace(before, params=learner.params(), log=(*before.log, row), unfinished=True)
        finally:
            self._stepping = False
        row = self._clock.charge(row, report.worker_seconds)._replace(
            episodes=last.episodes + report.episodes,
            steps=last.steps + report.steps,
            train_mean=float(report.scores.mean()) if report.scores.size else math.nan,
            train_best=float(max(report.scores, default=math.nan)),
            **report.measures,
        )
        log = (*before.log, row)
        return replace(before, params=learner.params(), log=log, learner=learner.state())

    def _validated(self, now: Checkpoint) -> Checkpoint:
        learner, last, due = self._learner, now.last, self._is_due(now)
        left = 0 if last.steps >= self._steps else max(0, self._seconds - last.seconds)
        seconds = left + max(_CLOSING_SECONDS, _CLOSING_SHARE * (last.seconds + left))
        learner.budget.allow(seconds=seconds)
        try:
            report = learner.validate()
        except OutOfBudget:
            return now.with_last(**self._clock.charge(last, 0)._asdict())
        row = self._clock.charge(last, report.worker_seconds)._replace(
            validation_mean=float(report.scores.mean()), validation_margin=margin(report.scores)
        )
        if report.temperature is not None:
            now = replace(
                now, temperatures={**now.temperatures, row.generation: report.temperature}
            )
        if due and time.time() < learner.budget.deadline:
            now = replace(now, history={**now.history, row.generation: now.params})
        return now.with_last(**row._asdict()).thinned()

    def _share_done(self, now: Checkpoint) -> float:
        row = now.last
        generations = (row.generation - now.unfinished) / self._settings.generations
        return min(1.0, max(generations, row.seconds / self._seconds, row.steps / self._steps))

    def _finished(self) -> bool:
        target = self._settings.target
        reached = target is not None and self._now.best().score >= target
        return reached or self._share_done(self._now) >= 1

    def _show(self, bar: tqdm) -> None:
        if bar.disable:
            return
        row, best = self._now.last, self._now.best().score
        steps = row.steps + self._stepping * self._learner.budget.spent
        status = f"generation {row.generation}, {steps:,} steps"
        status += "" if math.isnan(row.train_mean) else f", score {row.train_mean:.4g}"
        status += "" if math.isnan(best) else f", best validation {best:.4g}"
        bar.set_description_str(status, refresh=False)
        within = min(1.0, max(steps / self._steps, self._clock.seconds(row) / self._seconds))
        bar.update(max(0.0, max(within, self._share_done(self._now)) - bar.n))


class _Clock:
    """Adds the time since its last reading to a row of the log."""

    def __init__(self) -> None:
        self._wall, self._cpu = time.monotonic(), time.thread_time()

    def seconds(self, row: Row) -> float:
        return row.seconds + time.monotonic() - self._wall

    def owe(self, later: Row, earlier: Row) -> None:
        """Count the time between two rows once more."""
        self._wall -= later.seconds - earlier.seconds
        self._cpu -= later.cpu_seconds - earlier.cpu_seconds

    def charge(self, row: Row, worker_seconds: float) -> Row:
        seconds, cpu = self.seconds(row), self._cpu
        self._wall, self._cpu = time.monotonic(), time.thread_time()
        cpu_seconds = row.cpu_seconds + self._cpu - cpu + worker_seconds
        return row._replace(seconds=seconds, cpu_seconds=cpu_seconds)
