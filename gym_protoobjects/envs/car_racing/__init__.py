"""A compiled CarRacing simulator, with the look of v0 or of v3."""

from gym_protoobjects.envs.car_racing.env import CarRacing, FastCarRacing

__all__ = ["CarRacing", "FastCarRacing"]
