"""Calls the kernels on awkward inputs. `test_kernels.py` runs it with bounds checks on."""

import contextlib
import warnings

import gymnasium as gym
import numpy as np

import courts  # noqa: F401
from gym_protoobjects import ProtoObjectExtractor, VectorProtoObjectObservation
from gym_protoobjects.vision.flicker import steadied
from protoobject_policies import PPO, Agent, Stretch, load_experiment
from protoobject_policies.policies.actions import _largest

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)

with contextlib.suppress(IndexError):
    _largest(np.zeros(2), np.array([3]), 0)
    raise SystemExit("bounds are not checked")
print("checked")

palette, sprites = [["#000000"], ["#ff0000"]], {"#ff0000": True, "#00ff00": True}
for shape in [(1, 1), (2, 70), (65, 3), (33, 129)]:
    for options in [
        {},
        {"kernel_size": 3, "layers": 2},
        {"palette": palette},
        {"sprites": sprites},
    ]:
        extractor = ProtoObjectExtractor(min_side=1, **options)
        extractor.set_params(rng.normal(0, 0.2, extractor.num_params))
        frames = rng.choice(np.uint8([0, 255]), (2, *shape, 3))
        extractor(steadied(frames[0], frames[1:]))
        extractor.stages(frames[1])
VectorProtoObjectObservation(gym.make_vec("Court-v0", 2), max_objects=2).reset(seed=0)

for agent in (
    Agent.load("car-racing"),
    Agent.load("car-racing-best"),
    load_experiment("Court-v0")[0],
):
    policy, records = agent.policy, []
    with agent.make_env() as env:
        observation = env.reset(seed=0)[0]
        agent.act(observation[:0])
        for _ in range(60):
            observation = env.step(agent.act(observation))[0]
            records.append(policy.record)
    model, zeros = policy.model(PPO()), np.zeros((60, policy.outputs.size))
    model.load([Stretch(policy.memory, records, zeros, None, np.ones(60), True)], zeros)
    model.novelty()
    outputs, values, climb = model.run(model.batches(1, rng)[0])
    climb(outputs + 1, values + 1, 0.01)
print("done")
