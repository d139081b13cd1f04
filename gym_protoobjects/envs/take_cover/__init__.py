"""Doom Take Cover on ViZDoom, with the settings of the published scores."""

from gym_protoobjects.envs.take_cover.env import TakeCover

__all__ = ["TakeCover"]
