"""From a frame to descriptors. Nothing here knows of Gymnasium."""

from gym_protoobjects.vision.extractor import ProtoObjectExtractor
from gym_protoobjects.vision.kernels import FEATURES
from gym_protoobjects.vision.stages import Stages

__all__ = ["FEATURES", "ProtoObjectExtractor", "Stages"]
