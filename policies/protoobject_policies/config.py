"""Reading a config: a preset's name, an environment's id, or a user's own TOML file."""

import importlib
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

import protoobject_policies
from protoobject_policies.agent import SHIPPED, Agent, shipped_agents
from protoobject_policies.errors import explain, suggest
from protoobject_policies.evolution.runner import Evolution
from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.general import General
from protoobject_policies.names import find_class
from protoobject_policies.policies import TablePolicy
from protoobject_policies.tasks.recipe import Recipe
from protoobject_policies.training.learner import Settings
from protoobject_policies.training.record import SETTINGS, read_record

PRESETS = Path(__file__).parent / "presets"
MAX_CONFIG_BYTES = 2**20


class Named(BaseModel):
    """A class's name; every other key is one of its options."""

    model_config = ConfigDict(extra="allow")
    name: str


class _PolicyTable(Named):
    name: str = ""  # The starting agent's, or the learner's own choice.


class Design(BaseModel):
    """A config but for its learner's table."""

    model_config = ConfigDict(extra="forbid")

    env: str
    env_options: dict[str, Any] = {}
    wrappers: list[Named] | None = None
    policy: _PolicyTable = _PolicyTable()
    start: str | Path | None = None
    blocks: dict[str, list[Any]] = {}


class Config(NamedTuple):
    """What to train, and how."""

    design: Design
    settings: Settings


def presets() -> list[str]:
    """Return the names of the presets."""
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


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


def read_config(
    source: AnyPath,
    changes: Mapping[str, Any],
    start: AnyPath | None = None,
    load: Callable[[str], object] = importlib.import_module,
) -> Config:
    """Return the config that `source` names, or the one that an id stands for.

    Args:
        source: A preset's name, a file or an id.
        changes: New values by key. A dot leads into a table or a list, and a key that is none of a
            config's own is a setting of its learner's.
        start: The agent that it will start from, if the config does not say.
        load: Is called with each module that the config names as `module:Name`. A config is its
            user's own program, unlike an agent file, so by default they are imported.
    """
    path = locate(source)
    table: dict[str, Any] = _read(path) if path else {"env": str(source)}
    heads = {key: key.partition(".")[0] for key in changes}
    names = {*table, *heads.values()} - Design.model_fields.keys()
    for module in _modules(names):
        load(module)
    learners = sorted(name for name in names if learner_called(name))
    if len(learners) > 1:
        raise ValueError(f"a config has one of [{learners[0]}] and [{learners[1]}], not both")
    name = learners[0] if learners else "evolution" if path else _learner_for_id(names, start)
    learner = learner_called(name)
    if key := min(table.keys() & learner.model_fields.keys(), default=None):
        raise ValueError(f"the setting {key} belongs under [{name}]")

    own = table.pop(name, {})
    if not isinstance(own, dict):
        raise ValueError(f"{name} should be a table, written [{name}]; got {own!r:.60}")
    for holder, key in [(table, "start"), *((own, key) for key in learner.AGENTS)]:
        if isinstance(holder.get(key), str):
            holder[key] = _beside(path, holder[key])
    if "wrappers" in heads.values() and not (start or table.get("start")):
        table.setdefault("wrappers", [{"name": wrapper} for wrapper in learner.WRAPPERS])
    designed = [key for key, head in heads.items() if head in Design.model_fields]
    for key in designed:
        _assign(table, key, changes[key])
    own = _changed(learner, own, name, {k: v for k, v in changes.items() if k not in designed})

    stray = table.keys() - Design.model_fields.keys()
    design = validated(Design, table, "", _public_learners() if stray else ())
    parts = [*(design.wrappers or []), design.policy]
    for module in _modules([design.env, *(part.name for part in parts), *learner.classes(own)]):
        load(module)
    return Config(design, validated(learner, own, f"{name}."))


def game_called(source: AnyPath, options: Mapping[str, Any]) -> Recipe:
    """Return the bare game of an id or a config, having imported any module that it names."""
    return Recipe(read_config(source, {}).design.env, dict(options))


def _learner_for_id(settings: set[str], start: AnyPath | None) -> str:
    """The general recipe, unless a setting or the starting agent is only evolution's."""
    is_evolved = start is not None and not isinstance(Agent.load(start).policy, TablePolicy)
    only_evolutions = Evolution.model_fields.keys() - General.model_fields.keys()
    return "evolution" if is_evolved or settings & only_evolutions else "general"


def settings_of_run(path: Path, changes: Mapping[str, Any]) -> Settings:
    """Return the settings that a run recorded, with changes as for `read_config`."""
    record = read_record(path)
    try:
        learner = find_class(str(record.get("method")), Settings)
    except ValueError as error:
        raise ValueError(f"{path} cannot be resumed by itself: {error}") from error
    name = str(record["method"]) if ":" in record["method"] else learner.__name__.lower()
    if key := next((k for k in changes if k.partition(".")[0] in Design.model_fields), None):
        raise ValueError(f"{path} is a run, which has its own {key}")
    own = learner.from_run(record["training"], path)
    if {key.rpartition(".")[2] for key in changes} & {"steps", "minutes", "generations"}:
        own |= {"steps": None, "minutes": None}  # A new budget replaces the old.
    return validated(learner, _changed(learner, own, name, changes), f"{name}.")


def learner_called(name: str) -> Any:
    """Return the `Settings` class behind a config's table, or None if the name is no such."""
    if ":" in name:
        return find_class(name, Settings)
    for public in dir(protoobject_policies):
        if public.lower() == name and public[0].isupper():
            found = getattr(protoobject_policies, public)
            return found if issubclass(found, Settings) and found is not Settings else None
    return None


def _public_learners() -> Iterator[str]:
    return (name for name in map(str.lower, dir(protoobject_policies)) if learner_called(name))


def _modules(names: Iterable[str]) -> list[str]:
    return [name.partition(":")[0] for name in names if ":" in name]


def _changed(learner: Any, own: dict, name: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in changes.items():
        key = key.removeprefix(f"{name}.")
        if key == name:
            raise ValueError(f"{name} is a table; name a setting in it, as in {name}.seed")
        if "." in key:
            _assign(own, key, value)
    plain = {key.removeprefix(f"{name}."): value for key, value in changes.items()}
    return learner.overridden(own, {key: value for key, value in plain.items() if "." not in key})


def _assign(table: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. An entry of a list goes by its number from 0, or by its `name`."""
    holder: Any = table
    steps = key.split(".")
    for depth, step in enumerate(steps):
        place: Any = step
        within = ".".join(steps[:depth])
        if isinstance(holder, list):
            names = [entry.get("name") if isinstance(entry, dict) else None for entry in holder]
            place = names.index(step) if names.count(step) == 1 else step
            if str(place) not in map(str, range(len(holder))):
                known = ", ".join(f"{i} {name or ''}".strip() for i, name in enumerate(names))
                raise ValueError(f"cannot set {key}: {within} has {known or 'no entries'}")
            place = int(place)
        elif not isinstance(holder, dict):
            raise ValueError(f"cannot set {key}: {within} is {holder!r:.40}, and no table")
        if depth == len(steps) - 1:
            holder[place] = deepcopy(value)
        else:
            holder = holder[place] if isinstance(holder, list) else holder.setdefault(place, {})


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


def validated(model: Any, values: Mapping[str, Any], prefix: str, also: Iterable[str] = ()) -> Any:
    """Return the pydantic model of these values, or raise ValueError with one clear line."""
    try:
        return model(**values)
    except ValidationError as error:
        raise ValueError(explain(error, [*model.model_fields, *also], prefix)) from error
