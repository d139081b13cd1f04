"""The reservoir's fixed random weights, drawn from a seed so that no file needs to hold them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from gym_protoobjects.vision.glimpse import glimpse_offsets
from protoobject_policies.options import Options

MAX_NEURONS = 8192
MAX_NEURON_INPUT_PAIRS = 2**25
LINKS_A_PASS = 4  # The kernel sums this many of a neuron's links at a time.
_POWER_STEPS = 200


class Design(Options):
    """What a reservoir is like.

    Attributes:
        neurons: How many.
        seed: Fixes the random weights.
        inputs: How many of the glimpse's samples feed a neuron; 0 for all of them.
        field: How far, in pixels, those samples typically lie from the neuron's own spot.
        input_scale: Input weights are uniform in plus or minus this.
        bias_scale: So are the biases.
        links: How many other neurons feed a neuron.
        spectral_radius: Of the recurrent weights; 0 for none.
        leak: The share of a neuron's potential that each glimpse replaces.
        evidence_decay: What remains, a glimpse later, of the evidence for each answer. With 0, the
            answer reads the last state alone.
        confidence: Where the task allows it, stop once the softmax gives an answer this chance.
    """

    neurons: int = Field(ge=1, le=MAX_NEURONS)
    seed: int = Field(ge=0, lt=2**32)
    inputs: int = Field(ge=0)
    field: float = Field(gt=0)
    input_scale: float = Field(ge=0, le=100)
    bias_scale: float = Field(ge=0, le=100)
    links: int = Field(ge=1, le=256)
    spectral_radius: float = Field(ge=0, le=100)
    leak: float = Field(gt=0, le=1)
    evidence_decay: float = Field(ge=0, le=1)
    confidence: float = Field(gt=0, le=1)


class Links(NamedTuple):
    """A sparse matrix with the same number of entries in each neuron's row."""

    sources: NDArray[np.uint32]
    weights: NDArray[np.float32]

    @classmethod
    def padded(cls, sources: NDArray, weights: NDArray) -> Links:
        """Return the links, filled up with zero weights to whole passes of the kernel."""
        padding = ((0, 0), (0, -sources.shape[1] % LINKS_A_PASS))
        return cls(
            np.pad(sources, padding).astype(np.uint32, order="C"),
            np.pad(weights, padding).astype(np.float32, order="C"),
        )


class Wiring(NamedTuple):
    """The paper's W_in, either sparse or dense, its column for the constant input, and W."""

    inputs: Links
    dense_inputs: NDArray[np.float32] | None
    biases: NDArray[np.float32]
    recurrent: Links


def wire(design: Design, glimpse_shape: tuple[int, ...]) -> Wiring:
    """Draw the weights. Saved agents depend on the order of these draws."""
    size = math.prod(glimpse_shape)
    if size * design.neurons > MAX_NEURON_INPUT_PAIRS:
        raise ValueError(
            f"{design.neurons:,} neurons times {size:,} inputs is over the limit of "
            f"{MAX_NEURON_INPUT_PAIRS:,}"
        )
    rng = np.random.RandomState(design.seed)  # Unlike Generator's, its stream never changes.
    if 0 < design.inputs < size:
        sources, dense = _receptive_fields(design, glimpse_shape, rng), None
    else:
        sources = np.zeros((design.neurons, 0))
        dense = (design.input_scale * rng.uniform(-1, 1, (design.neurons, size))).astype(np.float32)
    inputs = Links.padded(sources, design.input_scale * rng.uniform(-1, 1, sources.shape))
    biases = design.bias_scale * rng.uniform(-1, 1, design.neurons)

    sources = rng.randint(design.neurons, size=(design.neurons, design.links), dtype=np.int64)
    weights = rng.uniform(-1, 1, sources.shape)
    weights *= design.spectral_radius / _spectral_radius(sources, weights)
    kept = design.links if design.spectral_radius else 0
    recurrent = Links.padded(sources[:, :kept], weights[:, :kept])
    return Wiring(inputs, dense, biases.astype(np.float32), recurrent)


def _receptive_fields(
    design: Design, glimpse_shape: tuple[int, ...], rng: np.random.RandomState
) -> NDArray:
    """Choose each neuron's samples, of any scale, from around one random sample's place."""
    size = math.prod(glimpse_shape)
    places = glimpse_offsets(glimpse_shape[1]).reshape(-1, 2)
    x, y = places.repeat(size // len(places), axis=0).T  # A sample's channels share its place.
    own = rng.randint(size, size=(design.neurons, 1), dtype=np.int64)
    log_odds = -((x - x[own]) ** 2 + (y - y[own]) ** 2) / (2 * design.field**2)
    # The largest few, after adding Gumbel noise, are a weighted draw without replacement.
    return np.argsort(-log_odds - rng.gumbel(size=log_odds.shape), axis=1)[:, : design.inputs]


def _spectral_radius(sources: NDArray, weights: NDArray) -> float:
    """The rate at which the matrix's powers grow. Its eigenvalues could take minutes."""
    vector, growth = np.ones(len(sources)), []
    for _ in range(_POWER_STEPS):
        vector = np.einsum("nk,nk->n", weights, vector[sources])
        growth.append(np.linalg.norm(vector))
        vector /= growth[-1]
    return float(np.exp(np.log(growth[_POWER_STEPS // 2 :]).mean()))
