import json

import numpy as np
import pytest
from gymnasium import spaces

from protoobject_policies import ActionMap
from protoobject_policies.spaces import build, describe

SPACES = [
    spaces.Box(np.float32([-1, 0, 0]), 1),
    spaces.Box(np.float32([-np.inf, 0.1, -np.inf]), np.float32([np.inf, np.inf, -0.3])),
    spaces.Box(-0.1, 0.7, (2, 2), np.float64),
    spaces.Box(0, 9, (2,), np.int64),
    spaces.Box(-2, 2, ()),
    spaces.Discrete(4, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, 1], [-2, 5]]),
    spaces.MultiBinary([2, 3]),
]


@pytest.mark.parametrize("levels", [0, 3])
@pytest.mark.parametrize("space", SPACES, ids=str)
def test_any_outputs_give_a_valid_action(space, levels):
    actions, rng = ActionMap(space, levels), np.random.default_rng(0)
    made = [actions(rng.normal(0, s, actions.size).astype(np.float32)) for s in [1, 1e4] * 20]
    made += [actions.best(rng.normal(0, s, actions.size).astype(np.float32)) for s in (1, 1e4)]
    assert all(space.contains(action) for action in made)
    assert len({str(action) for action in made}) > 1


@pytest.mark.parametrize(
    "space", [*SPACES, spaces.Dict(a=SPACES[0]), spaces.Tuple(SPACES)], ids=str
)
def test_spaces_survive_json(space):
    assert build(json.loads(json.dumps(describe(space)))) == space


def test_values():
    box, outputs = ActionMap(SPACES[0]), np.float32([0.3, 0, -1])
    np.testing.assert_allclose(box(outputs), [np.tanh(0.3), 0.5, (1 - np.tanh(1)) / 2], rtol=1e-6)
    np.testing.assert_allclose(box(box.outputs_for([-0.2, 0.4, 0])), [-0.2, 0.4, 0], atol=0.003)
    assert ActionMap(SPACES[5])(np.float32([0, 0, 1, 0])) == 1
    assert ActionMap(spaces.MultiDiscrete([2, 3]))(np.float32([0, 1, 5, 0, 0])).tolist() == [1, 0]
    assert ActionMap(spaces.MultiBinary(3))(outputs).tolist() == [1, 0, 0]


def test_levels():
    levelled = ActionMap(SPACES[0], 3)
    assert levelled(np.float32([1, 0, 0, 0, 1, 0, 0, 0, 1])).tolist() == [-1, 0.5, 1]
    assert levelled(levelled.choices_for([0.2, 0.1, 0.8])).tolist() == [0, 0, 1]
    assert levelled.best(np.float32([9, 9, 0, 0, 0, 0, 0, 0, 9])) == pytest.approx([-0.5, 0.5, 1])
    assert ActionMap(SPACES[1], 3).is_normal and not levelled.is_normal  # One has no bounds.


def test_bad_input():
    with pytest.raises(ValueError, match="Text"):
        ActionMap(spaces.Text(3))
    with pytest.raises(ValueError, match="3 outputs"):
        ActionMap(SPACES[0])(np.zeros(9))
    with pytest.raises(ValueError, match="outside"):
        ActionMap(SPACES[0]).outputs_for([0, 2, 0])
