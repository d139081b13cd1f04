"""The ES runner: any environment's recipe, any wrappers and any policy."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from protoobject_policies.agent import Agent
from protoobject_policies.evolution.evolver import Course
from protoobject_policies.evolution.opening import is_from_zero, opening
from protoobject_policies.evolution.race import Race
from protoobject_policies.evolution.search import Search, Stage
from protoobject_policies.training.learner import Learner, Settings
from protoobject_policies.training.loop import Callback, train
from protoobject_policies.training.pooled import PooledSettings
from protoobject_policies.training.record import read_record

_HOW_TO_SEARCH = {*Search.model_fields, "stages"} - {"max_steps", "patience"}


class Evolution(Search, PooledSettings):
    """The settings of an evolutionary run: those of `PooledSettings` and `Search`, and `stages`.

    With no setting of the search given but `max_steps` or `patience`, an `AttentionPolicy` that
    starts from zero opens with a race of scattered starts. `starts=1` searches from one alone.

    Attributes:
        stages: Later changes to the search.
    """

    stages: tuple[Stage, ...] = ()

    def schedule(self) -> dict[int, Search]:
        """Return each stage's whole settings, by the number of generations before it."""
        search = Search(**{name: getattr(self, name) for name in Search.model_fields})
        schedule = {0: search}
        for stage in self.stages:
            if stage.after <= max(schedule):
                raise ValueError(f"stages must be in order, but one has after = {stage.after}")
            changes = {name: getattr(stage, name) for name in stage.model_fields_set - {"after"}}
            if "optimizer" in changes:
                changes.setdefault("optimizer_options", {})
            search = schedule[stage.after] = search.model_copy(update=changes)
        return schedule

    def beginning(self, agent: Agent) -> Evolution:
        if self.model_fields_set & _HOW_TO_SEARCH or not is_from_zero(agent):
            return self
        first, *later = opening(agent, then=self.schedule()[0])
        del first["after"]
        return self.model_validate(dict(self) | first | {"stages": later})

    def resuming(self, agent: Agent, directory: Path) -> tuple[Agent, Settings]:
        raced = read_record(directory)["training"].get("stages")
        return agent, self.beginning(agent) if raced else self

    @classmethod
    def overridden(cls, table: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
        """Replace settings in every stage. A new optimiser does not take the old one's options."""
        optimizer, kept = Search().model_dump()["optimizer"], []
        for stage in _stages(table):
            optimizer = stage.get("optimizer", optimizer)
            dropped = ["optimizer_options"] * (overrides.get("optimizer", optimizer) != optimizer)
            kept.append({k: v for k, v in stage.items() if k not in [*overrides, *dropped]})
        return kept[0] | ({"stages": kept[1:]} if kept[1:] else {}) | dict(overrides)

    @classmethod
    def classes(cls, table: Mapping[str, Any]) -> list[str]:
        return [str(stage.get("optimizer")) for stage in _stages(table)]

    def describe(self) -> dict[str, Any]:
        stages = [{"after": g, **s.model_dump()} for g, s in self.schedule().items() if g]
        return {**super().describe(), "stages": stages}

    @contextmanager
    def learner(self, agent: Agent) -> Iterator[Learner]:
        with self.player(agent) as player:
            yield Race(Course(agent, player, self.schedule(), self.seed), self.validation_episodes)


def _stages(table: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A config's table and its stages, if those are tables. Validation names any fault."""
    stages = table.get("stages")
    is_whole = isinstance(stages, list) and all(isinstance(stage, dict) for stage in stages)
    return [table, *(table["stages"] if is_whole else [])]


def evolve(
    agent: Agent,
    out: str | os.PathLike[str] | None = None,
    *,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> Agent:
    """Evolve an agent from its present parameters, and return the best on validation seeds.

    Args:
        agent: Stays as it is.
        out: The run's directory. If it holds this run already, training resumes. With none,
            nothing is kept.
        progress: Whether to show a progress bar.
        callback: As for `train`.
        **settings: The fields of `Evolution`, such as `generations`, `population` and `seed`.
    """
    return train(agent, Evolution(**settings), out, progress=progress, callback=callback)
