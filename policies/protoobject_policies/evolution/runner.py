"""The ES runner: any environment's recipe, any wrappers and any policy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from protoobject_policies.agent import Agent
from protoobject_policies.evolution.evolver import Evolver
from protoobject_policies.evolution.search import Search, Stage
from protoobject_policies.training.learner import Learner
from protoobject_policies.training.loop import train
from protoobject_policies.training.pooled import PooledSettings


class Evolution(Search, PooledSettings):
    """The settings of an evolutionary run: those of `PooledSettings` and `Search`, and `stages`.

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

    def describe(self) -> dict[str, Any]:
        stages = [{"after": g, **s.model_dump()} for g, s in self.schedule().items() if g]
        return {**super().describe(), "stages": stages}

    @contextmanager
    def learner(self, agent: Agent) -> Iterator[Learner]:
        with self.player(agent) as player:
            yield Evolver(agent, player, self.schedule(), self.seed, self.validation_episodes)


def evolve(
    agent: Agent,
    out: str | os.PathLike[str] | None = None,
    *,
    progress: bool = True,
    **settings: Any,
) -> Agent:
    """Evolve an agent from its present parameters, and return the best on validation seeds.

    Args:
        agent: Stays as it is.
        out: The run's directory. If it holds this run already, training resumes. With none,
            nothing is kept.
        progress: Whether to show a progress bar.
        **settings: The fields of `Evolution`, such as `generations`, `population` and `seed`.
    """
    return train(agent, Evolution(**settings), out, progress=progress)
