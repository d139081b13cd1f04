"""Experiments as TOML: a preset's name, an environment's id, or a user's own file."""

import importlib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

import protoobject_policies
from protoobject_policies.agent import Agent
from protoobject_policies.errors import explain, suggest
from protoobject_policies.evolution.runner import Evolution
from protoobject_policies.policies import Policy
from protoobject_policies.recipe import Part, Recipe
from protoobject_policies.training.learner import Settings

PRESETS = Path(__file__).parent / "presets"
MAX_CONFIG_BYTES = 2**20
# The table that holds a way of learning's settings, and the public name of their class.
_METHODS = {"evolution": "Evolution", "ppo": "PPO", "reinforce": "Reinforce"}


class _Part(BaseModel):
    """A class's name; every other key is one of its options."""

    model_config = ConfigDict(extra="allow")
    name: str

    def find(self, base: type) -> Part:
        _import_named(self.name)
        return Part.find(self.name, self.model_extra or {}, base)


class _Config(BaseModel):
    model_config = ConfigDict(extra="forbid")

    env: str
    env_options: dict[str, Any] = {}
    wrappers: list[_Part] | None = None
    policy: _Part | None = None
    start: str | None = None
    blocks: dict[str, list[Any]] = {}
    evolution: dict[str, Any] | None = None
    ppo: dict[str, Any] | None = None
    reinforce: dict[str, Any] | None = None


def presets() -> list[str]:
    """Return the names of the presets."""
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_experiment(
    source: str | os.PathLike[str],
    *,
    start: str | os.PathLike[str] | None = None,
    env_options: Mapping[str, Any] | None = None,
    **overrides: Any,
) -> tuple[Agent, Settings]:
    """Return the untrained agent and the settings to `train` it with.

    Args:
        source: A preset's name, a TOML file, or the id of a pixel environment, which gets the
            paper's agent and the default settings.
        start: An agent's name or path, to take the starting parameters from.
        env_options: Added to the environment's options.
        **overrides: Replace settings, in every stage.
    """
    path = _locate(source)
    table = _read(path) if path else {"env": str(source)}
    for key in sorted(table.keys() & Evolution.model_fields.keys()):
        raise ValueError(f"the setting {key} belongs under [evolution]")
    config = _validated(_Config, table, "")
    if start is None and config.start:
        start = _beside(path, config.start)
    if config.ppo and isinstance(config.ppo.get("teacher"), str):
        config.ppo["teacher"] = _beside(path, config.ppo["teacher"])
    settings = _settings(config, overrides)
    return _agent(config, None if start is None else Agent.load(start), env_options or {}), settings


def _locate(source: str | os.PathLike[str]) -> Path | None:
    if source in presets():
        return PRESETS / f"{source}.toml"
    path = Path(source).expanduser()
    if path.is_file() or path.suffix.lower() == ".toml":
        return path
    if str(source).islower() and ":" not in str(source) and (hint := suggest(path.name, presets())):
        raise ValueError(f"there is no preset {str(source)!r}{hint}")
    return None


def _beside(config: Path | None, agent: str) -> str | Path:
    """An agent that a config names is looked for in the config's own folder first."""
    return config.parent / agent if config and (config.parent / agent).exists() else agent


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise ValueError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes, too large for a config")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, which TOML requires; save it so") from error
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from error


def _import_named(name: str) -> None:
    """A config is its user's own program, unlike an agent file, so `module:Name` is imported."""
    if ":" in name:
        importlib.import_module(name.partition(":")[0])


def _settings(config: _Config, overrides: Mapping[str, Any]) -> Settings:
    named = [method for method in _METHODS if getattr(config, method) is not None] or ["evolution"]
    if len(named) > 1:
        raise ValueError(f"a config has one of [{named[0]}] and [{named[1]}], not both")
    table = {**(getattr(config, named[0]) or {}), **overrides}
    stages = table.get("stages")
    if isinstance(stages, list) and all(isinstance(stage, dict) for stage in stages):
        table["stages"] = [{k: v for k, v in s.items() if k not in overrides} for s in stages]
        for stage in table["stages"]:
            _import_named(str(stage.get("optimizer")))
    _import_named(str(table.get("optimizer")))
    return _validated(getattr(protoobject_policies, _METHODS[named[0]]), table, f"{named[0]}.")


def _agent(config: _Config, start: Agent | None, env_options: Mapping[str, Any]) -> Agent:
    """What the config leaves out is as in the starting agent, or else as in the paper."""
    if config.wrappers is not None:
        wrappers = tuple(wrapper.find(gym.Wrapper) for wrapper in config.wrappers)
    elif start:
        wrappers = start.recipe.wrappers
    else:
        default = [] if config.reinforce is not None else [_Part(name="ProtoObjectObservation")]
        wrappers = tuple(wrapper.find(gym.Wrapper) for wrapper in default)
    if config.policy is None and start:
        policy = Part(type(start.policy), start.policy.options)
    else:
        policy = (config.policy or _Part(name="AttentionPolicy")).find(Policy)

    _import_named(config.env)
    recipe = Recipe(config.env, {**config.env_options, **env_options}, wrappers)
    with recipe.make() as env:
        agent = Agent(env, policy.cls(env.observation_space, env.action_space, **policy.options))
    agent.recipe = agent.recipe.on(config.env)
    _set_blocks(agent.policy, config.blocks)
    if start:
        agent.inherit(start)
    return agent


def _set_blocks(policy: Policy, blocks: Mapping[str, list[Any]]) -> None:
    for name, values in blocks.items():
        if name not in policy.blocks:
            raise ValueError(f"blocks names {name!r}, but the blocks are {list(policy.blocks)}")
        block = policy.block(name)
        if np.shape(values) != block.shape:
            raise ValueError(f"blocks.{name} must have shape {block.shape}, got {np.shape(values)}")
        block[:] = values
    policy.set_params(policy.params)  # Checks them, and applies any constraint.


def _validated(model: Any, values: Mapping[str, Any], prefix: str) -> Any:
    try:
        return model(**values)
    except ValidationError as error:
        raise ValueError(explain(error, model.model_fields, prefix)) from error
