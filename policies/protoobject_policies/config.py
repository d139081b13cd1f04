"""Experiments as TOML: a preset's name, an environment's id, or a user's own file."""

import importlib
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

import protoobject_policies
from protoobject_policies.agent import SHIPPED, Agent, shipped_agents
from protoobject_policies.errors import explain, suggest
from protoobject_policies.evolution.runner import Evolution
from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.general import General, general_experiment
from protoobject_policies.policies import Policy, TablePolicy
from protoobject_policies.tasks.proof import prove
from protoobject_policies.tasks.reading import read_recipe
from protoobject_policies.tasks.recipe import Part, Recipe, evolvable
from protoobject_policies.training.learner import Settings
from protoobject_policies.training.loop import train
from protoobject_policies.training.record import SETTINGS, read_record

PRESETS = Path(__file__).parent / "presets"
MAX_CONFIG_BYTES = 2**20
# The table that holds a way of learning's settings, and the public name of their class.
_METHODS = {"evolution": "Evolution", "general": "General", "ppo": "PPO", "reinforce": "Reinforce"}


class _Part(BaseModel):
    """A class's name; every other key is one of its options."""

    model_config = ConfigDict(extra="allow")
    name: str

    def find(self, base: type) -> Part:
        import_named(self.name)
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
    general: dict[str, Any] | None = None
    ppo: dict[str, Any] | None = None
    reinforce: dict[str, Any] | None = None


def presets() -> list[str]:
    """Return the names of the presets."""
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_experiment(
    source: AnyPath,
    *,
    start: AnyPath | None = None,
    env_options: Mapping[str, Any] | None = None,
    **overrides: Any,
) -> tuple[Agent, Settings]:
    """Return the untrained agent and the settings to `train` it with.

    Args:
        source: A preset's name, a TOML file, a run's directory, or the id of a pixel environment,
            which gets the general recipe; or the paper's agent, given a setting of evolution's.
        start: An agent's name or path, to take the starting parameters from. Unlike a config's own
            `start`, it comes after the config's `params` and `[blocks]`.
        env_options: Added to the environment's options.
        **overrides: Replace settings, in every stage.
    """
    path = locate(source)
    if path and path.is_dir():
        if start is not None:
            raise ValueError(f"{path} is a run, which has its own start")
        return _of_run(path, env_options or {}, overrides)
    table: dict[str, Any] = _read(path) if path else {"env": str(source)}
    is_general = not path and overrides.keys() <= General.model_fields.keys()
    if is_general and (start is None or isinstance(Agent.load(start).policy, TablePolicy)):
        table["general"] = {}
    if key := min(table.keys() & Evolution.model_fields.keys(), default=None):
        raise ValueError(f"the setting {key} belongs under [evolution]")
    config = _validated(_Config, table, "")
    if config.ppo and isinstance(config.ppo.get("teacher"), str):
        config.ppo["teacher"] = _beside(path, config.ppo["teacher"])
    settings = _settings(config, overrides)
    origin = _beside(path, config.start) if start is None and config.start else start
    source_agent = None if origin is None else Agent.load(origin)
    recipe, policy = _parts(config, source_agent, env_options or {})
    if isinstance(settings, General) and policy.cls is TablePolicy and not source_agent:
        agent, settings = general_experiment(recipe, settings, **policy.options)
    else:
        agent = Agent.build(recipe, policy)
    given = agent.wrapper_params
    _set_blocks(agent.policy, config.blocks)
    if source_agent:
        try:
            agent.inherit(source_agent)
        except ValueError as error:
            raise ValueError(f"cannot start from {start or config.start}: {error}") from error
        if start is None:
            _set_blocks(agent.policy, config.blocks)
            _keep_given_params(agent, recipe, given)
    return agent, settings


def learn(
    source: AnyPath | gym.Env,
    out: AnyPath | None = None,
    *,
    start: AnyPath | None = None,
    env_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **overrides: Any,
) -> Agent:
    """Do as `protoobjects train` does, and return the best agent on validation seeds.

    Args:
        source: As for `load_experiment`; or an environment from `gym.make`, with any wrappers of
            yours on, which gets the general recipe.
        out: The run's directory. If it holds this run already, training resumes.
        start: As for `load_experiment`.
        env_options: Likewise.
        progress: Whether to show a progress bar.
        **overrides: Settings, such as `steps`, `minutes` and `seed`.

    Example:
        >>> agent = learn("CartPole-v1", steps=20_000)
    """
    if not isinstance(source, gym.Env):
        agent, settings = load_experiment(source, start=start, env_options=env_options, **overrides)
        return train(agent, settings, out, progress=progress)
    if start is not None or env_options:
        raise ValueError("start and env_options go with an id or a config, not an environment")
    recipe, settings = read_recipe(source), _validated(General, overrides, "")
    prove(source, recipe)
    return train(*general_experiment(recipe.tuned_as(source), settings), out, progress=progress)


