import numpy as np
import pytest

from gym_protoobjects.vision import ProtoObjectExtractor, drawing


@pytest.fixture
def stages():
    frame = np.zeros((20, 30, 3), np.uint8)
    frame[2:10, 4:14] = 0, 0, 255
    frame[15, 20] = 255
    return ProtoObjectExtractor().stages(frame)


def test_only_the_attended_object_is_tinted(stages):
    picture = drawing.enlarge(stages.frame, (200, 300))
    drawn = drawing.draw_objects(picture, stages, [1], outlines=False)
    rows, columns = np.nonzero((drawn != picture).any(axis=2))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (20, 100, 40, 140)
    assert tuple(drawing.draw_objects(picture, stages)[20, 50]) == drawing.OUTLINE
    with pytest.raises(IndexError, match="2 objects"):
        drawing.draw_objects(picture, stages, [2])


def test_what_was_dropped_is_shown_and_described(stages):
    painted = drawing.paint_labels(stages)
    assert np.argwhere((painted == drawing.DROPPED).all(axis=2)).tolist() == [[15, 20]]
    assert np.argwhere(stages.dropped).tolist() == [[15, 20]]
    assert len(np.unique(painted.reshape(-1, 3), axis=0)) == 3
    np.testing.assert_allclose(stages.dropped_objects[:, 3:5], [[41 / 30 - 1, 31 / 20 - 1]])
