import pickle

import numpy as np
import pytest

import vision_reference as reference
from gym_protoobjects.vision import FEATURES, ProtoObjectExtractor

FLOAT32_SLACK = 1e-5  # a value this close to a level's edge may fall on either side


def assert_matches_reference(extractor, frame):
    options, stages = extractor.options, extractor.stages(frame)
    bits = options["bits"]
    exact = reference.convolve(
        stages.frame, extractor.get_params(), options["kernel_size"], options["layers"]
    )
    levels = np.rint(stages.quantised / 255 * (2**bits - 1)).astype(int)
    for found, depth in ((levels, bits), (stages.convolved, 8)):
        assert (found >= reference.quantise(exact - FLOAT32_SLACK, depth)).all()
        assert (found <= reference.quantise(exact + FLOAT32_SLACK, depth)).all()
    objects, labels = reference.describe(levels, bits, options["connectivity"], options["min_side"])
    np.testing.assert_array_equal(stages.labels, labels)
    np.testing.assert_allclose(stages.objects, objects, atol=1e-6)
    np.testing.assert_array_equal(extractor(frame), stages.objects)
    assert (np.abs(stages.objects) <= 1).all()


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize(("kernel_size", "layers"), [(1, 1), (1, 3), (3, 1), (3, 2), (3, 4)])
def test_generated_frames_match_scikit_image(kernel_size, layers, connectivity):
    rng = np.random.default_rng([kernel_size, layers, connectivity])
    for width in (1, 2, 3, 7, 8, 9, 21, 22, 31, 32, 33, 63, 64, 65, 96, 128, 131):
        bits, min_side = rng.integers(1, 9), rng.integers(1, 4)
        extractor = ProtoObjectExtractor(None, bits, kernel_size, layers, connectivity, min_side)
        extractor.set_params(rng.normal(0, 0.3 / kernel_size, extractor.num_params))
        height = rng.choice([1, 2, 3, 5, 12, 30])
        assert_matches_reference(extractor, reference.random_frame(rng, height, width))


@pytest.mark.parametrize(("kernel_size", "layers"), [(1, 1), (3, 1), (3, 3), (3, 8)])
def test_specks_on_stripes_are_not_skipped(kernel_size, layers):
    rng = np.random.default_rng(layers)
    extractor = ProtoObjectExtractor(bits=8, kernel_size=kernel_size, layers=layers)
    for _ in range(6):
        height, width = rng.integers(1, 60), rng.integers(16, 140)
        frame = np.repeat(reference.random_frame(rng, 1, width), height, axis=0)
        for _ in range(3):
            frame[rng.integers(height), rng.integers(width)] += 128
        frame[-1, -1] += 128
        extractor.set_params(rng.normal(0, 0.1, extractor.num_params))
        assert_matches_reference(extractor, frame)


@pytest.mark.parametrize("bits", range(1, 9))
@pytest.mark.parametrize(("kernel_size", "layers"), [(1, 1), (1, 8), (3, 1), (3, 8)])
def test_zero_parameters_keep_the_plain_colours(bits, kernel_size, layers):
    frame = (
        np.random.default_rng(0)
        .permuted(np.tile(np.arange(256, dtype=np.uint8), (3, 3, 1)), axis=2)
        .transpose(0, 2, 1)
    )
    stages = ProtoObjectExtractor(bits=bits, kernel_size=kernel_size, layers=layers).stages(frame)
    np.testing.assert_array_equal(stages.convolved, frame)
    levels = reference.quantise(frame / 255, bits)
    np.testing.assert_array_equal(stages.quantised, np.rint(levels * 255 / (2**bits - 1)))


def test_one_rectangle_by_hand():
    frame = np.zeros((10, 20, 3), np.uint8)
    frame[2:4, 10:18, 0] = 200
    found = dict(zip(FEATURES, ProtoObjectExtractor()(frame)[1], strict=True))
    expected = {"red": 1, "green": -1, "blue": -1, "x": 0.4, "y": -0.4, "area": -0.84}
    expected |= {"width": -0.2, "height": -0.6, "box_area": -0.84, "aspect": 0.462756, "extent": 1}
    assert found == pytest.approx(expected, abs=1e-6)


def test_parameters_are_copied_and_pickled():
    params = np.linspace(-1, 1, 84)
    extractor = ProtoObjectExtractor(kernel_size=3, params=params)
    frame = reference.random_frame(np.random.default_rng(0), 30, 30)
    before = extractor(frame)
    params[:] = 0
    extractor.get_params()[:] = 0
    copy = pickle.loads(pickle.dumps(extractor))
    np.testing.assert_array_equal(copy.get_params(), np.linspace(-1, 1, 84))
    np.testing.assert_array_equal(copy(frame), before)


@pytest.mark.parametrize("shape", [(1, 16384), (16384, 1), (1024, 16384)])
def test_the_largest_frames_overflow_nothing(shape):
    (only,) = ProtoObjectExtractor(min_side=1)(np.zeros((*shape, 3), np.uint8))
    aspect = np.log(shape[1] / shape[0]) / np.log(16384)
    np.testing.assert_allclose(only, [-1, -1, -1, 0, 0, 1, 1, 1, 1, aspect, 1], atol=1e-6)


@pytest.mark.parametrize("kernel_size", [1, 3])
def test_the_largest_parameters_saturate(kernel_size):
    extractor = ProtoObjectExtractor(kernel_size=kernel_size, layers=8)
    extractor.set_params(np.full(extractor.num_params, 1000))
    assert (extractor.stages(np.full((20, 20, 3), 255, np.uint8)).convolved == 255).all()


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("size", 96),
        ("size", (96, 0)),
        ("size", (96.0, 96)),
        ("size", (10**6, 10**6)),
        ("size", (8000, 8000)),
        ("bits", 0),
        ("bits", 9),
        ("bits", True),
        ("kernel_size", 2),
        ("layers", 10**9),
        ("connectivity", 6),
        ("min_side", "2"),
        ("params", np.zeros(11)),
        ("params", np.zeros((3, 4))),
        ("params", np.full(12, np.nan)),
        ("params", np.full(12, -np.inf)),
        ("params", np.full(12, 1e300)),
    ],
)
def test_bad_options_are_named(option, value):
    with pytest.raises(ValueError, match=option):
        ProtoObjectExtractor(**{option: value})


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros(30, np.uint8), "an image has shape"),
        (np.zeros((0, 9, 3), np.uint8), "height"),
        (np.zeros((9, 9, 2), np.uint8), r"\(9, 9, 2\)"),
        (np.zeros((2, 9, 9, 3), np.uint8), "stack of frames"),
        (np.broadcast_to(np.uint8(0), (9000, 9000, 3)), "over the limit"),
        (np.full((9, 9, 3), 200.0), r"\[0, 1\]"),
        (np.full((9, 9, 3), 300), r"\[0, 255\]"),
        (None, "array of numbers"),
    ],
)
def test_bad_frames_are_named(frame, cause):
    with pytest.raises(ValueError, match=cause):
        ProtoObjectExtractor()(frame)
