"""The ES runner: ask, play every candidate on the generation's seeds, tell."""

import os
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, field_serializer, field_validator
from tqdm.auto import tqdm

from protoobject_policies.agent import Agent
from protoobject_policies.errors import suggest
from protoobject_policies.evolution.optimizers import OPTIMIZERS, Optimizer
from protoobject_policies.policies import Block
from protoobject_policies.recipe import Part
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.episodes import Cutoff
from protoobject_policies.rollouts.player import Outcomes, Player
from protoobject_policies.rollouts.pools import DEFAULT_TIMEOUT, MAX_WORKERS, open_pool
from protoobject_policies.training.learner import Learner, Report, Settings
from protoobject_policies.training.loop import train

Factor = Annotated[float, Field(ge=0, le=1000)]
# Colours cross a threshold abruptly, so the wrappers' parameters move little.
_WRAPPER_STEP_SIZE = 0.2


class Search(BaseModel):
    """How a stretch of generations searches.

    Attributes:
        optimizer: A name from `OPTIMIZERS`, or a subclass of `Optimizer` (in a file, `module:Class`).
        optimizer_options: Further keyword arguments for it.
        population: Candidates in a generation.
        episodes: Seeds in a generation; every candidate plays them all.
        screen: Before each generation the recommended agent plays this many seeds, and its worst
            become half of the generation's, rounded up. This spends the episodes on rare failures.
        sigma: The optimiser's step size. Each block of parameters has a factor on it.
        step_sizes: Replaces those factors, by the name of a policy's block or "wrappers". 0 freezes
            a block, and a list repeats along it: one factor for each output, for instance.
        max_steps: Cuts training episodes short; see `Cutoff`.
        patience: Gives up on training episodes that stop gaining; see `Cutoff`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    optimizer: type[Optimizer] = Field("diagonal-cma", validate_default=True)  # type: ignore[assignment]
    optimizer_options: dict[str, Any] = {}
    population: int = Field(32, ge=4, le=2**16)
    episodes: int = Field(2, ge=1, le=2**12)
    screen: int = Field(0, ge=0, le=2**16)
    sigma: float = Field(0.03, gt=0, le=1000)
    step_sizes: dict[str, Factor | Annotated[list[Factor], Field(min_length=1)]] = {}
    max_steps: int | None = Field(None, ge=1)
    patience: int | None = Field(None, ge=1)

    @field_validator("optimizer", mode="before")
    @classmethod
    def _find_optimizer(cls, name: Any) -> Any:
        if not isinstance(name, str):
            return name
        if ":" in name:
            return Part.find(name, {}, Optimizer).cls
        if name not in OPTIMIZERS:
            raise ValueError(f"choose from {', '.join(OPTIMIZERS)}{suggest(name, OPTIMIZERS)}")
        return OPTIMIZERS[name]

    @field_serializer("optimizer")
    def _name_optimizer(self, optimizer: type[Optimizer]) -> str:
        names = {known: name for name, known in OPTIMIZERS.items()}
        return names.get(optimizer) or Part(optimizer).describe()["name"]


class Stage(Search):
    """From generation `after` on, a new optimiser goes on from the old one's recommendation.

    A stage keeps the settings before it, except those that it names.
    """

    after: int = Field(ge=1)


class Evolution(Search, Settings):
    """The settings of an evolutionary run: those of `Settings` and `Search`, and these.

    Attributes:
        stages: Later changes to the search.
        workers: How many processes; by default, one for each core.
        scheduler: The address of a Dask scheduler to play on instead.
        executor: Any `concurrent.futures` executor to play on instead.
        timeout: Seconds without a finished episode after which the workers count as hung.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    FREE: ClassVar = Settings.FREE | {"workers", "scheduler", "timeout"}

    stages: tuple[Stage, ...] = ()
    workers: int | None = Field(None, ge=1, le=MAX_WORKERS)
    scheduler: str | None = None
    executor: Executor | None = Field(None, exclude=True)
    timeout: float = Field(DEFAULT_TIMEOUT, gt=0, le=10**6)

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
        pool = open_pool(self.workers, self.scheduler, self.executor)
        with Player(agent, pool, self.timeout) as player:
            yield _Evolver(agent, self, player)


