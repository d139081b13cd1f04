"""Learning curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.pictures.figures import grid, save
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.training.directory import LOG

AXES = {
    "generation": "generation",
    "episodes": "training episodes",
    "steps": "environment steps",
    "seconds": "wall-clock seconds",
    "cpu_seconds": "CPU seconds",
}
Runs = Mapping[str, Sequence[AnyPath]]


def find_runs(directory: Path) -> list[Path]:
    """Return the run in `directory`, or else the runs in its subdirectories."""
    directory = user_path(directory)
    repeats = sorted(path.parent for path in directory.glob(f"*/{LOG}"))
    return [directory] if (directory / LOG).exists() or not repeats else repeats


def read_log(directory: AnyPath) -> NDArray:
    """Return a run's log as a structured array, with NaN in the empty cells."""
    path = user_path(directory) / LOG
    if not path.is_file():
        raise FileNotFoundError(f"{directory} holds no run: it has no {LOG}")
    log = np.genfromtxt(path, delimiter=",", names=True, ndmin=1, encoding="utf-8-sig")
    if not {*AXES, "validation_mean", "validation_margin"} <= set(log.dtype.names or ()):
        raise ValueError(f"{path} does not have the columns of a run's log")
    return log


def draw_curves(axes: Axes, runs: Runs, x: str = "generation") -> None:
    """Draw each label's validation score, with its 95% interval.

    Args:
        axes: Where to draw.
        runs: Run directories by label. One run's interval is over its validation episodes; the
            interval of several is over the runs, as far as the shortest goes.
        x: The column of the log that runs along the bottom.
    """
    if x not in AXES:
        raise ValueError(f"the x axis is one of {', '.join(AXES)}, got {x!r}")
    lines = []
    for label, directories in runs.items():
        logs = [log[~np.isnan(log["validation_mean"])] for log in map(read_log, directories)]
        if not all(len(log) for log in logs):
            raise ValueError(f"{label} has no validation score yet")
        shortest = min(logs, key=lambda log: log[x][-1])
        at, mean, half = shortest[x], shortest["validation_mean"], shortest["validation_margin"]
        if len(logs) > 1:
            scores = np.array([np.interp(at, log[x], log["validation_mean"]) for log in logs])
            mean, half = scores.mean(axis=0), np.array([margin(column) for column in scores.T])
        (line,) = axes.plot(at, mean, marker="o" if len(at) < 20 else None, markersize=3)
        if len(at) == 1:
            axes.errorbar(at, mean, half, color=line.get_color(), capsize=4)
        axes.fill_between(at, mean - half, mean + half, color=line.get_color(), alpha=0.2, lw=0)
        lines.append(line)
    for text in axes.legend(lines, list(runs)).get_texts():
        text.set_parse_math(False)  # A directory's name may hold dollar signs.
    axes.set(xlabel=AXES[x], ylabel="validation score, with 95% interval")
    axes.grid(alpha=0.3)


def plot(runs: Runs, out: AnyPath, x: str = "generation", floor: float | None = None) -> None:
    """Save `draw_curves` as a picture, showing no score below `floor`."""
    figure, panels = grid(1, 1, 7, 4.2)
    draw_curves(panels.item(), runs, x)
    panels.item().set_ylim(bottom=floor)
    save(figure, out, dpi=110)
