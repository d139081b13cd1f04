"""One generation: ask, play the candidates on shared seeds, tell."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm.auto import tqdm

from protoobject_policies.agent import Agent
from protoobject_policies.evolution import subspace
from protoobject_policies.evolution.search import Search
from protoobject_policies.options import as_declared, check_option_names
from protoobject_policies.policies import Block
from protoobject_policies.rollouts import cutoffs, seeds
from protoobject_policies.rollouts.player import Player
from protoobject_policies.training.learner import Report
from protoobject_policies.training.pooled import report

# Colours cross a threshold abruptly, so the wrappers' parameters move little.
_WRAPPER_STEP_SIZE = 0.2
_FORM_GENERATIONS = 10  # On one generation's seeds alone, a reckless agent often does best.


class Course(NamedTuple):
    """What all the searches of a run share.

    Attributes:
        agent: Gives the starting parameters and their blocks.
        player: Plays that agent.
        schedule: The searches, by the number of generations before each.
        seed: The run's seed.
    """

    agent: Agent
    player: Player
    schedule: Mapping[int, Search]
    seed: int


class Evolver:
    """Runs each stage's optimiser, whose vectors are offsets from the point where it began.

    Args:
        course: Of the run.
        number: Tells this search's draws from those of others in the run. All play the same seeds.
        origin: Replaces the agent's parameters.
    """

    def __init__(self, course: Course, number: int, origin: NDArray | None = None) -> None:
        agent, player, schedule, seed = course
        wrappers = Block(agent.wrapper_params, _WRAPPER_STEP_SIZE)
        self._blocks = {"wrappers": wrappers, **agent.policy.blocks}
        self._player, self._seed, self.number = player, seed, number
        self._schedule = {  # With nothing smooth to move, there is no subspace.
            g: s if self._step_sizes(s)[1].any() else s.model_copy(update={"subspace": None})
            for g, s in schedule.items()
        }
        self._hard: NDArray = np.zeros(0, np.int64)  # The worst of the latest screening.
        self._begin_idle(0, agent.get_params() if origin is None else origin)

    def check(self) -> None:
        """Raise now what any stage would raise later."""
        for generation, search in reversed(self._schedule.items()):
            self.by_parameter(search.scatter)
            self._begin_idle(generation, self._origin)

    def _begin_idle(self, generation: int, origin: NDArray) -> None:
        """Begin without a subspace's directions, which the stage's first generation finds."""
        space = self._schedule[generation].subspace
        self._begin(generation, origin, np.zeros((space.size if space else 0, origin.size)))

    def _stage_start(self, generation: int) -> int:
        return max(start for start in self._schedule if start <= generation)

    def by_parameter(self, by_block: Mapping[str, ArrayLike]) -> NDArray:
        """Repeat each block's numbers along it. A block that is not named gets 0."""
        blocks = self._blocks
        if name := min(by_block.keys() - blocks.keys(), default=None):
            raise ValueError(f"a setting names {name!r}, but the blocks are {', '.join(blocks)}")
        return np.concatenate(
            [np.resize(by_block.get(name, 0.0), b.start.size) for name, b in blocks.items()]
        )

    def _step_sizes(self, search: Search) -> tuple[NDArray, NDArray]:
        """Each parameter's factor on sigma: for a search of its own, and within the subspace."""
        blocks = self._blocks
        usual = {name: block.step_size for name, block in blocks.items()}
        factors = self.by_parameter(usual | search.step_sizes)
        smooth = np.concatenate([np.full(b.start.size, b.smooth) for b in blocks.values()])
        within = factors * (smooth & bool(search.subspace))
        return factors - within, within

    def _begin(self, generation: int, origin: NDArray, directions: NDArray) -> None:
        """Start a new optimiser around `origin`."""
        search = self._schedule[self._stage_start(generation)]
        factors = self._step_sizes(search)[0]
        self._free = np.flatnonzero(factors)
        self._factors = factors[self._free]
        self._born, self._origin, self._directions = generation, origin, directions
        self._fitness: tuple[NDArray, ...] = ()
        size = self._free.size + len(directions)
        if size < 2:
            raise ValueError(f"evolution needs 2 or more parameters to move, got {size}")
        check_option_names(search.optimizer, search.optimizer_options)
        rng = np.random.default_rng([self._seed, generation, self.number])
        options = as_declared(search.optimizer, search.optimizer_options)
        self._optimizer = search.optimizer(size, search.population, search.sigma, rng, **options)

    def _decode(self, vectors: NDArray) -> NDArray:
        params = self._origin + vectors[:, self._free.size :] @ self._directions
        params[:, self._free] += self._factors * vectors[:, : self._free.size]
        return params

    def _tell(self, fitness: NDArray) -> None:
        self._optimizer.tell(fitness.copy())
        self._fitness += (fitness,)

    def step(self, generation: int) -> Report:
        """Search for one generation."""
        start = self._stage_start(generation)
        search = self._schedule[start]
        cutoff = cutoffs.for_training(search.max_steps, search.patience)
        groups = np.arange(search.population) // (search.group or search.population)
        count = groups[-1] + 1
        counts = np.cumsum([count * search.episodes, search.screen, subspace.EPISODES])
        drawn = seeds.training_seeds(self._seed, generation, counts[-1])
        chosen, screened, probed = (part.tolist() for part in np.split(drawn, counts[:-1]))
        spent = []

        if search.subspace and (generation - start) % search.subspace.every == 0:
            within = self._step_sizes(search)[1]
            directions, played = search.subspace.find(self._player, self.params(), within, probed)
            spent.append(played)
            self._begin(generation, self.params(), directions)
        elif generation == start:
            self._begin(generation, self.params(), self._directions[:0])

        if screened:
            luck = np.random.default_rng(probed).random(len(self._hard))
            screened += self._hard[luck < search.revisit].tolist()
            spent.append(self._player.play(self.params()[None], screened, cutoff))
            order = np.argsort(spent[-1].fitness[0], kind="stable")
            worst = order[: count * ((search.episodes + 1) // 2)]
            self._hard = np.array(screened)[worst]
            chosen[: len(worst)] = self._hard.tolist()

        own_seeds = [chosen[group::count] for group in groups]
        spent.append(self._player.play(self._decode(self._optimizer.ask()), own_seeds, cutoff))
        fitness = spent[-1].fitness.mean(axis=1)
        ease = np.bincount(groups, fitness) / np.bincount(groups)
        self._tell(fitness - (ease - ease.mean())[groups])
        return report(fitness, spent)

    def form(self) -> float:
        """Return the candidates' mean fitness over the optimiser's latest generations."""
        return float(np.mean(self._fitness[-_FORM_GENERATIONS:]))

    def params(self) -> NDArray:
        """Return the optimiser's recommendation, as an agent's parameters."""
        return self._decode(self._optimizer.recommend()[None])[0]

    def state(self) -> Mapping[str, ArrayLike]:
        """Return all that `restore` needs."""
        return {
            "born": self._born,
            "origin": self._origin,
            "directions": self._directions,
            "fitness": self._fitness,
            "hard": self._hard,
            "params": self.params(),
        }

    def restore(self, state: Mapping[str, NDArray]) -> None:
        """Carry on from `state()`, by telling a new optimiser the same fitnesses."""
        self._hard = state["hard"]
        self._begin(int(state["born"]), state["origin"], state["directions"])
        for fitness in tqdm(state["fitness"], "Resuming", leave=False, delay=2, disable=None):
            self._optimizer.ask()
            self._tell(fitness)
        if not np.allclose(self.params(), state["params"], atol=1e-4):
            warnings.warn(
                "the optimiser did not retrace its steps, as can happen on another kind of "
                "processor or with other package versions; it restarts from the saved parameters",
                stacklevel=2,
            )
            self._begin(self._born + len(self._fitness) - 1, state["params"], state["directions"])
