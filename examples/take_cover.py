"""Train a dodger on Doom Take Cover (the `doom` extra), score it on unseen seeds, and film it.

python examples/take_cover.py                            # from a chosen start, in a few minutes
python examples/take_cover.py --agent take-cover-best    # only play the shipped agent
"""

from pathlib import Path

import typer

from protoobject_policies import Agent, evaluate, load_experiment, train, watch


def main(
    out: Path = Path("runs/take-cover-demo"),
    agent: str | None = None,
    generations: int = 75,
    episodes: int = 100,
    seed: int = 0,
) -> None:
    """Train into OUT, or play AGENT, and score it on EPISODES seeds."""
    if agent:
        player = Agent.load(agent)
    else:
        # The preset, a short TOML file, plugs the wrappers, the policy and PPO together.
        novice, settings = load_experiment("take-cover-best", generations=generations, seed=seed)
        print(f"Before training, {evaluate(novice, episodes)}")
        player = train(novice, settings, out)
        print(f"Saved {out / 'agent.npz'}, with {player.num_params:,} parameters.")

    print(evaluate(player, episodes))
    watch(player, out / "agent.gif")
    print(f"Saved {out / 'agent.gif'}.")


if __name__ == "__main__":
    typer.run(main)
