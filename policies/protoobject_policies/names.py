"""Classes by name, found without importing anything that a file asks for."""

import importlib
import inspect
import sys
from typing import Any

from protoobject_policies.errors import suggest

# Where a class that is given by its bare name is looked for.
HOMES = ("gym_protoobjects", "protoobject_policies", "gymnasium.wrappers")
# Well-known packages whose import registers environment ids.
REGISTRARS = ("ale_py", "minigrid", "vizdoom.gymnasium_wrapper")
_WELL_KNOWN = (
    "minigrid.wrappers",
    "stable_baselines3.common.atari_wrappers",
    "stable_baselines3.common.monitor",
)


def imported(module: str) -> Any:
    """Return a module that a saved agent names. Importing any would let the file run code."""
    if module in (*HOMES, *REGISTRARS, *_WELL_KNOWN):
        return importlib.import_module(module)
    if module not in sys.modules:
        raise ValueError(
            f"this agent needs the module {module!r}, and loading an agent never imports one; "
            f"if you trust it, import it first (on the command line: --import {module})"
        )
    return sys.modules[module]


def find_class(name: str, base: type) -> Any:
    """Look up a subclass of `base` by its bare name, or as `module:Class`."""
    module, _, path = name.rpartition(":")
    homes = [imported(home) for home in ([module] if module else HOMES)]
    for found in homes:
        for attribute in path.split("."):
            found = getattr(found, attribute, None)
            if not inspect.isclass(found):
                break
        if inspect.isclass(found) and issubclass(found, base):
            return found
    hint = suggest(path, [known for home in homes for known in dir(home)])
    raise ValueError(f"there is no {base.__name__.lower()} called {name!r}{hint}")


def name_of(cls: type) -> str:
    """Return the name that `find_class` takes. Public names outlive a module's move."""
    if any(getattr(imported(home), cls.__name__, None) is cls for home in HOMES):
        return cls.__name__
    # A class from inside a function is found again once it is defined at the top of its module.
    return f"{cls.__module__}:{cls.__qualname__.rpartition('<locals>.')[2]}"
