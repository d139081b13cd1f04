"""What acts and learns: policies, agents, evolution, PPO, REINFORCE and the command line."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `protoobjects --help` needs no Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
