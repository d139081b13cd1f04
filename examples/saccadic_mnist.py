"""Learn where to look at a digit and what to call it, from reward alone, in under a minute."""

import argparse
import sys
from pathlib import Path

import gymnasium as gym

from protoobject_policies import Agent, Reinforce, ReservoirPolicy, train
from protoobject_policies.saccades import accuracy
from protoobject_policies.saccades.figures import plot_gaze_paths

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", metavar="DIR", help="MNIST's four files; by default, downloaded once")
parser.add_argument("--fovea", type=int, choices=(5, 9), default=5, help="its side in pixels")
parser.add_argument("--seed", type=int, default=0, help="of the reservoir and of training")
parser.add_argument("--generations", type=int, default=30, help="of 20,480 trials each")
parser.add_argument("--out", type=Path, default="runs/saccades", help="for the agent and picture")
args = parser.parse_args()

try:
    settings = Reinforce(seed=args.seed, generations=args.generations, anneal=args.generations)
    env = gym.make("SaccadeMNIST-v0", data=args.data, fovea=args.fovea)
    policy = ReservoirPolicy(env.observation_space, env.action_space, seed=args.seed)
except (OSError, ValueError) as error:
    sys.exit(f"error: {error}")

agent = train(Agent(env, policy), settings)

stem = args.out / f"fovea-{args.fovea}-seed-{args.seed}"
agent.save(f"{stem}.npz")
plot_gaze_paths(agent, f"{stem}.png")
print(f"saved the agent as {stem}.npz and its gaze paths as {stem}.png")

score = accuracy(agent, "test")
print("recall", ", ".join(f"{digit}: {share:.0%}" for digit, share in score.recall.items()))
print(f"test accuracy {score.mean:.1%}")
