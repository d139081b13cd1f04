"""A run's settings.json, and whether a command is the one that began that run."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
from pydantic_core import to_jsonable_python

from protoobject_policies.agent import Agent
from protoobject_policies.files import FORMAT_VERSION, check_version
from protoobject_policies.migrations import upgrade_agent
from protoobject_policies.names import find_class, name_of
from protoobject_policies.policies import Policy
from protoobject_policies.tasks.recipe import Part
from protoobject_policies.training.learner import Settings
from protoobject_policies.values import alike, encode, plain

SETTINGS = "settings.json"
Record = dict[str, Any]
_INCIDENTAL = {
    "seed",
    "workers",
    "scheduler",
    "timeout",
    "steps_before",
    "own_wrappers",
    "calibrated",
}


def fingerprint(agent: Agent) -> str:
    """Return a hash of the agent's parameters, by which a run knows it again."""
    return hashlib.sha256(agent.get_params().tobytes()).hexdigest()


def record_of(agent: Agent, settings: Settings) -> Record:
    """Return what settings.json holds of a run that begins with these."""
    return {
        "format_version": FORMAT_VERSION,
        "agent": agent.describe(),
        "starting_params": fingerprint(agent),
        "method": name_of(type(settings)),
        "training": settings.describe(),
    }


def read_record(directory: Path) -> Record:
    """Return a run's record, with its agent described as in the present format."""
    path = directory / SETTINGS
    try:
        record = {"format_version": 1, **json.loads(path.read_bytes())}
        version, record["training"] = int(record["format_version"]), dict(record["training"])
        if version <= FORMAT_VERSION:
            record["agent"] = upgrade_agent(record["agent"], version)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path} is damaged, or not a run's: {error}") from error
    check_version(path, version)
    return record


def differences(before: Record, now: Record, settings: Settings) -> Iterator[str]:
    """Name each setting that may not change and has. One that a record lacks is at its default."""
    usual = _defaults(type(settings))
    there, here = (dict(_leaves(_essence(x, usual, settings.FREE))) for x in (before, now))
    for key in {**here, **there}:
        if not alike(there.get(key), here.get(key)):
            yield f"{key} is {there.get(key)} there and {here.get(key)} here"


def _defaults(learner: Any) -> Record:
    return {
        name: to_jsonable_python(field.get_default(call_default_factory=True), fallback=str)
        for name, field in learner.model_fields.items()
    }


def traits(record: Record) -> dict[str, Any]:
    """Return what was asked of a run, by a config's keys, but for its id, seed and workers."""
    agent, training = record["agent"], record["training"]
    with suppress(ValueError):  # A user's learner that is not imported has no known defaults.
        training = _defaults(find_class(record["method"], Settings)) | training
    chosen = {"seed", *training.get("calibrated", ())}
    policy = _in_full(agent["policy"], Policy)
    wrappers = agent["wrappers"][: training.get("own_wrappers")]
    found = {
        "learner": record["method"],
        "env_options": agent["env_options"],
        "wrappers": [_in_full(wrapper, gym.Wrapper) for wrapper in wrappers],
        "policy": {name: value for name, value in policy.items() if name not in chosen},
        **{name: value for name, value in training.items() if name not in _INCIDENTAL},
        "stages": [
            {name: value for name, value in stage.items() if value != training.get(name)}
            for stage in training.get("stages", ())
        ],
    }
    start = {} if "seed" in policy else {"start": record["starting_params"][:8]}
    return {key: value for key, value in _leaves(plain(found)) if value != []} | start


def _in_full(part: Record, base: type) -> Record:
    usual = {}
    with suppress(ValueError):
        usual = encode(Part(find_class(part["name"], base)).settings())
    return {"name": part["name"], **usual, **part["options"]}


def _essence(record: Record, usual: Record, free: frozenset[str]) -> Record:
    """What fixes a run's course, without whatever is at its default."""
    agent = dict(record["agent"])
    agent["env"] = agent["env"].rpartition(":")[2]
    agent["policy"] = _chosen(agent["policy"], Policy)
    agent["wrappers"] = [_chosen(wrapper, gym.Wrapper) for wrapper in agent["wrappers"]]
    del agent["observation_space"], agent["action_space"]  # They follow from the rest.

    def completed(table: Record) -> Record:
        full = {name: table.get(name, default) for name, default in usual.items()} | table
        for name, value in full.items():
            if isinstance(value, dict) and isinstance(usual.get(name), dict):
                full[name] = usual[name] | value
        return {name: value for name, value in full.items() if name not in free}

    training = completed(record["training"])
    training["stages"] = [*map(completed, training.get("stages", []))]
    return plain(
        {"method": record["method"].rpartition(":")[2], "agent": agent, "training": training}
    )


def _chosen(part: Record, base: type) -> Record:
    try:
        found = Part.find(**part, base=base)
    except ValueError:
        return part
    given = found.describe()["options"]
    usual = Part(found.cls).settings()
    chosen = {k: given[k] for k, v in found.options.items() if not alike(v, usual.get(k, ...))}
    return {"name": part["name"], "options": chosen}


def _leaves(tree: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(tree, list) and any(isinstance(item, dict) for item in tree):
        tree = dict(enumerate(tree))
    if isinstance(tree, Mapping):
        for name, value in tree.items():
            yield from _leaves(value, f"{key}.{name}".lstrip("."))
    else:
        yield key, tree