def _of_run(
    path: Path, env_options: Mapping[str, Any], overrides: Mapping[str, Any]
) -> tuple[Agent, Settings]:
    record = read_record(path)
    methods = {name: table for table, name in _METHODS.items()}
    if record.get("method") not in methods:
        raise ValueError(f"{path} learns by {record.get('method')}; resume it from its own program")
    method = getattr(protoobject_policies, record["method"])
    table = method.from_run(record["training"], path)
    if overrides.keys() & {"steps", "minutes", "generations"}:  # A new budget replaces the old.
        table |= {"steps": None, "minutes": None}
    table = _overridden(table, overrides)
    settings = _validated(method, table, f"{methods[record['method']]}.")
    return Agent.load(path).on(**env_options), settings


def locate(source: AnyPath) -> Path | None:
    """Return the config or the run that `source` names; None if it is an environment's id."""
    if source in presets():
        return PRESETS / f"{source}.toml"
    path = user_path(source)
    if path.is_file() or path.suffix.lower() == ".toml" or (path / SETTINGS).is_file():
        return path
    if path.is_absolute() or str(source).startswith(".") or (path.is_dir() and path.parent.name):
        raise FileNotFoundError(f"{path} is no config, and no run: it has no {SETTINGS}")
    if str(source).islower() and ":" not in str(source) and (hint := suggest(path.name, presets())):
        raise ValueError(f"there is no preset {str(source)!r}{hint}")
    return None


def _beside(config: Path | None, agent: str) -> str | Path:
    """An agent that a config names is looked for in its own folder, then among the shipped ones."""
    if config and (config.parent / agent).exists():
        return config.parent / agent
    own = config and config.parent != PRESETS and Path(agent).exists()
    return SHIPPED / f"{agent}.npz" if agent in shipped_agents() and not own else agent


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise ValueError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes, too large for a config")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, which TOML requires; save it so") from error
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from error


def import_named(name: str) -> None:
    """A config is its user's own program, unlike an agent file, so `module:Name` is imported."""
    if ":" in name:
        importlib.import_module(name.partition(":")[0])


def _settings(config: _Config, overrides: Mapping[str, Any]) -> Settings:
    named = [method for method in _METHODS if getattr(config, method) is not None] or ["evolution"]
    if len(named) > 1:
        raise ValueError(f"a config has one of [{named[0]}] and [{named[1]}], not both")
    table = _overridden(getattr(config, named[0]) or {}, overrides)
    stages = table.get("stages")
    for each in [table, *(stages if isinstance(stages, list) else [])]:
        import_named(str(each.get("optimizer")) if isinstance(each, dict) else "")
    return _validated(getattr(protoobject_policies, _METHODS[named[0]]), table, f"{named[0]}.")


def _overridden(table: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Replace settings in every stage. Another optimiser does not take the old one's options."""
    stages = table.get("stages")
    if not (isinstance(stages, list) and all(isinstance(stage, dict) for stage in stages)):
        stages = []
    optimizer, kept = Evolution().describe()["optimizer"], []
    for stage in [table, *stages]:
        optimizer = stage.get("optimizer", optimizer)
        dropped = ["optimizer_options"] * (overrides.get("optimizer", optimizer) != optimizer)
        kept.append({k: v for k, v in stage.items() if k not in [*overrides, *dropped]})
    return kept[0] | ({"stages": kept[1:]} if stages else {}) | dict(overrides)


def _parts(
    config: _Config, start: Agent | None, env_options: Mapping[str, Any]
) -> tuple[Recipe, Part]:
    """What the config leaves out is as in the starting agent, or else as in the paper."""
    if config.wrappers is not None:
        wrappers = tuple(wrapper.find(gym.Wrapper) for wrapper in config.wrappers)
    elif start:
        wrappers = start.recipe.wrappers
    else:
        default = (
            []
            if (config.reinforce, config.general) != (None, None)
            else [_Part(name="ProtoObjectObservation")]
        )
        wrappers = tuple(wrapper.find(gym.Wrapper) for wrapper in default)
    if config.policy is None and start:
        policy = Part(type(start.policy), start.policy.options)
    else:
        policy = (
            config.policy
            or _Part(name="AttentionPolicy" if config.general is None else "TablePolicy")
        ).find(Policy)

    import_named(config.env)
    options = {**config.env_options, **env_options}
    recipe = Recipe(config.env, options, wrappers)
    if start and start.recipe.is_on(recipe.registration().id):
        recipe = replace(recipe, options=start.recipe.options | options)
    return recipe, policy


def _keep_given_params(agent: Agent, recipe: Recipe, given: NDArray) -> None:
    """Put back the starting values of each wrapper that the config gives `params`."""
    parts = [part for part in recipe.wrappers if part.is_evolvable]
    chosen = ["params" in part.options for part in parts]
    if any(chosen):
        with recipe.make() as env:
            sizes = [wrapper.num_params for wrapper in evolvable(env)]
        agent.wrapper_params = np.where(np.repeat(chosen, sizes), given, agent.wrapper_params)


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
