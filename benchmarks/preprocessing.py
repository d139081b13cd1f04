"""Does evolving the segmentation help? `python benchmarks/preprocessing.py`.

The search of `car-racing-evolved`, with few starts and cut short, runs over plain
colours that stay frozen, over plain colours that evolve, and over a calibrated wrapper.
"""

from pathlib import Path

import gymnasium as gym
import numpy as np
import typer

from gym_protoobjects import ProtoObjectObservation
from protoobject_policies import Agent, AttentionPolicy, evaluate, evolve, load_experiment
from protoobject_policies.rollouts.statistics import margin
from protoobject_policies.training.directory import read_log

STARTS = {5: 6, 30: 2}  # After these generations; later there is one.
FROZEN = {"wrappers": 0}
PLAIN, SETTINGS = load_experiment("car-racing-evolved")


def calibrated(seed: int) -> Agent:
    env = ProtoObjectObservation.calibrated(gym.make("CarRacing-v0"), seed)
    return Agent(env, AttentionPolicy(env.observation_space, env.action_space))


def shortened(convolution: dict[str, int]) -> dict:
    """The preset's settings, with `convolution` in place of that block's steps and scatter."""
    limits = {"generations": 110, "validate_every": 20, "validation_episodes": 30}
    settings = SETTINGS.describe() | limits
    for stage in settings["stages"]:
        stage["starts"] = STARTS.get(stage["after"], 1)
        stage["step_sizes"] |= convolution
        stage["scatter"] |= convolution
    return settings


def main(out: Path = Path("runs/preprocessing"), seeds: int = 3, workers: int = 2) -> None:
    """Train each on SEEDS seeds, and score each agent on 200 test tracks."""
    contenders = {
        "frozen": (lambda seed: PLAIN, FROZEN),
        "evolved": (lambda seed: PLAIN, {}),
        "calibrated": (calibrated, FROZEN),
    }
    for name, (start, convolution) in contenders.items():
        scores, minutes = [], []
        for seed in range(seeds):
            run = out / name / str(seed)
            settings = shortened(convolution) | {"seed": seed, "workers": workers}
            agent = evolve(start(seed), run, progress=False, **settings)
            scores.append(evaluate(agent, 200, workers=workers, progress=False).scores)
            minutes.append(read_log(run)["cpu_seconds"][-1] / 60)
        means = np.mean(scores, axis=1)
        each = ", ".join(f"{np.mean(x):.0f} ± {margin(x):.0f}" for x in scores)
        overall = f"{means.mean():.0f} ± {margin(means):.0f}"
        print(f"| {name} | {overall} | {each} | {np.mean(minutes):.1f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
