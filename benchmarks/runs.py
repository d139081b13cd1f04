"""Timing a short run of any way of learning."""

import tempfile
from itertools import pairwise

from protoobject_policies import Agent, train
from protoobject_policies.training.checkpoint import Checkpoint
from protoobject_policies.training.learner import Settings


def seconds_per_run_step(agent: Agent, settings: Settings) -> float:
    """Wall time over steps in the fastest generation, with the optimiser, resets and messages."""
    with tempfile.TemporaryDirectory() as out:
        train(agent, settings, out, progress=False)
        log = Checkpoint.read(out).log[:-1]  # The last also validates.
    return min((b.seconds - a.seconds) / (b.steps - a.steps) for a, b in pairwise(log))
