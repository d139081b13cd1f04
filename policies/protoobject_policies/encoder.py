"""A set of objects as one vector, for any agent in PyTorch."""

from collections.abc import Sequence
from itertools import pairwise

import gymnasium as gym

from gym_protoobjects import FEATURES, ObjectForm
from gym_protoobjects.extras import require
from gym_protoobjects.vision.checks import whole_number

require("torch", "torch")

import torch  # noqa: E402
from torch import Tensor, nn  # noqa: E402

MAX_UNITS = 4096

_SIZES = ("area", "width", "height", "box_area")
# Shares of the frame are clipped here before their logarithm; it is one pixel of 1000 x 1000.
_LEAST_SHARE = 1e-6
# Logarithms are divided by this, so that shares from 1/3000 to 1 span [-1, 1].
_LOG_SCALE = 4.0
# Offsets and speeds are told apart down to these, and more coarsely as they grow.
_GRAINS = {"dx": 0.01, "dy": 0.01, "vx": 0.05, "vy": 0.05}


class SetEncoder(nn.Sequential):
    """Encode a padded set of objects as one vector, whatever their order and padding.

    One small network reads each object that the mask marks, and the features are each unit's
    maximum and mean over them: zeros for an empty set. Small objects' sizes all lie near -1, so the
    network is given their logarithms as well.

    Under `EgocentricObservation` it also gets offsets and speeds on a scale that is fine near
    zero, the mean leaves the scenery out, and the player's own units follow as further features.
    The frames of a `FrameStackObservation` are encoded one by one.

    Args:
        observation_space: That of one environment, under a `ProtoObjectObservation` with
            `max_objects`.
        layers: The units in each layer of the network.

    Attributes:
        features: The length of the vector.

    Example:
        >>> env = ProtoObjectObservation(gym.make("FastCarRacing-v3"), max_objects=64)
        >>> SetEncoder(env.observation_space).features
        64
    """

    _grains: Tensor

    def __init__(self, observation_space: gym.Space, layers: Sequence[int] = (32, 32)) -> None:
        form = ObjectForm.find(observation_space)
        if form is None or form.max_objects is None or len(form.columns) < len(FEATURES):
            raise ValueError(
                "the encoder needs the padded form, "
                f"ProtoObjectObservation(env, max_objects=K); got the space {observation_space}"
            )
        if not (isinstance(layers, Sequence) and layers):
            raise ValueError(f"layers must list one or more sizes, as (32, 32); got {layers!r}")
        units = [whole_number("a layer's size", size, 1, MAX_UNITS) for size in layers]
        super().__init__()
        self.form = form
        # A model of the first release has a space without names, which began with `FEATURES`.
        self._sizes = (form if any(form.columns) else ObjectForm()).indices(_SIZES)
        self._marks = form.indices(["player", "scenery"]) if "player" in form.columns else []
        fine = [name for name in _GRAINS if name in form.columns and self._marks]
        self._fine = form.indices(fine)
        self.register_buffer("_grains", torch.tensor([_GRAINS[x] for x in fine]), persistent=False)
        for inputs, outputs in pairwise([len(form.columns) + len(_SIZES) + len(fine), *units]):
            self.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])
        self.features = (form.frames or 1) * (3 if self._marks else 2) * units[-1]

    def forward(self, objects: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        """Return `(batch, features)` for a batch of the observations' two entries."""
        # Only real objects are picked out: padding costs no arithmetic, and may hold anything.
        frame, row = (mask.flatten(end_dim=-2) != 0).nonzero(as_tuple=True)
        sets = objects.flatten(end_dim=-3)
        things = sets[frame, row]
        shares = ((things[:, self._sizes] + 1) / 2).clamp(min=_LEAST_SHARE)
        inputs = [things, 1 + shares.log() / _LOG_SCALE]
        if self._marks:
            fine = things[:, self._fine]
            inputs.append(fine.sign() * (1 + fine.abs() / self._grains).log())
        codes = super().forward(torch.cat(inputs, dim=1))

        def pool(values: Tensor, how: str) -> Tensor:
            zeros = values.new_zeros(sets.shape[0], values.shape[1])  # No code is below zero.
            return zeros.scatter_reduce(0, frame[:, None].expand_as(values), values, how)

        counted = 1 - things[:, self._marks[1:]] if self._marks else torch.ones_like(things[:, :1])
        parts = [
            pool(codes, "amax"),
            pool(codes * counted, "sum") / pool(counted, "sum").clamp(min=1),
        ]
        if self._marks:
            parts.append(pool(codes * things[:, self._marks[:1]], "sum"))
        return torch.cat(parts, dim=1).reshape(-1, self.features)
