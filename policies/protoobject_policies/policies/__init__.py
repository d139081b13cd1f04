"""Policies: an observation and a flat parameter vector in, an action out."""

from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.attention import AttentionPolicy
from protoobject_policies.policies.base import Block, Policy
from protoobject_policies.policies.chance import RandomPolicy
from protoobject_policies.policies.pooling import PoolingPolicy
from protoobject_policies.policies.table import TablePolicy
from protoobject_policies.policies.trainable import Model, Stretch, TrainablePolicy

__all__ = [
    "ActionMap",
    "AttentionPolicy",
    "Block",
    "Model",
    "Policy",
    "PoolingPolicy",
    "RandomPolicy",
    "Stretch",
    "TablePolicy",
    "TrainablePolicy",
]
