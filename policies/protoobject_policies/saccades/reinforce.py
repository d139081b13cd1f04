"""Training a reservoir's read-outs from reward alone."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from protoobject_policies.agent import Agent
from protoobject_policies.rollouts.seeds import training_seeds
from protoobject_policies.saccades import scoring
from protoobject_policies.saccades.rollout import Batch, Exploration, Rollout
from protoobject_policies.saccades.rules import NaturalRule, PaperRule, Rule
from protoobject_policies.training.learner import Learner, Report, Settings

# Where the paper's rule needs other settings than the default one.
_PAPER_DEFAULTS = {
    "generations": 100,
    "anneal": 100,
    "batch": 200,
    "answer_step": 4e-4,
    "saccade_step": 5e-4,
    "final_step": 1.0,
    "saccade_noise": 2.0,
    "final_saccade_noise": 1.0,
}
# Shares of the annealing at which a rule measures the states anew; they change most at first.
_CALIBRATIONS = (0.0, 0.03, 0.1, 0.3)


class Reinforce(Settings):
    """REINFORCE for a `ReservoirPolicy` on `SaccadeMNIST-v0`.

    It learns on the "train" split and validates on the "validation" split, whichever one the
    agent's environment names.

    Attributes:
        rule: "natural", or the "paper"'s, which has defaults of its own for the steps and noise.
        episodes: Trials in a generation, rounded up to whole batches.
        batch: Trials for each update.
        anneal: Generations over which the steps and the noise fall to their final values.
        answer_step: The step size of the answer's read-out.
        saccade_step: That of the saccade's. Too large, it drives the gaze away.
        final_step: The share of both that remains after annealing.
        saccade_noise: The standard deviation of the exploration, in pixels.
        final_saccade_noise: The same after annealing.
        state_noise: The standard deviation of noise on the neurons' potentials.
        guidance: The share of trials whose last saccade is led to the image's centre.
    """

    WRAPPERS: ClassVar = ()
    POLICY: ClassVar = "ReservoirPolicy"

    generations: int = Field(default=30, ge=1, le=10**7)
    validate_every: int = Field(default=10, ge=1)
    validation_episodes: int = Field(default=10_000, ge=1)

    rule: Literal["natural", "paper"] = "natural"
    episodes: int = Field(default=20_480, ge=1, le=10**8)
    batch: int = Field(default=512, ge=2, le=2**16)
    anneal: int = Field(default=30, ge=1)
    answer_step: float = Field(default=5.0, ge=0, le=1000)
    saccade_step: float = Field(default=1.2, ge=0, le=1000)
    final_step: float = Field(default=0.02, ge=0, le=1)
    saccade_noise: float = Field(default=2.2, ge=0.01, le=1000)
    final_saccade_noise: float = Field(default=0.6, ge=0.01, le=1000)
    state_noise: float = Field(default=0.0, ge=0, le=1000)
    guidance: float = Field(default=0.0, ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_rule(cls, values: Any) -> Any:
        return {**_PAPER_DEFAULTS, **values} if values.get("rule") == "paper" else values

    def learner(self, agent: Agent) -> AbstractContextManager[Learner]:
        """Start learning from the agent's present read-outs."""
        if agent.recipe.options.get("images") is not None:
            raise ValueError(
                "training needs separate splits, and would save these images inside the agent; "
                "np.savez them as x_train, y_train, x_test and y_test, and pass that file as data"
            )
        return nullcontext(_Learner(agent, self))


class _Learner(Learner):
    def __init__(self, agent: Agent, settings: Reinforce) -> None:
        self._settings = settings
        self._training = Rollout(agent, settings.batch, split="train")
        self._validation = Rollout(agent, scoring.BATCH, split="validation")
        self._policy = self._training.policy
        dataset = self._training.trials.dataset
        offered = np.unique(dataset.labels[dataset.rows])
        self._rule: Rule = (PaperRule if settings.rule == "paper" else NaturalRule)(offered)
        # A calibration is too large to save, so a checkpoint holds what it takes to repeat it.
        self._calibrated_at, self._calibrated_params = 0, self.params()

    def step(self, generation: int) -> Report:
        settings, policy, offered = self._settings, self._policy, self._rule.offered
        if generation in [int(share * settings.anneal) for share in _CALIBRATIONS]:
            self._calibrate(generation)
        rng = self._seed(generation, calibrating=False)
        batches = math.ceil(settings.episodes / settings.batch)
        returns, steps = np.empty(batches), 0
        for index in range(batches):
            progress = min(1.0, (generation + index / batches) / settings.anneal)
            exploration = self._exploration(progress, rng)
            batch = self._training.play(exploration=exploration)
            motor, answer = self._rule.directions(batch, exploration)
            scale = 1 + (settings.final_step - 1) * progress
            policy.motor += scale * settings.saccade_step * motor
            # A shift common to all answers changes no choice among them. Without it, the best
            # one's score is never below the 0 of an answer that is not offered.
            policy.answer[offered] += scale * settings.answer_step * (answer - answer.mean(axis=0))
            returns[index] = np.mean(batch.right - batch.costs)
            steps += int(batch.glimpses.sum())
            self.budget.spend(int(batch.glimpses.sum()))
        return Report(returns, batches * settings.batch, steps)

    def _seed(self, generation: int, calibrating: bool) -> np.random.Generator:
        """Give the environment and the noise streams that depend on no earlier generation."""
        (seed,) = training_seeds(self._settings.seed, generation, 1)
        sequence = np.random.default_rng([seed, generation, calibrating])
        self._training.env.np_random, rng = sequence.spawn(2)
        return rng

    def _exploration(self, progress: float, rng: np.random.Generator) -> Exploration:
        settings, offered = self._settings, self._rule.offered
        first, final = settings.saccade_noise, settings.final_saccade_noise
        answer_noise = np.full((len(self._policy.answer), settings.batch), -np.inf, np.float32)
        answer_noise[offered] = self._rule.draw((len(offered), settings.batch), rng)

        def demonstrate(saccades: NDArray) -> NDArray:
            guided = rng.random((len(saccades), 1)) < settings.guidance
            return np.where(guided, self._training.trials.saccades_to_centre(), saccades)

        motor_noise = first + (final - first) * progress
        teacher = demonstrate if settings.guidance else None
        return Exploration(rng, motor_noise, settings.state_noise, answer_noise, teacher)

    def _calibrate(self, generation: int) -> None:
        self._calibrated_at, self._calibrated_params = generation, self.params()
        rng = self._seed(generation, calibrating=True)
        progress = generation / self._settings.anneal

        def play() -> Batch:
            return self._training.play(exploration=self._exploration(progress, rng))

        self._rule.calibrate(play)

    def params(self) -> NDArray:
        return self._policy.get_params()

    def validate(self) -> Report:
        self._validation.policy.set_params(self._policy.params)
        played = scoring.sweep(self._validation, self._settings.validation_episodes)
        parts = [(batch.right - batch.costs, batch.glimpses) for batch, _ in played]
        returns, glimpses = np.concatenate(parts, axis=1)
        return Report(returns, len(returns), int(glimpses.sum()))

    def state(self) -> Mapping[str, ArrayLike]:
        return {
            "params": self.params(),
            "calibrated_at": self._calibrated_at,
            "calibrated_params": self._calibrated_params,
            **self._rule.state(),
        }

    def restore(self, state: Mapping[str, NDArray]) -> None:
        self._policy.set_params(state["calibrated_params"])
        self._calibrate(int(state["calibrated_at"]))
        self._policy.set_params(state["params"])
        self._rule.restore(state)
