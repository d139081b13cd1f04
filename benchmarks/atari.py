"""The general agent on twelve Atari games, beside published scores.

    python benchmarks/atari.py runs/atari

That is `protoobjects train` on the twelve ids with `--seeds 0,1`, and then the table and the curves
of docs/results.md. Run it again to resume. That page names the sources of `atari-published.csv`.
"""

import csv
from pathlib import Path

import numpy as np
import typer

from protoobject_policies import evaluate_suite, train_suite
from protoobject_policies.pictures import figures
from protoobject_policies.suites.aggregates import interquartile_mean
from protoobject_policies.suites.report import Scored
from protoobject_policies.suites.scales import ATARI, read_scale
from protoobject_policies.training.directory import read_log

EPISODES = 20
PEERS = {"ppo_1M": "Pixel PPO", "iqn_1M": "IQN", "dreamerv3_1M": "DreamerV3"}
with Path(__file__).with_name("atari-published.csv").open() as file:
    PUBLISHED = {
        f"ALE/{row['game']}-v5": {name: float(row[key]) for key, name in PEERS.items()}
        for row in csv.DictReader(file)
    }


def normalised(game: str, score: float) -> float:
    low, high = read_scale(ATARI)[game]
    return (score - low) / (high - low)


def draw_curves(runs: dict[str, list[Scored]], out: Path) -> None:
    figure, panels = figures.grid(3, 4, 3.2, 2.4)
    for axes, (game, each) in zip(panels.flat, runs.items(), strict=True):
        for run in each:
            log = read_log(run.agent)
            log = log[~np.isnan(log["train_mean"])]
            axes.plot(log["steps"] / 1e6, log["train_mean"], lw=1, label=Path(run.agent).name)
        for (name, score), marker in zip(PUBLISHED[game].items(), "so^", strict=True):
            axes.plot(1, score, marker, label=name, mfc="none")
        axes.set_title(game)
    panels[0, 0].legend(fontsize=7)
    figure.supxlabel("million steps")
    figure.supylabel("score in training")
    figures.save(figure, out)


def main(folder: Path, seeds: int = 2) -> None:
    train_suite([*PUBLISHED], folder, seeds=range(seeds))
    results = evaluate_suite(folder, episodes=EPISODES)
    (folder / "results.json").write_text(results.table("json"))
    runs = {game: [run for run in results.runs if run.task == game] for game in PUBLISHED}
    print("| Game | Ours | Human-normalised |", " | ".join(PEERS.values()), "| Core-minutes |")
    print("|---" * (4 + len(PEERS)) + "|")
    for game, each in runs.items():
        ours = "; ".join(f"{x.evaluation.mean:,.1f} ± {x.evaluation.margin:,.1f}" for x in each)
        mean = normalised(game, np.mean([x.evaluation.mean for x in each]))
        minutes = np.mean([read_log(x.agent)["cpu_seconds"][-1] for x in each]) / 60
        peers = " | ".join(f"{score:,.1f}" for score in PUBLISHED[game].values())
        print(f"| {game[4:-3]} | {ours} | {mean:.2f} | {peers} | {minutes:.1f} |")
    total = results.lines[-1]
    peers = " | ".join(
        f"{interquartile_mean([[normalised(g, x[name])] for g, x in PUBLISHED.items()]).value:.2f}"
        for name in PEERS.values()
    )
    ours = f"{total.value:.2f} ({total.low:.2f} to {total.high:.2f})"
    print(f"| Interquartile mean | | {ours} | {peers} | |")
    draw_curves(runs, folder / "curves.png")


if __name__ == "__main__":
    typer.run(main)
