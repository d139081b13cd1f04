"""Learn any game from its picture, score the agent on unseen seeds, and film it.

python examples/any_game.py ALE/Breakout-v5    # needs the `atari` extra
python examples/any_game.py CarRacing-v0 --minutes 5
"""

from pathlib import Path

import typer

from protoobject_policies import evaluate, learn, watch


def main(
    game: str, out: Path | None = None, minutes: float = 2, episodes: int = 10, seed: int = 0
) -> None:
    """Train on GAME for MINUTES in all. Run it again with more to go on."""
    out = out or Path("runs", game.rpartition(":")[2].replace("/", "-"))

    # This calibrates the wrappers on a few seconds of random play, and then trains from zero.
    agent = learn(game, out, minutes=minutes, seed=seed)
    print("It sees through", ", ".join(part.cls.__name__ for part in agent.recipe.wrappers))

    print(evaluate(agent, episodes))
    watch(agent, out / "agent.gif", steps=600)
    print(f"Saved {out / 'agent.npz'} and {out / 'agent.gif'}.")


if __name__ == "__main__":
    typer.run(main)
