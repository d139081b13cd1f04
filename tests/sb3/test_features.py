import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from gym_protoobjects import FEATURES, ObjectForm
from protoobject_policies.sb3 import ProtoObjectFeatures

ROWS = 6


def object_space(columns, rows, others):
    return ObjectForm((*FEATURES, "vx", "vy")[:columns], rows, others).space()


@pytest.fixture
def features():
    torch.manual_seed(0)
    return ProtoObjectFeatures(object_space(11, ROWS, {}))


def batch(*leading, columns=11):
    """Random sets whose masks have holes; the first is empty and the last is full."""
    generator = torch.Generator().manual_seed(0)
    objects = 2 * torch.rand(*leading, ROWS, columns, generator=generator) - 1
    mask = (torch.rand(*leading, ROWS, generator=generator) < 0.6).float()
    mask[0], mask[-1] = 0, 1
    return {"objects": objects, "mask": mask}


def reference(features, objects):
    if not len(objects):
        return np.zeros(features.features_dim)
    codes = np.hstack([objects, 1 + np.log((objects[:, 5:9] + 1) / 2) / 4])
    for layer in [*features.encoder][::2]:
        codes = np.maximum(0, codes @ layer.weight.detach().numpy().T + layer.bias.detach().numpy())
    return np.concatenate([codes.max(axis=0), codes.mean(axis=0)])


@pytest.mark.parametrize(("columns", "layers"), [(11, (32, 32)), (13, [5]), (11, (8, 16, 4))])
def test_features_equal_a_plain_reference(columns, layers):
    features = ProtoObjectFeatures(object_space(columns, ROWS, {}), layers)
    sets = batch(20, columns=columns)
    pairs = zip(sets["objects"].numpy(), sets["mask"].bool().numpy(), strict=True)
    expected = [reference(features, objects[mask]) for objects, mask in pairs]
    np.testing.assert_allclose(features(sets).detach(), expected, atol=1e-5)


def test_order_is_ignored(features):
    sets = batch(20)
    shuffled = {key: value[:, [3, 0, 5, 1, 4, 2]] for key, value in sets.items()}
    torch.testing.assert_close(features(shuffled), features(sets))


@pytest.mark.parametrize("filler", [0.0, 7.0, np.nan, np.inf])
def test_padding_reaches_neither_features_nor_gradients(features, filler):
    def outcome(sets):
        output = features(sets)
        return output, torch.autograd.grad(output.sum(), list(features.parameters()))

    sets = batch(20)
    mask = torch.cat([sets["mask"], torch.zeros(20, ROWS)], dim=1)
    objects = sets["objects"].repeat(1, 2, 1).masked_fill(mask[..., None] == 0, filler)
    torch.testing.assert_close(outcome({"objects": objects, "mask": mask}), outcome(sets))


def test_a_batch_of_empty_sets_gives_zeros_and_zero_gradients(features):
    output = features({"objects": torch.zeros(3, ROWS, 11), "mask": torch.zeros(3, ROWS)})
    output.sum().backward()
    assert torch.equal(output, torch.zeros(3, features.features_dim))
    assert not any(weights.grad.any() for weights in features.parameters())


@pytest.mark.parametrize("value", [-1.0, 0.0, 1.0])
def test_a_marked_row_counts_whatever_it_holds(features, value):
    output = features({"objects": torch.full((1, ROWS, 11), value), "mask": torch.ones(1, ROWS)})
    assert output.isfinite().all()
    assert output.any()


def test_stacked_frames_are_encoded_one_by_one(features):
    stacked = ProtoObjectFeatures(batch_space(object_space(11, ROWS, {}), 3))
    stacked.load_state_dict(features.state_dict())
    sets = batch(4, 3)
    frames = [features({key: value[:, i] for key, value in sets.items()}) for i in range(3)]
    torch.testing.assert_close(stacked(sets), torch.cat(frames, dim=1))
    assert stacked.features_dim == 3 * features.features_dim


def test_other_entries_follow_the_objects(features):
    both = ProtoObjectFeatures(object_space(11, ROWS, {"speed": spaces.Box(0, 9, (2,))}))
    both.load_state_dict(features.state_dict())
    sets, speed = batch(4), torch.arange(8.0).reshape(4, 2)
    torch.testing.assert_close(
        both({**sets, "speed": speed}), torch.hstack([features(sets), speed])
    )
    assert both.features_dim == features.features_dim + 2


@pytest.mark.parametrize(
    "space",
    [
        object_space(11, None, {}),
        object_space(11, None, {"speed": spaces.Discrete(2)}),
        object_space(4, ROWS, {}),
        spaces.Box(0, 255, (3, 96, 96), np.uint8),
        spaces.Dict(objects=spaces.Box(-1, 1, (ROWS, 11))),
        spaces.Dict(objects=spaces.Box(-1, 1, (ROWS, 11)), mask=spaces.MultiBinary(ROWS + 1)),
        gym.spaces.flatten_space(object_space(11, ROWS, {})),
    ],
)
def test_other_spaces_are_refused_with_the_remedy(space):
    with pytest.raises(ValueError, match="max_objects=K"):
        ProtoObjectFeatures(space)


@pytest.mark.parametrize("layers", [(), 32, "32", (32, 0), (1.5,), (10**9,)])
def test_bad_layers_are_refused(layers):
    with pytest.raises(ValueError, match="layer"):
        ProtoObjectFeatures(object_space(11, ROWS, {}), layers)


@pytest.mark.filterwarnings("ignore")
def test_an_export_takes_any_batch_size(features):
    shapes = [dict.fromkeys(batch(3), (torch.export.Dim("batch"), None, None))]
    shapes[0]["mask"] = shapes[0]["mask"][:2]
    exported = torch.export.export(features, (batch(3),), dynamic_shapes=shapes).module()
    for size in (1, 7):
        torch.testing.assert_close(exported(batch(size)), features(batch(size)))
