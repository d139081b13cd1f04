"""Policies: an observation and a flat parameter vector in, an action out."""

from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.attention import AttentionPolicy
from protoobject_policies.policies.base import Block, Policy
from protoobject_policies.policies.pooling import PoolingPolicy

__all__ = ["ActionMap", "AttentionPolicy", "Block", "Policy", "PoolingPolicy"]
