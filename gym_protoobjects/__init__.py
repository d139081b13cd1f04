"""What an agent sees: proto-object observations, and environments to try them on."""

from gym_protoobjects import envs
from gym_protoobjects.vision import FEATURES, ProtoObjectExtractor, Stages
from gym_protoobjects.wrappers import (
    EgocentricObservation,
    FoveatedObservation,
    ObjectForm,
    ObjectVelocityObservation,
    PatchObservation,
    ProtoObjectObservation,
    ProtoObjectOverlay,
    VectorProtoObjectObservation,
)

__all__ = [
    "FEATURES",
    "EgocentricObservation",
    "FoveatedObservation",
    "ObjectForm",
    "ObjectVelocityObservation",
    "PatchObservation",
    "ProtoObjectExtractor",
    "ProtoObjectObservation",
    "ProtoObjectOverlay",
    "Stages",
    "VectorProtoObjectObservation",
    "envs",
]
