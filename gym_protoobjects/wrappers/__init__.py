"""Gymnasium adapters over `gym_protoobjects.vision`."""

from gym_protoobjects.wrappers.egocentric import EgocentricObservation
from gym_protoobjects.wrappers.foveated import FoveatedObservation
from gym_protoobjects.wrappers.object_form import ObjectForm
from gym_protoobjects.wrappers.overlay import ProtoObjectOverlay
from gym_protoobjects.wrappers.patch import PatchObservation
from gym_protoobjects.wrappers.proto_object import ProtoObjectObservation
from gym_protoobjects.wrappers.vector import VectorProtoObjectObservation
from gym_protoobjects.wrappers.velocity import ObjectVelocityObservation

__all__ = [
    "EgocentricObservation",
    "FoveatedObservation",
    "ObjectForm",
    "ObjectVelocityObservation",
    "PatchObservation",
    "ProtoObjectObservation",
    "ProtoObjectOverlay",
    "VectorProtoObjectObservation",
]
