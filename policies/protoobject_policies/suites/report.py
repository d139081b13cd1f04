"""Scoring folders of runs, and the tables of what comes out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protoobject_policies.agent import Agent, random_agent
from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.rollouts.evaluation import Evaluation, evaluate_each
from protoobject_policies.suites import tables
from protoobject_policies.suites.aggregates import ENOUGH_SEEDS, improvement, interquartile_mean
from protoobject_policies.suites.plan import read_plan
from protoobject_policies.suites.runs import find_runs, group_runs, task_of
from protoobject_policies.suites.scales import Scale, known_scale
from protoobject_policies.training.directory import AGENT, is_finished

RANDOM, ALL_TASKS = "random", "all"
IQM, BETTER = "interquartile mean", "probability of improvement"


class Line(NamedTuple):
    """One figure of a table.

    Attributes:
        statistic: "interquartile mean" or "probability of improvement".
        method: The label of the runs.
        versus: For the latter, the label of those that they are to beat.
        task: An id, or "all".
        seeds: The fewest runs on a task.
        value: In the game's own units on one task, and on a common scale over all.
        low: The lower end of the 95% interval; NaN for one seed.
        high: Its upper end.
    """

    statistic: str
    method: str
    versus: str
    task: str
    seeds: int
    value: float
    low: float
    high: float


class Scored(NamedTuple):
    """One agent's test."""

    method: str
    task: str
    agent: str
    evaluation: Evaluation


@dataclass(frozen=True)
class Results:
    """What `evaluate_suite` and `compare_suites` found. Printing it gives the tables as text.

    Attributes:
        lines: The figures.
        runs: Each agent's own episodes.
        notes: How the figures were made, and what weakens them.
    """

    lines: list[Line]
    runs: list[Scored]
    notes: list[str]

    def table(self, form: tables.Form | str = "text") -> str:
        """Return the results as "text", "markdown", "csv" or "json"."""
        form = tables.Form(form)
        if form == "json":
            runs = [x._asdict() | x.evaluation.summary() for x in self.runs]
            runs = [{key: x for key, x in run.items() if key != "evaluation"} for run in runs]
            lines = [line._asdict() for line in self.lines]
            return tables.as_json({"statistics": lines, "runs": runs, "notes": self.notes})
        if form == "csv":
            return tables.table(Line._fields, self.lines, form)
        parts = []
        for statistic, names in ((IQM, ["method"]), (BETTER, ["method", "versus"])):
            names += ["task", "seeds"]
            rows = [
                [*(getattr(x, name) for name in names), x.value, tables.Span(x.low, x.high)]
                for x in self.lines
                if x.statistic == statistic
            ]
            if rows:
                parts.append(tables.table([*names, statistic, "95% interval"], rows, form))
        return "\n\n".join([*parts, "\n".join(tables.escaped(x, form) for x in self.notes)])

    def __str__(self) -> str:
        return self.table()


def is_random(name: AnyPath) -> bool:
    """Whether a name stands for random play. A user's own run of that name comes first."""
    return name == RANDOM and not Path(RANDOM).exists()


def evaluate_suite(
    *sources: AnyPath,
    episodes: int = 100,
    scale: AnyPath | None = None,
    env: str | None = None,
    env_options: Mapping[str, Any] | None = None,
    **where: Any,
) -> Results:
    """Test every run, and return each method's interquartile mean on each task and over all.

    Args:
        *sources: Folders of runs, single runs or agents, or "random".
        episodes: Test seeds for each run.
        scale: A CSV file with the columns task, low and high: the scores that count as 0 and 1. By
            default they are those of random play and of a person on Atari, and otherwise those of
            random play and of the best run.
        env: An id to play instead of each agent's own.
        env_options: Added to the environment's options.
        **where: `workers`, `scheduler`, `executor` and `progress`, as for `evaluate`.
    """
    chance = [name for name in sources if is_random(name)]
    folders = [name for name in sources if name not in chance and find_runs(name)]
    methods: dict[str, dict[str, list[Any]]] = {**group_runs(folders)}
    for name in sources:
        if name not in [*chance, *folders]:
            methods[str(name)] = {task_of(Agent.load(name).recipe.id): [name]}
    methods = dict(sorted(methods.items(), key=lambda x: _rank(x[1], sources)))
    tasks = {task: each[0] for by_task in methods.values() for task, each in by_task.items()}
    if not tasks:
        raise ValueError("random play needs an environment, or runs to take the tasks from")
    if env and any(len(by_task) > 1 for by_task in methods.values()):
        raise ValueError(f"these runs are on {len(tasks)} tasks, which one id cannot stand for")
    tasks = dict([*tasks.items()][:1]) if env else tasks
    known = known_scale(tasks, scale) if len(tasks) > 1 else None

    def load(name: AnyPath) -> Agent:
        return Agent.load(name).on(env, **env_options or {})

    entries = [(x, task, run) for x, by in methods.items() for task, y in by.items() for run in y]
    floors = [*tasks] if chance or (len(tasks) > 1 and not known) else []

    def agents() -> Iterator[Agent]:
        yield from (load(run) for *_, run in entries)
        yield from (random_agent(load(tasks[task]).recipe.bare()) for task in floors)

    players = [*entries, *((RANDOM, task, RANDOM) for task in floors)]
    tested = evaluate_each(agents(), len(players), episodes, **where)
    runs = [
        Scored(method, task_of(env or task), str(run), result)
        for (method, task, run), result in zip(players, tested, strict=True)
    ]
    unit, meaning = known or (_own_scale(runs), "0 for random play and 1 for the best run here")
    runs = runs if chance else runs[: len(entries)]
    lines = [x for method, by in _means(runs).items() for x in _scores(method, by, unit)]
    notes = [f"A run's score is its mean on test seeds 0 to {episodes - 1}."]
    notes += [f"Over all tasks, scores are scaled: {meaning}."] * (len(tasks) > 1)
    notes += _cautions(runs[: len(entries)], folders)
    return Results(lines, runs, notes)


