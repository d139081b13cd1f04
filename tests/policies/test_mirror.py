import numpy as np
import pytest
from gymnasium import spaces

from gym_protoobjects import FEATURES, ObjectForm
from protoobject_policies import AttentionPolicy, PoolingPolicy

OBJECTS = ObjectForm((*FEATURES, "vx", "vy")).space()
BOX = spaces.Box(-1, 1, (2,))
FLIP = np.where(np.isin(np.arange(13), [3, 11]), -1, 1).astype(np.float32)


def randomised(policy):
    policy.set_params(np.random.default_rng(0).normal(0, 0.5, policy.num_params))
    return policy


# One object a frame for hard attention, whose choice is not tied.
@pytest.mark.parametrize(("cls", "objects"), [(AttentionPolicy, 1), (PoolingPolicy, 8)])
@pytest.mark.parametrize(
    ("actions", "mirror", "image"),
    [
        (BOX, [-1, 1], lambda o: o * [-1, 1]),
        (spaces.Discrete(3), [0, 2, 1], lambda o: o[[0, 2, 1]]),
    ],
)
def test_a_mirrored_episode_gets_the_mirrored_actions(cls, objects, actions, mirror, image):
    options = {"mirror": mirror, "transfer": ["x", "y", "vx"], "hidden": 6}
    first, second = (randomised(cls(OBJECTS, actions, **options)) for _ in range(2))
    for tokens in np.random.default_rng(1).uniform(-1, 1, (10, objects, 13)):
        first.act(tokens)
        second.act(tokens * FLIP)
        np.testing.assert_allclose(second.outputs, image(first.outputs), atol=1e-5)
        assert not np.allclose(second.outputs, first.outputs)


def test_tied_weights_are_ordinary_weights_of_the_same_architecture():
    tied, plain = (
        randomised(AttentionPolicy(OBJECTS, BOX, mirror=[-1, 1])),
        AttentionPolicy(OBJECTS, BOX),
    )
    plain.set_params(tied.params)
    tied.set_params(plain.params)
    assert np.array_equal(tied.params, plain.params)
    for tokens in np.random.default_rng(1).uniform(-1, 1, (5, 8, 13)):
        assert np.array_equal(tied.act(tokens), plain.act(tokens))
