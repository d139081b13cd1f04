import json
import shutil
import subprocess
import sys

import imageio.v3 as iio
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import toys
from gym_protoobjects.vision.drawing import ATTENTION
from protoobject_policies import load_experiment, watch
from protoobject_policies.pictures.media import write_video
from protoobject_policies.rollouts.episodes import play
from toys import call


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "_a $run^$"
    flags = ["--generations", 27, "--population", 8, "--episodes", 1, "--seed", 3, "--workers", 1]
    result = toys.run("train", "toys:Sides-v0", "--out", out, *flags)
    assert result.returncode == 0, result.stderr
    assert "27 generations" in result.stdout
    assert "best validation" in result.stderr
    return out


def test_evaluate(tmp_path):
    agent = toys.randomised(toys.agent())
    agent.save(tmp_path / "agent.npz")
    result = json.loads(call("evaluate", tmp_path, "--episodes", 9, "--workers", 1, "--json"))
    scores = [play(agent, agent.make_env(), seed).score for seed in range(9)]
    assert (result["scores"], result["objects_per_frame"]) == (scores, 3)
    interval = stats.ttest_1samp(scores, 0).confidence_interval()
    assert [result["mean"], *result["interval"]] == pytest.approx([np.mean(scores), *interval])


def test_a_users_module_must_be_named_again(run):
    refused = toys.run("evaluate", run / "agent.npz")
    assert refused.returncode == 1
    assert refused.stderr.count("\n") == 1
    assert "--import toys" in refused.stderr
    allowed = toys.run("evaluate", run, "--import", "toys", "--episodes", 1, "--workers", 1)
    assert "(n=1), 3.0 objects per frame" in allowed.stdout


def test_compare(run, tmp_path):
    toys.agent().save(tmp_path / "b.npz")
    flags = ["--episodes", 12, "--workers", 1, "--json"]
    result = json.loads(call("compare", run, tmp_path / "b.npz", *flags))
    assert result["a"]["scores"] != result["b"]["scores"]
    test = stats.mannwhitneyu(result["a"]["scores"], result["b"]["scores"])
    assert (result["u"], result["p"]) == pytest.approx(tuple(test))


def test_plot_shows_each_name_as_it_is(run, tmp_path):
    shutil.copytree(run, tmp_path / "repeats" / "0")
    call("plot", run, tmp_path / "repeats", "--x", "steps", "--out", tmp_path / "curves.svg")
    picture = (tmp_path / "curves.svg").read_text()
    assert all(text in picture for text in (run.name, "repeats", "environment steps"))
    with pytest.raises(FileNotFoundError, match="holds no run"):
        call("plot", tmp_path / "nothing")


@pytest.mark.parametrize("suffix", ["gif", "mp4"])
def test_watch(run, tmp_path, suffix):
    call("watch", run, "--out", tmp_path / f"a.{suffix}")
    reader = imageio_ffmpeg.read_frames(str(tmp_path / f"a.{suffix}"))
    width, height = next(reader)["size"]
    frames = np.array([np.frombuffer(f, np.uint8).reshape(height, width, 3) for f in reader])
    assert len(frames) == toys.STEPS
    marked = np.abs(frames.astype(int) - ATTENTION).max(axis=-1) < 90
    assert marked.any(axis=(1, 2)).all() and height > 400


def test_watch_history_and_patches(run, tmp_path):
    call("watch", run, "--history", "--out", tmp_path / "history.png")
    height, width, _ = iio.imread(tmp_path / "history.png").shape
    assert round(height / (width / 3)) == 2  # Generations 25 and 27.
    watch(load_experiment("car-racing-patches")[0], tmp_path / "patches.gif", steps=2)
    assert (iio.imread(tmp_path / "patches.gif")[0, ..., :3] == ATTENTION).all(axis=-1).any()


def scene():
    frame = np.zeros((32, 48, 3), np.uint8)
    frame[8:16, 16:32] = 255
    frame[24, 4:10] = 255
    return frame


@pytest.mark.parametrize("form", ["RGB", "RGBA", "P", "L", "1", "16-bit", "turned", "gif"])
def test_segment_reads_any_form_of_a_picture(tmp_path, form):
    image, path, options = Image.fromarray(scene()), tmp_path / "in.png", {}
    if form == "16-bit":
        image = Image.fromarray(scene()[..., 0].astype(np.uint16) * 200 + 1000)
    elif form == "turned":
        image, options["exif"] = image.rotate(90, expand=True), Image.Exif()
        options["exif"][0x0112] = 6  # Orientation: turn clockwise to view.
    elif form == "gif":
        path = path.with_suffix(".gif")
    else:
        image = image.convert(form)
    image.save(path, **options)
    *_, box, summary, _ = call(
        "segment", path, "--plain", "--out", tmp_path / "out.png"
    ).splitlines()
    assert box.split()[:6] == ["1", "1.000", "1.000", "1.000", "0.000", "-0.250"]
    assert summary.startswith("2 objects; dropped 1 regions")
    assert (iio.imread(tmp_path / "out.png") == (255, 0, 0)).all(axis=-1).any()


def test_segment_videos_environments_and_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("in.mp4", [0 * scene(), scene()], 10)
    assert "1 objects" in call("segment", "in.mp4")
    assert "3 objects" in call("segment", "in.mp4", "--frame", 1, "--plain", "--min-side", 1)
    assert "3 objects" in call("segment", "toys:Sides-v0", "--size", 32, 32, "--plain")
    assert call("segment", "CarRacing-v0", "--agent", "car-racing") != call(
        "segment", "CarRacing-v0"
    )
    (tmp_path / "text.png").write_text("no picture")
    for arguments, message in [
        (["in.mp4", "--frame", 2], "no frame 2"),
        (["text.png"], "no image"),
        (["segments.png"], "overwrite"),
        (["in.mp4", "--out", "a.txt"], r"\.png"),
    ]:
        with pytest.raises(ValueError, match=message):
            call("segment", *arguments)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *toys.COMMAND[1:], "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in ("train", "evaluate", "compare", "watch", "plot"))
    assert "numpy" not in result.stderr