def compare_suites(*sources: AnyPath, **options: Any) -> Results:
    """As `evaluate_suite`, and for each pair of methods the chance that the first's run is better.

    That is on the tasks that both have, and needs no scale. A tie counts as half.
    """
    results = evaluate_suite(*sources, **options)
    lines = []
    for (one, first), (other, second) in combinations(_means(results.runs).items(), 2):
        if tasks := [task for task in first if task in second]:
            samples = [[each[task] for task in tasks] for each in (first, second)]
            if other == RANDOM:  # It has no training to repeat, so its score is as good as known.
                samples[1] = [scores * len(x) for x, scores in zip(*samples, strict=True)]
            seeds = min(len(scores) for each in samples for scores in each)
            task = tasks[0] if len(tasks) == 1 else ALL_TASKS
            lines.append(Line(BETTER, one, other, task, seeds, *map(float, improvement(*samples))))
    if not lines:
        raise ValueError("there is nothing to compare: no two methods here share a task")
    return Results(results.lines + lines, results.runs, results.notes)


def _rank(tasks: Mapping[str, list[Any]], sources: Sequence[AnyPath]) -> int:
    """The place of the source that a method came from."""
    run = user_path(next(iter(tasks.values()))[0])
    return next(i for i, name in enumerate(sources) if run.is_relative_to(user_path(name)))


def _means(runs: Sequence[Scored]) -> dict[str, dict[str, list[float]]]:
    means: dict[str, dict[str, list[float]]] = {}
    for run in runs:
        means.setdefault(run.method, {}).setdefault(run.task, []).append(run.evaluation.mean)
    return means


def _own_scale(runs: Sequence[Scored]) -> Scale:
    """A task on which no run beat random play is measured by its worst one instead."""
    scale = {}
    for task, floor in ((x.task, x.evaluation.mean) for x in runs if x.method == RANDOM):
        means = [run.evaluation.mean for run in runs if run.task == task]
        scale[task] = floor, floor + (max(means) - floor or floor - min(means) or 1)
    return scale


def _scores(method: str, tasks: Mapping[str, list[float]], scale: Scale) -> Iterator[Line]:
    def line(task: str, samples: Sequence[Any]) -> Line:
        estimate = map(float, interquartile_mean(samples))
        return Line(IQM, method, "", task, min(map(len, samples)), *estimate)

    yield from (line(task, [scores]) for task, scores in tasks.items())
    if len(tasks) > 1:
        units = [scale[task] for task in tasks]
        scaled = [
            (np.array(scores) - low) / (high - low)
            for scores, (low, high) in zip(tasks.values(), units, strict=True)
        ]
        yield line(ALL_TASKS, scaled)


def _cautions(runs: Sequence[Scored], folders: Sequence[AnyPath]) -> Iterator[str]:
    means = _means(runs)
    fewest = min((len(x) for tasks in means.values() for x in tasks.values()), default=math.inf)
    if fewest == 1:
        yield "Too few seeds: one run gives no interval, and supports no claim about a method."
    elif fewest < ENOUGH_SEEDS:
        yield f"Too few seeds: with fewer than {ENOUGH_SEEDS}, the intervals are too narrow."
    if len({frozenset(tasks) for tasks in means.values()}) > 1:
        yield f'The methods do not all have the same tasks, so "{ALL_TASKS}" differs among them.'
    planned = [path / job.place for path in map(user_path, folders) for job in read_plan(path)]
    absent = [path for path in planned if not (path / AGENT).is_file()]
    early = [path for folder in folders for path in find_runs(folder) if not is_finished(path)]
    for paths, what in ((absent, "Left out, with no agent yet"), (early, "Not trained to the end")):
        if paths:
            yield f"{what}: {paths[0]}" + f" and {len(paths) - 1} more" * (len(paths) > 1) + "."
