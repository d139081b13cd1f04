"""The runs behind the paper's experiments: what each one is, and training it once."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from protoobject_policies.agent import Agent
from protoobject_policies.experiment import load_experiment
from protoobject_policies.saccades.policy import NEURONS, ReservoirPolicy
from protoobject_policies.saccades.reinforce import Reinforce
from protoobject_policies.training.loop import train

VALIDATIONS = 10  # in each run
SMALL_NEURONS = 400
MIN_NEURONS = 10  # Fewer could not hold the discriminants of ten digits.


class Condition(NamedTuple):
    """How a run differs from its learner's plain one.

    Attributes:
        env: Options of the environment.
        policy: Options of the reservoir.
        settings: Those of `Reinforce`.
        length: Its generations, relative to the plain run's.
        start: The condition whose agent it starts from.
    """

    env: dict[str, Any] = {}  # noqa: RUF012 - never changed
    policy: dict[str, Any] = {}  # noqa: RUF012
    settings: dict[str, Any] = {}  # noqa: RUF012
    length: float = 1.0
    start: str | None = None


CONDITIONS = {
    "plain": Condition(),
    "no memory": Condition(policy={"spectral_radius": 0.0, "evidence_decay": 0.0}),
    "three digits": Condition(env={"digits": [0, 1, 2]}, length=0.2),
    "transfer": Condition(start="three digits"),
    "guidance": Condition(settings={"guidance": 0.1}),
    "no distractor": Condition(env={"canvas": 80}, length=2),
    "fixed distractor": Condition(env={"canvas": 80, "distractor": "fixed"}, length=2),
    "random distractor": Condition(env={"canvas": 80, "distractor": "random"}, length=2),
}


def _learner(name: str, fovea: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The reservoir's options and the training settings of "paper" or "default", or a small one."""
    if name == "default":
        return {"neurons": NEURONS}, {}
    if name == "small default":
        return {"neurons": SMALL_NEURONS}, {"generations": 10, "batch": 256, "answer_step": 2.5}
    agent, preset = load_experiment(f"saccade-{fovea}-paper")
    options, settings = agent.policy.options, preset.describe()
    if name == "small paper":
        options = options | {"neurons": SMALL_NEURONS}
        settings = settings | {"generations": 30, "answer_step": 6e-4, "saccade_step": 8e-4}
    return options, settings


class Study:
    """Trains runs on demand, each in a directory of its own, so that a rerun resumes.

    Args:
        out: Where the runs go.
        seeds: How many repeats. Each has its own reservoir and its own training seed.
        scale: Multiplies every run's neurons and generations, for a quick look.
    """

    def __init__(self, out: Path, seeds: int, scale: float = 1.0) -> None:
        if seeds < 2 or not 0 < scale <= 5:
            raise ValueError(
                f"an interval needs at least 2 seeds, and scale is in (0, 5]; got {seeds}, {scale}"
            )
        self.out, self._seeds, self._scale = out, range(seeds), scale
        self._trained: set[Path] = set()

    def runs(self, learner: str, fovea: int, condition: str) -> list[Path]:
        """Return a finished run's directory for each seed."""
        return [self._run(learner, fovea, condition, seed) for seed in self._seeds]

    def agents(self, learner: str, fovea: int, condition: str) -> list[Agent]:
        """Return those runs' agents."""
        return [Agent.load(run) for run in self.runs(learner, fovea, condition)]

    def _run(self, learner: str, fovea: int, name: str, seed: int) -> Path:
        directory = self.out / "runs" / f"{learner}-{fovea}-{name}".replace(" ", "-") / str(seed)
        if directory in self._trained:
            return directory
        condition, (options, settings) = CONDITIONS[name], _learner(learner, fovea)
        env = gym.make("SaccadeMNIST-v0", fovea=fovea, **condition.env)
        options = {**options, **condition.policy, "seed": seed}
        options["neurons"] = max(MIN_NEURONS, round(options["neurons"] * self._scale))
        agent = Agent(env, ReservoirPolicy(env.observation_space, env.action_space, **options))
        if condition.start:
            agent.inherit(Agent.load(self._run(learner, fovea, condition.start, seed)))
        plain = Reinforce.model_validate(settings)
        exact = plain.generations * condition.length * self._scale
        length = max(1, round(exact))
        schedule = {
            "seed": seed,
            "episodes": math.ceil(plain.episodes * min(1, exact)),
            "generations": length,
            "anneal": length,
            "validate_every": max(1, length // VALIDATIONS),
        }
        print(directory, flush=True)
        train(agent, Reinforce.model_validate(settings | condition.settings | schedule), directory)
        self._trained.add(directory)
        return directory
