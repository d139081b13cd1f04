"""Black-box optimisers behind one ask/tell interface."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

# With sigma held, the covariance may still narrow a coordinate, down to this share of it.
_LEAST_SHARE = 0.25


class Optimizer(ABC):
    """Maximises a noisy function of a vector, starting from the zero vector.

    The runner shifts and scales vectors into an agent's parameters. It resumes a run by building
    the optimiser afresh and telling it the recorded fitnesses again, so an optimiser needs no
    saving of its own, but must draw all its randomness from `rng`.

    Args:
        size: The length of a vector.
        population: How many vectors `ask` returns.
        sigma: The standard deviation of the first steps.
        rng: The optimiser's own random stream.
    """

    def __init__(self, size: int, population: int, sigma: float, rng: np.random.Generator) -> None:
        self.size = size
        self.population = population
        self.sigma = sigma
        self.rng = rng

    @abstractmethod
    def ask(self) -> NDArray:
        """Return the next candidates, as a `(population, size)` array."""

    @abstractmethod
    def tell(self, fitness: NDArray) -> None:
        """Learn the fitness of each candidate from the latest `ask`. Higher is better."""

    @abstractmethod
    def recommend(self) -> NDArray:
        """Return the best guess at the optimum. This is what gets validated and saved."""


class DiagonalCMA(Optimizer):
    """pycma's CMA-ES with a diagonal covariance, whose time and memory are linear in `size`.

    Args:
        hold_sigma: Keep the step size where it starts, and sample in mirrored pairs. Under noisy
            fitness CMA's own rule shrinks the steps until learning stalls. Off, this is plain CMA.
        learning_rate: The share of the way that the mean moves towards the selected candidates.
    """

    def __init__(
        self,
        size: int,
        population: int,
        sigma: float,
        rng: np.random.Generator,
        hold_sigma: bool = True,
        learning_rate: float = 1.0,
    ) -> None:
        if not 0 < learning_rate <= 1:
            raise ValueError(f"learning_rate must be above 0 and at most 1, got {learning_rate}")
        super().__init__(size, population, sigma, rng)
        held = {
            "AdaptSigma": False,
            "minstd": _LEAST_SHARE * sigma,
            "CMA_mirrors": population // 2,
            "CMA_mirrormethod": 0,
        }
        options = {
            "popsize": population,
            "seed": math.nan,  # Leaves NumPy's global generator alone.
            "randn": lambda *shape: rng.standard_normal(shape),
            "signals_filename": "",
            "verbose": -9,
            "CMA_diagonal": True,
            "CMA_cmean": learning_rate,
            **(held if hold_sigma else {}),
        }
        self._strategy = self._start(options)
        self._asked: list[NDArray] = []

    def _start(self, options: dict[str, Any]) -> Any:
        import cma  # It takes most of a second, which workers should not pay.

        return cma.CMAEvolutionStrategy(np.zeros(self.size), self.sigma, options)

    def ask(self) -> NDArray:
        # To count its mirrors, pycma draws a number from the global stream and ignores it.
        untouched = np.random.get_state()  # noqa: NPY002
        self._asked = self._strategy.ask()
        np.random.set_state(untouched)  # noqa: NPY002
        return np.array(self._asked)

    def tell(self, fitness: NDArray) -> None:
        self._strategy.tell(self._asked, (-fitness).tolist())

    def recommend(self) -> NDArray:
        return np.array(self._strategy.mean)


class FullCMA(DiagonalCMA):
    """pycma's CMA-ES with a full covariance matrix: the paper's optimiser."""

    # The covariance, its eigenvectors, and the work space of an update or a decomposition.
    _MATRICES = 7
    # Decomposing costs more than all the rest, so it waits until the covariance has moved by this
    # share. With 1,406 parameters that is every 30 generations; pycma's own rule gives every third.
    _STALE_SHARE = 0.001

    def _start(self, options: dict[str, Any]) -> Any:
        from cma.sigma_adaptation import CMAAdaptSigmaCSA

        needed, available = self._MATRICES * 8 * self.size**2, psutil.virtual_memory().available
        if needed > available:
            raise ValueError(
                f"a full covariance over {self.size:,} parameters needs {needed / 2**30:.0f} GB "
                f'and {available / 2**30:.0f} GB is free; use the optimizer "diagonal-cma"'
            )
        # From 300 parameters, pycma would adapt sigma by two points, which noise drives to nothing.
        options = {"AdaptSigma": CMAAdaptSigmaCSA, **options}
        # The update from the worst candidates (active CMA) would double a generation's cost.
        strategy = super()._start({**options, "CMA_diagonal": False, "CMA_active": False})
        gap = self._STALE_SHARE / (strategy.sp.c1 + strategy.sp.cmu)
        strategy.sm.lazy_update_gap = max(strategy.sm.lazy_update_gap, gap)
        return strategy


class DifferentialEvolution(Optimizer):
    """SciPy's DE/rand/1/bin (Storn and Price 1997).

    Each generation has new seeds, so a parent's old fitness says little. Half of the population is
    therefore the parents, played again beside their trials.
    """

    _LEAST_PARENTS = 5  # SciPy's limit; fewer are repeated.
    _BOUND_SIGMAS = 1000  # SciPy needs bounds; these are out of reach.

    def __init__(self, size: int, population: int, sigma: float, rng: np.random.Generator) -> None:
        super().__init__(size, population, sigma, rng)
        self._parents = sigma * rng.standard_normal(((population + 1) // 2, size))
        self._parents[0] = 0  # A warm start's agent is one of them.
        self._trials = self._parents
        self._best = 0

    def ask(self) -> NDArray:
        from scipy.optimize import Bounds, differential_evolution

        def capture(vectors: NDArray) -> NDArray:
            self._trials = vectors.T[: self.population - len(self._parents)].copy()
            return np.zeros(vectors.shape[1])

        # SciPy has no ask/tell, but the last thing that one iteration evaluates is its trials.
        count = max(len(self._parents), self._LEAST_PARENTS)
        bound = np.full(self.size, self._BOUND_SIGMAS * self.sigma)
        differential_evolution(
            capture,
            Bounds(-bound, bound),
            strategy="rand1bin",
            maxiter=1,
            init=np.resize(self._parents, (count, self.size)),
            rng=self.rng,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        return np.vstack([self._parents, self._trials])

    def tell(self, fitness: NDArray) -> None:
        parents, trials = np.split(fitness, [len(self._parents)])
        trials = np.append(trials, [-np.inf] * (len(parents) - len(trials)))  # One may have none.
        won = np.flatnonzero(trials >= parents)
        self._parents = self._parents.copy()
        self._parents[won] = self._trials[won]
        self._best = int(np.maximum(parents, trials).argmax())

    def recommend(self) -> NDArray:
        return self._parents[self._best].copy()


OPTIMIZERS: dict[str, type[Optimizer]] = {
    "cma": FullCMA,
    "diagonal-cma": DiagonalCMA,
    "de": DifferentialEvolution,
}
