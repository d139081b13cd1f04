import numpy as np
import pytest

from gym_protoobjects.vision.frames import resize, to_rgb


def test_a_clean_frame_is_neither_copied_nor_resized():
    frame = np.zeros((5, 7, 3), np.uint8)
    assert resize(to_rgb(frame), (5, 7)) is frame


@pytest.mark.parametrize("shape", [(120, 160), (480, 640), (50, 700), (9, 9)])
def test_resizing_skips_no_row_or_column(shape):
    for axis, length in enumerate(shape):
        for line in range(min(length, 30)):
            frame = np.zeros((*shape, 3), np.uint8)
            frame.swapaxes(0, axis)[line] = 255
            resized = resize(frame, (96, 80))
            assert resized.shape == (96, 80, 3)
            assert resized.any()
