"""Finding runs, and telling from their records which are repeats of which."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from filecmp import cmp
from pathlib import Path
from typing import Any, NamedTuple

from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.training.directory import AGENT, LOG
from protoobject_policies.training.record import SETTINGS, read_record, traits

# For each label, the runs on each task.
Methods = dict[str, dict[str, list[Path]]]
_MAX_DIFFERENCES = 3  # More would make a label too long, so the directory's name stands for them.


class _Run(NamedTuple):
    path: Path
    task: str
    seed: int
    traits: Mapping[str, Any]


def find_runs(folder: AnyPath) -> list[Path]:
    """Return the run in `folder`, or else all those below it."""
    found, visited = [], set()
    for directory, children, files in os.walk(user_path(folder), followlinks=True):
        if (real := os.path.realpath(directory)) in visited or LOG in files:
            children.clear()
            found += [Path(directory)] * (real not in visited)
        visited.add(real)
    return sorted(found)


def is_suite(name: AnyPath) -> bool:
    """Whether this is a folder with runs below it."""
    return not (user_path(name) / AGENT).exists() and find_runs(name) not in ([], [user_path(name)])


def task_of(env_id: str) -> str:
    """Return an id without its module."""
    return env_id.rpartition(":")[2]


def group_runs(folders: Sequence[AnyPath]) -> Methods:
    """Gather each folder's runs by method and task, and label the methods by what differs.

    Runs are of one method if their records differ only in the seed and in what was calibrated.
    """
    by_folder = {str(folder): _read(folder) for folder in folders}
    everywhere = _varying(run for runs in by_folder.values() for run in runs)
    methods: Methods = {}
    for folder, runs in by_folder.items():
        within = _varying(runs)
        groups: dict[str, list[_Run]] = defaultdict(list)
        for run in runs:
            groups[_values(run, within)].append(run)
        for members in groups.values():
            label = _unused(_label(folder, members, within, everywhere, folders), methods)
            for run in members:
                methods.setdefault(label, {}).setdefault(run.task, []).append(run.path)
    return methods


def _label(
    folder: str,
    members: list[_Run],
    within: list[str],
    everywhere: list[str],
    folders: Sequence[AnyPath],
) -> str:
    shared = [key for key in everywhere if len({_values(run, [key]) for run in members}) == 1]
    keys = next((x for x in (shared, within) if len(x) <= _MAX_DIFFERENCES), None)
    if keys is None:
        return os.path.commonpath([run.path for run in members])
    differences = _values(members[0], keys)
    if not differences:
        return folder
    return f"{folder} ({differences})" if len(folders) > 1 else differences


def _unused(label: str, taken: Mapping[str, Any]) -> str:
    names = (label, *(f"{label} #{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _values(run: _Run, keys: Iterable[str]) -> str:
    return ", ".join(f"{key}={run.traits.get(key, 'default')}" for key in keys)


def _varying(runs: Iterable[_Run]) -> list[str]:
    """The keys in which runs on one task differ. Starting values count if nothing else does."""
    by_task = defaultdict(list)
    for run in runs:
        by_task[run.task].append(run)
    keys = {
        key
        for peers in by_task.values()
        for key in {key for run in peers for key in run.traits}
        if len({_values(run, [key]) for run in peers}) > 1
    }
    others = sorted(keys - {"start"})
    starts = defaultdict(set)
    for task, peers in by_task.items():
        for run in peers:
            starts[task, _values(run, others)].add(run.traits.get("start"))
    return others + ["start"] * any(len(each) > 1 for each in starts.values())


def _read(folder: AnyPath) -> list[_Run]:
    runs: dict[Any, list[_Run]] = defaultdict(list)
    for path in find_runs(folder):
        if not (path / SETTINGS).is_file():  # A log alone can still be drawn.
            runs[path].append(_Run(path, "", 0, {}))
            continue
        record = read_record(path)
        run = _Run(
            path, task_of(record["agent"]["env"]), record["training"].get("seed"), traits(record)
        )
        alike = runs[run.task, run.seed, _values(run, sorted(run.traits))]
        if twin := next((x for x in alike if _same_agent(x.path, path)), None):
            warnings.warn(f"{path} is the same run as {twin.path}, and counts once", stacklevel=1)
        else:
            alike.append(run)
    if not runs:
        raise FileNotFoundError(f"{folder} holds no run: there is no {LOG} in it or below it")
    return [run for alike in runs.values() for run in alike]


def _same_agent(first: Path, second: Path) -> bool:
    files = first / AGENT, second / AGENT
    return all(file.is_file() for file in files) and cmp(*files, shallow=False)
