"""The settings of proximal policy optimisation."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from protoobject_policies.agent import SHIPPED, Agent
from protoobject_policies.policies.trainable import TrainablePolicy
from protoobject_policies.ppo.learner import PPOLearner
from protoobject_policies.ppo.streams import Cast, Streams
from protoobject_policies.rollouts.player import Player
from protoobject_policies.rollouts.pools import PinnedPool, check_workers
from protoobject_policies.training.learner import Learner
from protoobject_policies.training.pooled import PooledSettings
from protoobject_policies.training.record import fingerprint

_TEACHER = "teacher.npz"


class PPO(PooledSettings):
    """PPO (Schulman et al. 2017) for any `TrainablePolicy`, in any action space that it takes.

    Training draws each action from the outputs. The wrappers stay as they start, and so does a
    hard choice such as `AttentionPolicy`'s, which has no gradient.

    Attributes:
        stretch: Steps that each of several open games plays between updates. With None, updates
            follow whole episodes.
        streams: With `stretch`, the number of those games.
        rounds: With `stretch`, the updates in a generation.
        episodes: Without, those that are played in each generation.
        epochs: Passes over each update's steps.
        batches: Parts that each pass is made in.
        learning_rate: Adam's, at first.
        half_life: Generations in which the learning rate halves.
        slowing: Whether it then halves again as fast, or falls as one over the generations.
        divergence: The most that an update should change the actions' odds, in nats. While they
            change more, the learning rate is held down. It falls over time as that rate does.
        averaging: The agent is a running average of the generations' parameters, which keeps this
            share of itself each time.
        discount: The worth of a reward one step later.
        trace: Lambda of the advantage estimate: 0 trusts the critic, and 1 the rewards.
        steadiness: Advantages are divided by a running spread, which keeps this share of itself at
            each update. With 0, a batch in which nothing happened counts as much as any other.
        clip: How far a generation pushes an action's probability, as a share of it.
        entropy: The weight of a bonus for undecided outputs.
        novelty: The weight of a bonus for unfamiliar sights, which fades as rewards grow common.
        squash: Whether to learn from the logarithm of each reward's size.
        lives: Whether a fall in `info["lives"]` ends the return, though not the episode.
        temperatures: The ways of acting that validation tries. The agent keeps the best.
        validation_share: With `stretch`, validation plays further episodes, up to 200, while they
            take no more than this share of training's steps. That chooses the agent more surely.
        encoder: Whether to train an LSTM policy's encoder, and not its controller alone.
        critic_hidden: Units of the LSTM that predicts returns for such a policy.
        teacher: The name or path of an agent to imitate at first (Schmitt et al. 2018). It watches
            each training episode through its own wrappers.
        teaching: Generations over which the weight of imitation falls from 1 to 0.
        max_steps: Cuts training episodes short.
        steps_before: Steps that calibration took, which count towards `steps`.
    """

    AGENTS: ClassVar = ("teacher",)
    FREE: ClassVar = PooledSettings.FREE | {"encoder"}

    stretch: int | None = Field(default=None, ge=1, le=2**16)
    streams: int = Field(default=8, ge=1, le=1024)
    rounds: int = Field(default=20, ge=1, le=2**16)
    episodes: int = Field(default=16, ge=1, le=2**12)
    epochs: int = Field(default=3, ge=1, le=1000)
    batches: int = Field(default=4, ge=1)
    learning_rate: float = Field(default=0.005, gt=0, le=1)
    half_life: float = Field(default=500, gt=0)
    slowing: Literal["exponential", "harmonic"] = "exponential"
    divergence: float | None = Field(default=None, gt=0)
    averaging: float = Field(default=0, ge=0, lt=1)
    discount: float = Field(default=0.97, ge=0, le=1)
    trace: float = Field(default=0.9, ge=0, le=1)
    steadiness: float = Field(default=0, ge=0, lt=1)
    clip: float = Field(default=0.2, gt=0)
    entropy: float = Field(default=0.003, ge=0, le=1000)
    novelty: float = Field(default=0, ge=0, le=1000)
    squash: bool = False
    lives: bool = False
    temperatures: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        default=(0.0, 1.0), min_length=1
    )
    validation_share: float = Field(default=0, ge=0, le=1)
    encoder: bool = True
    critic_hidden: int = Field(default=16, ge=1, le=1024)
    teacher: str | Path | None = None
    teaching: int = Field(default=300, ge=1)
    max_steps: int | None = Field(default=None, ge=1)
    steps_before: int = Field(default=0, ge=0)

    def rate(self, generation: int) -> float:
        """Return the learning rate."""
        lives = generation / self.half_life
        return self.learning_rate * (
            0.5**lives if self.slowing == "exponential" else 1 / (1 + lives)
        )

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
        if not isinstance(policy, TrainablePolicy):
            raise ValueError(
                "PPO trains a TrainablePolicy, such as this package's own, "
                f"got {type(policy).__name__}; evolution trains any policy"
            )
        if self.stretch and self.scheduler:
            raise ValueError("stretches are played on this machine; leave the scheduler out")
        teacher = Agent.load(self.teacher) if self.teacher else None
        if teacher and teacher.policy.action_space != policy.action_space:
            raise ValueError(
                f"the teacher acts in {teacher.policy.action_space}, "
                f"and its pupil in {policy.action_space}"
            )
        with ExitStack() as stack:
            pool = PinnedPool(check_workers(self.workers)) if self.stretch else None
            # Validation shares the streams' workers, which saves their start and their memory.
            shared = None if self.executor else pool
            player = Player(agent, shared, self.timeout) if shared else self.player(agent)
            streams = None
            stack.enter_context(player)
            if pool:
                setup = Cast(agent.for_workers(), teacher, self.lives, self.seed)
                streams = Streams(setup, self.streams, pool, self.timeout, player.budget)
                stack.enter_context(streams)
            yield PPOLearner(agent.copy(), teacher, player, streams, self)
