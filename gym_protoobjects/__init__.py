"""What an agent sees: proto-object observations, and environments to try them on."""

from gym_protoobjects import envs
from gym_protoobjects.vision import FEATURES, ProtoObjectExtractor, Stages
from gym_protoobjects.wrappers import (
    ObjectVelocityObservation,
    PatchObservation,
    ProtoObjectObservation,
)

__all__ = [
    "FEATURES",
    "ObjectVelocityObservation",
    "PatchObservation",
    "ProtoObjectExtractor",
    "ProtoObjectObservation",
    "Stages",
    "envs",
]
