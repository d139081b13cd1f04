"""Learning curves."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.pictures.figures import grid, save
from protoobject_policies.suites.aggregates import Estimate, interquartile_mean
from protoobject_policies.suites.runs import task_of
from protoobject_policies.suites.scales import known_scale
from protoobject_policies.training.directory import read_log
from protoobject_policies.training.record import SETTINGS, read_record

AXES = {
    "generation": "generation",
    "episodes": "training episodes",
    "steps": "environment steps",
    "seconds": "wall-clock seconds",
    "cpu_seconds": "CPU seconds",
}
Runs = Mapping[str, Sequence[AnyPath]]
Logs = Mapping[str, Sequence[NDArray]]  # A method's, by task.
_POINTS = 60  # along a curve of several runs
_PANELS_ACROSS = 4


def _series(log: NDArray, x: str, column: str) -> tuple[NDArray, NDArray]:
    rows = log[~np.isnan(log[column])]
    smoothing = max(1, len(rows) // _POINTS) if column == "train_mean" else 1
    return rows[x], uniform_filter1d(rows[column], smoothing, mode="nearest")


def _curve(tasks: Logs, x: str, column: str) -> tuple[NDArray, Estimate] | None:
    """The runs' interquartile mean, as far as the shortest goes; for one, its own interval."""
    series = [[_series(log, x, column) for log in logs] for logs in tasks.values()]
    at, scores = min((each for task in series for each in task), key=lambda s: s[0].max(initial=-1))
    if not at.size:
        return None
    if sum(map(len, series)) == 1:
        log = next(iter(tasks.values()))[0]
        half = (
            log[~np.isnan(log[column])]["validation_margin"] if column != "train_mean" else math.nan
        )
        return at, Estimate(scores, scores - half, scores + half)
    at = at[np.unique(np.linspace(0, len(at) - 1, _POINTS).round().astype(int))]
    return at, interquartile_mean([np.transpose([np.interp(at, *s) for s in t]) for t in series])


def _draw(axes: Axes, tasks: Logs, x: str, colour: tuple) -> None:
    for column, marker in (("train_mean", ""), ("validation_mean", "o")):
        if (curve := _curve(tasks, x, column)) is not None:
            at, (value, low, high) = curve
            axes.plot(
                at,
                value,
                "-" if marker else ":",
                color=colour,
                marker=(marker or "x") * (len(at) < (20 if marker else 2)),
                ms=3,
            )
            axes.fill_between(at, low, high, color=colour, alpha=0.2 if marker else 0.08, lw=0)
            if len(at) == 1 and marker:
                axes.vlines(at, low, high, color=colour)
    axes.grid(visible=True, alpha=0.3)


def _by_task(directories: Sequence[AnyPath]) -> dict[str, list[NDArray]]:
    tasks: dict[str, list[NDArray]] = {}
    for path in map(user_path, directories):
        tasks.setdefault(_task(path), []).append(read_log(path))
    return tasks


def _task(run: Path) -> str:
    return task_of(read_record(run)["agent"]["env"]) if (run / SETTINGS).is_file() else ""


def _colours(count: int) -> list[tuple]:
    if count <= 10:
        return [colormaps["tab10"](number) for number in range(count)]
    return [colormaps["turbo"](share) for share in np.linspace(0, 1, count)]


def _legend(owner: Axes | Figure, methods: Mapping[str, Logs], **place: Any) -> None:
    lines = [Line2D([], [], color=colour) for colour in _colours(len(methods))]
    lines += [Line2D([], [], color="grey"), Line2D([], [], color="grey", linestyle=":")]
    seeds = (min(map(len, tasks.values())) for tasks in methods.values())
    labels = [f"{x}, {n} seed{'s' * (n > 1)}" for x, n in zip(methods, seeds, strict=True)]
    legend = owner.legend(lines, [*labels, "validation", "training"], fontsize="small", **place)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A directory's name may hold dollar signs.


def _checked(runs: Runs, x: str) -> dict[str, Logs]:
    if x not in AXES:
        raise ValueError(f"the x axis is one of {', '.join(AXES)}, got {x!r}")
    return {label: _by_task(directories) for label, directories in runs.items()}


def draw_curves(axes: Axes, runs: Runs, x: str = "generation") -> None:
    """Draw each label's validation and training scores on one task, with 95% intervals.

    Args:
        axes: Where to draw.
        runs: Run directories by label. One run's interval is over its validation episodes. Several
            give their interquartile mean and its bootstrap interval, as far as the shortest goes.
        x: The column of the log that runs along the bottom.
    """
    methods = _checked(runs, x)
    for tasks, colour in zip(methods.values(), _colours(len(methods)), strict=True):
        _draw(axes, tasks, x, colour)
    _legend(axes, methods)
    axes.set(xlabel=AXES[x], ylabel="score, with 95% interval")


def _scaled(methods: Mapping[str, Logs], names: Sequence[str]) -> tuple[dict[str, Logs], str]:
    """The logs on one scale: the human one on Atari, or else each task's own range."""
    scale, title = (known_scale(names, None) or [{}])[0], "all tasks, human-normalised"
    for name in [] if scale else names:
        logs = [log for tasks in methods.values() for log in tasks.get(name, ())]
        scores = np.concatenate([log[c] for log in logs for c in ("train_mean", "validation_mean")])
        scale[name], title = (
            (np.fmin.reduce(scores), np.fmax.reduce(scores)),
            "all tasks, each from its least to its most",
        )

    def scaled(log: NDArray, low: float, high: float) -> NDArray:
        log = log.copy()
        for column in ("train_mean", "validation_mean"):
            log[column] = (log[column] - low) / (high - low or 1)
        return log

    return {
        label: {name: [scaled(log, *scale[name]) for log in logs] for name, logs in tasks.items()}
        for label, tasks in methods.items()
        if len(tasks) == len(names)
    }, title


def plot(runs: Runs, out: AnyPath, x: str = "generation", floor: float | None = None) -> None:
    """Save `draw_curves` as a picture, with a panel for each task and one for all together.

    No score below `floor` is shown.
    """
    methods = _checked(runs, x)
    names = [*dict.fromkeys(name for tasks in methods.values() for name in tasks)]
    views: dict[str, Mapping[str, Logs]] = {
        name: {label: {name: tasks[name]} for label, tasks in methods.items() if name in tasks}
        for name in names
    }
    together, title = _scaled(methods, names) if len(names) > 1 else ({}, "")
    views |= {title: together} if together else {}
    across = min(len(views), _PANELS_ACROSS)
    down, legend_inches = math.ceil(len(views) / across), 0.2 * len(methods) + 0.6
    width, height = (7, 4) if len(views) == 1 else (3.6, 2.7)
    figure, panels = grid(down, across, width, height + legend_inches / down)
    colours = dict(zip(methods, _colours(len(methods)), strict=True))
    for axes in panels.flat[len(views) :]:
        axes.remove()
    for axes, (name, view) in zip(panels.flat, views.items(), strict=False):
        for label, tasks in view.items():
            _draw(axes, tasks, x, colours[label])
        axes.set_title(name, parse_math=False, fontsize="medium")
        axes.set(xlabel=AXES[x], ylim=(floor if name in names else None, None))
    figure.supylabel("score, with 95% interval", fontsize="medium")
    _legend(figure, methods, loc="outside lower center", frameon=False)
    save(figure, out, dpi=110 if len(views) == 1 else 80)
