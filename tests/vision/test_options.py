"""The options that calibration chooses, against plain NumPy and connected-components-3d."""

import cc3d
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

import vision_reference as reference
from gym_protoobjects import ProtoObjectExtractor
from gym_protoobjects.vision.colours import pack, to_text
from gym_protoobjects.vision.flicker import steadied
from gym_protoobjects.vision.tracks import Tracker

EXACT = {"bits": 8, "min_side": 1}


def frames(count=25):
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield rng, reference.random_frame(rng, *rng.integers(6, 70, 2))


def test_a_crop_is_a_slice_and_boxes_are_in_the_whole_frame():
    for _, frame in frames():
        extractor = ProtoObjectExtractor(crop=(1, -2, 3, None), **EXACT)
        objects, boxes = extractor.locate(frame)
        inner = ProtoObjectExtractor(**EXACT).stages(frame[1:-2, 3:])
        np.testing.assert_array_equal(objects, inner.objects)
        np.testing.assert_array_equal(extractor(frame), inner.objects)
        places = ndimage.find_objects(inner.labels + 1)
        expected = [
            (x.start + 3, y.start + 1, x.stop - x.start, y.stop - y.start) for y, x in places
        ]
        np.testing.assert_array_equal(boxes, expected)


def test_smoothing_is_a_median():
    for _, frame in frames(5):
        expected = ndimage.median_filter(frame, (3, 3, 1), mode="nearest")
        np.testing.assert_array_equal(ProtoObjectExtractor(smooth=3).stages(frame).frame, expected)


@pytest.mark.parametrize("kernel_size", [1, 3])
def test_a_palette_takes_the_nearest_colours_group(kernel_size):
    for rng, frame in frames(6):
        members = rng.integers(256, size=(6, 3), dtype=np.uint8)
        names = [to_text(code) for code in pack(members)]
        options = {"palette": [names[:2], names[2], names[3:]], "kernel_size": kernel_size}
        nearest = cdist(frame.reshape(-1, 3) // 4 * 4 + 1.5, members).argmin(axis=1)
        expected = members[np.array([0, 0, 2, 3, 3, 3])[nearest]].reshape(frame.shape)
        extractor = ProtoObjectExtractor(**EXACT, **options)
        np.testing.assert_array_equal(extractor(frame), ProtoObjectExtractor(**EXACT)(expected))


@pytest.mark.parametrize("kernel_size", [1, 3])
def test_fixtures_are_labelled_apart(kernel_size):
    for rng, frame in frames():
        codes, fixtures = pack(frame), {}
        fixed = np.zeros(codes.shape, bool)
        colour = int(rng.choice(codes.ravel()))
        for _ in range(3):
            (top, bottom), (left, right) = np.sort(rng.integers(0, 70, (2, 2))).tolist()
            fixtures.setdefault(to_text(colour), []).append([top, bottom, left, right])
            fixed[top:bottom, left:right] = True
        expected = cc3d.connected_components(1 + codes + (fixed & (codes == colour)) * 2**24)
        stages = ProtoObjectExtractor(fixtures=fixtures, kernel_size=kernel_size, **EXACT).stages(
            frame
        )
        kept = stages.labels >= 0
        pairs = set(zip(expected[kept], stages.labels[kept], strict=True))
        assert len(pairs) == len(stages.objects) == len(np.unique(expected[kept]))
        assert (fixed & (codes == colour))[~kept].all()
        assert np.bincount(expected[~kept], minlength=1).max() < 8


def scene():
    frame = np.zeros((60, 60, 3), np.uint8)
    frame[10:13, 10:18], frame[14:18, 10:18] = (255, 0, 0), (0, 255, 0)
    frame[15:17, 12:14] = 0  # An eye.
    frame[10:18, 18:20] = (0, 0, 255)
    return frame


def test_pieces_join_and_keep_their_moments():
    sprites = {"#ff0000": True, "#0000ff": False}
    extractor = ProtoObjectExtractor(sprites=sprites, **EXACT)
    stages = extractor.stages(scene())
    assert stages.boxes.tolist() == [[0, 0, 60, 60], [10, 10, 8, 8], [18, 10, 2, 8]]
    np.testing.assert_array_equal(extractor(scene()), stages.objects)
    y, x = ndimage.center_of_mass(scene()[..., :2].any(axis=2))
    expected = [1, -1, -1, (x + 0.5) / 30 - 1, (y + 0.5) / 30 - 1, 52 / 1800 - 1]
    np.testing.assert_allclose(stages.objects[1, :6], expected, atol=1e-6)


def test_specks_are_dropped_by_colour():
    extractor = ProtoObjectExtractor(specks={"#ff0000": 24, "#00ff00": 24, "#000000": 4}, **EXACT)
    assert extractor.locate(scene())[1][1:].tolist() == [[18, 10, 2, 8], [10, 14, 8, 4]]


def test_what_flickers_comes_back_and_what_moves_leaves_no_trail():
    now, earlier = np.zeros((2, 40, 40, 3), np.uint8)
    now[5:9, 7:11] = earlier[5:9, 5:9] = 200
    earlier[30:, 30:] = 90
    expected = now.copy()
    expected[30:, 30:] = 90
    np.testing.assert_array_equal(steadied(now, [earlier]), expected)


def test_ids_last_through_a_crossing_and_a_hiding():
    track, ids = Tracker(), []
    for step in range(20):
        objects = np.zeros((2, 11), np.float32)
        objects[:, 3] = np.array([1, -1]) * (0.06 * step - 0.57)
        ids.append(track(objects[: 1 if 14 <= step < 17 else 2]).tolist())
    assert all(each == [1, 2][: len(each)] for each in ids)


@pytest.mark.parametrize(
    ("hidden", "moved", "red", "expected"),
    [
        (29, 0, 0, 1),
        (30, 0, 0, 3),
        (0, 0.1, 0.1, 1),
        (0, 0.4, 0, 1),
        (0, 0.4, 0.1, 3),
        (0, 0.6, 0, 3),
    ],
)
def test_an_id_is_lost_by_hiding_long_or_jumping_far(hidden, moved, red, expected):
    track, objects = Tracker(), np.zeros((2, 11), np.float32)
    objects[1, 3] = -0.9
    track(objects)
    for _ in range(hidden):
        track(objects[1:])
    objects[0, [0, 3]] = red, moved
    assert track(objects).tolist() == [expected, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop": (1, 2)}, "top, bottom, left, right"),
        ({"crop": (5, 5, 0, 8)}, "does not fit"),
        ({"crop": (0, 99, 0, 8)}, "does not fit a frame of 60x60"),
        ({"smooth": 2}, "smooth"),
        ({"palette": []}, "empty"),
        ({"palette": ["red"]}, "#rrggbb"),
        ({"fixtures": {"#ffffff": [1, 2, 3, 4]}}, "boxes"),
        ({"sprites": ["#ffffff"]}, "true or false"),
        ({"specks": {"#ffffff": -1}}, "an area"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ProtoObjectExtractor(**options)(scene())
