"""Timing a short run of any way of learning."""

import tempfile

from protoobject_policies import Agent, train
from protoobject_policies.training.checkpoint import Checkpoint
from protoobject_policies.training.learner import Settings


def seconds_per_run_step(agent: Agent, settings: Settings) -> float:
    """Wall time over steps, with the optimiser, resets and messages; not the workers' start."""
    with tempfile.TemporaryDirectory() as out:
        train(agent, settings, out, progress=False)
        first, *_, last, _ = Checkpoint.read(out).log  # The very last also validates.
    return (last.seconds - first.seconds) / (last.steps - first.steps)
