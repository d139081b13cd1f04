"""One recipe for any game: calibrate the wrappers, and train a `TablePolicy` by PPO."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, SupportsFloat

import gymnasium as gym
import numpy as np
from pydantic import Field, model_validator

from gym_protoobjects import (
    EgocentricObservation,
    ObjectForm,
    ObjectVelocityObservation,
    ProtoObjectObservation,
)
from gym_protoobjects.vision.colours import MAX_COLOURS, codes_of, to_text
from gym_protoobjects.wrappers.egocentric import NoPlayerWarning
from gym_protoobjects.wrappers.spell import random_play
from protoobject_policies.agent import Agent
from protoobject_policies.evolution.runner import Evolution
from protoobject_policies.policies import AttentionPolicy
from protoobject_policies.policies.cues import FULL_SPEED
from protoobject_policies.policies.table import TablePolicy
from protoobject_policies.ppo.settings import PPO
from protoobject_policies.rollouts import seeds
from protoobject_policies.tasks.recipe import Part, Recipe
from protoobject_policies.training.learner import Settings
from protoobject_policies.training.record import read_record
from protoobject_policies.values import alike, plain

DEFAULT_STEPS = 1_000_000
_DECISIONS_PER_SECOND = 10
_LEAST_DECISIONS = 40  # in an episode of random play
_MAX_REPEAT = 3
_TRIAL_STEPS = 400
_MAX_GRAIN = 0.0125  # of the frame's width
_LASTING_SHARE = 0.7  # of the objects, whose colours recur from episode to episode in most games
_FOUND = {"steps_before", "own_wrappers", "calibrated"}
_CALIBRATED_OPTIONS = ("grain", "colours")


class General(PPO):
    """`PPO` with the defaults of the general recipe. With no limit, it stops at a million steps.

    If you give `validation_episodes`, then `validation_share` is 0 unless you give that too.

    Attributes:
        vision: Options of `ProtoObjectObservation` that calibration keeps as they are given.
        own_wrappers: How many of the agent's wrappers are the task's own, and were not calibrated.
        calibrated: The policy's options that calibration chose.
    """

    WRAPPERS: ClassVar = ()
    POLICY: ClassVar = "TablePolicy"

    generations: int = Field(default=10**7, ge=1, le=10**7)
    validate_every: int = Field(default=50, ge=1)
    validation_episodes: int = Field(default=10, ge=1, le=len(seeds.VALIDATION))
    validation_share: float = Field(default=0.1, ge=0, le=1)
    stretch: int | None = Field(default=64, ge=1, le=2**16)
    epochs: int = Field(default=4, ge=1, le=1000)
    batches: int = Field(default=2, ge=1)
    learning_rate: float = Field(default=0.0007, gt=0, le=1)
    half_life: float = Field(default=40, gt=0)
    slowing: Literal["exponential", "harmonic"] = "harmonic"
    divergence: float | None = Field(default=0.05, gt=0)
    averaging: float = Field(default=0.95, ge=0, lt=1)
    discount: float = Field(default=0.99, ge=0, le=1)
    trace: float = Field(default=0.9, ge=0, le=1)
    steadiness: float = Field(default=0.95, ge=0, lt=1)
    entropy: float = Field(default=0.004, ge=0, le=1000)
    novelty: float = Field(default=0.1, ge=0, le=1000)
    squash: bool = True
    lives: bool = True
    temperatures: tuple[float, ...] = Field(default=(0.0, 0.5), min_length=1)
    vision: dict[str, Any] = Field(default_factory=dict)
    own_wrappers: int | None = Field(default=None, ge=0)
    calibrated: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _dependent_defaults(self) -> Self:
        if not self.model_fields_set & {"steps", "minutes", "generations"}:
            vars(self)["steps"] = DEFAULT_STEPS  # A default, and so not among the fields set.
        if self.model_fields_set & {"validation_episodes", "validation_share"} == {
            "validation_episodes"
        }:
            vars(self)["validation_share"] = 0.0
        return self

    def experiment(self, recipe: Recipe, policy: Part) -> tuple[Agent, Settings]:
        """Calibrate the wrappers of a `TablePolicy`, and count the steps that this took."""
        if policy.cls is not TablePolicy:
            return super().experiment(recipe, policy)
        agent, steps = general_agent(recipe, self.seed, self.vision, **policy.options)
        chosen = tuple(name for name in _CALIBRATED_OPTIONS if name not in policy.options)
        found = {"steps_before": steps, "own_wrappers": len(recipe.wrappers), "calibrated": chosen}
        return agent, self.model_copy(update=found)

    def resuming(self, agent: Agent, directory: Path) -> tuple[Agent, Settings]:
        """Return the run's own agent in place of one that was calibrated on the same task.

        Another release, or a game that does not repeat itself, would not calibrate alike.
        """
        record, own = read_record(directory), Agent.load(directory)
        if self.own_wrappers is None or _task(own, self.own_wrappers) != _task(
            agent, self.own_wrappers
        ):
            return agent, self
        is_paper = len(own.recipe.wrappers) == 1 and type(own.policy) is AttentionPolicy
        if record["method"] == "Evolution" and is_paper and not self.own_wrappers:
            # The first release evolved the paper's agent for a bare id.
            limits = {name: getattr(self, name) for name in self.model_fields_set - _FOUND}
            return own, Evolution(**record["training"] | limits)
        given = [
            {name: value for name, value in x.policy.options.items() if name not in self.calibrated}
            for x in (own, agent)
        ]
        if record["training"].get("own_wrappers") is None or not alike(*given):
            return agent, self
        return own, self.model_copy(update={"steps_before": record["training"]["steps_before"]})


def _task(agent: Agent, wrappers: int) -> tuple[str, Any]:
    recipe = agent.recipe
    described = replace(recipe, id="", wrappers=recipe.wrappers[:wrappers]).describe()
    return recipe.id.rpartition(":")[2], plain(described)


class _Counter(gym.Wrapper):
    steps = 0

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self.steps += 1
        return self.env.step(action)


def general_agent(
    recipe: Recipe, seed: int, vision: Mapping[str, Any], **options: Any
) -> tuple[Agent, int]:
    """Return an untrained agent for a task, and the steps that it took to calibrate it.

    Args:
        recipe: The task. Its wrappers stay, under those that this adds.
        seed: The run's.
        vision: For the `ProtoObjectObservation`.
        **options: For the `TablePolicy`.
    """
    seed = int(seeds.training_seeds(seed, 0, 1)[0])
    parts = list(recipe.wrappers)
    with recipe.make() as task, warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=NoPlayerWarning)
        env: gym.Env = task
        trial = 0
        if ObjectForm.find(env.observation_space) is None:
            repeat, trial = _action_repeat(task, seed)
            if repeat > 1:
                env = gym.wrappers.RepeatAction(env, repeat)
                parts.append(Part(gym.wrappers.RepeatAction, {"num_repeats": repeat}))
        env = counter = _Counter(env)
        if ObjectForm.find(env.observation_space) is None:
            given = Part.find("ProtoObjectObservation", vision, gym.Wrapper).options
            env = objects = ProtoObjectObservation.calibrated(env, seed, **given)
            parts.append(Part(ProtoObjectObservation, objects.options))
        if "vx" not in ObjectForm.of(env.observation_space).columns:
            env = ObjectVelocityObservation(env, FULL_SPEED)
            parts.append(Part(ObjectVelocityObservation, {"full_speed": FULL_SPEED}))
        watched = _Watcher(env)
        if "dx" not in ObjectForm.of(env.observation_space).columns:
            ego = EgocentricObservation.calibrated(watched, seed)
            parts.append(
                Part(EgocentricObservation, {"player": ego.player, "scenery": ego.scenery})
            )
    found = {"grain": watched.grain(), "colours": watched.colours(), "seed": seed}
    agent = Agent.build(replace(recipe, wrappers=tuple(parts)), Part(TablePolicy, found | options))
    return agent, trial + counter.steps


def _action_repeat(env: gym.Env, seed: int) -> tuple[int, int]:
    """How long to hold an action, from the game's pace and length; and the steps that this took."""
    game = env.unwrapped
    skip = getattr(game, "_frameskip", None) or getattr(game, "frame_skip", 1)
    pace = (env.metadata.get("render_fps") or 0) / np.mean(skip)
    repeat = min(int(pace / _DECISIONS_PER_SECOND + 0.5), _MAX_REPEAT)
    if repeat <= 1 or _is_repeated(env):
        return 1, 0
    episodes = sum(moment.action is None for moment in islice(random_play(env, seed), _TRIAL_STEPS))
    return max(1, min(repeat, _TRIAL_STEPS // (episodes * _LEAST_DECISIONS))), _TRIAL_STEPS


def _is_repeated(env: gym.Env) -> bool:
    return any(word in str(env) for word in ("Repeat", "Skip", "AtariPreprocessing"))


class _Watcher(gym.ObservationWrapper):
    """Notes the objects' speeds, and which colours each episode has."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._form = ObjectForm.of(env.observation_space)
        self._velocity = self._form.indices(["vx", "vy"])
        self._episodes: list[list[np.ndarray]] = []

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._episodes.append([])
        return super().reset(**options)

    def observation(self, observation: Any) -> Any:
        self._episodes[-1].append(self._form.rows(observation))
        return observation

    def grain(self) -> float:
        """The usual step of the fastest thing in view, if that is finer than an Atari game's."""
        frames = [rows[:, self._velocity] for episode in self._episodes for rows in episode]
        speeds = FULL_SPEED * np.array([abs(frame).max(initial=0) for frame in frames])
        moving = speeds[speeds > 1e-4]
        return round(min(float(np.median(moving)), _MAX_GRAIN), 5) if moving.size else _MAX_GRAIN

    def colours(self) -> list[str] | None:
        """The colours that last from episode to episode; None if nearly all do."""
        episodes = [codes_of(np.concatenate(episode)) for episode in self._episodes]
        if len(episodes) < 3:
            return None
        codes, counts = np.unique(np.concatenate([*map(np.unique, episodes)]), return_counts=True)
        lasting = codes[2 * counts > len(episodes)]
        if np.isin(np.concatenate(episodes), lasting).mean() >= _LASTING_SHARE:
            return None
        return [to_text(code) for code in lasting[:MAX_COLOURS].tolist()] or ["#000000"]
