"""The Take Cover agents on the published frames: 640x480, shrunk to 96x96.

Run: python benchmarks/take_cover_published.py [--episodes N] [AGENT ...]

An agent still holds each action for as many tics as it did in training.
"""

from dataclasses import replace
from typing import Annotated

import typer

from protoobject_policies import Agent, evaluate
from take_cover_controls import SHIPPED, summary


def on_published_frames(agent: Agent) -> Agent:
    agent = agent.on(resolution="640x480")
    objects, *others = agent.recipe.wrappers
    shrinking = replace(objects, options=objects.options | {"size": (96, 96)})
    agent.recipe = replace(agent.recipe, wrappers=(shrinking, *others))
    return agent


def main(agents: Annotated[list[str], typer.Argument()] = SHIPPED, episodes: int = 200) -> None:
    """Print scores on seeds 0 to EPISODES - 1."""
    for name in agents:
        scores = evaluate(on_published_frames(Agent.load(name)), episodes).scores
        print(f"{name}: {summary(scores.tolist())}", flush=True)


if __name__ == "__main__":
    typer.run(main)
