"""From starting Python to a first result. Each row's peer is its time limit."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from harness import Row, seconds_per_call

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


def rows() -> Iterator[Row]:
    observe = seconds_per_call(lambda: python("-c", OBSERVE), rounds=3)
    yield Row("Start to first observation", observe, "Limit", 1.5, 1)
    usage = seconds_per_call(lambda: python("-m", "protoobject_policies", "--help"), rounds=3)
    yield Row("protoobjects --help", usage, "Limit", 0.5, 1)
    for name, program, limit in (
        ("a first observation", OBSERVE, 5),
        ("car, wrapper and policy", ACT, 20),
    ):
        with tempfile.TemporaryDirectory() as empty:
            started = time.perf_counter()
            python("-c", program, NUMBA_CACHE_DIR=empty)
            yield Row(f"Cold cache: {name}", time.perf_counter() - started, "Limit", limit, 1)
