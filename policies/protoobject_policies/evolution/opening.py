"""The race with which evolution opens, by default, for an agent that starts from zero.

A single search from zero attention keeps the first object and the first pace that it happens on.
"""

from typing import Any

from gymnasium.spaces import Box

from protoobject_policies.agent import Agent
from protoobject_policies.evolution.search import Search
from protoobject_policies.policies import AttentionPolicy

_STANDING_GENERATIONS, _STANDING_STEPS = 5, 150
_SEEING = {"wrappers": 0.15, "attention": 0.3, "attention_bias": 0.3}
# Without these, every start would hold one choice of action for the whole episode.
_CHOOSING = {"recurrent": 0.5, "output": 0.3}


def is_from_zero(agent: Agent) -> bool:
    """Whether the paper's policy has been given no segmentation, attention or action."""
    policy, blocks = agent.policy, ("attention", "output", "output_bias")
    if not isinstance(policy, AttentionPolicy):
        return False
    return not agent.wrapper_params.any() and not any(policy.block(x).any() for x in blocks)


def opening(agent: Agent, then: Search) -> list[dict[str, Any]]:
    """Return stages that race scattered starts down to one, which goes on with `then`."""
    smooth = isinstance(agent.policy.action_space, Box)
    plain = {"episodes": 1, "sigma": 0.04, "subspace": False}
    standing = plain | {
        "after": 0,
        "max_steps": min(_STANDING_STEPS, then.max_steps or _STANDING_STEPS),
        "step_sizes": dict.fromkeys([*_SEEING, "output"], 0) | {"output_bias": 15},
    }
    scattered = plain | {
        "after": _STANDING_GENERATIONS * smooth,
        "max_steps": then.max_steps,
        "starts": 24,
        "scatter": _SEEING if smooth else _SEEING | _CHOOSING,
        "step_sizes": {"attention": 6, "attention_bias": 6, "output": 2, "output_bias": 2},
    }
    fewer = {
        "after": 30,
        "starts": 8,
        "heat": 12,
        "population": 24,
        "subspace": {"size": 16, "every": 20},
        "step_sizes": {"wrappers": 0.1, "attention": 3, "attention_bias": 3, "input": 2},
    }
    few = {"after": 50, "starts": 3, "heat": 40}
    winner = dict(then) | {"after": 70}
    return [standing] * smooth + [scattered, fewer, few, winner]
