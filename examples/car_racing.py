"""Evolve the paper's agent on CarRacing, score it on unseen tracks, and film it.

python examples/car_racing.py                       # from zero, in a few minutes
python examples/car_racing.py --agent car-racing    # only play the shipped agent
"""

from pathlib import Path

import gymnasium as gym
import typer

from gym_protoobjects import ProtoObjectObservation
from protoobject_policies import Agent, AttentionPolicy, evaluate, evolve, watch


def main(
    out: Path = Path("runs/car-racing-demo"),
    agent: str | None = None,
    generations: int = 50,
    episodes: int = 100,
    seed: int = 0,
) -> None:
    """Train into OUT, or play AGENT, and score it on EPISODES tracks."""
    if agent:
        driver = Agent.load(agent)
    else:
        env = ProtoObjectObservation(gym.make("CarRacing-v0"))
        policy = AttentionPolicy(env.observation_space, env.action_space)
        # To save time, training gives up on a car that finds no new road for half a second.
        driver = evolve(Agent(env, policy), out, generations=generations, patience=25, seed=seed)
        print(f"Saved {out / 'agent.npz'}, with {driver.num_params:,} parameters.")

    print(evaluate(driver, episodes))
    watch(driver, out / "agent.gif")
    print(f"Saved {out / 'agent.gif'}.")


if __name__ == "__main__":
    typer.run(main)
