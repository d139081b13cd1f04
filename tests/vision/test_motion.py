import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gym_protoobjects.vision.motion import match

WEIGHTS = [0.25, 0.25, 0.25, 1, 1, 0, 0.25, 0.25, 0, 0, 0]


@pytest.mark.parametrize("reach", [0.3, 0.8, np.inf])
def test_matches_equal_a_search_of_all_pairs(reach):
    rng = np.random.default_rng(0)
    for sizes in rng.choice([0, 1, 2, 10, 200], (40, 2)):
        now, before = (rng.uniform(-1, 1, (n, 11)).astype(np.float32) for n in sizes)
        now[:, :3] = before[:, :3] = 1
        distances = cdist(now, before, w=WEIGHTS)
        expected = np.full(len(before), -1)
        if distances.size:
            for row in np.argsort(-distances.min(axis=1)):
                if distances[row].min() < reach:
                    expected[distances[row].argmin()] = row
        np.testing.assert_array_equal(match(now, before, reach), expected)


def test_a_crowd_that_changes_colour_is_still_followed():
    before = np.zeros((200 * 200, 11), np.float32)
    before[:, 3:5] = np.indices((200, 200)).reshape(2, -1).T / 100 - 1
    now = before + np.float32([0.2, 0.2, 0.2, 0.002, 0, 0, 0, 0, 0, 0, 0])
    np.testing.assert_array_equal(match(now, before, 0.3), np.arange(len(now)))
