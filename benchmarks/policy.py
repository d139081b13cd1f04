"""Each policy's step beside the same arithmetic in PyTorch, and making a video."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import torch

from harness import Row, seconds_per_call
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
        ours = seconds_per_call(lambda: agent.act(tokens))  # noqa: B023
        peer = seconds_per_call(torch_step(agent.policy, tokens))
        yield Row(
            f"AttentionPolicy, {len(tokens)} tokens of {tokens.shape[1]}", ours, "PyTorch", peer
        )
    for tokens in (observe(pooling), crowd):
        ours = seconds_per_call(lambda: pooling.act(tokens))  # noqa: B023
        yield Row(f"PoolingPolicy, 5 heads, mirrored, {len(tokens)} tokens", ours)

    with tempfile.TemporaryDirectory() as folder:
        gif, mp4 = Path(folder, "a.gif"), Path(folder, "a.mp4")
        ours = [
            seconds_per_call(lambda p=p: watch(paper, p, 0, VIDEO_FRAMES), rounds=1)
            for p in (gif, mp4)
        ]
        frames = iio.imread(gif, index=None)[..., :3]
        peer = seconds_per_call(lambda: iio.imwrite(gif, frames), rounds=1)
    yield Row(f"watch, {VIDEO_FRAMES} steps to GIF", ours[0], "Pillow, encoding only", peer)
    yield Row(f"watch, {VIDEO_FRAMES} steps to MP4", ours[1])
