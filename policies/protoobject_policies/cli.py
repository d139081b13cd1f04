"""The `protoobjects` command. Each command imports what it needs, so that `--help` is instant."""

import ast
import importlib
import json
import math
import signal
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import protoobject_policies as api
from protoobject_policies.signals import exit_on_signal

if TYPE_CHECKING:
    from protoobject_policies import Agent

app = typer.Typer(
    help="Train, score and look at agents that see proto-objects.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

AgentName = Annotated[str, Argument(help="A shipped agent's name, an .npz, or a run's directory.")]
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
Json = Annotated[bool, Option("--json", help="Print JSON, with every episode's score.")]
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
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return parse(text)
    return text


def _options(pairs: list[str] | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"an option is written KEY=VALUE, got {pair!r}")
        options[key.strip()] = _value(text.strip())
    return options


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _import(modules: list[str] | None) -> None:
    for module in modules or []:
        importlib.import_module(module)


def _load(name: str, env: str | None, env_options: list[str] | None) -> "Agent":
    return api.Agent.load(name).on(env, **_options(env_options))


@app.command()
def train(
    source: Annotated[str, Argument(help="A preset, an environment's id, a CONFIG.toml or a run.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's directory, unless that is the source.")
    ] = None,
    generations: Annotated[int | None, Option(help="Stop after this many in all.")] = None,
    minutes: Annotated[float | None, Option(help="Stop after this long in all.")] = None,
    steps: Annotated[int | None, Option(help="Stop after this many environment steps.")] = None,
    population: Annotated[int | None, Option(help="Candidates in a generation.")] = None,
    episodes: Annotated[int | None, Option(help="Seeds in a generation.")] = None,
    optimizer: Annotated[str | None, Option(help="See the manual's training page.")] = None,
    seed: Annotated[int | None, Option(help="Fixes the whole run.")] = None,
    start: Annotated[str | None, Option(metavar="AGENT", help="Warm start from it.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Train an agent. Run the same command again to resume."""
    from protoobject_policies.files import user_path
    from protoobject_policies.training.directory import AGENT, SETTINGS, Checkpoint

    if out is None:
        if not (user_path(source) / SETTINGS).is_file():
            raise ValueError(f"{source} is no run to resume, so say where to keep one: --out DIR")
        out = user_path(source)
        source = str(out.absolute())
    _import(imports)
    given = _given(generations=generations, minutes=minutes, steps=steps, seed=seed)
    given |= _given(population=population, episodes=episodes, optimizer=optimizer)
    given |= _given(workers=workers, scheduler=scheduler)
    api.learn(source, out, start=start, env_options=_options(env_option), **given)
    run = Checkpoint.read(out)
    score = run.best().score
    result = "no time to validate" if math.isnan(score) else f"validation score {score:.5g}"
    print(f"{out / AGENT}: {result}, {len(run.log) - run.unfinished} generations")


@app.command()
def evaluate(
    agent: AgentName,
    env: Env = None,
    episodes: Episodes = 100,
    as_json: Json = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Score an agent on test seeds: mean, 95% interval and objects per frame."""
    _import(imports)
    loaded = _load(agent, env, env_option)
    result = api.evaluate(loaded, episodes, workers=workers, scheduler=scheduler)
    print(json.dumps(result.summary()) if as_json else result)


@app.command()
def compare(
    a: AgentName,
    b: AgentName,
    env: Env = None,
    episodes: Episodes = 100,
    as_json: Json = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    env_option: EnvOptions = None,
    imports: Imports = None,
) -> None:
    """Score two agents on the same test seeds, with a two-sided Mann-Whitney U test."""
    _import(imports)
    agents = [_load(name, env, env_option) for name in (a, b)]
    first, second = (
        api.evaluate(x, episodes, workers=workers, scheduler=scheduler) for x in agents
    )
    result = api.compare(first, second)
    test = f"Mann-Whitney U = {result['u']:g}, two-sided p = {result['p']:.3g}"
    print(json.dumps(result) if as_json else f"{a} on {first}\n{b} on {second}\n{test}")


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
    """Record an episode in four panels: frame, convolution, quantisation and attention."""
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
    directories: Annotated[list[Path], Argument(help="Runs' directories, or folders of repeats.")],
    out: Annotated[Path, Option(help="The picture: .png, .svg or .pdf.")] = Path("curves.png"),
    x: Annotated[str, Option(help="generation, episodes, steps, seconds or cpu_seconds.")] = (
        "generation"
    ),
    floor: Annotated[float | None, Option(help="The lowest score to show.")] = None,
) -> None:
    """Draw learning curves with 95% intervals. A folder of runs becomes one mean curve."""
    from protoobject_policies.pictures import curves

    curves.plot({str(path): curves.find_runs(path) for path in directories}, out, x, floor)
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
