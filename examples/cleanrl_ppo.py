"""PPO in PyTorch as one script, in CleanRL's manner, on the objects of a vector environment.

It needs the `torch` extra, and the `atari` one for the default game. Actions must be Discrete.
"""

from typing import Annotated, Any

import gymnasium as gym
import numpy as np
import torch
import typer
from gymnasium.vector import AutoresetMode
from torch import Tensor, nn
from torch.distributions import Categorical

from gym_protoobjects import (
    EgocentricObservation,
    ObjectVelocityObservation,
    VectorProtoObjectObservation,
)
from protoobject_policies.encoder import SetEncoder

GAMMA, LAMBDA, CLIP, ENTROPY, EPOCHS, BATCHES, RATE = 0.99, 0.9, 0.2, 0.01, 4, 4, 0.002
FIRST_SEED = 2_000_000  # Lower ones are kept for validation and tests.


class ActorCritic(nn.Module):
    def __init__(self, envs: Any) -> None:
        super().__init__()
        self.encoder = SetEncoder(envs.single_observation_space)
        self.body = nn.Sequential(nn.Linear(self.encoder.features, 64), nn.Tanh())
        self.actor, self.critic = nn.Linear(64, envs.single_action_space.n), nn.Linear(64, 1)

    def forward(self, objects: Any, mask: Any) -> tuple[Categorical, Tensor]:
        hidden = self.body(self.encoder(torch.as_tensor(objects), torch.as_tensor(mask)))
        return Categorical(logits=self.actor(hidden)), self.critic(hidden)[:, 0]


def main(
    env_id: Annotated[str, typer.Argument()] = "ale_py:ALE/Breakout-v5",
    steps: Annotated[int, typer.Option(min=1)] = 150_000,
    num_envs: Annotated[int, typer.Option(min=1)] = 8,
    stretch: Annotated[int, typer.Option(min=2, help="Steps between updates.")] = 64,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train, and print the mean return of the latest 50 episodes as it goes."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    same_step = {"autoreset_mode": AutoresetMode.SAME_STEP}
    envs: Any = gym.make_vec(env_id, num_envs, "sync", same_step)
    envs = VectorProtoObjectObservation.calibrated(envs, FIRST_SEED, max_objects=128)
    envs = EgocentricObservation.calibrated(ObjectVelocityObservation(envs), FIRST_SEED)
    agent = ActorCritic(envs)
    optimizer = torch.optim.Adam(agent.parameters(), RATE, eps=1e-5)

    seen, _ = envs.reset(seed=FIRST_SEED + seed * num_envs)
    totals, returns = np.zeros(num_envs), []
    for done in range(0, steps, num_envs * stretch):
        rollout = []
        with torch.no_grad():
            for _ in range(stretch):
                odds, value = agent(**seen)
                action = odds.sample()
                following, reward, terminated, truncated, infos = envs.step(action.numpy())
                totals, ended = totals + reward, terminated | truncated
                returns += totals[ended].tolist()
                totals[ended], gain = 0, torch.as_tensor(np.sign(reward), dtype=torch.float32)
                # `following` already shows the next episode; the last objects are in the infos.
                for i in np.flatnonzero(truncated & ~terminated):
                    last = {key: entry[None] for key, entry in infos["final_obs"][i].items()}
                    gain[i] += GAMMA * agent(**last)[1][0]
                step = action, odds.log_prob(action), value, gain, ~ended
                rollout.append([*map(torch.as_tensor, (seen["objects"], seen["mask"], *step))])
                seen = following
            objects, mask, actions, logs, values, gains, goes_on = map(
                torch.stack, zip(*rollout, strict=True)
            )
            advantages, later, next_value = torch.zeros_like(gains), 0.0, agent(**seen)[1]
            for t in reversed(range(stretch)):
                future = goes_on[t] * GAMMA * (next_value + LAMBDA * later)
                advantages[t] = later = gains[t] + future - values[t]
                next_value = values[t]

        data = [x.flatten(0, 1) for x in (objects, mask, actions, logs, advantages, values)]
        for _ in range(EPOCHS):
            for batch in torch.randperm(num_envs * stretch).chunk(BATCHES):
                objects, mask, actions, logs, advantage, values = (x[batch] for x in data)
                odds, value = agent(objects, mask)
                ratio = (odds.log_prob(actions) - logs).exp()
                scaled = (advantage - data[4].mean()) / (data[4].std() + 1e-8)
                gain = torch.min(ratio * scaled, ratio.clamp(1 - CLIP, 1 + CLIP) * scaled)
                loss = (value - values - advantage) ** 2 / 2 - gain - ENTROPY * odds.entropy()
                optimizer.zero_grad()
                loss.mean().backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()
        if returns:
            print(f"{done + num_envs * stretch:,} steps: return {np.mean(returns[-50:]):.2f}")
    envs.close()


if __name__ == "__main__":
    typer.run(main)
