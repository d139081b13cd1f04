"""The general agent on twelve Atari games, beside published scores.

    python benchmarks/atari.py runs/atari --seed 0 --seed 1

It trains whatever is missing, a game on each core, and prints the table of docs/general-agent.md.
Run it again to resume. That page also names the sources of `atari-published.csv`.
"""

import csv
import json
from itertools import product
from pathlib import Path
from typing import Annotated

import loky
import numpy as np
import typer
from scipy.stats import trim_mean

from protoobject_policies import evaluate, learn
from protoobject_policies.pictures import figures
from protoobject_policies.pictures.curves import read_log
from protoobject_policies.rollouts.statistics import margin

EPISODES = 20
PEERS = {"ppo_1M": "Pixel PPO", "iqn_1M": "IQN", "dreamerv3_1M": "DreamerV3"}
with Path(__file__).with_name("atari-published.csv").open() as file:
    PUBLISHED = {
        row.pop("game"): {k: float(x) for k, x in row.items()} for row in csv.DictReader(file)
    }


def scores(folder: Path, game: str, seed: int) -> list[float]:
    run = folder / game / str(seed)
    if not (run / "test.json").exists():
        agent = learn(f"ALE/{game}-v5", run, seed=seed, workers=1, progress=False)
        summary = evaluate(agent, EPISODES, workers=1, progress=False).summary()
        (run / "test.json").write_text(json.dumps(summary))
    return json.loads((run / "test.json").read_text())["scores"]


def normalised(game: str, score: float) -> float:
    row = PUBLISHED[game]
    return (score - row["random"]) / (row["human"] - row["random"])


def draw_curves(folder: Path, seeds: list[int]) -> None:
    figure, panels = figures.grid(3, 4, 3.2, 2.4)
    for axes, game in zip(panels.flat, PUBLISHED, strict=True):
        for seed in seeds:
            log = read_log(folder / game / str(seed))
            log = log[~np.isnan(log["train_mean"])]
            axes.plot(log["steps"] / 1e6, log["train_mean"], lw=1, label=f"Ours, seed {seed}")
        for (key, name), marker in zip(PEERS.items(), "so^", strict=True):
            axes.plot(1, PUBLISHED[game][key], marker, label=name, mfc="none")
        axes.set_title(game)
    panels[0, 0].legend(fontsize=7)
    figure.supxlabel("million steps")
    figure.supylabel("score in training")
    figures.save(figure, folder / "curves.png")


def main(folder: Path, seed: Annotated[list[int], typer.Option()]) -> None:
    runs = [*product(PUBLISHED, seed)]
    with loky.ProcessPoolExecutor() as pool:
        tasks = {run: pool.submit(scores, folder, *run) for run in runs}
        results = {run: task.result() for run, task in tasks.items()}
    print("| Game | Ours | Human-normalised |", " | ".join(PEERS.values()), "| Core-minutes |")
    print("|---" * (4 + len(PEERS)) + "|")
    for game, row in PUBLISHED.items():
        each = [results[game, number] for number in seed]
        ours = "; ".join(f"{np.mean(x):,.1f} ± {margin(x):,.1f}" for x in each)
        minutes = np.mean([read_log(folder / game / str(x))["cpu_seconds"][-1] for x in seed]) / 60
        peers = " | ".join(f"{row[key]:,.1f}" for key in PEERS)
        print(
            f"| {game} | {ours} | {normalised(game, np.mean(each)):.2f} | {peers} | {minutes:.1f} |"
        )
    ours = trim_mean([normalised(game, np.mean(x)) for (game, _), x in results.items()], 0.25)
    peers = (
        trim_mean([normalised(g, x[key]) for g, x in PUBLISHED.items()], 0.25) for key in PEERS
    )
    print(f"| Interquartile mean | | {ours:.2f} |", " | ".join(f"{x:.2f}" for x in peers), "| |")
    draw_curves(folder, seed)


if __name__ == "__main__":
    typer.run(main)
