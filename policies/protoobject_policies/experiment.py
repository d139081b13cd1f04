"""From a config to an untrained agent, and from there to a trained one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.config import Design, locate, read_config, settings_of_run, validated
from protoobject_policies.files import AnyPath
from protoobject_policies.general import General
from protoobject_policies.policies import Policy, TablePolicy
from protoobject_policies.tasks.proof import prove
from protoobject_policies.tasks.reading import read_recipe
from protoobject_policies.tasks.recipe import Part, Recipe, evolvable
from protoobject_policies.training.learner import Settings
from protoobject_policies.training.loop import Callback, train


def load_experiment(
    source: AnyPath,
    *,
    start: AnyPath | None = None,
    env_options: Mapping[str, Any] | None = None,
    changes: Mapping[str, Any] | None = None,
    **overrides: Any,
) -> tuple[Agent, Settings]:
    """Return the untrained agent and the settings to `train` it with.

    Args:
        source: A preset's name, a TOML file, a run's directory, or the id of a pixel environment,
            which gets the general recipe; or the paper's agent, given a setting of evolution's.
        start: An agent's name or path, to take the starting parameters from. Unlike a config's own
            `start`, it comes after the config's `params` and `[blocks]`.
        env_options: Added to the environment's options.
        changes: New values for any keys of the config, such as `{"policy.k": 3}`.
        **overrides: Replace settings of the learner's, in every stage.
    """
    path, changes = locate(source), {**(changes or {}), **overrides}
    if path and path.is_dir():
        if start is not None:
            raise ValueError(f"{path} is a run, which has its own start")
        return Agent.load(path).on(**env_options or {}), settings_of_run(path, changes)
    design, settings = read_config(source, changes, start)
    name = design.start if start is None else start
    origin = None if name is None else Agent.load(name)
    recipe = _recipe(design, settings, origin, env_options or {})
    policy = _policy(design, settings, origin)
    agent, settings = (
        (Agent.build(recipe, policy), settings) if origin else settings.experiment(recipe, policy)
    )
    given = agent.wrapper_params
    _set_blocks(agent.policy, design.blocks)
    if origin:
        try:
            agent.inherit(origin)
        except ValueError as error:
            raise ValueError(f"cannot start from {name}: {error}") from error
        if start is None:
            _set_blocks(agent.policy, design.blocks)
            _keep_given_params(agent, recipe, given)
    return agent, settings


def learn(
    source: AnyPath | gym.Env,
    out: AnyPath | None = None,
    *,
    start: AnyPath | None = None,
    env_options: Mapping[str, Any] | None = None,
    changes: Mapping[str, Any] | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **overrides: Any,
) -> Agent:
    """Do as `protoobjects train` does, and return the best agent on validation seeds.

    Args:
        source: As for `load_experiment`; or an environment from `gym.make`, with any wrappers of
            yours on, which gets the general recipe.
        out: The run's directory. If it holds this run already, training resumes.
        start: As for `load_experiment`.
        env_options: Likewise.
        changes: Likewise.
        progress: Whether to show a progress bar.
        callback: As for `train`.
        **overrides: Settings, such as `steps`, `minutes` and `seed`.

    Example:
        >>> agent = learn("CarRacing-v0", steps=7_000, validation_episodes=1, progress=False)
    """
    if not isinstance(source, gym.Env):
        agent, settings = load_experiment(
            source, start=start, env_options=env_options, changes=changes, **overrides
        )
    elif start is not None or env_options or changes:
        raise ValueError(
            "start, env_options and changes go with an id or a config, not an environment"
        )
    else:
        recipe, general = read_recipe(source), validated(General, overrides, "")
        prove(source, recipe)
        agent, settings = general.experiment(recipe.tuned_as(source), Part(TablePolicy))
    return train(agent, settings, out, progress=progress, callback=callback)


def _recipe(
    design: Design, settings: Settings, start: Agent | None, env_options: Mapping[str, Any]
) -> Recipe:
    """Wrappers that the config leaves out are the starting agent's, or else the learner's."""
    if design.wrappers is not None:
        wrappers = tuple(
            Part.find(x.name, x.model_extra or {}, gym.Wrapper) for x in design.wrappers
        )
    elif start:
        wrappers = start.recipe.wrappers
    else:
        wrappers = tuple(Part.find(name, {}, gym.Wrapper) for name in settings.WRAPPERS)
    recipe = Recipe(design.env, {**design.env_options, **env_options}, wrappers)
    if start and start.recipe.is_on(recipe.registration().id):
        return replace(recipe, options=start.recipe.options | recipe.options)
    return recipe


def _policy(design: Design, settings: Settings, start: Agent | None) -> Part:
    options = design.policy.model_extra or {}
    if design.policy.name or not start:
        return Part.find(design.policy.name or settings.POLICY, options, Policy)
    own = Part(type(start.policy), start.policy.options).describe()
    return Part.find(own["name"], own["options"] | options, Policy)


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
