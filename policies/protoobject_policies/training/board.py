"""A run's log for TensorBoard."""

import math
from typing import Self

from gym_protoobjects.extras import require
from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.training.checkpoint import Row


class TensorBoard:
    """A `callback` that writes each row as scalars against the steps. It needs the extra.

    Use it as a context manager.

    Args:
        directory: Where the event file goes; usually the run's own.
    """

    def __init__(self, directory: AnyPath) -> None:
        self._summary = require("tensorboard.summary", "tensorboard")
        self._directory, self._writer = user_path(directory), None

    def __call__(self, row: Row) -> None:
        # Opened late, so that a run that is refused leaves no file.
        self._writer = writer = self._writer or self._summary.Writer(str(self._directory))
        for name, value in row._asdict().items():
            if name != "steps" and not math.isnan(value):
                writer.add_scalar(name, value, row.steps)
        writer.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._writer:
            self._writer.close()
