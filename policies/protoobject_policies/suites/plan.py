"""Which runs a suite has, and where each of them lives."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from protoobject_policies.config import PRESETS, locate
from protoobject_policies.files import FORMAT_VERSION, AnyPath, check_version, user_path, write_text
from protoobject_policies.training.record import SETTINGS
from protoobject_policies.values import decode, encode

PLAN = "suite.json"
MAX_RUNS = 10_000
_MAX_NAME = 80


class Job(NamedTuple):
    """One run of a suite.

    Attributes:
        place: Its directory, within the suite's.
        source: A preset's name, an id, or a config's absolute path.
        changes: To the config, the seed among them.
        start: An agent to start from.
        done: A hash of the config with which it last ran to its end.
    """

    place: str
    source: str
    changes: dict[str, Any]
    start: str | None = None
    done: str | None = None


def plan(
    sources: Sequence[AnyPath],
    seeds: Sequence[int] | None,
    changes: Mapping[str, Any],
    vary: Mapping[str, Sequence[Any]],
    start: AnyPath | None,
) -> list[Job]:
    """Return a job for each source, choice of the varied keys and seed, one seed after another."""
    if twice := min(vary.keys() & changes.keys(), default=None):
        raise ValueError(f"{twice} is both set and varied")
    if seeds is not None and any(key.rpartition(".")[2] == "seed" for key in {*changes, *vary}):
        raise ValueError("give the seeds in one way only, as seeds")
    axes = {"seeds": [None] if seeds is None else seeds, "sources": sources, **vary}
    count = 1
    for name, values in axes.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise ValueError(f"{name} should list one or more values, got {values!r:.60}")
        if (count := count * len(values)) > MAX_RUNS:
            raise ValueError(f"a suite has at most {MAX_RUNS:,} runs")
        if repeated := [text for text, n in Counter(map(str, values)).items() if n > 1]:
            raise ValueError(f"{name} has {repeated[0]} twice")
    if start is not None and user_path(start).exists():
        start = user_path(start).absolute()

    tasks = [_anchored(source) for source in sources]
    choices = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    task_names = _distinct([*map(_short, tasks)]) if len(tasks) > 1 else [""]
    choice_names = _distinct([",".join(f"{k}={x}" for k, x in c.items()) for c in choices])
    return [
        Job(
            "/".join(filter(None, [choice_name, task_name, "" if seed is None else f"seed-{seed}"]))
            or "run",
            source,
            {**changes, **choice, **({} if seed is None else {"seed": seed})},
            None if start is None else str(start),
        )
        for seed in axes["seeds"]
        for choice_name, choice in zip(choice_names, choices, strict=True)
        for task_name, source in zip(task_names, tasks, strict=True)
    ]


def _anchored(source: AnyPath) -> str:
    """The source as any working directory finds it."""
    path = locate(source)
    if path and path.is_dir():
        raise ValueError(f"{path} is a run, and no config or id that a suite could begin from")
    return str(path.absolute() if path and path.parent != PRESETS else source)


def _short(source: str) -> str:
    return re.split(r"[:/\\]", source)[-1].removesuffix(".toml")


def _distinct(texts: Sequence[str]) -> list[str]:
    """Names that every file system takes, and tells apart although it ignores case."""
    names = [re.sub(r"[^\w=,.+-]+", "_", text)[:_MAX_NAME].strip(".") for text in texts]
    counts = Counter(name.lower() for name in names)
    return [f"{x}~{i}" if counts[x.lower()] > 1 else x for i, x in enumerate(names, 1)]


def read_plan(folder: Path) -> list[Job]:
    """Return the jobs that a suite's folder lists; none if it has no list."""
    path = folder / PLAN
    if not path.is_file():
        return []
    try:
        content = json.loads(path.read_bytes())
        version = int(content["format_version"])
        runs = content["runs"] if version <= FORMAT_VERSION else []
        jobs = [Job(**{**run, "changes": dict(decode(run["changes"]))}) for run in runs]
        for job in jobs:
            if Path(job.place).anchor or ".." in Path(job.place).parts:
                raise ValueError(f"{job.place} lies outside it")
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} is damaged, or not a suite's: {error}") from error
    check_version(path, version)
    return jobs


def write_plan(folder: Path, jobs: Sequence[Job]) -> None:
    """Add the jobs to the folder's list, or refuse if it lays its runs out in another way."""
    known = read_plan(folder)
    if (folder / SETTINGS).exists():
        raise ValueError(f"{folder} holds a single run; use a new directory for a suite")
    if known and _layout(known[0]) != _layout(jobs[0]):
        raise ValueError(
            f"{folder} holds runs such as {known[0].place}, and these would be like "
            f"{jobs[0].place}; use a new directory"
        )
    sources = {job.place: job.source for job in known}
    for job in jobs:
        if _short(other := sources.get(job.place, job.source)) != _short(job.source):
            raise ValueError(f"{folder / job.place} is a run of {other}; use a new directory")
    merged = {job.place: job for job in [*known, *jobs]}
    runs = [job._asdict() | {"changes": encode(job.changes)} for job in merged.values()]
    folder.mkdir(parents=True, exist_ok=True)
    content = {"format_version": FORMAT_VERSION, "runs": runs}
    write_text(folder / PLAN, json.dumps(content, indent=2) + "\n")


def _layout(job: Job) -> tuple[int, bool]:
    return job.place.count("/"), job.place.rpartition("/")[2].startswith("seed-")
