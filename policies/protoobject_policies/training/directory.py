"""A run's directory: its settings, log, checkpoint and best agent."""

import csv
import io
import json
import math
import platform
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Self

import filelock
import numpy as np
from numpy.typing import NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.files import AnyPath, user_path, write_text
from protoobject_policies.training.checkpoint import (
    CHECKPOINT,
    MEASURES,
    Checkpoint,
    Contender,
    Row,
)
from protoobject_policies.training.learner import Settings
from protoobject_policies.training.record import (
    SETTINGS,
    differences,
    fingerprint,
    read_record,
    record_of,
)

LOG, AGENT = "log.csv", "agent.npz"
_LOCK = ".lock"
_PACKAGES = ("gym-protoobjects", "gymnasium", "numpy", "numba", "scipy", "cma")


def read_log(directory: AnyPath) -> NDArray:
    """Return a run's log as a structured array, with NaN in the empty cells."""
    path = user_path(directory) / LOG
    if not path.is_file():
        raise FileNotFoundError(f"{directory} holds no run: it has no {LOG}")
    log = np.genfromtxt(path, delimiter=",", names=True, ndmin=1, encoding="utf-8-sig")
    if not (log.size and {*Row._fields} - {*MEASURES} <= {*(log.dtype.names or ())}):
        raise ValueError(f"{path} does not have the columns and rows of a run's log")
    return log


def is_finished(directory: Path) -> bool:
    """Whether a run's log has reached one of its limits."""
    log, limits = read_log(directory), read_record(directory)["training"]
    reached = {
        "generations": log["generation"][-1],
        "steps": log["steps"][-1],
        "minutes": (log["seconds"][-1] + 1e-3) / 60,  # The log is rounded.
        "target": np.fmax.reduce(log["validation_mean"]),
    }
    return any(limits.get(name) is not None and x >= limits[name] for name, x in reached.items())


class RunDirectory:
    """Holds a directory for one run, as a context manager, and refuses it to any other."""

    def __init__(self, path: AnyPath, agent: Agent, settings: Settings) -> None:
        self.path = user_path(path)
        self._agent, self._settings = agent.copy(), settings
        self._lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        self._record = record_of(agent, settings)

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
        if not (self.path / SETTINGS).exists():
            for name in (LOG, CHECKPOINT, AGENT):
                if (self.path / name).exists():
                    raise ValueError(f"{self.path} holds {name}, but no run; use a new directory")
            return
        before = read_record(self.path)
        difference = next(differences(before, self._record, self._settings), None)
        same_start = self._record["starting_params"] == before["starting_params"]
        if not (difference or same_start or self._is_own_agent()):
            if before["format_version"] > 1:
                difference = "its starting_params are not these"
            else:  # That release let a warm start override the config's own values.
                message = f"{self.path} began from other parameters, and goes on from its own"
                warnings.warn(message, stacklevel=1)
        if difference:
            raise ValueError(
                f"{self.path} holds a run with other settings: {difference}. Use a new directory, "
                f"or resume that run as it is with: protoobjects train {self.path}"
            )

    def _is_own_agent(self) -> bool:
        """A run resumes from its own best agent too, as when the directory is the source."""
        path = self.path / AGENT
        return path.exists() and fingerprint(Agent.load(path)) == fingerprint(self._agent)

    def start(self) -> Checkpoint | None:
        """Record the settings, and return the checkpoint to resume from, if there is one."""
        self._check_settings()  # Again, now that no other run can be writing them.
        begun = any((self.path / name).exists() for name in (CHECKPOINT, AGENT))
        checkpoint = Checkpoint.read(self.path) if begun else None
        record = dict(self._record)
        if begun and self._is_own_agent():
            record["starting_params"] = read_record(self.path)["starting_params"]
        record["versions"] = {"python": platform.python_version()}
        record["versions"] |= {package: version(package) for package in _PACKAGES}
        write_text(self.path / SETTINGS, json.dumps(record, indent=2) + "\n")
        self._settings.leave_in(self.path)
        return checkpoint

    def note(self, findings: Mapping[str, float]) -> None:
        """Add what the learner found out to the record."""
        if findings:
            record = json.loads((self.path / SETTINGS).read_bytes()) | {"found": findings}
            write_text(self.path / SETTINGS, json.dumps(record, indent=2) + "\n")

    def abandon(self) -> None:
        """Free the directory of a run that learned nothing, so that other settings may use it."""
        (self.path / SETTINGS).unlink()

    def save(self, checkpoint: Checkpoint) -> None:
        """Write the checkpoint, then the two files that follow from it."""
        checkpoint.write(self.path)
        checkpoint.best().like(self._agent).save(self.path / AGENT)
        table = io.StringIO()
        # A learner that has no measures gets no columns for them.
        is_measured = any(not math.isnan(getattr(x, y)) for x in checkpoint.log for y in MEASURES)
        columns = len(Row._fields) - len(MEASURES) * (not is_measured)
        rows = (["" if math.isnan(x) else round(x, 4) for x in y[:columns]] for y in checkpoint.log)
        csv.writer(table, lineterminator="\n").writerows([Row._fields[:columns], *rows])
        try:
            write_text(self.path / LOG, table.getvalue())
        except PermissionError:  # On Windows, a spreadsheet holds the file for as long as it shows.
            message = f"{self.path / LOG} is in use; close it, and resume the run if that has ended"
            warnings.warn(message, stacklevel=1)

    def keep(self, contender: Contender) -> str:
        """Save an agent in a file of its own, and return that file's name."""
        name = f"agent-{contender.generation}.npz"
        contender.like(self._agent).save(self.path / name)
        return name