class _Evolver(Learner):
    def __init__(self, agent: Agent, settings: Evolution, player: Player) -> None:
        self._agent, self._settings, self._player = agent, settings, player
        self._schedule = settings.schedule()
        # Backwards: a fault in a later stage shows now, and the first stage is the one that stays.
        for generation in reversed(self._schedule):
            self._begin(generation, agent.get_params())

    def _begin(self, generation: int, origin: NDArray) -> None:
        """Start a new optimiser around `origin`."""
        search = self._search = self._schedule[max(g for g in self._schedule if g <= generation)]
        step_sizes = _step_sizes(self._agent, search.step_sizes)
        self._free = np.flatnonzero(step_sizes)
        if self._free.size < 2:
            raise ValueError(f"evolution needs 2 or more parameters to move, got {self._free.size}")
        self._step_sizes = step_sizes[self._free]
        self._born, self._origin = generation, origin
        self._fitness: tuple[NDArray, ...] = ()
        rng = np.random.default_rng([self._settings.seed, generation])
        self._optimizer = search.optimizer(
            self._free.size, search.population, search.sigma, rng, **search.optimizer_options
        )

    def _decode(self, vectors: NDArray) -> NDArray:
        params = np.tile(self._origin, (len(vectors), 1))
        params[:, self._free] += self._step_sizes * vectors
        return params

    def _tell(self, fitness: NDArray) -> None:
        self._optimizer.tell(fitness.copy())
        self._fitness += (fitness,)

    def step(self, generation: int) -> Report:
        if generation in self._schedule and generation != self._born:
            self._begin(generation, self.params())
        search = self._search
        cutoff = Cutoff(search.max_steps, search.patience)
        drawn = seeds.training_seeds(
            self._settings.seed, generation, search.episodes + search.screen
        )
        chosen, screened = drawn[: search.episodes], drawn[search.episodes :]
        spent = []
        if screened:
            spent.append(self._player.play(self.params()[None], screened, cutoff))
            worst = np.argsort(spent[0].score[0], kind="stable")[: (search.episodes + 1) // 2]
            chosen[: len(worst)] = [screened[i] for i in worst]
        spent.append(self._player.play(self._decode(self._optimizer.ask()), chosen, cutoff))
        self._tell(spent[-1].score.mean(axis=1))
        return _report(self._fitness[-1], spent)

    def params(self) -> NDArray:
        return self._decode(self._optimizer.recommend()[None])[0]

    def validate(self) -> Report:
        validation = seeds.VALIDATION[: self._settings.validation_episodes]
        played = self._player.play(self.params()[None], validation)
        return _report(played.score[0], [played])

    def state(self) -> Mapping[str, ArrayLike]:
        return {
            "born": self._born,
            "origin": self._origin,
            "fitness": self._fitness,
            "params": self.params(),
        }

    def restore(self, state: Mapping[str, NDArray]) -> None:
        self._begin(int(state["born"]), state["origin"])
        for fitness in tqdm(state["fitness"], "Resuming", leave=False, delay=2, disable=None):
            self._optimizer.ask()
            self._tell(fitness)
        if not np.allclose(self.params(), state["params"], atol=1e-4):
            warnings.warn(
                "the optimiser did not retrace its steps, as can happen on another kind of "
                "processor or with other package versions; it starts anew from the saved parameters",
                stacklevel=2,
            )
            self._begin(self._born + len(self._fitness), state["params"])


def _step_sizes(agent: Agent, chosen: Mapping[str, ArrayLike]) -> NDArray:
    """Return the factor on sigma for each of the agent's parameters."""
    blocks = {"wrappers": Block(agent.wrapper_params, _WRAPPER_STEP_SIZE), **agent.policy.blocks}
    for name in sorted(chosen.keys() - blocks.keys()):
        raise ValueError(f"step_sizes names {name!r}, but the blocks are {', '.join(blocks)}")
    return np.concatenate(
        [np.resize(chosen.get(name, step), start.size) for name, (start, step) in blocks.items()]
    )


def _report(scores: NDArray, spent: list[Outcomes]) -> Report:
    return Report(
        scores,
        episodes=sum(played.score.size for played in spent),
        steps=sum(int(played.steps.sum()) for played in spent),
        worker_seconds=sum(played.cpu_seconds.sum() for played in spent),
    )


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
