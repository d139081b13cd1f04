"""The paper's experiments, each as a table and a figure.

Run them all with `python -m protoobject_policies.saccades.experiments --out DIR`.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import ArrayLike, NDArray

from protoobject_policies.errors import one_line
from protoobject_policies.files import user_path, write_text
from protoobject_policies.pictures.curves import draw_curves
from protoobject_policies.pictures.figures import grid, save
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.saccades import analysis, figures
from protoobject_policies.saccades.scoring import accuracy
from protoobject_policies.saccades.study import Study
from protoobject_policies.training.directory import read_log

Table = Iterator[Sequence[str]]  # The first row is the header.
FOVEAS = (5, 9)
LEARNERS = ("small paper", "small default")
EARLY = 0.2  # of a run


def _percent(shares: ArrayLike, sign: str = "") -> str:
    """The mean over seeds, and half the width of its 95% interval."""
    values = 100 * np.asarray(shares)
    return f"{values.mean():{sign}.1f} ± {margin(values):.1f}"


def _final(study: Study, learner: str, fovea: int, condition: str) -> NDArray:
    return np.array([accuracy(agent).mean for agent in study.agents(learner, fovea, condition)])


def _early(study: Study, learner: str, fovea: int, condition: str) -> NDArray:
    logs = (read_log(run)["validation_mean"] for run in study.runs(learner, fovea, condition))
    curves = np.array([log[~np.isnan(log)] for log in logs])
    return curves[:, max(0, round(EARLY * curves.shape[1]) - 1)]


def _compare(study: Study, name: str, condition: str, panels: Sequence[tuple[str, int]]) -> Table:
    """Set a condition against the plain run, seed by seed, and draw their learning curves."""
    yield "Learner", "Fovea", "Plain", condition.capitalize(), "Difference", "Early difference"
    figure, axes = grid(1, len(panels), 4.0, 3.1)
    pair = ("plain", condition)
    for panel, (learner, fovea) in zip(axes.flat, panels, strict=True):
        draw_curves(panel, {each: study.runs(learner, fovea, each) for each in pair}, x="episodes")
        panel.set(title=f"{learner}, {fovea}x{fovea}", ylabel="validation accuracy")
        panel.ticklabel_format(axis="x", scilimits=(0, 0))
        final, early = ([at(study, learner, fovea, x) for x in pair] for at in (_final, _early))
        gains = (_percent(changed - plain, "+") for plain, changed in (final, early))
        yield learner, f"{fovea}x{fovea}", *map(_percent, final), *gains
    save(figure, study.out / f"saccades-{name}.png")


def accuracies(study: Study) -> Table:
    """Test accuracy of the paper's learner and of the default one."""
    yield "Learner", "Fovea", "Test accuracy", "Worst digit's recall", "CPU seconds, slowest run"
    for learner in ("paper", "default"):
        for fovea in FOVEAS:
            scores = [accuracy(agent) for agent in study.agents(learner, fovea, "plain")]
            logs = map(read_log, study.runs(learner, fovea, "plain"))
            yield (
                learner,
                f"{fovea}x{fovea}",
                _percent([score.mean for score in scores]),
                _percent([min(score.recall.values()) for score in scores]),
                f"{max(log['cpu_seconds'][-1] for log in logs):.0f}",
            )


def memory(study: Study) -> Table:
    """Section III-A: a network that forgets each glimpse, against one that remembers."""
    panels = [*product(LEARNERS, FOVEAS)]
    return _compare(study, "memory", "no memory", panels)


def information(study: Study) -> Table:
    """Section III-B: how well LDA separates the digits after a learned or a random last glimpse."""
    yield "Learner", "Fovea", "Learned last glimpse", "Random last glimpse", "Difference"
    figure, axes = grid(1, 2 * len(LEARNERS), 2.6, 2.8)
    for learner, panels in zip(LEARNERS, axes.reshape(-1, 2), strict=True):
        agents, scores = study.agents(learner, 5, "plain"), []
        for panel, kind in zip(panels, ("learned", "random"), strict=True):
            results = [analysis.separation(agent, kind == "random") for agent in agents]
            figures.draw_separation(panel, results[0])
            panel.set_title(f"{learner}\n{kind} last glimpse", fontsize=11)
            scores.append(np.array([result.accuracy for result in results]))
        yield learner, "5x5", *map(_percent, scores), _percent(scores[1] - scores[0], "+")
    save(figure, study.out / "saccades-lda.png")


def transfer(study: Study) -> Table:
    """Section III-C: starting from an agent that has learned three digits."""
    return _compare(study, "transfer", "transfer", [(learner, 5) for learner in LEARNERS])


def distractors(study: Study) -> Table:
    """Section III-D: a white square beside the digit."""
    yield (
        "Learner",
        "Condition",
        "Test accuracy",
        "Difference",
        "If the digit is seen first",
        "If only the square is",
        "Last fixation on the square",
    )
    figure, axes = grid(2, 6, 1.8, 2.0)
    for learner in LEARNERS:
        undisturbed = _final(study, learner, 5, "no distractor")
        yield learner, "no distractor", _percent(undisturbed), "", "", "", ""
        for panels, condition in zip(axes, ("fixed distractor", "random distractor"), strict=True):
            agents, final = (
                study.agents(learner, 5, condition),
                _final(study, learner, 5, condition),
            )
            if learner == LEARNERS[-1]:
                figures.draw_gaze_paths(list(panels), agents[0])
                panels[0].set_ylabel(condition)
            shares = np.array([analysis.distraction(agent) for agent in agents]).T
            scores = _percent(final), _percent(final - undisturbed, "+")
            yield learner, condition, *scores, *map(_percent, shares)
    save(figure, study.out / "saccades-distractors.png")


def guidance(study: Study) -> Table:
    """Section III-E: one trial in ten has its last saccade led to the digit's centre."""
    return _compare(study, "guidance", "guidance", [(learner, 5) for learner in LEARNERS])


EXPERIMENTS: dict[str, Callable[[Study], Table]] = {
    experiment.__name__: experiment
    for experiment in (accuracies, memory, information, transfer, distractors, guidance)
}


def main(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the runs, tables and figures.")],
    only: Annotated[list[str] | None, typer.Option(help=", ".join(EXPERIMENTS))] = None,
    seeds: Annotated[int, typer.Option(help="Repeats of each run.")] = 5,
    scale: Annotated[float, typer.Option(help="Multiplies neurons and generations.")] = 1.0,
) -> None:
    """Rerun the experiments of Hazan, Harel and Meir. Run the same command again to resume."""
    out = user_path(out)
    if name := min(set(only or ()) - EXPERIMENTS.keys(), default=None):
        raise ValueError(f"the experiments are {', '.join(EXPERIMENTS)}, got {name!r}")
    study = Study(out, seeds, scale)
    for name in only or EXPERIMENTS:
        header, *rows = EXPERIMENTS[name](study)
        table = "".join(
            f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)
        )
        write_text(out / f"{name}.md", table)
        print(f"\n{EXPERIMENTS[name].__doc__}\n\n{table}", flush=True)


if __name__ == "__main__":
    try:
        typer.run(main)
    except (ValueError, OSError) as error:
        sys.exit(f"error: {one_line(error)}")
