"""Imports of optional dependencies."""

import importlib
from types import ModuleType

from gymnasium.error import DependencyNotInstalled


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of this distribution installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise DependencyNotInstalled(
            f'{error.name} is not installed; run: pip install "gym-protoobjects[{extra}]"'
        ) from error
