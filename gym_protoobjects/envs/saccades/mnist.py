"""MNIST's four IDX files: finding, downloading, checking and reading them."""

import gzip
import hashlib
import math
import os
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MIRROR_VARIABLE = "PROTOOBJECTS_MNIST_URL"
FOLDER_VARIABLE = "PROTOOBJECTS_MNIST"
MAX_BYTES = 2**31
# MD5 of the decompressed bytes, since copies of the same file differ in their compression.
CHECKSUMS = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
_GZIP_MAGIC = b"\x1f\x8b"
_IDX_BYTES_MAGIC = b"\x00\x00\x08"  # followed by the number of axes


def read_idx(path: Path, name: str) -> tuple[NDArray[np.uint8], bool]:
    """Return the array in an IDX file, gzipped or not, and whether it is MNIST's file `name`."""
    kind, axes = ("images", 3) if "images" in name else ("labels", 1)
    with path.open("rb") as raw:
        # By content, not by name: browsers unpack a download and leave it called .gz.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
        try:
            header = file.read(4 + 4 * axes)
            if header[:4] != _IDX_BYTES_MAGIC + bytes([axes]):
                raise ValueError(f"{path} is not an IDX file of {kind}")
            shape = struct.unpack(f">{axes}I", header[4:])
            size = math.prod(shape)
            if size > MAX_BYTES:
                raise ValueError(f"{path} declares {size:,} bytes, over the limit of {MAX_BYTES:,}")
            body = file.read(size + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error, struct.error) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}") from error
    if len(body) != size:
        fault = "truncated" if len(body) < size else "too long"
        raise ValueError(f"{path} is {fault}: its header declares {size:,} bytes of {kind}")
    digest = hashlib.md5(header, usedforsecurity=False)
    digest.update(body)
    return np.frombuffer(body, np.uint8).reshape(shape), digest.hexdigest() == CHECKSUMS[name]


def _find(folder: Path, name: str) -> Path | None:
    # Some unpackers and mirrors spell it train-images.idx3-ubyte.
    spellings = (f"{name}.gz", name, name.replace("-idx", ".idx"))
    return next((folder / file for file in spellings if (folder / file).is_file()), None)


def find_files(folder: Path) -> tuple[Path, ...]:
    """Return a folder's training images and labels, then its test images and labels."""
    paths = {name: _find(folder, name) for name in CHECKSUMS}
    if missing := [f"{name}.gz" for name, path in paths.items() if path is None]:
        raise FileNotFoundError(f"{folder} lacks {', '.join(missing)}")
    return tuple(filter(None, paths.values()))


def read_files(paths: tuple[Path, ...], must_be_mnist: bool) -> list[NDArray[np.uint8]]:
    """Read `find_files`' files. Another data set in this format is fine, but a mixture is not."""
    arrays, genuine = zip(*map(read_idx, paths, CHECKSUMS, strict=True), strict=True)
    if (must_be_mnist or any(genuine)) and not all(genuine):
        raise ValueError(
            f"{paths[genuine.index(False)]} does not have the checksum of MNIST's file of that "
            "name; replace it"
        )
    return list(arrays)


def download() -> Path:
    """Return the user's cache folder, after fetching whichever of MNIST's files it lacks."""
    import pooch  # Slow to import, and only the default data needs it.

    def fetch_and_check(url: str, draft: str, cache: Any) -> None:
        pooch.HTTPDownloader()(url, draft, cache)
        if not read_idx(Path(draft), name)[1]:  # Raising here keeps the draft out of the cache.
            raise ValueError("it does not have MNIST's checksum")

    folder = Path(pooch.os_cache("gym-protoobjects")) / "mnist"
    mirror = (os.environ.get(MIRROR_VARIABLE) or MIRROR).rstrip("/") + "/"
    files = [f"{name}.gz" for name in CHECKSUMS]
    cache = pooch.Pooch(folder, mirror, registry=dict.fromkeys(files))
    for name, file in zip(CHECKSUMS, files, strict=True):
        try:
            if _find(folder, name) is None:
                cache.fetch(file, downloader=fetch_and_check)
        except (OSError, ValueError) as error:
            cause = error if isinstance(error, ValueError) else type(error).__name__
            raise OSError(
                f"could not download {mirror}{file} ({cause}). Put {', '.join(files)} in {folder}, "
                f"or name their folder in the variable {FOLDER_VARIABLE}"
            ) from error
    return folder
