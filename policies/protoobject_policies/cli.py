"""The `protoobjects` command. Each command imports what it needs, so that `--help` is instant."""

import importlib
import signal
import sys
import warnings
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import protoobject_policies as api
from protoobject_policies import flags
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


def _import(modules: list[str] | None) -> None:
    for module in modules or []:
        importlib.import_module(module)


def _load(
    name: str, env: str | None, env_options: list[str] | None, rival: str | None = None
) -> Agent:
    from protoobject_policies.agent import random_agent
    from protoobject_policies.config import game_called
    from protoobject_policies.suites.report import is_random

    if not is_random(name):
        return api.Agent.load(name).on(env, **flags.options_in(env_options))
    if env is None and rival is not None and not is_random(rival):
        return random_agent(_load(rival, env, env_options).recipe.bare())
    if env is None:
        raise ValueError("say what to play at random: --env ID")
    return random_agent(game_called(env, flags.options_in(env_options)))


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
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    env_option: flags.EnvOptions = None,
    imports: flags.Imports = None,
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
    given = flags.given(generations=generations, minutes=minutes, steps=steps, seed=seed)
    given |= flags.given(population=population, episodes=episodes, optimizer=optimizer)
    given, env_options = flags.options_in(changes) | given, flags.options_in(env_option)
    where = flags.given(workers=workers, scheduler=scheduler)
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
        seeds=None if seeds is None else flags.seeds_in(seeds),
        vary=flags.options_in(vary, flags.values_in),
        changes=given | {f"env_options.{key}": value for key, value in env_options.items()},
        start=start,
        imports=imports or (),
        tensorboard=tensorboard,
        **where,
    )
    print(suite_summary(out))


@app.command()
def evaluate(
    agents: Annotated[
        list[str], Argument(help=f"{flags.AGENT_HELP} Or folders of runs, or random.")
    ],
    env: flags.Env = None,
    episodes: flags.Episodes = 100,
    form: flags.Format = Form.TEXT,
    as_json: flags.Json = False,
    scale: flags.Scale = None,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    env_option: flags.EnvOptions = None,
    imports: flags.Imports = None,
) -> None:
    """Score an agent on test seeds, or folders of runs by their interquartile mean."""
    from protoobject_policies.suites.closing import agents_table
    from protoobject_policies.suites.runs import is_suite

    _import(imports)
    form, where = Form.JSON if as_json else form, flags.given(workers=workers, scheduler=scheduler)
    if len(agents) > 1 or is_suite(agents[0]):
        options = {"scale": scale, "env": env, "env_options": flags.options_in(env_option), **where}
        print(api.evaluate_suite(*agents, episodes=episodes, **options).table(form))
        return
    result = api.evaluate(_load(agents[0], env, env_option), episodes, **where)
    print(agents_table([(agents[0], result)], form))


@app.command()
def compare(
    agents: Annotated[list[str], Argument(help="Two agents; or folders of runs, and random.")],
    env: flags.Env = None,
    episodes: flags.Episodes = 100,
    form: flags.Format = Form.TEXT,
    as_json: flags.Json = False,
    scale: flags.Scale = None,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    env_option: flags.EnvOptions = None,
    imports: flags.Imports = None,
) -> None:
    """Compare two agents by a Mann-Whitney U test, or methods by the probability of improvement."""
    from protoobject_policies.rollouts.evaluation import evaluate_each
    from protoobject_policies.suites.closing import agents_table
    from protoobject_policies.suites.runs import is_suite

    _import(imports)
    form, where = Form.JSON if as_json else form, flags.given(workers=workers, scheduler=scheduler)
    if len(agents) != 2 or any(map(is_suite, agents)):
        options = {"scale": scale, "env": env, "env_options": flags.options_in(env_option), **where}
        print(api.compare_suites(*agents, episodes=episodes, **options).table(form))
        return
    both = [_load(name, env, env_option, rival) for name, rival in (agents, agents[::-1])]
    print(
        agents_table([*zip(agents, evaluate_each(both, 2, episodes, **where), strict=True)], form)
    )


@app.command()
def watch(
    agent: flags.AgentName,
    out: Annotated[Path | None, Option(help="A .gif or .mp4; with --history, a .png.")] = None,
    history: Annotated[
        bool, Option("--history", help="Show a run's segmentation over its generations.")
    ] = False,
    env: flags.Env = None,
    seed: Annotated[int, Option(min=0, help="The episode's seed.")] = 0,
    steps: Annotated[int | None, Option(help="How far into the episode to go.")] = None,
    env_option: flags.EnvOptions = None,
    imports: flags.Imports = None,
) -> None:
    """Record an episode, with each object's weight in the decision, the action and the score."""
    _import(imports)
    if history and (env or env_option):
        raise ValueError("--history shows a run in its own environment")
    out = out or Path("history.png" if history else "agent.gif")
    if history:
        api.watch_history(agent, out, seed, **flags.given(steps=steps))
    else:
        api.watch(_load(agent, env, env_option), out, seed, **flags.given(steps=steps))
    print(out)


def _vision(
    agent: str | None, plain: bool, crop: Any, size: Any, **others: Any
) -> tuple[dict[str, Any], bool]:
    """The extractor's options, and whether to calibrate the rest."""
    from protoobject_policies.pictures.sources import agent_options

    options = (agent_options(agent) if agent else {}) | flags.given(crop=crop, size=size, **others)
    return options, not (plain or agent)


@app.command()
def segment(
    source: flags.Source,
    out: Annotated[Path, Option(help="The picture, a .png.")] = Path("segments.png"),
    frame: Annotated[
        int | None, Option(help="By default a file's first, or the 100th of random play.")
    ] = None,
    plain: flags.Plain = False,
    crop: flags.Crop = None,
    size: flags.Size = None,
    bits: flags.Bits = None,
    connectivity: Annotated[int | None, Option(help="4 or 8.")] = None,
    min_side: flags.MinSide = None,
    agent: flags.Eyes = None,
    rows: Annotated[int, Option(min=0, help="The most objects to list.")] = 40,
    seed: flags.PlaySeed = 0,
    env_option: flags.EnvOptions = None,
    imports: flags.Imports = None,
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
    seen = segment.look(source, options, frame, seed, flags.options_in(env_option), calibrate)
    segment.save_picture(seen, out, rows)
    print(f"{segment.table(seen, rows)}\n{out}")


@app.command()
def extract(
    source: flags.Source,
    out: Annotated[Path, Option(metavar="FILE.csv", help="The table.")],
    video: Annotated[Path | None, Option(help="Also a .mp4 or .gif of numbered boxes.")] = None,
    frames: Annotated[
        int | None, Option(help="By default all of a file's, or 1,000 of random play.")
    ] = None,
    plain: flags.Plain = False,
    crop: flags.Crop = None,
    size: flags.Size = None,
    bits: flags.Bits = None,
    min_side: flags.MinSide = None,
    agent: flags.Eyes = None,
    seed: flags.PlaySeed = 0,
    env_option: flags.EnvOptions = None,
    imports: flags.Imports = None,
) -> None:
    """Track the objects, and write a row for each in each frame: id, pixel box and descriptors."""
    _import(imports)
    options, calibrate = _vision(agent, plain, crop, size, bits=bits, min_side=min_side)
    play: dict[str, Any] = {
        "frames": frames,
        "seed": seed,
        "env_options": flags.options_in(env_option),
    }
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
