"""A run's directory: its settings, log, checkpoint and best agent."""

import csv
import hashlib
import io
import json
import math
import os
import platform
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import filelock
import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.files import read_archive, to_json, write_archive, write_atomically
from protoobject_policies.training.learner import Settings

SETTINGS, LOG, CHECKPOINT, AGENT = "settings.json", "log.csv", "checkpoint.npz", "agent.npz"
_LOCK = ".lock"
_PACKAGES = ("gym-protoobjects", "gymnasium", "numpy", "numba", "scipy", "cma")
_MAX_CHECKPOINT_BYTES = 16 * 2**30


class Row(NamedTuple):
    """One generation's line of the log. The counts and times are totals so far."""

    generation: int = 0
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    train_mean: float = math.nan
    train_best: float = math.nan
    validation_mean: float = math.nan
    validation_margin: float = math.nan


@dataclass(frozen=True)
class Checkpoint:
    """A run between two generations.

    Attributes:
        log: A row for each generation so far.
        history: The parameters at each scheduled validation, by generation.
        params: The parameters now.
        learner: The learner's own state.
    """

    params: NDArray
    log: tuple[Row, ...] = ()
    history: Mapping[int, NDArray] = field(default_factory=dict)
    learner: Mapping[str, Any] = field(default_factory=dict)

    @property
    def last(self) -> Row:
        """The latest generation's row."""
        return self.log[-1] if self.log else Row()

    def best(self) -> tuple[float, NDArray]:
        """Return the best validation score and its parameters; before any, NaN and `params`."""
        contenders = dict(self.history)
        if not math.isnan(self.last.validation_mean):
            contenders[self.last.generation] = self.params
        if not contenders:
            return math.nan, self.params
        winner = max(contenders, key=lambda g: (self.log[g - 1].validation_mean, g))
        return self.log[winner - 1].validation_mean, contenders[winner]

    @classmethod
    def read(cls, directory: str | os.PathLike[str]) -> Self:
        """Read the checkpoint of the run in `directory`."""
        path = Path(directory) / CHECKPOINT
        if not path.is_file():
            raise FileNotFoundError(f"{directory} has no {CHECKPOINT}")
        config, arrays = read_archive(path, "a checkpoint", _MAX_CHECKPOINT_BYTES)
        try:
            return cls(
                arrays["params"],
                tuple(Row(*map(int, row[:3]), *row[3:]) for row in arrays["log"].tolist()),
                dict(zip(config["validated"], arrays["history"], strict=True)),
                {name: arrays[f"learner.{name}"] for name in config["learner"]},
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
        config = {"validated": list(self.history), "learner": list(self.learner)}
        write_archive(directory / CHECKPOINT, config, arrays)


def fingerprint(agent: Agent) -> str:
    """Return a hash of the agent's parameters, by which a run knows it again."""
    return hashlib.sha256(agent.get_params().tobytes()).hexdigest()


class RunDirectory:
    """Holds a directory for one run, as a context manager, and refuses it to any other."""

    def __init__(self, path: str | os.PathLike[str], agent: Agent, settings: Settings) -> None:
        self.path = Path(path).expanduser()
        self._agent = agent.on()
        self._lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        self._free = {f"training.{name}" for name in settings.FREE}
        self._settings = {
            "agent": agent.describe(),
            "starting_params": fingerprint(agent),
            "method": type(settings).__name__,
            "training": settings.describe(),
        }

    def __enter__(self) -> Self:
        self._check_settings()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise ValueError(f"another run is training in {self.path}") from None
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _check_settings(self) -> None:
        path = self.path / SETTINGS
        if not path.exists():
            for name in (LOG, CHECKPOINT, AGENT):
                if (self.path / name).exists():
                    raise ValueError(f"{self.path} holds {name}, but no run; use a new directory")
            return
        try:
            before = dict(_flatten(json.loads(path.read_bytes())))
        except (ValueError, AttributeError) as error:
            raise ValueError(f"{path} is damaged, or not a run's: {error}") from error
        now = dict(_flatten(json.loads(to_json(self._settings))))
        for key in {**now, **before}:
            free = key in self._free or key.startswith("versions.")
            if not free and before.get(key) != now.get(key):
                raise ValueError(
                    f"{self.path} holds a run with other settings: {key} is {before.get(key)} "
                    f"there and {now.get(key)} here; use a new directory"
                )

    def start(self) -> Checkpoint | None:
        """Record the settings, and return the checkpoint to resume from, if there is one."""
        self._check_settings()  # Again, now that no other run can be writing them.
        begun = any((self.path / name).exists() for name in (CHECKPOINT, AGENT))
        checkpoint = Checkpoint.read(self.path) if begun else None
        versions = {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}}
        text = to_json({**self._settings, "versions": versions}, indent=2) + "\n"
        write_atomically(self.path / SETTINGS, text.encode())
        return checkpoint

    def abandon(self) -> None:
        """Free the directory of a run that learned nothing, so that other settings may use it."""
        (self.path / SETTINGS).unlink()

    def save(self, checkpoint: Checkpoint) -> None:
        """Write the checkpoint, then the two files that follow from it."""
        checkpoint.write(self.path)
        self._agent.set_params(checkpoint.best()[1])
        self._agent.save(self.path / AGENT)
        table = io.StringIO()
        rows = (["" if math.isnan(x) else round(x, 4) for x in row] for row in checkpoint.log)
        csv.writer(table, lineterminator="\n").writerows([Row._fields, *rows])
        write_atomically(self.path / LOG, table.getvalue().encode())


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
