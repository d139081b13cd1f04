"""An LSTM controller in training, with the encoder in front of it and an LSTM for a critic."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from protoobject_policies.policies.network import Network
from protoobject_policies.policies.running import Adam, Moments
from protoobject_policies.policies.trainable import Climb, Model, Stretch

if TYPE_CHECKING:
    from protoobject_policies.policies.controller import RecurrentPolicy

# An input that hardly varies is amplified only so far. Descriptors span -1 to 1.
_LEAST_VARIANCE = 1e-3
_TINY = 1e-12


class RecurrentModel(Model):
    """Learns from whole stretches, through time. The critic starts each with no memory."""

    def __init__(self, policy: RecurrentPolicy, hidden: int, seed: int, encoder: bool) -> None:
        self._policy, self._trains_encoder = policy, encoder
        inputs, outputs = policy.inputs.size, policy.outputs.size
        self._actor = Network(inputs, policy.hidden, outputs)
        # The critic is also told each step's previous action, which the actor does not know.
        self._critic = Network(inputs + outputs, hidden, 1)
        self._critic_weights = self._critic.random_weights(np.random.default_rng(seed))
        self._running: dict[str, Any] = {
            "inputs": Moments.empty(inputs),
            "actor": Adam.empty(self._actor.size),
            "critic": Adam.empty(self._critic.size),
            "encoder": Adam.empty(policy.encoder.size),
        }

    def _include(self, name: str, values: NDArray) -> Any:
        self._running[name] = self._running[name].including(values)
        return self._running[name]

    def _input_scale(self) -> tuple[NDArray, NDArray]:
        moments = self._running["inputs"]
        return moments.mean, np.sqrt(moments.variance + _LEAST_VARIANCE)

    def load(self, stretches: Sequence[Stretch], choices: NDArray) -> tuple[NDArray, NDArray]:
        self._stretches = stretches
        self._starts = np.cumsum([0, *(len(each.records) for each in stretches)])
        self._inputs = [self._policy.inputs_for(each.records)[0] for each in stretches]
        self._include("inputs", np.concatenate(self._inputs))
        mean, spread = self._input_scale()
        self._seen, outputs, values = [], [], []
        for each, start, inputs in zip(stretches, self._starts, self._inputs, strict=False):
            previous = np.vstack([0 * choices[:1], choices[start : start + len(inputs) - 1]])
            self._seen.append(np.hstack([(inputs - mean) / spread, previous], dtype=np.float32))
            outputs.append(self._actor.run(self._policy.controller, inputs, each.memory)[0])
            values.append(self._critic.run(self._critic_weights, self._seen[-1])[0][:, 0])
        return np.concatenate(outputs), np.concatenate(values)

    def batches(self, count: int, rng: np.random.Generator) -> list[NDArray]:
        groups = np.array_split(
            rng.permutation(len(self._stretches)), min(count, len(self._stretches))
        )
        steps = [
            x + np.arange(len(y.rewards))
            for x, y in zip(self._starts, self._stretches, strict=False)
        ]
        return [np.concatenate([steps[number] for number in group]) for group in groups]

    def run(self, batch: NDArray) -> tuple[NDArray, NDArray, Climb]:
        firsts = np.flatnonzero(np.isin(batch, self._starts))
        encoders, actors, critics = [], [], []
        for number in np.searchsorted(self._starts, batch[firsts]):
            stretch = self._stretches[number]
            steps = slice(len(stretch.rewards))
            inputs, backward = self._inputs[number][steps], None
            if self._trains_encoder:
                inputs, backward = self._policy.inputs_for(stretch.records[steps])
            encoders.append(backward)
            actors.append(self._actor.run(self._policy.controller, inputs, stretch.memory))
            critics.append(self._critic.run(self._critic_weights, self._seen[number][steps]))

        def climb(by_outputs: NDArray, by_values: NDArray, rate: float) -> None:
            actor, critic = np.zeros(self._actor.size), np.zeros(self._critic.size)
            encoder = np.zeros(self._policy.encoder.size)
            parts = (np.split(by, firsts[1:]) for by in (by_outputs, by_values[:, None]))
            for i, (by_output, by_value) in enumerate(zip(*parts, strict=True)):
                by_weights, by_inputs = actors[i][1](by_output)
                actor += by_weights
                critic += critics[i][1](by_value)[0]
                if backward := encoders[i]:
                    encoder += backward(by_inputs)
            self._climb_actor(actor, encoder, rate)
            step = rate * self._include("critic", critic).direction()
            self._critic_weights = self._critic_weights + step.astype(np.float32)

        outputs, values = (np.concatenate([run[0] for run in runs]) for runs in (actors, critics))
        return outputs, values[:, 0], climb

    def _climb_actor(self, gradient: NDArray, by_encoder: NDArray, rate: float) -> None:
        policy, length = self._policy, np.linalg.norm(gradient) + _TINY
        gradient /= length
        # Adam works on the weights of standardised inputs, and the agent keeps those of raw ones.
        mean, spread = (column[:, None] for column in self._input_scale())
        layer = self._actor.layers(gradient)[0]
        layer[1:] = (layer[1:] - mean * layer[0]) / spread
        step = rate * self._include("actor", gradient).direction()
        layer = self._actor.layers(step)[0]
        layer[1:] /= spread
        layer[0] -= (mean * layer[1:]).sum(axis=0)
        policy.controller[:] += step
        if by_encoder.any():
            policy.encoder[:] += rate * self._include("encoder", by_encoder / length).direction()
        policy.set_params(policy.params)  # Applies any constraint.

    def state(self) -> Mapping[str, ArrayLike]:
        running = {
            f"{name}.{field}": value
            for name, average in self._running.items()
            for field, value in average._asdict().items()
        }
        return {"critic": self._critic_weights, **running}

    def restore(self, state: Mapping[str, NDArray]) -> None:
        self._critic_weights = state["critic"]
        for name, average in self._running.items():
            if f"{name}.mean" in state:  # The first release left the encoder alone.
                self._running[name] = average._make(state[f"{name}.{x}"] for x in average._fields)
