"""From starting Python to a first result. Each row's peer is its time limit."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from harness import FEW_TURNS, Row, fastest, timer

OBSERVE = """
import gymnasium as gym
from gym_protoobjects import ProtoObjectObservation
ProtoObjectObservation(gym.make("CarRacing-v0")).reset(seed=0)
"""
ACT = """
from protoobject_policies import Agent
agent = Agent.load("car-racing")
env = agent.make_env()
env.step(agent.act(env.reset(seed=0)[0]))
"""


def python(*arguments: str, **variables: str) -> None:
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)


def cold(program: str) -> None:
    with tempfile.TemporaryDirectory() as empty:
        python("-c", program, NUMBA_CACHE_DIR=empty)


def rows() -> Iterator[Row]:
    for name, start, limit in (
        ("Start to first observation", lambda: python("-c", OBSERVE), 1.5),
        ("protoobjects --help", lambda: python("-m", "protoobject_policies", "--help"), 0.5),
        ("Cold cache: a first observation", lambda: cold(OBSERVE), 5),
        ("Cold cache: car, wrapper and policy", lambda: cold(ACT), 20),
    ):
        yield Row(name, *fastest(timer(start), turns=FEW_TURNS), "Limit", limit, 1)
