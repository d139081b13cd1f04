"""Proximal policy optimisation of a policy's LSTM controller."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from scipy.special import log_softmax

from protoobject_policies.agent import SHIPPED, Agent
from protoobject_policies.policies.controller import RecurrentPolicy
from protoobject_policies.ppo import objective
from protoobject_policies.ppo.exploration import Trajectory, explore
from protoobject_policies.ppo.network import Network
from protoobject_policies.ppo.running import Adam, Moments
from protoobject_policies.rollouts import cutoffs, seeds
from protoobject_policies.rollouts.player import Outcomes, Player
from protoobject_policies.rollouts.worker import Episode
from protoobject_policies.training.directory import fingerprint
from protoobject_policies.training.learner import Learner, Report
from protoobject_policies.training.pooled import PooledSettings, report, validate

# An input that hardly varies is amplified only so far. Descriptors span -1 to 1.
_LEAST_VARIANCE = 1e-3
_TINY = 1e-12
_TEMPERATURES = (0.0, 1.0)
_TEACHER = "teacher.npz"


class PPO(PooledSettings):
    """PPO (Schulman et al. 2017) for this package's LSTM policies, with `Discrete` actions.

    It trains the controller. The wrappers and the attention stay as they start. Training draws each
    action from the softmax of the outputs; the saved agent does that, or takes the largest,
    whichever validates better.

    Attributes:
        episodes: Played in each generation.
        epochs: Passes over them.
        batches: Updates in each pass, each on some of the episodes.
        learning_rate: Adam's, at first.
        half_life: Generations in which the learning rate halves.
        discount: The worth of a reward one step later.
        trace: Lambda of the advantage estimate: 0 trusts the critic, and 1 the rewards.
        clip: How far a generation pushes an action's probability, as a share of it.
        entropy: The weight of a bonus for undecided outputs.
        critic_hidden: Units of the LSTM that predicts returns. It is no part of the agent.
        teacher: The name or path of an agent to imitate at first (Schmitt et al. 2018). It watches
            each training episode through its own wrappers.
        teaching: Generations over which the weight of imitation falls from 1 to 0.
        max_steps: Cuts training episodes short.
    """

    episodes: int = Field(default=16, ge=1, le=2**12)
    epochs: int = Field(default=3, ge=1, le=1000)
    batches: int = Field(default=4, ge=1)
    learning_rate: float = Field(default=0.005, gt=0, le=1)
    half_life: float = Field(default=500, gt=0)
    discount: float = Field(default=0.97, ge=0, le=1)
    trace: float = Field(default=0.9, ge=0, le=1)
    clip: float = Field(default=0.2, gt=0)
    entropy: float = Field(default=0.003, ge=0, le=1000)
    critic_hidden: int = Field(default=16, ge=1, le=1024)
    teacher: str | Path | None = None
    teaching: int = Field(default=300, ge=1)
    max_steps: int | None = Field(default=None, ge=1)

    def describe(self) -> dict[str, Any]:
        # A run may resume with its teacher under another path, but not with another teacher.
        teacher = self.teacher and fingerprint(Agent.load(self.teacher))
        return {**super().describe(), "teacher": teacher}

    @classmethod
    def from_run(cls, described: Mapping[str, Any], directory: Path) -> dict[str, Any]:
        if not described.get("teacher"):
            return dict(described)
        for path in [*directory.glob(_TEACHER), *SHIPPED.glob("*.npz")]:
            if fingerprint(Agent.load(path)) == described["teacher"]:
                return {**described, "teacher": path}
        raise ValueError(f"copy the run's teacher to {directory / _TEACHER}, or use its config")

    def leave_in(self, directory: Path) -> None:
        if self.teacher:
            Agent.load(self.teacher).save(directory / _TEACHER)

    @contextmanager
    def learner(self, agent: Agent) -> Iterator[Learner]:
        policy = agent.policy
        if not isinstance(policy, RecurrentPolicy):
            raise ValueError(
                "PPO trains an AttentionPolicy or a PoolingPolicy, "
                f"got {type(policy).__name__}; evolution trains any policy"
            )
        if not isinstance(policy.action_space, spaces.Discrete):
            raise ValueError(
                f"PPO needs Discrete actions, got {policy.action_space}; evolution takes any"
            )
        teacher = Agent.load(self.teacher) if self.teacher else None
        if teacher and teacher.policy.action_space != policy.action_space:
            raise ValueError(
                f"the teacher acts in {teacher.policy.action_space}, "
                f"and its pupil in {policy.action_space}"
            )
        with self.player(agent) as player:
            yield _Learner(agent.on(), teacher, player, self)


class _Lesson(NamedTuple):
    """A trajectory, with what the actor and the critic should make of each step."""

    inputs: NDArray
    chosen: NDArray
    advised: NDArray
    logs: NDArray
    advantage: NDArray
    critic_inputs: NDArray
    targets: NDArray


class _Learner(Learner):
    def __init__(self, agent: Agent, teacher: Agent | None, player: Player, settings: PPO) -> None:
        self._agent, self._teacher, self._player, self._settings = agent, teacher, player, settings
        self.budget = player.budget
        policy: Any = agent.policy
        self._policy = policy
        inputs, choices = policy.inputs.size, policy.outputs.size
        self._actor = Network(inputs, policy.hidden, choices)
        # The critic is also told each step's previous action, which the actor does not know.
        self._critic = Network(inputs + choices, settings.critic_hidden, 1)
        self._critic_weights = self._critic.random_weights(np.random.default_rng(settings.seed))
        self._running: dict[str, Any] = {
            "inputs": Moments.empty(inputs),
            "returns": Moments.empty(1),
            "actor": Adam.empty(self._actor.size),
            "critic": Adam.empty(self._critic.size),
        }

    def step(self, generation: int) -> Report:
        settings, params = self._settings, self.params()
        drawn = seeds.training_seeds(settings.seed, generation, settings.episodes).tolist()
        imitation = max(0, 1 - generation / settings.teaching) if self._teacher else 0
        teacher = self._teacher if imitation else None
        cutoff = self._player.limited(cutoffs.for_training(settings.max_steps))
        job = partial(explore, cutoff=cutoff, teacher=teacher)
        played = self._player.run(job, [Episode(params, seed, 0) for seed in drawn])

        returns = [objective.discounted(each.rewards, settings.discount) for each in played]
        self._include("returns", np.concatenate(returns))
        self._include("inputs", np.concatenate([each.inputs for each in played]))
        lessons = [self._lesson(each) for each in played]
        pooled = np.concatenate([lesson.advantage for lesson in lessons])
        centre, spread = pooled.mean(), pooled.std() + _TINY
        lessons = [x._replace(advantage=(x.advantage - centre) / spread) for x in lessons]

        rng = np.random.default_rng(drawn)
        rate = settings.learning_rate * 0.5 ** (generation / settings.half_life)
        for _ in range(settings.epochs):
            order = rng.permutation(len(lessons))
            for batch in np.array_split(order, min(settings.batches, len(lessons))):
                self._train_actor([lessons[i] for i in batch], rate, imitation)
                self._train_critic([lessons[i] for i in batch], rate)
        outcomes = Outcomes.of([each.outcome for each in played], 1)
        return report(outcomes.fitness[0], [outcomes])

    def _include(self, name: str, values: NDArray) -> Any:
        self._running[name] = self._running[name].including(values)
        return self._running[name]

    def _input_scale(self) -> tuple[NDArray, NDArray]:
        moments = self._running["inputs"]
        return moments.mean, np.sqrt(moments.variance + _LEAST_VARIANCE)

    def _lesson(self, played: Trajectory) -> _Lesson:
        settings, returns = self._settings, self._running["returns"]
        chosen, advised = np.eye(self._actor.outputs)[[played.choices, played.advice]]
        logs = log_softmax(self._actor.run(self._policy.controller, played.inputs)[0], axis=1)
        mean, spread = self._input_scale()
        previous = np.vstack([0 * chosen[:1], chosen[:-1]])
        seen = np.hstack([(played.inputs - mean) / spread, previous], dtype=np.float32)
        # The critic predicts in standard deviations of the return, whatever the rewards' unit.
        unit = np.sqrt(returns.variance) + _TINY
        predicted = self._critic.run(self._critic_weights, seen)[0][:, 0]
        values = returns.mean + unit * predicted
        advantage = objective.advantages(
            played.rewards, values, played.terminated, settings.discount, settings.trace
        )
        targets = predicted + advantage / unit
        return _Lesson(played.inputs, chosen, advised, logs, advantage, seen, targets)

    def _train_actor(self, lessons: list[_Lesson], rate: float, imitation: float) -> None:
        policy, settings = self._policy, self._settings
        gradient = np.zeros(self._actor.size)
        for inputs, chosen, advised, old_logs, advantage, *_ in lessons:
            outputs, backward = self._actor.run(policy.controller, inputs)
            logs = log_softmax(outputs, axis=1)
            gradient += backward(
                objective.surrogate_gradient(logs, old_logs, chosen, advantage, settings.clip)
                + settings.entropy * objective.entropy_gradient(logs)
                + imitation * objective.likelihood_gradient(logs, advised)
            )
        gradient /= np.linalg.norm(gradient) + _TINY

        # Adam works on the weights of standardised inputs, and the agent keeps those of raw ones.
        mean, spread = (column[:, None] for column in self._input_scale())
        layer = self._actor.layers(gradient)[0]
        layer[1:] = (layer[1:] - mean * layer[0]) / spread
        step = rate * self._include("actor", gradient).direction()
        layer = self._actor.layers(step)[0]
        layer[1:] /= spread
        layer[0] -= (mean * layer[1:]).sum(axis=0)
        policy.controller[:] += step
        policy.set_params(policy.params)  # Applies any constraint.

    def _train_critic(self, lessons: list[_Lesson], rate: float) -> None:
        gradient = np.zeros(self._critic.size)
        for lesson in lessons:
            predicted, backward = self._critic.run(self._critic_weights, lesson.critic_inputs)
            gradient += backward(lesson.targets[:, None] - predicted)
        step = rate * self._include("critic", gradient).direction()
        self._critic_weights = self._critic_weights + step.astype(np.float32)

    def params(self) -> NDArray:
        return self._agent.get_params()

    def validate(self) -> Report:
        count = self._settings.validation_episodes
        return validate(self._player, self.params(), count, _TEMPERATURES)

    def state(self) -> Mapping[str, ArrayLike]:
        running = {
            f"{name}.{field}": value
            for name, average in self._running.items()
            for field, value in average._asdict().items()
        }
        return {"params": self.params(), "critic": self._critic_weights, **running}

    def restore(self, state: Mapping[str, NDArray]) -> None:
        self._agent.set_params(state["params"])
        self._critic_weights = state["critic"]
        for name, average in self._running.items():
            self._running[name] = average._make(state[f"{name}.{x}"] for x in average._fields)
