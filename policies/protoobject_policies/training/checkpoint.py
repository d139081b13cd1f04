"""A run between two generations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.files import AnyPath, read_archive, user_path, write_archive

CHECKPOINT = "checkpoint.npz"
_MAX_HISTORY = 2**22  # Parameters in all.
_MAX_BYTES = 16 * 2**30


class Row(NamedTuple):
    """One generation's line of the log. The counts and times are totals so far.

    Attributes:
        generation: Counted from 1.
        episodes: Of training.
        steps: Of training.
        seconds: On the wall clock.
        cpu_seconds: Of this process and the workers.
        train_mean: The mean score of the generation's candidates or episodes.
        train_best: The best of those.
        validation_mean: NaN where the generation was not validated.
        validation_margin: Half the width of that mean's 95% interval.
        entropy: PPO's: of the actions that were drawn, in nats.
        kl: PPO's: how far an update moved the actions' odds, in nats.
        value_loss: PPO's: the critic's mean squared error before an update, as a share of the
            variance of the returns.
        cut_short: PPO's: the share of the episodes that a cut-off ended, and not the game.
    """

    generation: int = 0
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    train_mean: float = math.nan
    train_best: float = math.nan
    validation_mean: float = math.nan
    validation_margin: float = math.nan
    entropy: float = math.nan
    kl: float = math.nan
    value_loss: float = math.nan
    cut_short: float = math.nan


MEASURES = Row._fields[Row._fields.index("entropy") :]


class Contender(NamedTuple):
    """A generation's agent, and its validation score."""

    score: float
    params: NDArray
    generation: int
    temperature: float | None

    def like(self, agent: Agent) -> Agent:
        """Return it as a copy of the agent that the run began with."""
        agent = agent.copy()
        agent.set_params(self.params)
        if self.temperature is not None:
            agent.policy.temperature = self.temperature
        return agent


@dataclass(frozen=True)
class Checkpoint:
    """All that resuming needs.

    Attributes:
        params: The parameters now.
        log: A row for each generation so far.
        history: The parameters at each scheduled validation, by generation.
        learner: The learner's own state.
        temperatures: The way of acting that a validation chose, by generation.
        unfinished: Whether the last row is of a generation that a limit cut short.
        earlier: The validation score of each agent that ended a shorter run, by its file's name.
    """

    params: NDArray
    log: tuple[Row, ...] = ()
    history: Mapping[int, NDArray] = field(default_factory=dict)
    learner: Mapping[str, Any] = field(default_factory=dict)
    temperatures: Mapping[int, float] = field(default_factory=dict)
    unfinished: bool = False
    earlier: Mapping[str, float] = field(default_factory=dict)

    @property
    def last(self) -> Row:
        """The latest generation's row."""
        return self.log[-1] if self.log else Row()

    def with_last(self, **values: Any) -> Self:
        """Return the checkpoint with these values in its last row."""
        return replace(self, log=(*self.log[:-1], self.last._replace(**values)))

    def thinned(self) -> Self:
        """Return it with, for a large agent, only the best and the latest of the `history`."""
        if self.params.size * len(self.history) <= _MAX_HISTORY:
            return self
        scheduled = replace(
            self, log=self.log[: max(self.history)], params=self.history[max(self.history)]
        )
        kept = (scheduled.best().generation, max(self.history))
        return replace(self, history={g: x for g, x in self.history.items() if g in kept})

    def best(self) -> Contender:
        """Return the agent that validated best; before any did, the latest with a score of NaN."""
        contenders = dict(self.history)
        if not (contenders and math.isnan(self.last.validation_mean)):
            contenders[self.last.generation] = self.params
        scores = {g: self.log[g - 1].validation_mean if g else math.nan for g in contenders}
        winner = max(contenders, key=lambda generation: (scores[generation], generation))
        return Contender(scores[winner], contenders[winner], winner, self.temperatures.get(winner))

    @classmethod
    def read(cls, directory: AnyPath) -> Self:
        """Read the checkpoint of the run in `directory`."""
        path = user_path(directory) / CHECKPOINT
        if not path.is_file():
            raise FileNotFoundError(f"{directory} has no {CHECKPOINT}")
        _, config, arrays = read_archive(path, "a checkpoint", _MAX_BYTES)
        try:
            return cls(
                arrays["params"],
                tuple(Row(*map(int, row[:3]), *row[3:]) for row in arrays["log"].tolist()),
                dict(zip(config["validated"], arrays["history"], strict=True)),
                {name: arrays[f"learner.{name}"] for name in config["learner"]},
                dict(config.get("temperatures", ())),
                config.get("unfinished", False),
                config.get("earlier", {}),
            )
        except KeyError as error:
            raise ValueError(f"{path} is not a checkpoint: it has no {error}") from error

    def write(self, directory: Path) -> None:
        """Write the checkpoint, atomically."""
        arrays = {
            "params": self.params,
            "log": np.array(self.log, np.float64),
            "history": np.array(list(self.history.values())),
            **{f"learner.{name}": array for name, array in self.learner.items()},
        }
        config = {
            "validated": list(self.history),
            "learner": list(self.learner),
            "temperatures": list(self.temperatures.items()),
            "unfinished": self.unfinished,
            "earlier": self.earlier,
        }
        write_archive(directory / CHECKPOINT, config, arrays)
