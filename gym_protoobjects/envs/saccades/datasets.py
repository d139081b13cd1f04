"""Labelled images from MNIST, a user's files or arrays, and their three splits."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_protoobjects.archives import read_npz
from gym_protoobjects.envs.saccades import mnist
from gym_protoobjects.vision.checks import frame_size, whole_number

SPLITS = ("train", "validation", "test")
MAX_CLASSES = 1000
_VALIDATION_SHARE = 1 / 6  # of the training images: 10,000 of MNIST's 60,000
_NPZ_KEYS = ("x_train", "y_train", "x_test", "y_test")


class Dataset(NamedTuple):
    """Labelled images.

    Attributes:
        images: uint8 (N, H, W), or (N, H, W, 3).
        labels: (N,), from 0.
        rows: Which of them are in use. Selections share the images instead of copying them.
        classes: How many labels there are, in all the splits together.
    """

    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    rows: NDArray[np.int64]
    classes: int

    def only(self, digits: Iterable[int]) -> Dataset:
        """Return the images that have one of these labels."""
        if not isinstance(digits, Iterable) or isinstance(digits, str):
            raise ValueError(f"digits must be a list of labels, such as [0, 1, 2], got {digits!r}")
        wanted = [whole_number("each of digits", digit, 0, self.classes - 1) for digit in digits]
        rows = self.rows[np.isin(self.labels[self.rows], wanted)]
        if not rows.size:
            raise ValueError(f"no image has one of the labels {wanted}")
        return self._replace(rows=rows)


def from_arrays(images: ArrayLike, labels: ArrayLike) -> Dataset:
    """Check a user's images and labels, and bring them to the one form that trials take."""
    pixels, labels = np.asarray(images), np.asarray(labels)
    pixels = pixels[..., 0] if pixels.shape[3:] == (1,) else pixels
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if pixels.ndim < 3 or pixels.shape[3:] not in ((), (3,)) or not len(pixels):
        raise ValueError(f"images must be (N, H, W) or (N, H, W, 1|3), got shape {pixels.shape}")
    frame_size("the images' size", pixels.shape[1:3])
    if labels.shape != (len(pixels),):
        raise ValueError(f"{len(pixels):,} images need a label each, got shape {labels.shape}")
    if labels.dtype.kind not in "buif" or not np.isin(labels, np.arange(MAX_CLASSES)).all():
        got = np.array2string(np.unique(labels), threshold=10)
        raise ValueError(f"labels must be whole numbers from 0 to {MAX_CLASSES - 1}, got {got}")
    labels = labels.astype(np.int64)
    return Dataset(_to_bytes(pixels), labels, np.arange(len(labels)), int(labels.max()) + 1)


def _to_bytes(pixels: NDArray) -> NDArray[np.uint8]:
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"images must be numbers, got dtype {pixels.dtype}")
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= 255:
        raise ValueError(f"pixels must lie in [0, 1] or [0, 255], got values from {low} to {high}")
    if high <= 1:
        pixels = pixels * np.float32(255)
    return np.ascontiguousarray(pixels.round() if pixels.dtype.kind == "f" else pixels, np.uint8)


def load(data: str | os.PathLike[str] | None, split: str) -> Dataset:
    """Return one split of a folder of IDX files, an .npz, or by default of MNIST."""
    if split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, got {split!r}")
    data = data or os.environ.get(mnist.FOLDER_VARIABLE)
    source = Path(data).expanduser().absolute() if data else mnist.download()
    if not source.exists():
        raise FileNotFoundError(f"there is no file or folder {source}")
    paths = mnist.find_files(source) if source.is_dir() else (source,)
    versions = tuple((stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, paths))
    return _read_splits(source, paths, versions, must_be_mnist=not data)[split]


@functools.lru_cache(maxsize=1)  # Training makes several environments over the same files.
def _read_splits(
    source: Path, paths: tuple[Path, ...], versions: Any, must_be_mnist: bool
) -> dict[str, Dataset]:
    arrays = mnist.read_files(paths, must_be_mnist) if source.is_dir() else _read_npz(source)
    try:
        train, test = from_arrays(*arrays[:2]), from_arrays(*arrays[2:])
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error
    if train.images.shape[1:] != test.images.shape[1:]:
        raise ValueError(
            f"{source}: training images are {train.images.shape[1:]}, "
            f"but test images {test.images.shape[1:]}"
        )
    if len(train.rows) < 2:
        raise ValueError(f"{source}: training and validation need an image each")
    # Shuffled, as files are often sorted by label; RandomState's stream never changes.
    order = np.random.RandomState(0).permutation(len(train.rows))
    held_out = max(1, round(len(order) * _VALIDATION_SHARE))
    classes = max(train.classes, test.classes)
    return {
        "train": train._replace(rows=order[held_out:], classes=classes),
        "validation": train._replace(rows=order[:held_out], classes=classes),
        "test": test._replace(
            rows=np.random.RandomState(0).permutation(test.rows), classes=classes
        ),
    }


def _read_npz(path: Path) -> list[NDArray]:
    try:
        return list(read_npz(path, mnist.MAX_BYTES, _NPZ_KEYS).values())
    except ValueError as error:
        raise ValueError(
            f"{path} is no folder of IDX files, nor an .npz of {', '.join(_NPZ_KEYS)}: {error}"
        ) from error
