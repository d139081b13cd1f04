"""Three ranges of environment seeds that never overlap."""

import numpy as np
from numpy.typing import NDArray

TEST = range(0, 1_000_000)
VALIDATION = range(TEST.stop, 2_000_000)
TRAINING = range(VALIDATION.stop, 2**31)


def training_seeds(run_seed: int, generation: int, count: int) -> NDArray[np.int64]:
    """Return the seeds that all candidates of one generation play."""
    rng = np.random.default_rng([run_seed, generation, TRAINING.start])
    return rng.integers(TRAINING.start, TRAINING.stop, count)
