import functools
import gzip
import hashlib
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pooch
import pytest

import digits
from gym_protoobjects.envs.saccades import datasets, mnist

IMAGES, LABELS = (f"{name}.gz" for name in digits.NAMES[:2])


@pytest.fixture
def folder(tmp_path):
    return digits.write_idx_folder(tmp_path / "digits")


@pytest.fixture
def as_mnist(monkeypatch):
    """Let the small set stand in for MNIST."""
    sums = (hashlib.md5(digits.idx_bytes(array)).hexdigest() for array in digits.arrays())
    monkeypatch.setattr(mnist, "CHECKSUMS", dict(zip(digits.NAMES, sums, strict=True)))


@pytest.fixture
def mirror(folder, as_mnist, tmp_path, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            server.requested.add(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    server.requested, server.cache = set(), tmp_path / "cache" / "mnist"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv(mnist.MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv(mnist.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(pooch, "os_cache", lambda name: server.cache.parent)
    yield server
    server.shutdown()
    server.server_close()


def test_mnist_is_downloaded_once(mirror):
    np.testing.assert_array_equal(datasets.load(None, "test").images, digits.arrays()[2])
    assert len(mirror.requested) == 4
    mirror.requested.clear()
    datasets.load(None, "train")
    assert not mirror.requested


def test_offline_the_error_says_where_to_put_the_files_and_that_works(mirror):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(OSError, match=r"could not download http://127\.0\.0\.1") as error:
        datasets.load(None, "train")
    assert f"t10k-labels-idx1-ubyte.gz in {mirror.cache}" in str(error.value)
    digits.write_idx_folder(mirror.cache)
    assert datasets.load(None, "train").classes == 10


def other_labels(good):
    return gzip.compress(digits.idx_bytes(digits.arrays()[1][::-1]))


@pytest.mark.parametrize("spoil", [other_labels, lambda good: good[:-9], lambda good: b"<html>"])
def test_a_bad_download_is_not_kept(mirror, folder, spoil):
    good = (folder / LABELS).read_bytes()
    (folder / LABELS).write_bytes(spoil(good))
    with pytest.raises(OSError, match=f"could not download .*{LABELS}"):
        datasets.load(None, "train")
    assert [path.name for path in mirror.cache.iterdir()] == [IMAGES]
    (folder / LABELS).write_bytes(good)
    assert datasets.load(None, "train").classes == 10


def test_a_foreign_file_among_mnists_is_named(folder, as_mnist):
    (folder / LABELS).write_bytes(other_labels(None))
    with pytest.raises(ValueError, match=f"{LABELS} does not have the checksum"):
        datasets.load(folder, "train")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:5000], "truncated"),
        (lambda good: good[:-3], "truncated"),
        (lambda good: good[:900] + bytes(50) + good[950:], "damaged|truncated|too long"),
        (lambda good: gzip.decompress(good)[:-1], "truncated"),
        (lambda good: gzip.decompress(good)[:9], "truncated"),
        (lambda good: gzip.decompress(good) + b"0", "too long"),
        (lambda good: b"", "not an IDX file of images"),
        (other_labels, "not an IDX file of images"),
        (lambda good: b"\0\0\x08\x03" + b"\xff" * 12, "over the limit"),
        (lambda good: digits.idx_bytes(digits.arrays()[2]), "1,000 images need a label each"),
    ],
)
def test_a_truncated_or_wrong_file_gets_a_clear_error(folder, spoil, message):
    datasets.load(folder, "train")  # What was read before must not hide the change.
    (folder / IMAGES).write_bytes(spoil((folder / IMAGES).read_bytes()))
    with pytest.raises(ValueError, match=message) as error:
        datasets.load(folder, "train")
    assert str(folder) in str(error.value)


def test_missing_files_are_named(folder):
    (folder / LABELS).unlink()
    with pytest.raises(FileNotFoundError, match=f"lacks {LABELS}"):
        datasets.load(folder, "train")
    with pytest.raises(FileNotFoundError, match="no file or folder"):
        datasets.load(folder / "typo", "train")


@pytest.mark.parametrize("name", [IMAGES, "train-images-idx3-ubyte", "train-images.idx3-ubyte"])
def test_unpacked_files_read_the_same(folder, name):
    content = gzip.decompress((folder / IMAGES).read_bytes())
    (folder / IMAGES).unlink()
    (folder / name).write_bytes(content)
    np.testing.assert_array_equal(datasets.load(folder, "train").images, digits.arrays()[0])


def test_an_npz_sorted_by_label_splits_into_disjoint_sets_of_every_label(tmp_path):
    path = tmp_path / "own.npz"
    keys = ("x_train", "y_train", "x_test", "y_test")
    np.savez(path, **dict(zip(keys, digits.arrays(), strict=True)))
    train, validation, test = (datasets.load(path, split) for split in datasets.SPLITS)
    assert sorted([*train.rows, *validation.rows]) == list(range(4000))
    assert len(validation.rows) == 667
    assert sorted(test.rows) == list(range(1000))
    for split in (train, validation, test):
        assert len(set(split.labels[split.rows[:100]])) == 10
    np.savez(path, images=digits.arrays()[2])
    with pytest.raises(ValueError, match="x_train, y_train, x_test, y_test"):
        datasets.load(path, "train")
