"""The foveated reservoir agent of Hazan, Harel and Meir, which learns saccades from reward."""

from protoobject_policies.saccades.policy import ReservoirPolicy
from protoobject_policies.saccades.reinforce import Reinforce
from protoobject_policies.saccades.scoring import Accuracy, accuracy

__all__ = ["Accuracy", "Reinforce", "ReservoirPolicy", "accuracy"]
