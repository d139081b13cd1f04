import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import digits
from gym_protoobjects.vision.glimpse import glimpse

IMAGES, LABELS = digits.arrays()[2:]


def make(**options):
    return gym.make("SaccadeMNIST-v0", **{"images": IMAGES, "labels": LABELS, **options}).unwrapped


def make_many(count, **options):
    return gym.make_vec("SaccadeMNIST-v0", count, **{"images": IMAGES, "labels": LABELS, **options})


def action(answer=0, saccade=(0, 0), **more):
    return {"answer": answer, "saccade": saccade, **more}


@pytest.mark.parametrize("glimpses", [1, 5])
@pytest.mark.parametrize("right", [True, False])
def test_only_the_last_answer_counts(glimpses, right):
    env = make(glimpses=glimpses)
    assert env.reset(seed=345)[1] == {}
    for _ in range(glimpses - 1):
        assert env.step(action(LABELS[345]))[1:] == (0, False, False, {})
    assert env.step(action(LABELS[345] + (not right)))[1:] == (right, True, False, {})
    assert env.step(action(LABELS[345]))[1:3] == (0, True), "there is no second guess"


def test_the_gaze_is_continuous_and_unbounded():
    env = make(fovea=9)
    first, _ = env.reset(seed=7)
    start = env.trials.gaze.copy()
    assert not env.step(action(saccade=(100.25, 0)))[0].any()
    np.testing.assert_array_equal(env.step(action(saccade=(-100.25, 0)))[0], first)
    moved = env.step(action(saccade=(0.3, -2)))[0]
    np.testing.assert_array_equal(moved, glimpse(IMAGES[7:8], start + np.array([0.3, -2]), 9)[0])


def test_stopping_answers_at_once_and_saves_the_cost_of_glimpses():
    env = make(can_stop=True, glimpse_cost=0.1)
    env.reset(seed=0)
    assert env.step(action(LABELS[0], stop=0))[1:3] == (-0.1, False)
    assert env.step(action(LABELS[0], stop=1))[1:3] == (1, True)


@pytest.mark.parametrize("options", [{}, {"canvas": 90}, {"distractor": "fixed"}])
def test_first_fixations_are_uniform_over_the_places_that_see_ink(options):
    env = make_many(4000, images=IMAGES[100:101], labels=[1], **options)
    seen, _ = env.reset(seed=0)
    assert seen[:, 2].any(axis=(1, 2)).all()
    canvas = env.trials.canvases[0]
    places = np.argwhere(np.ones(canvas.shape))
    views = glimpse(np.repeat(canvas[None], len(places), axis=0), places, 5)
    allowed = {tuple(place) for place in places[views[:, 2].any(axis=(1, 2))]}
    drawn, counts = np.unique(np.floor(env.trials.gaze + 0.5), axis=0, return_counts=True)
    assert {tuple(place) for place in drawn} <= allowed
    assert stats.chisquare(np.pad(counts, (0, len(allowed) - len(counts)))).pvalue > 0.001


def test_a_blank_image_still_starts():
    assert not make(images=np.zeros((1, 9, 9)), labels=[0]).reset(seed=0)[0].any()


@pytest.mark.parametrize("distractor", ["fixed", "random"])
def test_the_distractor_is_a_whole_square_beside_an_untouched_digit(distractor):
    env = make_many(200, distractor=distractor)
    env.reset(seed=0)
    canvases = env.trials.canvases.copy()
    np.testing.assert_array_equal(canvases[:, 26:54, 26:54], IMAGES[:200])
    canvases[:, 26:54, 26:54] = 0
    assert ((canvases == 255).sum(axis=(1, 2)) == 400).all()
    offsets = np.array([np.argwhere(canvas).mean(axis=0) - 39.5 for canvas in canvases])
    sides = {tuple(offset) for offset in np.trunc(offsets / 24).tolist()}
    assert (
        sides == {(0, 1)} if distractor == "fixed" else sides >= {(0, 1), (0, -1), (1, 0), (-1, 0)}
    )


def test_a_subset_shows_its_digits_and_keeps_their_numbers():
    env = make_many(500, digits=[3, 8])
    env.reset()
    assert set(env.trials.labels) == {3, 8}
    assert env.single_action_space["answer"].n == 10


def test_the_batch_steps_as_single_trials_do_and_restarts_those_that_ended():
    rng, options = np.random.default_rng(0), {"can_stop": True, "glimpse_cost": 0.01}
    many, singles = make_many(6, **options), [make(**options) for _ in range(6)]
    many.reset(seed=10)
    ended = np.ones(6, bool)
    for _ in range(30):
        for n in np.flatnonzero(ended):
            same = (many.trials.canvases[n] == IMAGES).all(axis=(1, 2))
            singles[n].reset(seed=int(same.argmax()))
            singles[n].trials.gaze[0] = many.trials.gaze[n]
        ended = many.trials.over.copy()
        actions = action(rng.integers(3, size=6), rng.normal(size=(6, 2)), stop=rng.random(6) < 0.2)
        seen, rewards, over, *_ = many.step(actions)
        assert seen in many.observation_space
        assert not rewards[ended].any() and not over[ended].any()
        for n in np.flatnonzero(~ended):
            alone = singles[n].step({key: value[n] for key, value in actions.items()})
            np.testing.assert_equal(alone[:3], (seen[n], rewards[n], over[n]))


@pytest.mark.parametrize(
    "images", [IMAGES / 255, IMAGES.astype(np.float32), IMAGES[..., None], IMAGES.astype(int)]
)
def test_images_in_any_usual_form_give_the_same_glimpses(images):
    env = make(images=images, labels=LABELS[:, None].astype(float))
    np.testing.assert_array_equal(env.reset(seed=4)[0], make().reset(seed=4)[0])


def test_colour_images_of_any_size_work_and_render():
    images = np.random.default_rng(0).integers(256, size=(4, 20, 33, 3), dtype=np.uint8)
    env = make(images=images, labels=[0, 1, 2, 1], distractor="random", render_mode="rgb_array")
    assert env.reset(seed=0)[0].shape == (3, 5, 5, 3)
    before = env.render()
    env.step(action(saccade=(1e30, 0)))
    assert (env.render() != before).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fovea": 4}, "odd"),
        ({"glimpses": 0}, "glimpses"),
        ({"canvas": 20}, "canvas must be a whole number from 28"),
        ({"canvas": 60, "distractor": "fixed"}, "from 68"),
        ({"distractor": "left"}, "distractor"),
        ({"digits": [10]}, "from 0 to 9"),
        ({"digits": []}, "no image"),
        ({"digits": 3}, "list of labels"),
        ({"can_stop": "no"}, "can_stop"),
        ({"glimpse_cost": np.nan}, "glimpse_cost"),
        ({"labels": None}, "both images and labels"),
        ({"labels": LABELS[1:]}, "a label each"),
        ({"labels": LABELS - 0.5}, "whole numbers"),
        ({"images": IMAGES.reshape(-1, 784)}, r"\(N, H, W\)"),
        ({"images": IMAGES - 0.1}, "pixels must lie"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        make(**options)


@pytest.mark.parametrize(
    "bad", [3, {"answer": 1}, action(10), action(-1), action(0.5), action(saccade=(np.nan, 0))]
)
def test_a_bad_action_is_refused_and_changes_nothing(bad):
    env = make(glimpses=1)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"answer|saccade"):
        env.step(bad)
    assert env.step(action(LABELS[0]))[1] == 1
