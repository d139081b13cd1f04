"""The polygon fillers against Matplotlib's point-in-polygon test."""

import numpy as np
import pytest
from matplotlib.path import Path

from gym_protoobjects.envs.car_racing import raster

NO_LABEL = np.zeros((0, 0), np.uint8)
GUARD = 200  # bytes on either side of a frame, which must stay as they are
sizes = pytest.mark.parametrize("size", [(24, 96), (17, 45)])


def random_scene(rng, size, shapes):
    """A backdrop, then convex shapes of either winding, many of them partly out of the frame."""
    height, width = size
    quads = np.zeros(shapes + 1, raster.QUAD)
    quads["corners"][0] = 0, width, width + 1j * height, 1j * height
    for corners in quads["corners"][1:]:
        on_a_circle = np.exp(1j * np.sort(rng.uniform(0, 2 * np.pi, 4)) * rng.choice([-1, 1]))
        centre = complex(rng.uniform(-5, width + 5), rng.uniform(-5, height + 5))
        corners[:] = centre + on_a_circle * rng.choice([2, 15, 80])
    quads["colour"] = rng.integers(1 << 24, size=len(quads))
    quads["layer"] = np.arange(len(quads))
    return quads


def sampled(quads, size, samples):
    """The mean colour of a grid of points in each pixel."""
    height, width = size
    y, x = (np.mgrid[: height * samples, : width * samples] + 0.5) / samples
    points = np.column_stack([x.ravel(), y.ravel()])
    colours = np.zeros((len(points), 3))
    for quad in quads:
        inside = Path(quad["corners"].view(float).reshape(4, 2)).contains_points(points)
        colours[inside] = [quad["colour"] >> shift & 255 for shift in (0, 8, 16)]
    return colours.reshape(height, samples, width, samples, 3).mean(axis=(1, 3))


def filled(fill, quads, size, *workspace):
    memory = np.full(np.prod(size) * 3 + 2 * GUARD, 123, np.uint8)
    frame = memory[GUARD:-GUARD].reshape(*size, 3)
    fill(*workspace, frame, quads, len(quads), NO_LABEL)
    assert (memory[:GUARD] == 123).all() and (memory[-GUARD:] == 123).all()
    return frame


@sizes
def test_sharp_pixels_take_the_colour_at_their_centres(size):
    rng = np.random.default_rng(0)
    for _ in range(100):
        quads = random_scene(rng, size, shapes=6)
        np.testing.assert_array_equal(
            filled(raster.fill_sharp, quads, size), sampled(quads, size, 1)
        )


@sizes
def test_smooth_pixels_take_their_mean_colour(size):
    rng, work = np.random.default_rng(0), raster.workspace(*size)
    for _ in range(25):
        quads = random_scene(rng, size, shapes=1)
        frame = filled(raster.fill_smooth, quads, size, work)
        np.testing.assert_allclose(frame, sampled(quads, size, 10), atol=255 / 20 + 2)
        assert not work.any()


def test_neighbours_in_a_layer_leave_no_seam():
    size = (24, 96)
    quads = random_scene(np.random.default_rng(0), size, shapes=2)
    top, bottom = 30.3 - 1j, 61.7 + 25j
    quads["corners"][1:] = [-1 - 1j, top, bottom, -1 + 25j], [top, 97 - 1j, 97 + 25j, bottom]
    quads["colour"][1:], quads["layer"][1:] = 0x666666, 1
    assert (filled(raster.fill_smooth, quads, size, raster.workspace(*size)) == 100).all()
    assert (filled(raster.fill_sharp, quads, size) == 102).all()
