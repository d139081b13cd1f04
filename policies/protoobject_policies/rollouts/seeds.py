"""Three ranges of environment seeds that never overlap."""

import numpy as np
from numpy.typing import NDArray

TEST = range(0, 1_000_000)
VALIDATION = range(TEST.stop, 2_000_000)
TRAINING = range(VALIDATION.stop, 2**31)


def stream_seed(run_seed: int, stream: int, number: int) -> int:
    """Return the training seed with this number, of a stream that is numbered with any sign."""
    rng = np.random.default_rng([run_seed, number, abs(stream), stream < 0])
    return int(rng.integers(TRAINING.start, TRAINING.stop))


def training_seeds(run_seed: int, generation: int, count: int) -> NDArray[np.int64]:
    """Return the seeds of one generation."""
    rng = np.random.default_rng([run_seed, generation, TRAINING.start])
    return rng.integers(TRAINING.start, TRAINING.stop, count)
