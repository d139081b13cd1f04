"""When an episode is stopped before the game ends it."""

import math
from dataclasses import dataclass
from enum import IntEnum

# Where an environment has no time limit of its own. The second is the length of an Atari game.
TRAINING_STEPS, VALIDATION_STEPS, TEST_STEPS = 5_000, 27_000, 200_000
IDLE_STEPS = 300


class Ending(IntEnum):
    """Why an episode stopped."""

    GAME = 0
    STEP_LIMIT = 1
    TIMEOUT = 2
    IDLE = 3
    GAVE_UP = 4  # What the rest would have cost is unknown.
    CHARGED = 5  # It gave up, and is charged its steady cost up to the time limit.


@dataclass(frozen=True)
class Cutoff:
    """The limits on one episode.

    Attributes:
        max_steps: Stop after this many steps.
        patience: Give up after this many steps in a row without a positive reward.
        endless: Stands for `max_steps` if there is neither that nor a time limit.
        idle: Give up after this many steps in a row with no reward and nothing new to see.
        seconds: Stop after this long.
        steps_left: Past this many steps, the run's budget is spent.
        deadline: So it is at this `time.time()`.
    """

    max_steps: int | None = None
    patience: int | None = None
    endless: float = math.inf
    idle: float = math.inf
    seconds: float = math.inf
    steps_left: float = math.inf
    deadline: float = math.inf


PLAIN = Cutoff()
TEST = Cutoff(endless=TEST_STEPS)
VALIDATION = Cutoff(endless=VALIDATION_STEPS, idle=IDLE_STEPS)


def for_training(max_steps: int | None, patience: int | None = None) -> Cutoff:
    """Return the limits on a training episode."""
    return Cutoff(max_steps, patience, TRAINING_STEPS, math.inf if patience else IDLE_STEPS)
