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
