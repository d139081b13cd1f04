"""Reading what earlier releases wrote."""

from copy import deepcopy
from typing import Any

from gym_protoobjects import FEATURES
from gym_protoobjects.wrappers.object_form import UNNAMED

_SET_POLICIES = ("AttentionPolicy", "PoolingPolicy")


def upgrade_agent(description: dict[str, Any], version: int) -> dict[str, Any]:
    """Return an agent's description, of this format version, in the present one."""
    description = deepcopy(description)
    if version < 2:
        for side in ("observation_space", "action_space"):
            _type_discretes(description[side])
        _name_columns(description)
    return description


def _type_discretes(space: dict[str, Any]) -> None:
    if space.get("type") == "Discrete":
        space.setdefault("dtype", "int64")
    parts = space.get("spaces", [space["space"]] if "space" in space else [])
    for part in parts.values() if isinstance(parts, dict) else parts:
        _type_discretes(part)


def _name_columns(description: dict[str, Any]) -> None:
    """Version 1 took any row's first columns for an object's, and ignored other entries."""
    space, policy = description["observation_space"], description["policy"]
    entries = space.get("spaces", {})
    if policy["name"] in _SET_POLICIES and "mask" in entries:
        space["spaces"] = {key: entries[key] for key in entries if key in ("objects", "mask")}
        for wrapper in description["wrappers"]:
            if wrapper["options"].get("keep_others"):
                wrapper["options"]["keep_others"] = False
    rows = entries.get("objects", space)
    rows = rows.get("space", rows)
    has_rows = rows["type"] == "Box" and (rows is not space or len(rows["shape"]) == 2)
    if has_rows and not policy["options"].get("grid"):
        width = rows["shape"][-1]
        rows["columns"] = [*FEATURES, "vx", "vy", *[UNNAMED] * min(width, 2**16)][:width]
