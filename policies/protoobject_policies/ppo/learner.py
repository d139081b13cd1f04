"""Proximal policy optimisation of any `TrainablePolicy`."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.policies.running import Adam, Moments
from protoobject_policies.policies.trainable import Stretch, TrainablePolicy
from protoobject_policies.ppo import objective
from protoobject_policies.ppo.distributions import Distribution
from protoobject_policies.ppo.exploration import explore
from protoobject_policies.ppo.rewards import RewardSense
from protoobject_policies.ppo.streams import Order, Streams
from protoobject_policies.rollouts import cutoffs, seeds
from protoobject_policies.rollouts.player import Outcomes, Player
from protoobject_policies.rollouts.worker import Episode
from protoobject_policies.training.learner import Learner, Report
from protoobject_policies.training.pooled import report, validate

if TYPE_CHECKING:
    from protoobject_policies.ppo.settings import PPO

_TINY = 1e-12
# Squashed rewards have a known size, below which differences are noise and are not amplified.
_LEAST_RETURN_SPREAD, _LEAST_ADVANTAGE_SPREAD = 0.3, 0.02
_LOG_SPREADS = (-1.3, 0.5)
# How fast the rate follows the divergence, and how far.
_CAUTION_POWER, _LEAST_CAUTION = 0.1, 0.02
_SPREAD_RATE = 0.001
_AVERAGED_PARTS = 12  # The running average reaches back over one in so many of the generations.


class PPOLearner(Learner):
    """Plays whole episodes on the player's workers or, given `streams`, stretches of those."""

    def __init__(
        self,
        agent: Agent,
        teacher: Agent | None,
        player: Player,
        streams: Streams | None,
        settings: PPO,
    ) -> None:
        self._agent, self._teacher, self._settings = agent, teacher, settings
        self._player, self._streams, self.budget = player, streams, player.budget
        self._policy = cast(TrainablePolicy, agent.policy)
        self._model = self._policy.model(settings)
        self._distribution = Distribution(self._policy.actions)
        self._sense = RewardSense()
        self._running: dict[str, Any] = {
            "returns": Moments.empty(1),
            "spread": Adam.empty(self._policy.outputs.size),
        }
        self._average = self._policy.get_params()
        self._caution = 1.0  # A factor on the learning rate.
        self._generations = 0
        self._variance = 0.0  # Of the advantages.

    def step(self, generation: int) -> Report:
        settings = self._settings
        imitation = max(0, 1 - generation / settings.teaching) if self._teacher else 0
        rate, self._generations = settings.rate(generation), generation + 1
        try:
            if self._streams:
                return self._play_stretches(self._streams, generation, rate, imitation)
            return self._play_episodes(generation, rate, imitation)
        finally:
            kept = min(settings.averaging, generation / (generation + _AVERAGED_PARTS))
            self._average = (
                np.float32(kept) * self._average + np.float32(1 - kept) * self._policy.params
            )

    def _spread(self) -> NDArray | float:
        return np.exp(self._distribution.log_spread) if self._distribution.is_normal else 1.0

    def _play_episodes(self, generation: int, rate: float, imitation: float) -> Report:
        settings, params = self._settings, self._agent.get_params()
        drawn = seeds.training_seeds(settings.seed, generation, settings.episodes).tolist()
        job = partial(
            explore,
            cutoff=self._player.limited(cutoffs.for_training(settings.max_steps)),
            teacher=self._teacher if imitation else None,
            lives=settings.lives,
            spread=self._spread(),
        )
        ended, played = zip(
            *self._player.run(job, [Episode(params, s) for s in drawn]), strict=True
        )
        stretches = [stretch for episode in played for stretch in episode]
        measures = self._learn(stretches, [], np.random.default_rng(drawn), rate, imitation)
        outcomes = Outcomes.of(ended, 1)
        measures["cut_short"] = float(np.mean(outcomes.ending != cutoffs.Ending.GAME))
        return report(outcomes.fitness[0], [outcomes])._replace(measures=measures)

    def _play_stretches(
        self, streams: Streams, generation: int, rate: float, imitation: float
    ) -> Report:
        settings, scores, updates, cut_short, seconds = self._settings, [], [], 0, 0.0
        steps = settings.streams * (settings.stretch or 0)
        self.budget.spend(before := settings.steps_before * (generation == 0))
        for number in range(generation * settings.rounds, (generation + 1) * settings.rounds):
            if self.budget.steps_left < steps:
                self.budget.spend(steps)
            limits = self._sense.patience, settings.max_steps or cutoffs.VALIDATION_STEPS
            order = Order(
                number, steps // settings.streams, self._spread(), *limits, self.budget.deadline
            )
            harvests = streams.play(self._policy.params, order)
            stretches = [stretch for harvest in harvests for stretch in harvest.stretches]
            gaps = [gap for harvest in harvests for gap in harvest.gaps]
            rng = np.random.default_rng([settings.seed, number])
            updates.append(self._learn(stretches, gaps, rng, rate, imitation))
            cut_short += sum(harvest.cut_short for harvest in harvests)
            scores += [score for harvest in harvests for score in harvest.scores]
            seconds += sum(harvest.cpu_seconds for harvest in harvests)
            self.budget.spend(steps)
        measures = {name: float(np.mean([each[name] for each in updates])) for name in updates[0]}
        measures |= {"cut_short": cut_short / len(scores)} if scores else {}
        steps = before + steps * settings.rounds
        return Report(np.array(scores), len(scores), steps, seconds, measures=measures)

    def _learn(
        self,
        stretches: list[Stretch],
        gaps: list[int],
        rng: np.random.Generator,
        rate: float,
        imitation: float,
    ) -> dict[str, float]:
        """Make one update, and return its measures for the log."""
        settings, distribution = self._settings, self._distribution
        starts = np.cumsum([0, *(len(each.records) for each in stretches)])
        steps = [
            np.arange(len(x.rewards)) + start for x, start in zip(stretches, starts, strict=False)
        ]
        acted = np.concatenate(steps)

        def by_record(rows: NDArray) -> NDArray:
            table = np.zeros((starts[-1], *rows.shape[1:]))
            table[acted] = rows
            return table

        choices = by_record(distribution.choices(np.concatenate([x.drawn for x in stretches])))
        if imitation:
            advice = [action for each in stretches for action in each.advice or ()]
            advised = by_record(np.array([*map(self._policy.actions.choices_for, advice)]))
        outputs, predicted = self._model.load(stretches, choices)
        old_logs = distribution.odds(outputs, choices).logs
        rewards = by_record(self._rewards(np.concatenate([x.rewards for x in stretches]), gaps))
        if settings.novelty:  # For reaching the next record.
            rewards += settings.novelty * self._sense.scarcity * np.roll(self._model.novelty(), -1)

        advantage, unit = self._advantages(
            stretches, [rewards[x] for x in steps], np.split(predicted, starts[1:-1])
        )
        targets = by_record(predicted[acted] + advantage / unit)
        advantage = by_record((advantage - advantage.mean()) / self._usual_spread(advantage))

        for _ in range(settings.epochs):
            for batch in self._model.batches(settings.batches, rng):
                outputs, values, climb = self._model.run(batch)
                odds = distribution.odds(outputs, choices[batch])
                weights = objective.surrogate_weights(
                    odds.logs, old_logs[batch], advantage[batch], settings.clip
                )
                by_outputs = weights[:, None] * odds.likelihood + settings.entropy * odds.entropy
                if imitation:
                    by_outputs += imitation * (advised[batch] - odds.means)
                climb(by_outputs, targets[batch] - values, rate * self._caution)
                if distribution.is_normal:
                    gradient = distribution.spread_gradient(odds, weights, settings.entropy)
                    step = _SPREAD_RATE * self._include("spread", gradient).direction()
                    distribution.log_spread = (distribution.log_spread + step).clip(*_LOG_SPREADS)
        # Schulman's estimate of the Kullback-Leibler divergence, on the last batch.
        change = np.minimum(odds.logs - old_logs[batch], objective.MAX_LOG_RATIO)
        divergence = max(float(np.mean(np.expm1(change) - change)), _TINY)
        if settings.divergence:
            allowed = settings.divergence * rate / settings.learning_rate
            factor = np.clip(allowed / divergence, 0.1, 2) ** _CAUTION_POWER
            self._caution = float(np.clip(self._caution * factor, _LEAST_CAUTION, 1))
        return {
            "entropy": float(-old_logs[acted].mean() + distribution.log_constant),
            "kl": divergence,
            "value_loss": float(np.mean((targets - predicted)[acted] ** 2)),
        }

    def _usual_spread(self, advantage: NDArray) -> float:
        kept = self._settings.steadiness * (self._variance > 0)
        self._variance = kept * self._variance + (1 - kept) * advantage.var()
        least = _LEAST_ADVANTAGE_SPREAD * self._settings.squash
        return max(np.sqrt(self._variance), advantage.std() / 2, least) + _TINY

    def _include(self, name: str, values: NDArray) -> Any:
        self._running[name] = self._running[name].including(values)
        return self._running[name]

    def _rewards(self, rewards: NDArray, gaps: list[int]) -> NDArray:
        self._sense.include(rewards, gaps)
        return self._sense.squashed(rewards) if self._settings.squash else rewards

    def _advantages(
        self, stretches: list[Stretch], rewards: list[NDArray], predicted: list[NDArray]
    ) -> tuple[NDArray, NDArray]:
        """Each step's advantage, and the return that the critic predicts as 1."""
        discount, lambda_ = self._settings.discount, self._settings.trace

        def scale() -> tuple[NDArray, NDArray]:
            # The critic predicts in standard deviations of the return, whatever the rewards' unit.
            moments, least = self._running["returns"], _LEAST_RETURN_SPREAD * self._settings.squash
            return moments.mean, np.maximum(np.sqrt(moments.variance), least) + _TINY

        mean, unit = scale()
        returns = [
            objective.discounted(np.append(paid, mean + unit * seen[len(paid) :]), discount)[
                : len(paid)
            ]
            for paid, seen in zip(rewards, predicted, strict=True)
        ]
        self._include("returns", np.concatenate(returns))
        mean, unit = scale()
        parts = [
            objective.advantages(paid, mean + unit * seen, each.terminated, discount, lambda_)
            for each, paid, seen in zip(stretches, rewards, predicted, strict=True)
        ]
        return np.concatenate(parts), unit

    def params(self) -> NDArray:
        return np.concatenate([self._agent.wrapper_params, self._policy.rounded(self._average)])

    def findings(self) -> dict[str, float]:
        found = {"reward_unit": self._sense.unit, "patience": self._sense.patience}
        return {name: value for name, value in found.items() if self._streams and value < np.inf}

    def validate(self) -> Report:
        settings = self._settings
        count, temperatures = settings.validation_episodes, settings.temperatures
        rounds = min(self._generations, settings.validate_every) * settings.rounds
        steps = settings.validation_share * rounds * settings.streams * (settings.stretch or 0)
        return validate(self._player, self.params(), count, temperatures, steps)

    def _parts(self) -> dict[str, Any]:
        return {"sense": self._sense} | ({"streams": self._streams} if self._streams else {})

    def state(self) -> Mapping[str, ArrayLike]:
        state = {"params": self._agent.get_params(), **self._model.state()}
        state["advantage_variance"] = self._variance
        state |= {"caution": self._caution, "generations": self._generations}
        state |= {"average": self._average, "log_spread": self._distribution.log_spread}
        for name, part in self._parts().items():
            state |= {f"{name}.{key}": value for key, value in part.state().items()}
        for name, average in self._running.items():
            state |= {f"{name}.{key}": value for key, value in average._asdict().items()}
        return state

    def restore(self, state: Mapping[str, NDArray]) -> None:
        self._agent.set_params(state["params"])
        self._model.restore(state)
        # The first release had only the parameters, the model and the returns' scale.
        state = {**self.state(), "average": self._policy.get_params(), **state}  # type: ignore[dict-item]
        self._average, self._distribution.log_spread = state["average"], state["log_spread"]
        self._variance = float(state["advantage_variance"])
        self._caution, self._generations = float(state["caution"]), int(state["generations"])
        for name, part in self._parts().items():
            part.restore({key.removeprefix(f"{name}."): value for key, value in state.items()})
        for name, average in self._running.items():
            self._running[name] = average._make(state[f"{name}.{x}"] for x in average._fields)
