import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import softmax

from gym_protoobjects import FEATURES, ObjectForm
from protoobject_policies import PoolingPolicy

OBJECTS = ObjectForm((*FEATURES, "vx", "vy")).space()
FREE = spaces.Box(-np.inf, np.inf, (2,))
HEADS = [{"x": (0.2, 0.5), "red": (1, 2)}, {"y": (-0.4, 0.3), "vx": (0.5, 1), "x": (0, 0.7)}]


def random_policy():
    policy = PoolingPolicy(OBJECTS, FREE, heads=HEADS, hidden=4)
    policy.set_params(policy.params + np.random.default_rng(0).normal(0, 0.4, policy.num_params))
    return policy


def frames():
    rng = np.random.default_rng(1)
    return [rng.uniform(-1, 1, (count, 13)).astype(np.float32) for count in (9, 0, 1, 50, 3)]


@pytest.mark.parametrize("tokens", frames(), ids=len)
def test_pooling_matches_its_formula(tokens):
    policy = random_policy()
    policy.act(tokens)
    values, favourites = tokens[:, [3, 4, 0, 11]], []
    for h, head in enumerate(HEADS):
        centres, widths = np.transpose([head.get(n, (0, np.inf)) for n in ("x", "y", "red", "vx")])
        u = (values - centres) / widths
        misses = policy.block("head_gain")[h] * u - policy.block("head_shift")[h]
        weights = softmax([0, *(policy.block("head_bias")[h] - (misses**2).sum(axis=1) / 2)])
        expected = [*(weights[1:] @ u[:, :2]), weights[1:].sum()]
        np.testing.assert_allclose(policy._pooled[h], expected, atol=1e-5)
        favourites.append(weights.argmax() - 1)
    assert set(policy.attended()) == set(favourites) - {-1}


def test_the_order_of_objects_does_not_matter():
    first, second, rng = random_policy(), random_policy(), np.random.default_rng(0)
    for tokens in frames():
        np.testing.assert_allclose(
            first.act(tokens), second.act(rng.permutation(tokens)), atol=1e-5
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heads": []}, "heads"),
        ({"heads": [{"x": (0, 0)}]}, "heads"),
        ({"heads": [{"colour": (0, 1)}]}, "'colour'"),
        ({"mirror": [1, 0]}, "mirror"),
        ({"mirror": [1]}, "mirror"),
        ({"mirror": [-1, 1], "hidden": 3}, "even"),
        ({"mirror": [-1, 1], "heads": HEADS}, "image of head 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        PoolingPolicy(OBJECTS, FREE, **options)
