"""What the outer loop needs from a way of learning."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from protoobject_policies.agent import Agent
from protoobject_policies.options import Options
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.budget import Budget
from protoobject_policies.tasks.recipe import Part, Recipe


class Report(NamedTuple):
    """Episodes that were played, for training or for validation.

    Attributes:
        scores: One for each candidate or episode; the log takes their mean, interval and best.
        episodes: How many were played.
        steps: How many environment steps they took.
        worker_seconds: CPU time that they cost outside this process.
        temperature: Of a validation that tried several, the one that these scores are for.
        measures: Further columns of the log, by the names that `Row` gives them.
    """

    scores: NDArray
    episodes: int
    steps: int
    worker_seconds: float = 0.0
    temperature: float | None = None
    measures: Mapping[str, Any] = MappingProxyType({})


class Learner(ABC):
    """Improves an agent's parameters, a generation at a time, and can be put down and resumed."""

    @cached_property
    def budget(self) -> Budget:
        """`spend` steps on it as they are played, and it ends a generation that does not fit."""
        return Budget()

    @abstractmethod
    def step(self, generation: int) -> Report:
        """Learn for one generation, counted from 0."""

    @abstractmethod
    def params(self) -> NDArray:
        """Return the agent's whole parameter vector as it now stands."""

    @abstractmethod
    def validate(self) -> Report:
        """Play `params()` on the validation set, without changing anything."""

    def findings(self) -> dict[str, float]:
        """Return what the learner has found out about the task, for the run's record."""
        return {}

    @abstractmethod
    def state(self) -> Mapping[str, ArrayLike]:
        """Return all that `restore` needs. It is called every generation, and must not change."""

    @abstractmethod
    def restore(self, state: Mapping[str, NDArray]) -> None:
        """Carry on from `state()`, exactly as if never stopped."""


class Settings(Options, ABC):
    """What all ways of learning take. A run ends at the first of its limits.

    Attributes:
        seed: Fixes the whole run.
        generations: The limit on generations.
        minutes: The limit on wall-clock time, summed over resumptions.
        steps: The limit on training's environment steps.
        target: Stop once the validation score reaches this.
        validate_every: Generations between validations. A run's last generation gets one too.
        validation_episodes: The size of the validation set.
    """

    # The wrappers and the policy of a config that names none.
    WRAPPERS: ClassVar[tuple[str, ...]] = ("ProtoObjectObservation",)
    POLICY: ClassVar[str] = "AttentionPolicy"
    # The settings that name an agent, which is looked for beside the config.
    AGENTS: ClassVar[tuple[str, ...]] = ()
    # The settings that may change when a run resumes.
    FREE: ClassVar[frozenset[str]] = frozenset({"generations", "minutes", "steps", "target"})

    seed: int = Field(default=0, ge=0, lt=2**63)
    generations: int = Field(default=1000, ge=1, le=10**7)
    minutes: float | None = Field(default=None, gt=0)
    steps: int | None = Field(default=None, ge=1)
    target: float | None = None
    validate_every: int = Field(default=25, ge=1)
    validation_episodes: int = Field(default=32, ge=1, le=len(seeds.VALIDATION))

    @abstractmethod
    def learner(self, agent: Agent) -> AbstractContextManager[Learner]:
        """Start learning from the agent's present parameters, which stay as they are."""

    def experiment(self, recipe: Recipe, policy: Part) -> tuple[Agent, Settings]:
        """Return the untrained agent of a config, and the settings to train it with."""
        return Agent.build(recipe, policy), self

    @classmethod
    def overridden(cls, table: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
        """Return a config's table with these settings replaced."""
        return {**table, **overrides}

    @classmethod
    def classes(cls, table: Mapping[str, Any]) -> list[str]:
        """Return the names of the classes that a config's table asks for."""
        return []

    @classmethod
    def from_run(cls, described: Mapping[str, Any], directory: Path) -> dict[str, Any]:
        """Return the arguments for the settings that `describe` described in this directory."""
        return dict(described)

    def beginning(self, agent: Agent) -> Settings:
        """Return the settings of a new run, with any defaults that depend on its agent."""
        return self

    def resuming(self, agent: Agent, directory: Path) -> tuple[Agent, Settings]:
        """Return what to train in a directory that holds a run, and to check against that."""
        return agent, self

    def leave_in(self, directory: Path) -> None:
        """Write any further file that `from_run` needs."""

    def describe(self) -> dict[str, Any]:
        """Return the settings as plain data."""
        return self.model_dump(mode="json")
