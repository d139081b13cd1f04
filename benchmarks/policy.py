"""Each policy's step beside the same arithmetic in PyTorch, and making a video."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import torch

from harness import FEW_TURNS, Row, fastest, race, timer
from protoobject_policies import Agent, Policy, load_experiment, watch

VIDEO_FRAMES = 200


def torch_step(policy: Policy, tokens: np.ndarray) -> Callable[[], object]:
    """Attention and an LSTM of the policy's sizes, written the usual way."""
    k, d, hidden = (policy.options[name] for name in ("k", "d", "hidden"))
    embed = torch.nn.Linear(tokens.shape[1], 2 * d)
    cell, output = torch.nn.LSTMCell(2 * k, hidden), torch.nn.Linear(hidden, 3)

    @torch.inference_mode()
    def step() -> object:
        x = torch.from_numpy(tokens)
        queries, keys = embed(x).chunk(2, dim=1)
        top = (queries @ keys.T / d**0.5).softmax(dim=1).sum(dim=0).topk(k).indices
        return output(cell(x[top, 3:5].ravel())[0]).tanh().numpy()

    return step


def observe(agent: Agent) -> np.ndarray:
    with agent.make_env() as env:
        observation = env.reset(seed=0)[0]
        for _ in range(100):
            observation = env.step(agent.act(observation))[0]
    return observation


def rows() -> Iterator[Row]:
    paper, pooling = Agent.load("car-racing"), Agent.load("car-racing-best")
    patches = load_experiment("car-racing-patches")[0]
    crowd = np.random.default_rng(0).uniform(-1, 1, (5000, 11)).astype(np.float32)
    for agent, tokens in [(paper, observe(paper)), (patches, observe(patches)), (paper, crowd)]:
        name = f"AttentionPolicy, {len(tokens)} tokens of {tokens.shape[1]}"
        ours, peer = timer(partial(agent.act, tokens)), timer(torch_step(agent.policy, tokens))
        yield race(name, ours, "PyTorch", peer)
    for tokens in (observe(pooling), crowd):
        name = f"PoolingPolicy, 5 heads, mirrored, {len(tokens)} tokens"
        yield Row(name, *fastest(timer(partial(pooling.act, tokens))))

    with tempfile.TemporaryDirectory() as folder:
        gif, mp4 = Path(folder, "a.gif"), Path(folder, "a.mp4")
        to_gif, to_mp4 = (timer(partial(watch, paper, p, 0, VIDEO_FRAMES)) for p in (gif, mp4))
        to_gif()
        peer = timer(partial(iio.imwrite, gif, iio.imread(gif, index=None)[..., :3]))
        name = f"watch, {VIDEO_FRAMES} steps to"
        yield race(f"{name} GIF", to_gif, "Pillow, encoding only", peer, turns=FEW_TURNS)
        yield Row(f"{name} MP4", *fastest(to_mp4, turns=FEW_TURNS))
