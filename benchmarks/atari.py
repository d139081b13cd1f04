"""The general agent on twelve Atari games, beside published scores.

    python benchmarks/atari.py runs/atari --seed 0 --seed 1

That is `protoobjects train` on the twelve ids with `--seeds 0,1`, and `evaluate` on the folder. Run
it again to resume. It records each run's test scores and curve in `atari-scores.json`, and from
that file prints the table and draws the curves of docs/results.md, which also names the sources of
`atari-published.csv`. With no seed, it does only that last part.
"""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
import typer

from protoobject_policies import evaluate_suite, train_suite
from protoobject_policies.pictures import figures
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.suites.aggregates import interquartile_mean
from protoobject_policies.suites.scales import ATARI, read_scale
from protoobject_policies.training.directory import read_log

EPISODES = 20
SCALE = read_scale(ATARI)
RECORD = Path(__file__).with_name("atari-scores.json")
PEERS = {"ppo_1M": "Pixel PPO", "iqn_1M": "IQN", "dreamerv3_1M": "DreamerV3"}
with Path(__file__).with_name("atari-published.csv").open() as file:
    PUBLISHED = {
        f"ALE/{row['game']}-v5": {name: float(row[key]) for key, name in PEERS.items()}
        for row in csv.DictReader(file)
    }


def normalised(game: str, score: float) -> float:
    low, high = SCALE[game]
    return (score - low) / (high - low)


def measure(folder: Path, seeds: list[int]) -> dict[str, Any]:
    train_suite([*PUBLISHED], folder, seeds=seeds)
    runs = {}
    for run in evaluate_suite(folder, episodes=EPISODES).runs:
        log = read_log(run.agent)
        ended = log[~np.isnan(log["train_mean"])]
        runs[f"{run.task} {Path(run.agent).name}"] = {
            "scores": run.evaluation.scores.tolist(),
            "core_minutes": round(log["cpu_seconds"][-1] / 60, 2),
            "steps": ended["steps"].astype(int).tolist(),
            "training": ended["train_mean"].round(1).tolist(),
        }
    return runs


def draw_curves(games: dict[str, list[Any]], out: Path) -> None:
    figure, panels = figures.grid(3, 4, 3.2, 2.4)
    for axes, (game, runs) in zip(panels.flat, games.items(), strict=True):
        for seed, run in enumerate(runs):
            axes.plot(np.divide(run["steps"], 1e6), run["training"], lw=1, label=f"Seed {seed}")
        for (name, score), marker in zip(PUBLISHED[game].items(), "so^", strict=True):
            axes.plot(1, score, marker, label=name, mfc="none")
        axes.set_title(game)
    panels[0, 0].legend(fontsize=7)
    figure.supxlabel("million steps")
    figure.supylabel("score in training")
    figures.save(figure, out)


def print_table(games: dict[str, list[Any]]) -> None:
    print("| Game | Ours | Human-normalised |", " | ".join(PEERS.values()), "| Core-minutes |")
    print("|---" * (4 + len(PEERS)) + "|")
    scaled = {g: [normalised(g, np.mean(x["scores"])) for x in runs] for g, runs in games.items()}
    for game, runs in games.items():
        ours = "; ".join(f"{np.mean(x['scores']):,.1f} ± {margin(x['scores']):,.1f}" for x in runs)
        minutes = np.mean([run["core_minutes"] for run in runs])
        peers = " | ".join(f"{score:,.1f}" for score in PUBLISHED[game].values())
        print(f"| {game[4:-3]} | {ours} | {np.mean(scaled[game]):.2f} | {peers} | {minutes:.1f} |")
    peers = " | ".join(
        f"{interquartile_mean([[normalised(g, x[name])] for g, x in PUBLISHED.items()]).value:.2f}"
        for name in PEERS.values()
    )
    ours = "{:.2f} ({:.2f} to {:.2f})".format(*interquartile_mean([*scaled.values()]))
    print(f"| Interquartile mean | | {ours.removesuffix(' (nan to nan)')} | {peers} | |")


def main(folder: Path, seed: list[int] | None = None) -> None:
    runs = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    if seed:
        runs |= measure(folder, seed)
        lines = (f"{json.dumps(name)}: {json.dumps(runs[name])}" for name in sorted(runs))
        RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    games = {g: [runs[name] for name in sorted(runs) if name.startswith(g)] for g in PUBLISHED}
    print_table(games)
    draw_curves(games, folder / "curves.png")


if __name__ == "__main__":
    typer.run(main)
