"""Files that survive a crash: written whole or not at all, versioned, and free of pickles."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_protoobjects.archives import read_npz

FORMAT_VERSION = 2
AnyPath = str | os.PathLike[str]
_PAUSES = (0.05, 0.2, 1.0)  # seconds


def user_path(path: AnyPath) -> Path:
    """Return the path that a user means by this, which may start with `~`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on "~draft"


def output_path(path: AnyPath, *suffixes: str) -> Path:
    """Check a file's type and make its folder, before any work is spent on its content."""
    path = user_path(path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"the output must end in {' or '.join(suffixes)}, got {path.name!r}")
    if path.is_dir():
        raise ValueError(f"the output {path} is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which then replaces `path`. A fault leaves the old file as it was."""
    target = path.resolve()  # A link stays a link.
    draft = target.with_name(f".{target.stem}.tmp{target.suffix}")
    try:
        draft.write_bytes(b"")
        yield draft
        _flush(draft, os.O_RDWR)
        _move(draft, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    with suppress(OSError):  # Windows and some network drives cannot flush a folder.
        _flush(target.parent, os.O_RDONLY)


def _move(draft: Path, target: Path) -> None:
    """Windows refuses while another program reads the target, which is usually for a moment."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause)
    draft.replace(target)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 text."""
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def write_archive(
    path: Path, config: Mapping[str, Any], arrays: Mapping[str, ArrayLike], compress: bool = False
) -> None:
    """Write an .npz of `format_version`, `config` as JSON text, and the arrays."""
    entries: dict[str, Any] = {"format_version": FORMAT_VERSION, **arrays}
    with replacing(path) as draft, draft.open("wb") as file:
        save = np.savez_compressed if compress else np.savez
        save(file, allow_pickle=False, config=json.dumps(config).encode(), **entries)


class Archive(NamedTuple):
    """The content of a file from `write_archive`."""

    version: int
    config: dict[str, Any]
    arrays: dict[str, NDArray]


def read_archive(path: Path, kind: str, limit: int) -> Archive:
    """Read a file from `write_archive`.

    Args:
        path: The file.
        kind: What the file should be, for error messages: "an agent".
        limit: The most bytes that it may unpack to.
    """
    try:
        arrays = read_npz(path, limit)
        version = int(arrays.pop("format_version"))
        config = dict(json.loads(arrays.pop("config").item())) if version <= FORMAT_VERSION else {}
    except KeyError as error:
        raise ValueError(f"{path} is not {kind} of this library: it has no {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is not {kind}: {error}") from error
    check_version(path, version)
    return Archive(version, config, arrays)


def check_version(path: Path, version: int) -> None:
    """Raise ValueError if a file is of a later release."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than this release's {FORMAT_VERSION}; "
            "upgrade gym-protoobjects"
        )
