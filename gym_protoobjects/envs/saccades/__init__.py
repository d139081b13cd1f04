"""Classification by glimpses: the task of Hazan, Harel and Meir's artificial visual system."""

from gym_protoobjects.envs.saccades.env import SaccadeClassification, SaccadeClassificationVector

__all__ = ["SaccadeClassification", "SaccadeClassificationVector"]
