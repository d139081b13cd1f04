"""The settings of a stretch of generations."""

from typing import Annotated, Any

from pydantic import Field, field_serializer, field_validator

from protoobject_policies.errors import suggest
from protoobject_policies.evolution.optimizers import OPTIMIZERS, Optimizer
from protoobject_policies.evolution.subspace import Subspace
from protoobject_policies.names import find_class, name_of
from protoobject_policies.options import Options

Factor = Annotated[float, Field(ge=0, le=1000)]
Factors = Annotated[list[Factor], Field(min_length=1)]


class Search(Options):
    """How a stretch of generations searches.

    Attributes:
        optimizer: A name from `OPTIMIZERS`, or an `Optimizer` subclass (`module:Class`).
        optimizer_options: Further keyword arguments for it.
        population: Candidates in a generation.
        episodes: Seeds that each candidate plays in a generation.
        group: How many candidates share their seeds, and are judged against each other. By default
            all do. Small groups keep a large population from fitting a few seeds' luck.
        screen: Spends the episodes on rare failures. Before each generation the current agent plays
            this many seeds. The candidates then play those that it did worst on, for half of their
            episodes, rounded up.
        revisit: The chance that such a seed is screened again in the next generation.
        sigma: The optimiser's step size. Each block of parameters has a factor on it.
        step_sizes: Replaces those factors, by the name of a policy's block or "wrappers". 0 freezes
            a block, and a list repeats along it: one factor for each output, for instance.
        subspace: Searches the policy's smooth blocks, if any, along a few directions only.
        starts: Searches that run side by side, each with a whole population. A stage with fewer
            keeps the best, and one with more adds copies of those that there are.
        scatter: Normal noise on each added start's parameters, as a standard deviation by block.
        heat: Training seeds on which the starts are ranked before their number changes.
        max_steps: Cuts training episodes short; see `Cutoff`.
        patience: Gives up on training episodes that stop gaining; see `Cutoff`.
    """

    optimizer: type[Optimizer] = OPTIMIZERS["diagonal-cma"]
    optimizer_options: dict[str, Any] = Field(default_factory=dict)
    population: int = Field(default=32, ge=4, le=2**16)
    episodes: int = Field(default=2, ge=1, le=2**12)
    group: int | None = Field(default=None, ge=2)
    screen: int = Field(default=0, ge=0, le=2**16)
    revisit: float = Field(default=0.0, ge=0, lt=1)
    sigma: float = Field(default=0.03, gt=0, le=1000)
    step_sizes: dict[str, Factor | Factors] = Field(default_factory=dict)
    subspace: Subspace | None = Subspace()
    starts: int = Field(default=1, ge=1, le=1024)
    scatter: dict[str, Factor | Factors] = Field(default_factory=dict)
    heat: int = Field(default=32, ge=1, le=2**16)
    max_steps: int | None = Field(default=None, ge=1)
    patience: int | None = Field(default=None, ge=1)

    @field_validator("optimizer", mode="before")
    @classmethod
    def _find_optimizer(cls, name: Any) -> Any:
        if not isinstance(name, str):
            return name
        if ":" in name:
            return find_class(name, Optimizer)
        if name not in OPTIMIZERS:
            raise ValueError(f"choose from {', '.join(OPTIMIZERS)}{suggest(name, OPTIMIZERS)}")
        return OPTIMIZERS[name]

    @field_validator("subspace", mode="before")
    @classmethod
    def _switch_subspace(cls, value: Any) -> Any:
        if isinstance(value, bool):  # TOML has no None.
            return Subspace() if value else None
        return value

    @field_serializer("optimizer")
    def _name_optimizer(self, optimizer: type[Optimizer]) -> str:
        names = {known: name for name, known in OPTIMIZERS.items()}
        return names.get(optimizer) or name_of(optimizer)


class Stage(Search):
    """From generation `after` on, a new optimiser goes on from the old one's recommendation.

    A stage keeps the settings before it, except those that it names.
    """

    after: int = Field(ge=1)
