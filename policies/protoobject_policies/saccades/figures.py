"""Pictures of where an agent looks, and of what its states tell apart."""

import os
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from protoobject_policies.agent import Agent
from protoobject_policies.pictures.figures import grid, save
from protoobject_policies.saccades.analysis import Separation
from protoobject_policies.saccades.rollout import Rollout

_POINTS_SHOWN = 1500


def draw_gaze_paths(panels: Sequence[Axes], agent: Agent) -> None:
    """Draw one of the first test trials on each of the axes: the fovea, from blue to red."""
    rollout = Rollout(agent, len(panels), split="test")
    trials = rollout.trials
    batch = rollout.play(seed=0)
    canvases, labels = rollout.canvases, rollout.labels
    colours = colormaps["turbo"](np.linspace(0.1, 0.9, trials.glimpses))
    for n, axes in enumerate(panels):
        path = np.floor(batch.gazes[: batch.glimpses[n], :, n] + 0.5)
        axes.imshow(canvases[n], cmap="gray", vmin=0, vmax=255)
        axes.plot(*path.T, color="violet", linewidth=1.2)
        for corner, colour in zip(path - trials.fovea / 2, colours, strict=False):
            axes.add_patch(
                Rectangle(corner, trials.fovea, trials.fovea, fill=False, ec=colour, lw=2)
            )
        right = batch.answers[n] == labels[n]
        title = f"answers {batch.answers[n]}" + ("" if right else f", not {labels[n]}")
        axes.set_title(title, color="black" if right else "firebrick", fontsize=10)
        axes.set(xticks=[], yticks=[], facecolor="black")


def plot_gaze_paths(agent: Agent, out: str | os.PathLike[str]) -> None:
    """Save a picture of the agent's gaze on the first twelve test images."""
    figure, panels = grid(2, 6, 1.7, 1.9)
    draw_gaze_paths(list(panels.flat), agent)
    save(figure, out)


def draw_separation(axes: Axes, separation: Separation) -> None:
    """Scatter the first two discriminants, in a colour for each label."""
    x, y = separation.points[:_POINTS_SHOWN, :2].T
    axes.scatter(x, y, s=5, c=separation.labels[:_POINTS_SHOWN], cmap="tab10", linewidths=0)
    axes.set(xticks=[], yticks=[])
