"""What an agent sees: proto-object observations, and environments to try them on."""

from gym_protoobjects import envs

__all__ = ["envs"]
