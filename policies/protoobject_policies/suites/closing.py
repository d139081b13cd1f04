"""What the commands print of single agents, and at the end of training."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from protoobject_policies.rollouts.evaluation import Evaluation, compare, random_floor
from protoobject_policies.suites.aggregates import interquartile_mean
from protoobject_policies.suites.runs import group_runs
from protoobject_policies.suites.tables import Form, Span, as_json, escaped, table
from protoobject_policies.tasks.recipe import Recipe
from protoobject_policies.training.checkpoint import Checkpoint
from protoobject_policies.training.directory import AGENT, read_log
from protoobject_policies.training.record import read_record

_FLOOR_EPISODES = 32


def _floor(run: Path) -> float:
    """Random play's mean on the run's validation seeds; NaN if no such game ends soon."""
    record = read_record(run)
    episodes = min(record["training"]["validation_episodes"], _FLOOR_EPISODES)
    scores = random_floor(Recipe.read(record["agent"]), episodes)
    return float(scores.mean()) if scores.size else math.nan


def run_summary(run: Path) -> str:
    """Return a run's best validation score, beside that of random play."""
    checkpoint = Checkpoint.read(run)
    score, floor = checkpoint.best().score, _floor(run)
    result = "no time to validate" if math.isnan(score) else f"validation score {score:.5g}"
    result += "" if math.isnan(floor) else f" (random play {floor:.5g})"
    return f"{run / AGENT}: {result}, {len(checkpoint.log) - checkpoint.unfinished} generations"


def suite_summary(folder: Path) -> str:
    """Return a table of each method's validation scores, beside those of random play."""
    rows, floors = [], {}
    for method, tasks in group_runs([folder]).items():
        for task, runs in tasks.items():
            if task not in floors:
                floors[task] = _floor(runs[0])
            scores = [np.fmax.reduce(read_log(run)["validation_mean"]) for run in runs]
            score = math.nan if np.isnan(scores).any() else interquartile_mean([scores]).value
            rows.append([method, task, len(runs), float(score), floors[task]])
    header = ["method", "task", "seeds", "validation score", "random play"]
    advice = "Validation chose these agents. For scores to publish, evaluate the folder."
    return f"{table(header, rows, Form.TEXT)}\n\n{advice}"


def agents_table(results: Sequence[tuple[str, Evaluation]], form: Form) -> str:
    """Return the test of one agent, or those of two with the paper's U test."""
    evaluations = [result for _, result in results]
    test = compare(*evaluations) if len(results) == 2 else {}
    if form == Form.JSON:
        return as_json(test or evaluations[0].summary())
    verdict = f"Mann-Whitney U = {test['u']:g}, two-sided p = {test['p']:.3g}" if test else ""
    if form == Form.TEXT:
        lines = [f"{name} on {result}" if test else str(result) for name, result in results]
        return "\n".join(escaped(line, form) for line in [*lines, verdict] if line)
    header, rows = ["agent", "task", "episodes", "mean"], []
    for name, result in results:
        span = Span(result.mean - result.margin, result.mean + result.margin)
        extra = [*span, *(test[key] for key in "up" if test)] if form == Form.CSV else [span]
        rows.append([name, result.env, result.scores.size, result.mean, *extra])
    header += ["low", "high", *"up"[: 2 * bool(test)]] if form == Form.CSV else ["95% interval"]
    return table(header, rows, form) + f"\n\n{verdict}" * (bool(test) and form != Form.CSV)
