"""Pictures and videos are read as they are stored, and written whole or not at all."""

import os
import resource
import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import toys
from gym_protoobjects import ProtoObjectExtractor
from protoobject_policies import Agent, flags
from protoobject_policies.pictures import figures, media

SHAPES = np.kron(np.random.default_rng(0).integers(2, size=(4, 6)), np.ones((4, 4), int))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.pgm", np.uint16([9000, 50000])),
        ("a.png", np.uint16([9000, 50000])),
        ("a.tif", np.int32([9000, 50000])),
        ("a.tif", np.float32([0.2, 0.7])),
    ],
)
def test_deep_images(name, values, tmp_path):
    Image.fromarray(values[SHAPES]).save(tmp_path / name)
    np.testing.assert_array_equal(next(media.read_frames(tmp_path / name)) > 0.5, SHAPES)


def test_a_deep_image_of_unknown_range_is_refused(tmp_path):
    Image.fromarray(np.float32([-3, 800])[SHAPES]).save(tmp_path / "a.tif")
    with pytest.raises(ValueError, match="from -3 to 800"):
        next(media.read_frames(tmp_path / "a.tif"))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_turned_tiff(mode, compression, tmp_path):
    stored = Image.fromarray(np.uint8(255 * np.rot90(SHAPES))).convert(mode)
    stored.save(tmp_path / "a.tif", tiffinfo={274: 6}, compression=compression)
    np.testing.assert_array_equal(next(media.read_frames(tmp_path / "a.tif"))[..., 0] > 0, SHAPES)


def test_a_video_of_varying_rate_gives_each_frame_once(tmp_path):
    source = ["-f", "lavfi", "-i", "testsrc=size=32x32:rate=10:duration=0.6"]
    uneven = ["-vf", "setpts=N*N/10/TB", "-fps_mode", "vfr", tmp_path / "a.mkv"]
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *source, *uneven], check=True)
    assert len(list(media.read_frames(tmp_path / "a.mkv"))) == 6


def test_the_size_limit_applies_after_resizing():
    assert len(ProtoObjectExtractor(size=(8, 8))(np.zeros((8, 20_000), np.uint8))) == 1


@pytest.mark.parametrize("name", ["a.gif", "a.mp4", "a.png"])
def test_a_full_disk_is_an_error_and_spares_the_old_file(name, tmp_path):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    (tmp_path / name).write_bytes(b"precious")
    segment, watch = "segment CarRacing-v0 --plain", "watch car-racing --steps 30"
    words = (segment if name == "a.png" else watch).split()
    result = toys.run(*words, "--out", name, cwd=tmp_path, preexec_fn=fill)
    assert result.returncode == 1 and name in result.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"precious"}


def test_a_figure_needs_a_type(tmp_path):
    with pytest.raises(ValueError, match=r"must end in .*\.png"):
        figures.save(figures.grid(1, 1, 1, 1)[0], tmp_path / "x")


def test_the_users_run_comes_before_a_shipped_agent_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys.agent().save("car-racing/agent.npz")
    with pytest.warns(UserWarning, match="not the shipped agent"):
        assert Agent.load("car-racing").recipe.id == "Sides-v0"


@pytest.mark.parametrize(
    ("text", "value"),
    [("FALSE", False), ("None", None), ("(8, 9)", (8, 9)), ("1e3", 1000), ("160x120", "160x120")],
)
def test_an_option_as_people_type_it(text, value):
    assert flags.options_in([f"key = {text}"]) == {"key": value}


@pytest.mark.parametrize("damage", ["*.nbi", "*.nbc", "full"])
def test_a_compile_cache_that_is_damaged_or_full_costs_only_time(damage, tmp_path):
    def run(**options):
        code = "from gym_protoobjects.vision.padding import _count_above as f; import numpy"
        command = [sys.executable, "-c", f"{code}; assert f(numpy.ones((2, 11)), 0.0) == 2"]
        subprocess.run(
            command, env=os.environ | {"NUMBA_CACHE_DIR": tmp_path}, check=True, **options
        )

    if damage == "full":
        run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)))
        return
    run()
    (file,) = tmp_path.rglob(damage)
    file.write_bytes(b"")
    run()
    assert file.stat().st_size
