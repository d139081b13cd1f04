"""Optimisers and settings at equal environment steps: `python benchmarks/optimizers.py`."""

from pathlib import Path

import numpy as np
import typer

from protoobject_policies import evaluate, evolve, load_experiment
from protoobject_policies.pictures.curves import plot
from protoobject_policies.rollouts.statistics import margin

PLAIN = {"optimizer_options": {"hold_sigma": False}}
CONTENDERS = {
    "full CMA": {"optimizer": "cma", **PLAIN},
    "diagonal CMA": PLAIN,
    "differential evolution": {"optimizer": "de"},
    "diagonal CMA, sigma held": {},
    "the same in a subspace": {"subspace": True},
}
SHARED = {"population": 32, "episodes": 1, "patience": 25, "screen": 0, "subspace": False}


def main(
    out: Path = Path("runs/optimizers"), steps: int = 1_000_000, seeds: int = 3, workers: int = 2
) -> None:
    """Train the untrained `car-racing-scratch` agent with each, and score it on 50 test seeds."""
    start = load_experiment("car-racing-scratch")[0]
    runs = {name: [out / name / str(seed) for seed in range(seeds)] for name in CONTENDERS}
    for name, changes in CONTENDERS.items():
        settings = {
            **SHARED,
            **changes,
            "steps": steps,
            "validate_every": 10,
            "validation_episodes": 10,
        }
        means = []
        for seed, directory in enumerate(runs[name]):
            agent = evolve(start, directory, seed=seed, workers=workers, progress=False, **settings)
            means.append(evaluate(agent, 50, workers=workers, progress=False).mean)
        each = ", ".join(f"{mean:.0f}" for mean in means)
        print(f"| {name} | {np.mean(means):.0f} ± {margin(means):.0f} | {each} |", flush=True)
    plot(runs, out / "optimizers.png", x="steps", floor=0)


if __name__ == "__main__":
    typer.run(main)
