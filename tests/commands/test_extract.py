import csv
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import courts  # noqa: F401
import toys
from gym_protoobjects import FEATURES
from protoobject_policies import extract, track
from protoobject_policies.pictures import media, segment


def save_frames(folder, name="Court-v0", count=60):
    folder.mkdir()
    env = gym.make(name)
    env.reset(seed=0)
    frames, balls = [], []
    for number in range(count):
        frames.append(env.step(number // 5 % 3)[0])
        balls.append(getattr(env.unwrapped, "ball", None))
        Image.fromarray(frames[-1]).save(folder / f"frame {number}.PNG")
    (folder / "._frame 0.PNG").write_bytes(b"left by macOS")
    return frames, balls


def test_a_folder_of_frames_gives_lasting_ids_and_pixel_boxes(tmp_path):
    _, balls = save_frames(tmp_path / "frames")
    result = toys.run("extract", "frames", "--out", "a.csv", "--video", "a.mp4", cwd=tmp_path)
    assert "in 60 frames" in result.stdout, result.stderr
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [*rows[0]] == ["frame", "id", "bb_left", "bb_top", "bb_width", "bb_height", *FEATURES]
    ball = [row for row in rows if (row["bb_width"], row["bb_height"]) == ("2", "2")]
    assert len({row["id"] for row in ball}) == 1
    np.testing.assert_array_equal([(int(x["bb_left"]), int(x["bb_top"])) for x in ball], balls)
    assert len(list(media.read_frames(tmp_path / "a.mp4"))) == 60


def test_a_compressed_video_gives_about_the_tracks_of_its_frames(tmp_path):
    frames, _ = save_frames(tmp_path / "frames", "ale_py:ALE/Freeway-v5", 300)
    media.write_video(tmp_path / "a.mp4", frames, 30)
    exact, lossy = (extract(tmp_path / x, tmp_path / "a.csv")[1] for x in ("frames", "a.mp4"))
    assert 12 < lossy <= 2 * exact < 200


def test_an_environment_streams():
    first, second = islice(track("Court-v0", 10**9), 2)
    assert sorted(first.ids) == sorted(second.ids)


def test_a_fault_spares_the_old_table(tmp_path):
    save_frames(tmp_path / "frames", count=3)
    Image.new("RGB", (9, 9)).save(tmp_path / "frames" / "frame 3.png")
    (tmp_path / "a.csv").write_text("precious")
    with pytest.raises(ValueError, match=r"frame 3\.png has a frame of \(9, 9\)"):
        extract(tmp_path / "frames", tmp_path / "a.csv", calibrate=False)
    assert (tmp_path / "a.csv").read_text() == "precious"


def test_segment_marks_the_player_and_takes_a_config_and_a_run(tmp_path):
    seen = segment.look("Court-v0")
    (line,) = (line for line in segment.table(seen).splitlines() if line.endswith("player"))
    assert seen.stages.boxes[int(line.split()[0]), 2:].tolist() == [10, 4]
    (tmp_path / "my.toml").write_text(
        'env = "Court-v0"\n[[wrappers]]\nname = "ProtoObjectObservation"\nbits = 3'
    )
    assert segment.look(str(tmp_path / "my.toml")).options["bits"] == 3
    toys.randomised(toys.agent()).save(tmp_path / "run" / "agent.npz")
    assert any(segment.look(str(tmp_path / "run")).options["params"])
