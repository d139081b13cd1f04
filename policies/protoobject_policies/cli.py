"""The `protoobjects` command. Each command imports what it needs, so that `--help` is instant."""

import ast
import datetime
import importlib
import json
import re
import signal
import sys
import tomllib
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import protoobject_policies as api
from protoobject_policies.signals import exit_on_signal
from protoobject_policies.suites.tables import Form

if TYPE_CHECKING:
    from protoobject_policies import Agent

app = typer.Typer(
    help="Train, score and look at agents that see proto-objects.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_AGENT = "A shipped agent's name, an .npz, or a run's directory."
_MAX_SEEDS = 10_000
AgentName = Annotated[str, Argument(help=_AGENT)]
Env = Annotated[str | None, Option(metavar="ID", help="Play this environment instead.")]
EnvOptions = Annotated[
    list[str] | None,
    Option("--env-option", metavar="KEY=VALUE", help="An option for the environment; repeatable."),
]
Episodes = Annotated[int, Option(help="How many test seeds.")]
Imports = Annotated[
    list[str] | None,
    Option("--import", metavar="MODULE", help="Import your own environment or policy first."),
]
Format = Annotated[Form, Option("--format", help="JSON has every episode's score.")]
Json = Annotated[bool, Option("--json", help="Short for --format json.")]
Scale = Annotated[
    Path | None,
    Option(metavar="FILE.csv", help="Each task's scores of 0 and 1, in columns task, low, high."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Play on this Dask scheduler's workers.")
]
Source = Annotated[
    str, Argument(help="An image, a video, a folder of frames, an id, a config, a run or an agent.")
]
Plain = Annotated[bool, Option("--plain", help="Use the paper's defaults, and do not calibrate.")]
Crop = Annotated[
    tuple[int, int, int, int] | None, Option(metavar="TOP BOTTOM LEFT RIGHT", help="Crop first.")
]
Size = Annotated[tuple[int, int] | None, Option(metavar="HEIGHT WIDTH", help="Then resize.")]
Bits = Annotated[int | None, Option(help="Bits a channel, 1 to 8.")]
MinSide = Annotated[int | None, Option(help="Drop thinner regions.")]
Eyes = Annotated[str | None, Option(help="See as this agent's wrapper does.")]
PlaySeed = Annotated[int, Option(min=0, help="For an environment and its actions.")]
Workers = Annotated[int | None, Option(help="Processes; by default, one for each core.")]


def _value(text: str) -> Any:
    """A number, truth value, list or tuple as JSON or Python writes it, or else the text."""
    words = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    for parse in (json.loads, ast.literal_eval, lambda x: tomllib.loads(f"x = {x}")["x"]):
        with suppress(ValueError, SyntaxError, TypeError):
            value = parse(text)
            return text if isinstance(value, datetime.date | datetime.time) else value
    return text


def _values(text: str) -> list[Any]:
    """Values between commas, other than those within brackets or quotes."""
    pieces, depth = [""], 0
    for token in re.findall(r"\"[^\"]*\"|'[^']*'|.", text):
        depth += (token in "([{") - (token in ")]}")
        pieces += [""] if token == "," and not depth else [pieces.pop() + token]
    return [_value(piece.strip()) for piece in pieces if piece.strip()]


def _seeds(text: str) -> list[int]:
    spans = [re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", x) for x in re.findall(r"[^,\s]+", text)]
    ranges = [range(int(x[1]), int(x[2] or x[1]) + 1) if x else range(0) for x in spans]
    if not (ranges and all(ranges)) or sum(map(len, ranges)) > _MAX_SEEDS:
        raise ValueError(f"--seeds takes up to {_MAX_SEEDS:,} seeds, as 0,1,2 or 0-9; got {text!r}")
    return [seed for each in ranges for seed in each]


def _options(pairs: list[str] | None, parse: Callable[[str], Any] = _value) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"an option is written KEY=VALUE, got {pair!r}")
        if key.strip() in options and parse is _values:
            raise ValueError(f"{key} is varied twice; list its values once, with commas")
        options[key.strip()] = parse(text.strip())
    return options


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _import(modules: list[str] | None) -> None:
    for module in modules or []:
        importlib.import_module(module)


def _load(name: str, env: str | None, env_options: list[str] | None) -> "Agent":
    from protoobject_policies.agent import random_agent
    from protoobject_policies.config import read_config
    from protoobject_policies.tasks.recipe import Recipe

    if name != "random" or Path(name).exists():
        return api.Agent.load(name).on(env, **_options(env_options))
    if env is None:
        raise ValueError("say what to play at random: --env ID")
    return random_agent(Recipe(read_config(env, {}).design.env, _options(env_options)))


@app.command()
def train(
    sources: Annotated[
        list[str],
        Argument(
            help="Ids, presets or CONFIG.toml files; or a run or a folder of runs, to resume."
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the run or the runs are kept.")
    ] = None,
    generations: Annotated[int | None, Option(help="Stop after this many in all.")] = None,
    minutes: Annotated[float | None, Option(help="Stop after this long in all.")] = None,
    steps: Annotated[int | None, Option(help="Stop after this many environment steps.")] = None,
    population: Annotated[int | None, Option(help="Candidates in a generation.")] = None,
    episodes: Annotated[int | None, Option(help="Seeds in a generation.")] = None,
    optimizer: Annotated[str | None, Option(help="See the manual's training page.")] = None,
    seed: Annotated[int | None, Option(help="Fixes the whole run.")] = None,
    seeds: Annotated[str | None, Option(metavar="0,1,2", help="A run for each; also 0-9.")] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change any key of the config; repeatable."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Runs for each value; repeat it for all combinations."),
    ] = None,
    start: Annotated[str | None, Option(metavar="AGENT", help="Warm start from it.")] = None,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Also write the log for TensorBoard.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Train an agent, or a folder of them. Run the same command again to resume."""
    from protoobject_policies.files import user_path
    from protoobject_policies.suites.closing import run_summary, suite_summary
    from protoobject_policies.suites.plan import PLAN
    from protoobject_policies.training.record import SETTINGS

    first = user_path(sources[0])
    is_resumed = len(sources) == 1 and any((first / name).is_file() for name in (PLAN, SETTINGS))
    if out is None and not is_resumed:
        raise ValueError(f"{sources[0]} is no run to resume, so say where to keep one: --out DIR")
    if out is None:
        out, sources = first, [str(first.absolute())]
    out = user_path(out)
    _import(imports)
    given = _given(generations=generations, minutes=minutes, steps=steps, seed=seed)
    given |= _given(population=population, episodes=episodes, optimizer=optimizer)
    given, env_options = _options(changes) | given, _options(env_option)
    where = _given(workers=workers, scheduler=scheduler)
    if is_resumed and (first / PLAN).is_file():
        if out.resolve() != first.resolve():
            raise ValueError(f"{first} resumes where it is; leave --out away")
        sources = []
    if len(sources) == 1 and seeds is None and not vary and not (out / PLAN).is_file():
        with api.TensorBoard(out) if tensorboard else nullcontext() as board:
            api.learn(
                sources[0],
                out,
                start=start,
                env_options=env_options,
                changes=given | where,
                callback=board,
            )
        print(run_summary(out))
        return
    api.train_suite(
        sources,
        out,
        seeds=None if seeds is None else _seeds(seeds),
        vary=_options(vary, _values),
        changes=given | {f"env_options.{key}": value for key, value in env_options.items()},
        start=start,
        imports=imports or (),
        tensorboard=tensorboard,
        **where,
    )
    print(suite_summary(out))


@app.command()
def evaluate(
    agents: Annotated[list[str], Argument(help=f"{_AGENT} Or folders of runs, or random.")],
    env: Env = None,
    episodes: Episodes = 100,
    form: Format = Form.TEXT,
    as_json: Json = False,
    scale: Scale = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Score an agent on test seeds, or folders of runs by their interquartile mean."""
    from protoobject_policies.suites.closing import agents_table
    from protoobject_policies.suites.runs import is_suite

    _import(imports)
    form, where = Form.JSON if as_json else form, _given(workers=workers, scheduler=scheduler)
    if len(agents) > 1 or is_suite(agents[0]):
        options = {"scale": scale, "env": env, "env_options": _options(env_option), **where}
        print(api.evaluate_suite(*agents, episodes=episodes, **options).table(form))
        return
    result = api.evaluate(_load(agents[0], env, env_option), episodes, **where)
    print(agents_table([(agents[0], result)], form))


@app.command()
def compare(
    agents: Annotated[list[str], Argument(help="Two agents; or folders of runs, and random.")],
    env: Env = None,
    episodes: Episodes = 100,
    form: Format = Form.TEXT,
    as_json: Json = False,
    scale: Scale = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Compare two agents by a Mann-Whitney U test, or methods by the probability of improvement."""
    from protoobject_policies.suites.closing import agents_table
    from protoobject_policies.suites.runs import is_suite

    _import(imports)
    form = Form.JSON if as_json else form
    options: dict[str, Any] = {
        "episodes": episodes,
        "env": env,
        "env_options": _options(env_option),
    }
    options |= _given(workers=workers, scheduler=scheduler)
    if len(agents) != 2 or any(map(is_suite, agents)):
        print(api.compare_suites(*agents, scale=scale, **options).table(form))
        return
    runs = api.evaluate_suite(*agents, **options).runs
    print(agents_table([(run.agent, run.evaluation) for run in runs], form))


@app.command()
def watch(
    agent: AgentName,
    out: Annotated[Path | None, Option(help="A .gif or .mp4; with --history, a .png.")] = None,
    history: Annotated[
        bool, Option("--history", help="Show a run's segmentation over its generations.")
    ] = False,
    env: Env = None,
    seed: Annotated[int, Option(min=0, help="The episode's seed.")] = 0,
    steps: Annotated[int | None, Option(help="How far into the episode to go.")] = None,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Record an episode, with each object's weight in the decision, the action and the score."""
    _import(imports)
    if history and (env or env_option):
        raise ValueError("--history shows a run in its own environment")
    out = out or Path("history.png" if history else "agent.gif")
    if history:
        api.watch_history(agent, out, seed, **_given(steps=steps))
    else:
        api.watch(_load(agent, env, env_option), out, seed, **_given(steps=steps))
    print(out)


def _vision(
    agent: str | None, plain: bool, crop: Any, size: Any, **flags: Any
) -> tuple[dict[str, Any], bool]:
    """The extractor's options, and whether to calibrate the rest."""
    from protoobject_policies.pictures.sources import agent_options

    options = (agent_options(agent) if agent else {}) | _given(crop=crop, size=size, **flags)
    return options, not (plain or agent)


@app.command()
def segment(
    source: Source,
    out: Annotated[Path, Option(help="The picture, a .png.")] = Path("segments.png"),
    frame: Annotated[
        int | None, Option(help="By default a file's first, or the 100th of random play.")
    ] = None,
    plain: Plain = False,
    crop: Crop = None,
    size: Size = None,
    bits: Bits = None,
    connectivity: Annotated[int | None, Option(help="4 or 8.")] = None,
    min_side: MinSide = None,
    agent: Eyes = None,
    rows: Annotated[int, Option(min=0, help="The most objects to list.")] = 40,
    seed: PlaySeed = 0,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Show what the calibrated wrapper sees, as a numbered picture and a table."""
    from protoobject_policies.files import output_path, user_path
    from protoobject_policies.pictures import segment

    _import(imports)
    out = output_path(out, ".png")
    if out.exists() and user_path(source).exists() and out.samefile(user_path(source)):
        raise ValueError(f"the picture would overwrite {source}; choose another --out")
    options, calibrate = _vision(
        agent, plain, crop, size, bits=bits, connectivity=connectivity, min_side=min_side
    )
    seen = segment.look(source, options, frame, seed, _options(env_option), calibrate)
    segment.save_picture(seen, out, rows)
    print(f"{segment.table(seen, rows)}\n{out}")


@app.command()
def extract(
    source: Source,
    out: Annotated[Path, Option(metavar="FILE.csv", help="The table.")],
    video: Annotated[Path | None, Option(help="Also a .mp4 or .gif of numbered boxes.")] = None,
    frames: Annotated[
        int | None, Option(help="By default all of a file's, or 1,000 of random play.")
    ] = None,
    plain: Plain = False,
    crop: Crop = None,
    size: Size = None,
    bits: Bits = None,
    min_side: MinSide = None,
    agent: Eyes = None,
    seed: PlaySeed = 0,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Track the objects, and write a row for each in each frame: id, pixel box and descriptors."""
    _import(imports)
    options, calibrate = _vision(agent, plain, crop, size, bits=bits, min_side=min_side)
    play: dict[str, Any] = {"frames": frames, "seed": seed, "env_options": _options(env_option)}
    count, ids = api.extract(source, out, video, calibrate=calibrate, **play, **options)
    print(f"{out}: {ids:,} tracks in {count:,} frames")


@app.command()
def plot(
    directories: Annotated[list[Path], Argument(help="Runs' directories, or folders of runs.")],
    out: Annotated[Path, Option(help="The picture: .png, .svg or .pdf.")] = Path("curves.png"),
    x: Annotated[str, Option(help="generation, episodes, steps, seconds or cpu_seconds.")] = (
        "generation"
    ),
    floor: Annotated[float | None, Option(help="The lowest score to show.")] = None,
) -> None:
    """Draw training and validation scores. Repeats with other seeds become one curve."""
    from protoobject_policies.pictures import curves
    from protoobject_policies.suites.runs import group_runs

    methods = group_runs(directories)
    curves.plot({name: [*chain(*tasks.values())] for name, tasks in methods.items()}, out, x, floor)
    print(out)


def main() -> None:
    """Run the command line, and report any fault in one line."""
    sys.path.append(str(Path.cwd()))  # For `module:Id`; last, so that it shadows nothing.
    signal.signal(signal.SIGTERM, exit_on_signal)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app()
    except Exception as error:
        from protoobject_policies.errors import one_line

        print(f"error: {one_line(error)}", file=sys.stderr)
        sys.exit(1)
